import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { Server as NetServer, type Socket } from "node:net";
import type { Readable } from "node:stream";
import { noteConnection } from "../../core/model/arrivals.js";
import { isStreamed } from "../http/incoming-body.js";
import { breakOff, STOPPING } from "../http/node.js";

const SWEEP_MS = 10;
/** How long a stream's client gets to take the end of it. */
const STREAM_GRACE_MS = 1000;

function isEndless(response: ServerResponse): boolean {
  return String(response.getHeader("content-type")).startsWith("text/event-stream");
}

/** Knows what each connection of a server is doing, so as to drop stalled ones and to stop without cutting a reply. */
export class Connections {
  readonly #server: Server;
  /** Each open socket, with its latest reply. */
  readonly #sockets = new Map<Socket, ServerResponse | undefined>();
  readonly #streams = new WeakMap<ServerResponse, Readable>();

  /** When each request that is still coming was first seen so. */
  readonly #unfinished = new WeakMap<IncomingMessage, number>();

  /** `clientTimeout` is the time for a body. Node's own limit would end an upload that goes well. */
  constructor(server: Server, clientTimeout: number) {
    this.#server = server;
    const checking = setInterval(
      () => this.#dropSlow(clientTimeout),
      Math.min(clientTimeout / 4, 1000),
    ).unref();
    server.once("close", () => clearInterval(checking));
    const streams = this.#streams;
    function noteStream(this: ServerResponse, stream: Readable): void {
      streams.set(this, stream);
    }
    server.on("connection", (socket: Socket) => {
      noteConnection();
      this.#sockets.set(socket, undefined);
      socket.once("close", () => this.#sockets.delete(socket));
    });
    server.prependListener("request", (request: IncomingMessage, response: ServerResponse) => {
      this.#sockets.set(request.socket, response.on("pipe", noteStream));
    });
    // Silence is the client's fault, unless it is waiting for a reply or for a stream's next message.
    server.on("timeout", (socket: Socket) => {
      if (this.#sockets.get(socket)?.writableEnded !== false || socket.writableLength > 0) socket.destroy();
    });
  }

  /** Takes no new connections, and closes each one when its reply is out, or else after `timeout`. */
  async drain(timeout: number): Promise<void> {
    // The HTTP server's own `close` would cut replies that are written but not yet sent.
    const closed = new Promise((resolve) => NetServer.prototype.close.call(this.#server, resolve));
    const sweeping = setInterval(() => this.#sweep(), SWEEP_MS);
    const deadline = setTimeout(() => {
      for (const response of this.#sockets.values())
        if (response && this.#streams.has(response)) breakOff(response);
      this.#server.closeAllConnections();
    }, timeout);
    await closed;
    clearInterval(sweeping);
    clearTimeout(deadline);
    // Ends its periodic check for slow requests.
    this.#server.close();
  }

  #dropSlow(timeout: number): void {
    const now = performance.now();
    for (const [socket, response] of this.#sockets) {
      if (response === undefined || response.req.complete) continue;
      const { req, writableEnded, headersSent } = response;
      if (isStreamed(req) && !writableEnded) continue;
      const since = this.#unfinished.get(req) ?? now;
      this.#unfinished.set(req, since);
      if (now - since < timeout) continue;
      if (!headersSent) socket.write("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n");
      socket.destroy();
    }
  }

  #sweep(): void {
    for (const [socket, response] of this.#sockets) {
      if (response === undefined || response.writableFinished) {
        socket.destroy();
        continue;
      }
      if (!response.headersSent) response.setHeader("connection", "close");
      response.emit(STOPPING);
      const stream = this.#streams.get(response);
      // Any other stream has an end of its own, and one put before that would pass for it.
      if (stream === undefined || response.writableEnded || !isEndless(response)) continue;
      stream.unpipe(response);
      response.end();
      setTimeout(() => socket.destroy(), STREAM_GRACE_MS).unref();
    }
  }
}
