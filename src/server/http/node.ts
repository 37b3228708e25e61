// A service straight on Node's HTTP server.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { finished } from "node:stream";
import { malformed, type Handler, type WireReply } from "./message.js";

const EMPTY = Buffer.alloc(0);

export function readStream(stream: IncomingMessage, limit: number): Promise<Buffer | undefined> {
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

function send(response: ServerResponse, { status, headers, body = "", stream, drop }: WireReply): void {
  if (drop === true) return void response.destroy();
  if (stream !== undefined) {
    finished(response, () => stream.destroy());
    stream.on("error", () => response.destroy());
    return void stream.pipe(response.writeHead(status, headers));
  }
  if (status === 204 || status === 304) return void response.writeHead(status, headers).end();
  const lines: string[] = [];
  for (const name in headers) if (name !== "content-length") lines.push(name, headers[name] as string);
  lines.push("content-length", String(Buffer.byteLength(body)));
  // As text, so that it leaves in one write with the headers.
  response.writeHead(status, lines).end(body);
}

/** Answers every request from a service. It believes no proxy's headers. */
export function createListener(handle: Handler): RequestListener {
  return (request, response) => {
    const { method = "", url = "", headers, socket } = request;
    handle({
      method,
      url,
      headers,
      address: socket.remoteAddress ?? "",
      origin: `http://${headers.host ?? ""}`,
      readBody: (limit: number): Promise<Buffer | undefined> => readStream(request, limit),
    })
      .then((reply) => send(response, reply))
      .catch(() => response.destroy());
  };
}
