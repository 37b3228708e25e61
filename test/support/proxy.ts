import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";

/** Stands between a service and its PostgreSQL on loopback, to break the line. `url` is the `--db` to use. */
export async function startProxy(database: string) {
  let target = new URL(database);
  const sockets = new Set<Socket>();
  let down = false;
  let trap: { word: string; times: number } | undefined;
  let sprung = 0;

  const server = createServer({ noDelay: true }, (near) => {
    if (down) return void near.destroy();
    const far = connect({ host: "127.0.0.1", port: Number(target.port), noDelay: true });
    for (const [one, other] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(one);
      one.on("error", () => undefined).on("close", () => (sockets.delete(one), other.destroy()));
    }
    near.pipe(far);
    far.on("data", (data) => {
      if (trap === undefined || trap.times === 0 || !data.includes(trap.word)) return void near.write(data);
      trap.times--;
      sprung++;
      near.destroy();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = new URL(database);
  url.port = String((server.address() as any).port);
  const cut = () => sockets.forEach((socket) => socket.destroy());
  return {
    url: url.href,
    /** Cuts the open connections. New ones get through. */
    cut,
    /** Leads new connections to another server. The open ones stay. */
    leadTo: (other: string) => void (target = new URL(other)),
    /** While down, no connection gets through. */
    setDown(value: boolean) {
      down = value;
      if (down) cut();
    },
    /** Cuts the connection in place of the server's next answers that hold `word`, such as COMMIT. */
    loseAnswer: (word: string, times = 1) => void (trap = { word, times }),
    lostAnswers: () => sprung,
    close() {
      server.close();
      cut();
    },
  };
}
