import { expect, onTestFinished, test } from "vitest";
import { cutConnections, restartPostgres } from "../faults/faults.js";
import { NO_HARM, runTrial } from "../faults/trial.js";
import { expectError } from "../support/client.js";
import { freshPostgres, runSql } from "../support/database.js";
import { serveNodes, tally, times } from "../support/nodes.js";
import { startPostgres } from "../support/postgres.js";
import { startProxy } from "../support/proxy.js";
import { serve } from "../support/service.js";

const NOTES = "ninefold: 1\nauth: none\nresources:\n  note: { fields: { text: { type: string } } }\n";

async function serveBehindProxy() {
  const proxy = await startProxy(await freshPostgres());
  onTestFinished(proxy.close);
  return { proxy, ...(await serve(NOTES, { db: proxy.url })) };
}

test("a commit whose answer is lost gets 503 and is not run again; its idempotency key finds it", async () => {
  const { proxy, api } = await serveBehindProxy();
  const post = () => api.post("/notes", { text: "once" }, { "idempotency-key": "k" });
  proxy.loseAnswer("COMMIT");
  expectError(await api.post("/notes", { text: "bare" }), 503, "unavailable");
  proxy.loseAnswer("COMMIT");
  expectError(await post(), 503, "unavailable");
  expect((await post()).headers.get("idempotent-replayed")).toBe("true");
  expect((await api.all("/notes")).map(({ text }) => text)).toEqual(["once", "bare"]);
});

test("a connection that is lost before the commit costs the client nothing", async () => {
  const { proxy, api } = await serveBehindProxy();
  proxy.loseAnswer("BEGIN", 2);
  const { id } = await api.create("/notes", { text: "first" });
  proxy.loseAnswer("first");
  expect((await api.patch(`/notes/${id}`, { text: "second" })).status).toBe(200);
  proxy.loseAnswer("second");
  expect(await api.all("/notes")).toMatchObject([{ id, text: "second" }]);
  expect(proxy.lostAnswers()).toBe(4);
});

test("an outage answers 503, and the node recovers by itself", async () => {
  const { proxy, api } = await serveBehindProxy();
  proxy.setDown(true);
  expect(tally(await times(20, (index) => (index % 2 ? api.get("/notes") : api.post("/notes", {}))))).toEqual(
    { 503: 20 },
  );
  proxy.setDown(false);
  await api.create("/notes");
  expect(await api.all("/notes")).toHaveLength(1);
});

test("a node that freezes in a write loses its lock, and holds up no read and no other tenant", async () => {
  const { nodes, clients } = await serveNodes(NOTES);
  const [frozen, other] = nodes.map(({ service }) => service.engine.database);
  let [thaw, runs] = [() => {}, 0];
  const stalled = frozen.write(async (sql) => {
    await sql.run("INSERT INTO nf_meta (key, value) VALUES (?, '')", [`run ${++runs}`]);
    if (runs === 1) await new Promise<void>((resolve) => (thaw = resolve));
  }, "default");
  await expect.poll(() => runs).toBe(1);

  const order: string[] = [];
  await Promise.all([
    clients[1].create("/notes").then(() => order.push("same tenant")),
    clients[1].all("/notes").then(() => order.push("read")),
    other.write(async () => order.push("other tenant"), "other"),
  ]);
  expect(order.at(-1)).toBe("same tenant");
  thaw();
  await stalled;
  expect(await runSql(nodes[0].db, "SELECT key FROM nf_meta WHERE key LIKE 'run %'")).toEqual([
    { key: "run 2" },
  ]);
});

test("restarts of PostgreSQL and cut connections lose no write, double none, and leave no event undelivered", async () => {
  const server = await startPostgres();
  onTestFinished(server.remove);
  const proxy = await startProxy(server.url);
  onTestFinished(proxy.close);
  const { harm } = await runTrial(proxy.url, async (scene) => {
    await restartPostgres(server, 2)(scene);
    await cutConnections(proxy, 4)(scene);
  });
  expect(harm).toEqual(NO_HARM);
}, 240_000);
