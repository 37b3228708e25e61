import { once } from "node:events";
import { createServer, request as send } from "node:http";
import { buffer } from "node:stream/consumers";

const failWith = (status, code) => (response) =>
  response.writeHead(status).end(`<Error><Code>${code}</Code></Error>`);

/** `forward` asks the store, and gives its reply. */
const MANNERS = {
  async pass(response, forward) {
    const reply = await forward();
    reply.on("error", () => response.destroy()).pipe(response.writeHead(reply.statusCode, reply.headers));
  },
  fail: failWith(500, "InternalError"),
  deny: failWith(403, "AccessDenied"),
  /** As the end of an upload may. */
  failLate: failWith(200, "InternalError"),
  hang: () => undefined,
  reset: (response) => response.destroy(),
  /** The store does the work, and its reply is lost. */
  lose: async (response, forward) => (await buffer(await forward()), response.destroy()),
  async cut(response, forward) {
    const reply = await forward();
    const body = await buffer(reply);
    response.writeHead(reply.statusCode, reply.headers);
    response.write(body.subarray(0, body.length >> 1), () => response.destroy());
  },
  /** As a cache in front of the store might. */
  ignoreRange: (response) => response.end("all of the file"),
};

export type Manner = keyof typeof MANNERS;

/** Stands between a service and its S3 server on loopback. `choose` is given "METHOD PATH?QUERY". */
export async function startS3Proxy(endpoint: string) {
  const server = createServer((request, response) => {
    const { method, url: path, headers } = request;
    const line = `${method} ${path}`;
    // Amazon refuses these, and SeaweedFS does not.
    if (/^(PUT|POST)/.test(line) && headers["content-length"] === undefined) proxy.unmeasured.push(line);
    proxy.open++;
    response.once("close", () => proxy.open--);
    async function answer() {
      const body = await buffer(request);
      proxy.seen.push({ line, size: body.length });
      async function forward() {
        const asking = send(endpoint, { method, path, headers, agent: false });
        response.once("close", () => asking.destroy());
        return (await once(asking.on("error", () => undefined).end(body), "response"))[0];
      }
      await MANNERS[proxy.choose(line) ?? "pass"](response, forward);
    }
    answer().catch(() => response.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    url: `http://127.0.0.1:${(server.address() as any).port}`,
    choose: (_line: string): Manner | undefined => undefined,
    seen: [] as { line: string; size: number }[],
    unmeasured: [] as string[],
    /** How many requests await the end of their reply. */
    open: 0,
    /** Treats the next requests that match so, and lets all others pass. */
    meddle(pattern: RegExp, manner: Manner, times = Infinity) {
      proxy.choose = (line) => (pattern.test(line) && times-- > 0 ? manner : undefined);
    },
    mend: () => void (proxy.choose = () => undefined),
    cut: () => server.closeAllConnections(),
    close: () => server.close().closeAllConnections(),
  };
  return proxy;
}
