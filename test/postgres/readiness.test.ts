import { expect, inject, test } from "vitest";
import { query } from "../support/postgres.js";
import { serveOpen } from "../support/service.js";

test("a node is not ready while its database refuses it, and recovers by itself", async () => {
  const { api, db } = await serveOpen("resources:\n  note:\n    fields:\n      text: { type: string }\n");
  const [server, name] = [inject("postgres") as string, new URL(db).pathname.slice(1)];
  const ready = async () => (await api.get("/_ready")).status;
  await expect.poll(ready).toBe(200);

  await query(server, `ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
  await query(server, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '${name}'`);
  await expect.poll(ready).toBe(503);
  expect(await api.get("/_health")).toMatchObject({ status: 200, body: { status: "degraded" } });

  await query(server, `ALTER DATABASE ${name} ALLOW_CONNECTIONS true`);
  await expect.poll(ready).toBe(200);
});
