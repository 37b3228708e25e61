import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { withBareAddresses } from "./forwarded.js";
import type { Handler, WireRequest } from "./message.js";
import { readStream } from "./node.js";

function toWireRequest(request: FastifyRequest, prefix: string): WireRequest {
  const { headers } = request.raw;
  const forwarded = headers["x-forwarded-for"];
  // Before Fastify follows the chain, since it knows no trusted proxy by an address with a port.
  if (typeof forwarded === "string") headers["x-forwarded-for"] = withBareAddresses(forwarded);
  return {
    method: request.method,
    url: request.url.slice(prefix.length),
    headers: request.headers,
    address: request.ip,
    origin: `${request.protocol}://${request.host}`,
    readBody: (limit: number): Promise<Buffer | undefined> => readStream(request.raw, limit),
  };
}

/** Answers a Fastify request from a service. */
export async function answerWith(
  handle: Handler,
  request: FastifyRequest,
  reply: FastifyReply,
  prefix = "",
): Promise<void> {
  const { status, headers, body, stream, drop } = await handle(toWireRequest(request, prefix));
  if (drop === true) return void reply.hijack().raw.destroy();
  // As bytes, or Fastify would add a charset to the media type that the spec chose.
  await reply
    .code(status)
    .headers(headers)
    .send(body === undefined ? stream : Buffer.from(body));
}

/**
 * Gives a service every request that the app has no other route for. It answers from `onRequest`, before
 * Fastify would parse the body, because the spec decides how bodies are read and in which order checks run.
 */
export function addServiceRoutes(app: FastifyInstance, handle: Handler): void {
  app.all(
    "/*",
    {
      onRequest: (request: FastifyRequest, reply: FastifyReply): void => {
        answerWith(handle, request, reply, app.prefix).catch(() => request.raw.destroy());
      },
    },
    () => undefined,
  );
}
