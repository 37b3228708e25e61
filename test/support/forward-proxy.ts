import { createServer } from "node:http";
import { connect, type Socket } from "node:net";
import { onTestFinished } from "vitest";

/** An HTTP proxy on loopback. Whatever host a tunnel names, it leads to loopback, and only to `ports`. */
export async function forwardProxy(...ports: number[]) {
  const tunnels: string[] = [];
  const logins: (string | undefined)[] = [];
  const sockets: Socket[] = [];
  const server = createServer((_, response) => response.writeHead(405).end());
  server.on("connect", ({ url = "", headers }, client: Socket) => {
    tunnels.push(url);
    logins.push(headers["proxy-authorization"]);
    sockets.push(client.on("error", () => undefined));
    const port = Number(url.split(":").at(-1));
    if (!ports.includes(port)) return void client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    const far = connect(port, "127.0.0.1", () => {
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      client.pipe(far).pipe(client);
    });
    sockets.push(far.on("error", () => client.destroy()));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { url: `http://127.0.0.1:${(server.address() as any).port}`, tunnels, logins };
}
