import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { expectError } from "../../support/client.js";
import { scratchFile } from "../../support/files.js";
import { receiver } from "../../support/receiver.js";
import { serve } from "../../support/service.js";
import { SECRET, signed } from "../../support/signed.js";

const SPEC = `
ninefold: 1
service:
  code: { file: code.ts }
  actions:
    hear: { input: { url: { type: string, required: true } }, code: hear }
resources:
  note: {}
auth:
  schemes:
    bank: { type: signature, secret: { env: BANK_SECRET } }
  allow: { "*": true }
endpoints:
  routes:
    POST /hook: { operation: hear, schemes: bank }`;

const CODE = `
export async function hear({ input }, { system }) {
  await system.commit([{ operation: "note.create" }]);
  if (!(await fetch(input.url)).ok) throw new Error("Not now.");
}`;

test("a signed message has one effect in code, though it comes again while that runs and after it has failed", async () => {
  const waiting: any[] = [];
  const { url, requests } = await receiver((_, response) => (waiting.push(response) > 1 ? 200 : undefined));
  const file = join(dirname(scratchFile("code.ts", CODE)), "service.yaml");
  const { anonymous, service } = await serve(SPEC, { file, env: { BANK_SECRET: SECRET } });
  const body = JSON.stringify({ url });
  const send = () => anonymous.post("/hook", body, signed("a", body));

  const first = send();
  await expect.poll(() => waiting).toHaveLength(1);
  expectError(await send(), 409, "idempotency_in_progress");
  waiting[0].writeHead(500).end();
  expectError(await first, 500, "internal");
  expect((await send()).headers.get("idempotent-replayed")).toBe(null);
  const repeat = await send();
  expect([repeat.status, repeat.headers.get("idempotent-replayed")]).toEqual([204, "true"]);
  expect(requests).toHaveLength(2);
  expect(await service.run({ tenant: "default", operation: "note.list" })).toHaveLength(1);
});
