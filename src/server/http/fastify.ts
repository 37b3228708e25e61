// A service inside a Fastify app. Fastify is an optional peer, and this is the only file that names it.
import { METHODS, type RequestListener, type Server } from "node:http";
import type { FastifyReply, FastifyRequest } from "fastify";
import { SetupError } from "../../core/model/errors.js";
import { dropForwardedPorts, type FindClient } from "./forwarded.js";
import type { Handler } from "./message.js";
import { toWireRequest } from "./node.js";

// These comments reach the declarations, where they let a program without Fastify type-check. No export here may
// name Fastify's types in another way.
/** @ts-ignore */
export type FastifyInstance = import("fastify").FastifyInstance;
/** @ts-ignore */
export type FastifyPluginAsync = import("fastify").FastifyPluginAsync;

/**
 * The reply goes out through the app, so that its hooks see it. A server of ours gives `findClient`, because early
 * releases of Fastify 5 believe a forwarded host and protocol from any address.
 */
async function answer(
  handle: Handler,
  request: FastifyRequest,
  reply: FastifyReply,
  findClient: FindClient | undefined,
  prefix = "",
): Promise<void> {
  dropForwardedPorts(request.raw.headers);
  const origin = findClient?.(request.raw).origin ?? `${request.protocol}://${request.host}`;
  const client = { address: request.ip, origin };
  const sent = toWireRequest(request.raw, reply.raw, client, request.url.slice(prefix.length));
  // With the headers that the app's hooks have set.
  const { status, headers, body, bytes, stream, drop } = await handle({ ...sent, headers: request.headers });
  if (drop === true) return void reply.hijack().raw.destroy();
  // Text as bytes, or Fastify would add a charset to the media type that the spec chose.
  await reply
    .code(status)
    .headers(headers)
    .send(body === undefined ? (bytes ?? stream) : Buffer.from(body));
}

/**
 * Gives a service every request that the app has no other route for. It answers from `onRequest`, before
 * Fastify would parse the body, because the spec decides how bodies are read and in which order checks run.
 */
export function addServiceRoutes(app: FastifyInstance, handle: Handler, findClient?: FindClient): void {
  app.all(
    "/*",
    {
      onRequest: (request: FastifyRequest, reply: FastifyReply): void => {
        answer(handle, request, reply, findClient, app.prefix).catch(() => request.raw.destroy());
      },
    },
    () => undefined,
  );
}

/** An app on a server of ours, for `ServerOptions.extend`. */
export async function createApp(
  handle: Handler,
  serverFactory: (listener: RequestListener) => Server,
  proxies: readonly string[],
  findClient: FindClient,
): Promise<FastifyInstance> {
  const { default: Fastify } = await import("fastify").catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw new SetupError(
      'The option "extend" needs Fastify, which is not installed. Run "npm install fastify".',
    );
  });
  const app = Fastify({
    serverFactory,
    trustProxy: proxies.length > 0 && [...proxies],
    // A URL that Fastify's router cannot read still gets the service's own kind of error.
    frameworkErrors: (_: Error, request: FastifyRequest, reply: FastifyReply): void =>
      void answer(handle, request, reply, findClient),
    // The service reads the query itself.
    routerOptions: { querystringParser: (): Record<string, unknown> => ({}) },
    return503OnClosing: false,
  });
  for (const method of METHODS) {
    if (method !== "CONNECT" && !app.supportedMethods.includes(method)) app.addHttpMethod(method);
  }
  return app;
}
