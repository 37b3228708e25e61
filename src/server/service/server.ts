import { once } from "node:events";
import { createServer, type Server as HttpServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { addServiceRoutes, createApp, type FastifyInstance } from "../http/fastify.js";
import { trustProxies } from "../http/forwarded.js";
import type { Handler } from "../http/message.js";
import { createListener } from "../http/node.js";
import { messageOf, SetupError } from "../../core/model/errors.js";
import { Connections } from "./connections.js";
import { underPrefix } from "./prefix.js";

export interface ServerOptions {
  /** Default 127.0.0.1. */
  readonly host?: string;
  /** Default 0, which picks a free port. */
  readonly port?: number;
  /** Addresses or networks of the proxies whose `X-Forwarded-For`, `-Proto` and `-Host` are believed. */
  readonly trustProxy?: readonly string[];
  /** Where clients reach the service, for the links in replies. Its path is one that a proxy takes off. */
  readonly publicUrl?: string;
  /** Milliseconds that a client may take to send a request, or go without reading its reply. Default 30 s. */
  readonly clientTimeout?: number;
  /** Milliseconds that an idle connection is kept. Default 620 s. */
  readonly keepAlive?: number;
  /** Milliseconds that `close` waits for requests. Default 30 s. */
  readonly stopTimeout?: number;
  /** Adds routes of its own, which win over the service's. It needs Fastify to be installed. */
  readonly extend?: (app: FastifyInstance) => void | Promise<void>;
}

export interface Server {
  /** Such as `http://127.0.0.1:4000`. */
  readonly url: string;
  /** Finishes the requests that have begun, and ends streams. */
  close(): Promise<void>;
}

// Longer than the ten minutes for which some load balancers keep an idle connection, so that they close it first.
const KEEP_ALIVE_MS = 620_000;
// Connections that the kernel holds while the process is busy.
const BACKLOG = 4096;

function atPublicUrl(handler: Handler, publicUrl: string): Handler {
  const url = URL.canParse(publicUrl) ? new URL(publicUrl) : undefined;
  if (
    url === undefined ||
    !/^https?:$/.test(url.protocol) ||
    url.href !== url.origin + url.pathname ||
    url.pathname.includes("//")
  ) {
    throw new SetupError(
      "The public URL must be a scheme and a host, and perhaps a path, such as https://api.example.com or https://example.com/api.",
    );
  }
  const { origin, pathname } = url;
  const handle = underPrefix(handler, pathname.replace(/\/$/, ""));
  return (request) => handle({ ...request, origin });
}

function createHttpServer(listener: RequestListener, clientTimeout: number, keepAlive: number): HttpServer {
  const limits = {
    headersTimeout: clientTimeout,
    requestTimeout: 0,
    connectionsCheckingInterval: Math.min(clientTimeout, 1000),
    keepAliveTimeout: keepAlive,
  };
  return createServer(limits, listener).setTimeout(clientTimeout);
}

/** Starts a server listening and gives its URL. `flag` is the option that chose the port. */
export async function bind(server: HttpServer, host: string, port: number, flag: string): Promise<string> {
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), "listening");
  } catch (error) {
    const taken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    throw new SetupError(
      `Cannot listen on ${host}:${port}: ${taken ? `the port is in use. Choose another with ${flag}` : messageOf(error)}.`,
    );
  }
  // A connection that cannot be accepted, for lack of file descriptors, must not end the process.
  server.on("error", () => undefined);
  return `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}

/**
 * Puts a service's handler on a socket.
 *
 * @example
 * const server = await listen(service.handle, { port: 4000 });
 */
export async function listen(handler: Handler, options: ServerOptions = {}): Promise<Server> {
  const {
    host = "127.0.0.1",
    port = 0,
    trustProxy = [],
    clientTimeout = 30_000,
    keepAlive = KEEP_ALIVE_MS,
    stopTimeout = 30_000,
    extend,
  } = options;
  const handle = options.publicUrl === undefined ? handler : atPublicUrl(handler, options.publicUrl);
  const toServer = (listener: RequestListener): HttpServer =>
    createHttpServer(listener, clientTimeout, keepAlive);
  const findClient = await trustProxies(trustProxy);
  const app = extend && (await createApp(handle, toServer, trustProxy, findClient));
  const server = app?.server ?? toServer(createListener(handle, findClient));
  const connections = new Connections(server, clientTimeout);
  try {
    if (app !== undefined) {
      await extend?.(app);
      addServiceRoutes(app, handle, findClient);
      await app.ready();
    }
    const url = await bind(server, host, port, "--port");
    return { url, close: (): Promise<void> => connections.drain(stopTimeout).then(() => app?.close()) };
  } catch (error) {
    await app?.close();
    throw error;
  }
}
