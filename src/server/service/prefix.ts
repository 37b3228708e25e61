import type { Handler } from "../http/message.js";

/** The service sees paths without the prefix, and an origin that ends with it, so the links that it builds hold. */
export function underPrefix(handle: Handler, prefix: string): Handler {
  if (prefix === "") return handle;
  return async (request) => {
    const reply = await handle({ ...request, origin: request.origin + prefix, prefix });
    const { location = "" } = reply.headers;
    if (!/^\/(?!\/)/.test(location)) return reply;
    return { ...reply, headers: { ...reply.headers, location: prefix + location } };
  };
}
