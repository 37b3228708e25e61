import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/** Takes webhooks on loopback. `answer` gives the status for each, or nothing if it answers by itself. */
export async function receiver(answer: (request, response) => number | undefined = () => 200) {
  const requests: { url: string; headers: any; body: string }[] = [];
  const server = createServer((incoming, response) => {
    const chunks: Buffer[] = [];
    incoming.on("data", (chunk) => chunks.push(chunk));
    incoming.on("end", () => {
      const request = {
        url: incoming.url ?? "",
        headers: incoming.headers,
        body: Buffer.concat(chunks).toString(),
      };
      requests.push(request);
      const status = answer(request, response);
      if (status !== undefined) response.writeHead(status).end();
    });
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const { port } = server.address() as any;
  return {
    url: `http://127.0.0.1:${port}/hook`,
    port,
    requests,
    events: () => requests.map(({ body }) => JSON.parse(body)),
  };
}
