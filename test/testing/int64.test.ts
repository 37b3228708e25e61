import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { scratch } from "../support/files.js";
import { openSandbox } from "../support/sandbox.js";
import { serve } from "../support/service.js";

const ODD = "1234567890123456789";

test("the sandbox loses no digit of an int64", async () => {
  const { url } = await openSandbox(`ninefold: 1
auth: none
resources: { item: { fields: { n: { type: int64, personal: true }, twin: { type: json, computed: =self.n } } } }
events: { types: { made: item.create } }`);
  const api = client(url);
  const control = (path, body) => api.post(`/_sandbox/tenants/default/${path}`, body);
  await control("seed", `{"records":{"item":[{"id":"a","n":${ODD}}]}}`);
  expect((await api.get("/items/a")).text).toContain(`"n":${ODD},`);
  expect((await api.get("/items/a/disclose")).text).toContain(`"n":${ODD},`);
  expect((await control("run", `{"operation":"item.create","input":{"n":${ODD}}}`)).text).toContain(
    `"n":"${ODD}"`,
  );
  expect((await api.get("/_sandbox/tenants/default/events")).text).toContain(`"n":"${ODD}"`);
});

test("functions, handlers and settings have an int64 as its digits, whatever its size", async () => {
  const folder = scratch();
  writeFileSync(
    join(folder, "code.ts"),
    `export const twice = (n) => typeof n === "string" ? String(BigInt(n) * 2n) : 0;
export const copy = (event, { run, settings }) => run("copy.create", { input: { all: [event.data.n, settings.cap] } });`,
  );
  const spec = `ninefold: 1
auth: none
service:
  settings: { cap: { type: int64, env: CAP, required: true } }
  code:
    file: code.ts
    functions: { twice: { parameters: { n: { type: int64 } }, returns: { type: int64 } } }
    handlers: { copy: { on: made } }
resources:
  item: { fields: { n: { type: int64, required: true }, twice: { type: int64, computed: =twice(self.n) } } }
  copy: { fields: { all: { type: array, items: { type: int64 } } } }
events: { types: { made: item.create } }`;
  const { api } = await serve(spec, {
    file: join(folder, "service.yaml"),
    env: { CAP: "9223372036854775807" },
  });
  expect((await api.create("/items", { n: 7 })).twice).toBe(14);
  expect((await api.post("/items", `{"n":${ODD}}`)).text).toContain('"twice":2469135780246913578');
  await expect
    .poll(async () => (await api.get("/copies")).text)
    .toContain(`"all":[${ODD},9223372036854775807]`);
});
