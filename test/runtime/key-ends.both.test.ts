import { expect, onTestFinished, test } from "vitest";
import { withConsole } from "../../src/server/console/console.js";
import { listen } from "../../src/index.js";
import { client } from "../support/client.js";
import { runSql } from "../support/database.js";
import { example, examplePath } from "../support/files.js";
import { ninefold } from "../support/process.js";
import { serve } from "../support/service.js";

const DAY = 86_400_000;
const keys = (command, db, ...rest) =>
  ninefold(["keys", command, examplePath("orders"), "--db", db, ...rest]);

test("a key cannot be given an end that no date can show", async () => {
  const { service, db } = await serve(example("orders"));
  const before = await service.keys.list();
  const { code, stderr } = await keys("create", db, "--tenant", "acme", "--expires", "99999999d");
  expect([code, stderr]).toEqual([1, "A key must expire by the end of the year 9999.\n"]);
  await expect(service.keys.rotate(before[0].id, 99_999_999 * DAY)).rejects.toThrow("the year 9999");
  expect(await service.keys.list()).toEqual(before);
  await service.keys.create({ tenant: "acme", expires: 999_999 * DAY });
});

test.each([99_999_999, 999_999_999])(
  "one stored with an end in %i days works, is listed and rotates",
  async (days) => {
    const { service, api, db } = await serve(example("orders"));
    await runSql(
      db,
      `UPDATE nf_key SET ends_at = created_at + ${days * DAY}, expires_at = created_at + ${days * DAY}`,
    );
    expect((await api.get("/v1/orders")).status).toBe(200);
    const [{ id }] = await service.keys.list();
    await service.keys.rotate(id, 999_999 * DAY);
    expect((await keys("list", db)).stdout).toContain("until 9999-12-31T23:59:59.999Z");
    const server = await listen(
      withConsole(service.handle, { service: () => service, guard: () => undefined }),
    );
    onTestFinished(() => server.close());
    expect((await client(server.url).get("/_console/api/keys?tenant=acme")).body.data).toHaveLength(2);
  },
);
