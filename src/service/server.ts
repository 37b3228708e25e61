import { METHODS } from "node:http";
import type { AddressInfo } from "node:net";
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { addServiceRoutes, answerWith } from "../http/fastify.js";
import type { Handler } from "../http/message.js";
import { messageOf, SetupError } from "../model/errors.js";

export interface ServerOptions {
  /** Default 127.0.0.1. */
  readonly host?: string;
  /** Default 0, which picks a free port. */
  readonly port?: number;
  /** Adds routes of its own, which win over the service's. */
  readonly extend?: (app: FastifyInstance) => void | Promise<void>;
}

export interface Server {
  /** Such as `http://127.0.0.1:4000`. */
  readonly url: string;
  /** Finishes the requests that have begun. */
  close(): Promise<void>;
}

/**
 * Puts a service's handler on a socket.
 *
 * @example
 * const server = await listen(service.handle, { port: 4000 });
 */
export async function listen(
  handle: Handler,
  { host = "127.0.0.1", port = 0, extend }: ServerOptions = {},
): Promise<Server> {
  const app = Fastify({
    // A URL that Fastify's router cannot read still gets the service's own kind of error.
    frameworkErrors: (_: Error, request: FastifyRequest, reply: FastifyReply): void =>
      void answerWith(handle, request, reply),
    // The service reads the query itself.
    routerOptions: { querystringParser: (): Record<string, unknown> => ({}) },
    return503OnClosing: false,
  });
  for (const method of METHODS) {
    if (method !== "CONNECT" && !app.supportedMethods.includes(method)) app.addHttpMethod(method);
  }
  await extend?.(app);
  addServiceRoutes(app, handle);
  try {
    await app.listen({ host, port });
  } catch (error) {
    await app.close();
    const taken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    throw new SetupError(
      `Cannot listen on ${host}:${port}: ${taken ? "the port is in use. Choose another with --port" : messageOf(error)}.`,
    );
  }
  const bound = (app.server.address() as AddressInfo).port;
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${bound}`,
    close: (): Promise<void> => app.close(),
  };
}
