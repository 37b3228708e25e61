import type { IncomingMessage } from "node:http";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { malformed, type Handler, type WireRequest } from "./message.js";

const EMPTY = Buffer.alloc(0);

function readStream(stream: IncomingMessage, limit: number): Promise<Buffer | undefined> {
  const length = Number(stream.headers["content-length"] ?? 0);
  if (length > limit) return Promise.resolve(undefined);
  if (length === 0 && stream.headers["transfer-encoding"] === undefined) return Promise.resolve(EMPTY);
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const cutOff = (): void => reject(malformed("The body ended early."));
    if (stream.destroyed) cutOff();
    stream.on("data", (chunk: Buffer) => {
      // What is past the limit is read and dropped, so that the client gets to hear the refusal.
      if ((size += chunk.length) > limit) resolve(undefined);
      else chunks.push(chunk);
    });
    stream.on("end", () => resolve(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks)));
    stream.on("error", cutOff);
  });
}

function toWireRequest(request: FastifyRequest, prefix: string): WireRequest {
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
