import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";

const CHUNK = Buffer.alloc(16_384, "x");

function streamForEver(response: ServerResponse, status: number) {
  response.writeHead(status);
  const timer = setInterval(() => response.writableNeedDrain || response.write(CHUNK), 5);
  response.on("close", () => clearInterval(timer));
}

/** Each gives whether the sender was told 2xx. */
export const MANNERS = {
  accept: (response: ServerResponse) => (response.writeHead(204).end(), true),
  hang: () => false,
  fail: (response: ServerResponse) => (response.writeHead(500).end(), false),
  reset: (response: ServerResponse) => (response.socket?.resetAndDestroy(), false),
  "fail without end": (response: ServerResponse) => (streamForEver(response, 500), false),
  "accept without end": (response: ServerResponse) => (streamForEver(response, 200), true),
};

/** Takes webhooks on loopback in the current `manner`, and notes the events that it has accepted. */
export async function startReceiver() {
  const server = createServer((request, response) => {
    request.resume().on("end", () => {
      receiver.calls++;
      if (MANNERS[receiver.manner](response)) receiver.accepted.add(String(request.headers["webhook-id"]));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const receiver = {
    url: `http://127.0.0.1:${(server.address() as any).port}/`,
    manner: "accept",
    calls: 0,
    accepted: new Set<string>(),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
  return receiver;
}
