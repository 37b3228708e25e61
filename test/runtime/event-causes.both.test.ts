import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.js";
import { mistakesOf } from "../support/mistakes.js";
import { serve } from "../support/service.js";

const shop = (vars, parts = "") => `ninefold: 1
auth: none
service: { code: { file: code.ts } }
resources:
  order:
    fields: { note: { type: string }, pin: { type: string, writeOnly: true } }
    actions:
      cancel:
        input: { reason: { type: string, required: true }, at: { type: timestamp } }
        effects: [{ create: line, set: { order: =self.id } }]
      check: { input: { script: { type: string, required: true } }, code: onRecord }
  line:
    fields: { order: { type: ref, to: order, onDelete: cascade } }
events:
  body: { vars: =vars }
  types:
    order: { on: [order.create, order.update, order.cancel, order.check], vars: ${vars} }
    line: { on: [line.create, line.delete], when: "=cause != ''", vars: { cause: =cause } }
${parts}`;
const file = join(ROOT, "test/fixtures/actions/service.yaml");

async function start(spec) {
  const { api } = await serve(spec, { file });
  const { id } = await api.create("/orders", { note: "a", pin: "1234" });
  const read = async (type) =>
    (await api.all(`/events?sort=created_at&type=${type}`)).map(({ vars }) => vars);
  return { api, id, path: `/orders/${id}`, read };
}

test("an event reads what its operation was sent, but no secret", async () => {
  const { api, path, read } = await start(shop("{ sent: =input }"));
  await api.patch(path, { pin: "5678" });
  await api.post(`${path}/cancel`, { reason: "late", at: "2030-01-01T00:00:00Z" });
  await api.post(`${path}/check`, { script: "() => {}" });
  expect((await read("order")).map(({ sent }) => sent)).toEqual([
    { note: "a" },
    {},
    { reason: "late", at: "2030-01-01T00:00:00.000Z" },
    { script: "() => {}" },
  ]);
  expect(mistakesOf(shop("{ pin: =input.pin }"), "error", file).join()).toContain("pin");
  expect(mistakesOf(shop("{ n: =size(input.reason) }"), "warning", file).join()).toContain("input.reason");
});

test.each([1, 120])("an event knows the operation that set its own off, in a family of %i", async (size) => {
  const { api, id, path, read } = await start(shop("{}", "limits: { records: 100 }"));
  await Promise.all(Array.from({ length: size - 1 }, () => api.create("/lines", { order: id })));
  await api.post(`${path}/cancel`, { reason: "late" });
  await api.delete(path);
  await expect
    .poll(async () => (await read("line")).map(({ cause }) => cause))
    .toEqual(["order.cancel", ...Array(size).fill("order.delete")]);
});

test("inputs of one name and several types are each kept whole, but for the secrets inside", async () => {
  const { api } = await serve(`ninefold: 1
auth: none
resources:
  user:
    fields: { card: { type: object, fields: { last4: { type: string }, cvc: { type: string, writeOnly: true } } } }
    actions: { pay: { input: { card: { type: object, fields: { token: { type: string } } } } } }
events: { body: { sent: =vars.sent }, types: { used: { on: [user.create, user.pay], vars: { sent: =input } } } }`);
  const { id } = await api.create("/users", { card: { last4: "1", cvc: "123" } });
  await api.post(`/users/${id}/pay`, { card: { token: "t" } });
  expect((await api.all("/events?sort=created_at")).map(({ sent }) => sent.card)).toEqual([
    { last4: "1" },
    { token: "t" },
  ]);
});
