// Node's requests and responses as ours. A service's own server and a mounted one both come through here.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { finished, type Readable } from "node:stream";
import { gather } from "../../core/model/arrivals.js";
import type { Client, FindClient } from "./forwarded.js";
import { IncomingBody } from "./incoming-body.js";
import type { Handler, WireReply, WireRequest } from "./message.js";

/** What a server that drains emits on each response that it waits for, again and again. */
export const STOPPING = "ninefold:stopping";

const LONG_TEXT = 64 * 1024;

export function toWireRequest(
  request: IncomingMessage,
  response: ServerResponse,
  { address, origin }: Client,
  url = request.url ?? "",
): WireRequest {
  const body = new IncomingBody(request, response);
  return {
    method: request.method ?? "",
    url,
    headers: request.headers,
    address,
    origin,
    readBody: (limit: number): Promise<Buffer | undefined> => body.read(limit),
    streamBody: (): Readable => body.stream(),
    afterReply: (listener: () => void): void => void finished(response, listener),
    whenStopping: (listener: () => void): void => void response.once(STOPPING, listener),
  };
}

/** Without chunks, as for a proxy that speaks HTTP/1.0, only a reset tells a break from an end. */
export function breakOff(response: ServerResponse): void {
  const { socket, chunkedEncoding } = response;
  if (!chunkedEncoding && socket?.remotePort !== undefined && !("encrypted" in socket))
    socket.resetAndDestroy();
  else response.destroy();
}

/** A stream that stops before its end breaks the connection, so that no client takes a part for the whole. */
function sendStream(response: ServerResponse, stream: Readable): void {
  finished(response, () => stream.destroy());
  if (response.req.method === "HEAD") return void response.end();
  finished(stream, { writable: false }, (failure) => failure && breakOff(response));
  stream.pipe(response);
}

function send(response: ServerResponse, reply: WireReply): void {
  const { status, headers, stream } = reply;
  if (reply.drop === true) return void response.destroy();
  if (stream !== undefined)
    return sendStream(response.setHeaders(new Map(Object.entries(headers))).writeHead(status), stream);
  if (status === 204 || status === 304) return void response.writeHead(status, headers).end();
  // Short text stays text, so that it leaves in one write with the headers. Long text waits outside the heap.
  const text = reply.body ?? reply.bytes ?? "";
  const body = typeof text === "string" && text.length > LONG_TEXT ? Buffer.from(text) : text;
  const lines: string[] = [];
  for (const name in headers) if (name !== "content-length") lines.push(name, headers[name] as string);
  lines.push("content-length", String(Buffer.byteLength(body)));
  response.writeHead(status, lines).end(body);
}

/** Answers every request from a service. */
export function createListener(handle: Handler, findClient: FindClient): RequestListener {
  return (request, response) => {
    const sent = toWireRequest(request, response, findClient(request));
    gather()
      .then(() => handle(sent))
      .then((reply) => send(response, reply))
      .catch(() => response.destroy());
  };
}
