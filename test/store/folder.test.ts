import { open } from "node:fs/promises";
import { expect, test, vi } from "vitest";
import { expectError } from "../support/client.js";
import { bytesOf, DESK, fileOf, serveFiles } from "../support/uploads.js";

test("a sync that fails during a large upload gives 503, though the last one would succeed", async () => {
  const { api, folder, stored } = await serveFiles(DESK);
  const path = `/tickets/${(await api.create("/tickets")).id}/photo`;
  const handle = await open(folder);
  await handle.close();
  const failure = Object.assign(new Error("EIO: i/o error, fdatasync"), { syscall: "fdatasync" });
  vi.spyOn(Object.getPrototypeOf(handle), "datasync").mockRejectedValueOnce(failure);
  const bytes = bytesOf(18_000_000);
  expectError(await api.put(path, fileOf(bytes)), 503, "unavailable");
  expect(stored()).toEqual([]);
  await api.put(path, fileOf(bytes));
  expect((await api.get(path)).bytes.equals(bytes)).toBe(true);
});
