import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { scratchFile } from "../support/files.js";
import { startServer } from "../support/process.js";

test("dev applies its seed file again when it is saved, and outlives a mistake in it", async () => {
  const spec = scratchFile("service.yaml", "ninefold: 1\nauth: none\nresources: { note: {} }");
  const seed = scratchFile("seed.yaml", "records: { note: [{ id: a }] }");
  const { url, output } = await startServer(["dev", spec, "--seed", seed]);
  const ids = async () => (await client(url).all("/notes")).map(({ id }) => id).toReversed();
  writeFileSync(seed, "records: { note: [{ id: a }, { id: b, nope: 1 }] }");
  await expect.poll(() => output.stderr).toContain('seed.yaml:1:39: error: "nope" is not a known field');
  expect(await ids()).toEqual(["a"]);
  writeFileSync(seed, "records: { note: [{ id: a }, { id: b }] }");
  await expect.poll(() => output.stdout).toContain("Reloaded");
  await expect.poll(() => output.stdout).toMatch(/Added 1 record .* It had 1 already\. Those stay/);
  expect(await ids()).toEqual(["a", "b"]);
});
