import { allowsOrigin, type Cors } from "../../core/model/auth.js";
import { headerOf, type Handler, type WireReply } from "./message.js";

const NAMES = /^[\w!#$%&'*+.^`|~, -]+$/;

function withHeaders(reply: WireReply, added: Readonly<Record<string, string>>): WireReply {
  const { vary } = reply.headers;
  return {
    ...reply,
    headers: { ...reply.headers, ...added, vary: vary === undefined ? "Origin" : `${vary}, Origin` },
  };
}

/** Lets pages from the spec's origins call the service and read all of its replies, errors included. */
export function withCors(cors: Cors | undefined, handle: Handler): Handler {
  if (cors === undefined) return handle;
  const anyOrigin = cors.origins.includes("*");
  return async (request) => {
    const origin = headerOf(request, "origin");
    if (origin === undefined || !allowsOrigin(cors, origin)) return withHeaders(await handle(request), {});
    const granted = {
      "access-control-allow-origin": anyOrigin ? "*" : origin,
      ...(cors.credentials && { "access-control-allow-credentials": "true" }),
    };
    const method = headerOf(request, "access-control-request-method");
    if (request.method !== "OPTIONS" || method === undefined || !NAMES.test(method)) {
      const reply = await handle(request);
      return withHeaders(reply, {
        ...granted,
        "access-control-expose-headers": Object.keys(reply.headers).join(", "),
      });
    }
    // Any method and path pass, so that the page gets to read the service's own 404 or 405.
    const names = cors.headers?.join(", ") ?? headerOf(request, "access-control-request-headers") ?? "";
    const headers = {
      "access-control-allow-methods": method,
      ...(NAMES.test(names) && { "access-control-allow-headers": names }),
      "access-control-max-age": String(Math.floor(cors.maxAge / 1000)),
      vary: "Access-Control-Request-Method, Access-Control-Request-Headers",
    };
    return withHeaders({ status: 204, headers }, granted);
  };
}
