import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { startServer } from "../support/process.js";
import { project } from "../support/project.js";

test("dev reloads when an included file is saved, added or removed", async () => {
  const folder = project({
    "service.yaml": "ninefold: 1\nauth: none\ninclude: [parts/*.yaml]",
    "parts/note.yaml": "resources: { note: {} }",
  });
  const { url, output } = await startServer(["dev", folder]);
  const api = client(url);
  const statusOf = (path) => expect.poll(async () => (await api.get(path)).status);
  await api.create("/notes", {});

  writeFileSync(join(folder, "parts/task.yaml"), "resources: { task: {} }");
  await statusOf("/tasks").toBe(200);
  writeFileSync(join(folder, "parts/note.yaml"), "include: ../later.yaml\nresources: { note: {} }");
  await expect.poll(() => output.stderr).toMatch(/note\.yaml:1:10: error: There is no file .*later\.yaml/);
  writeFileSync(join(folder, "later.yaml"), "resources: { plan: {} }");
  await statusOf("/plans").toBe(200);
  rmSync(join(folder, "parts/task.yaml"));
  await statusOf("/tasks").toBe(404);
  expect(await api.all("/notes")).toHaveLength(1);
});
