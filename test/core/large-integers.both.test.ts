import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { serveOpen } from "../support/service.js";

test("a computed integer is never rounded", async () => {
  const { api } = await serveOpen(`
resources:
  item:
    fields:
      n: { type: integer, required: true }
      more: { type: integer, computed: =self.n + 2 }`);
  expect((await api.create("/items", { n: 1 })).more).toBe(3);
  expect((await api.create("/items", { n: Number.MAX_SAFE_INTEGER })).more).toBe("9007199254740993");
});

test("a stored one is refused", async () => {
  const { api } = await serveOpen(`
resources:
  item:
    fields:
      n: { type: integer, required: true }
      twice: { type: integer, default: =self.n * 2 }`);
  expectViolations(await api.post("/items", { n: Number.MAX_SAFE_INTEGER }), "/twice maximum");
  expectViolations(await api.post("/items", { n: Number.MIN_SAFE_INTEGER }), "/twice minimum");
  expect(await api.all("/items")).toEqual([]);
});
