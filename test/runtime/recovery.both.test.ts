import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { receiver } from "../support/receiver.js";
import { compile, serve } from "../support/service.js";

const notes = ({
  allow = "$webhook.recover: true",
  webhooks = "retries: []",
  resources = "",
  parts = "",
} = {}) => `ninefold: 1
resources: { note: { fields: { text: { type: string } } }, ${resources} }
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $delivery.*: true, ${resources ? "" : "$webhook.*: true,"} ${allow} }
events: { types: { note.made: note.create }, webhooks: { ${webhooks} } }
${parts}`;

async function withOutage(spec, path = "/webhooks", fields: object = { events: ["*"] }) {
  const served = await serve(spec);
  const outage = { status: 500, taken: [] as string[] };
  const hooks = await receiver(
    ({ body }) => (outage.status === 200 && outage.taken.push(body), outage.status),
  );
  const { id } = await served.api.create(path, { url: hooks.url, ...fields });
  async function emit(count) {
    for (let at = 0; at < count; at++) await served.api.create("/notes", {});
    const untried = async () =>
      (await served.api.all("/deliveries")).filter(({ attempts }) => attempts.length === 0);
    await expect.poll(untried, { interval: 10 }).toEqual([]);
  }
  return { ...served, outage, emit, hook: `${path}/${id}` };
}

test("recover enables a webhook and sends what has failed or waits, once, and nothing else", async () => {
  const { api, as, outage, emit, hook } = await withOutage(notes({ webhooks: "retries: [1h]" }));
  await emit(3);
  const [canceled] = await api.all("/deliveries");
  await api.post(`/deliveries/${canceled.id}/cancel`);
  outage.status = 410;
  await emit(1);
  expect((await api.get(hook)).body.enabled).toBe(false);
  expectError(await (await as({ tenant: "other" })).post(`${hook}/recover`), 404, "not_found");

  outage.status = 200;
  const replies = await Promise.all([1, 2].map(() => api.post(`${hook}/recover`)));
  const outcomes = replies.map(
    ({ body }) => `${body.was_disabled} ${body.deliveries.length} ${body.remaining}`,
  );
  expect(outcomes.toSorted()).toEqual(["false 0 0", "true 3 0"]);
  await expect.poll(() => api.all("/deliveries?status=delivered"), { interval: 10 }).toHaveLength(3);
  expect((await api.post(`${hook}/recover`)).body.deliveries).toEqual([]);
  expect((await api.get(hook)).body).toMatchObject({ enabled: true, disabled_reason: null });
  expect(outage.taken).toHaveLength(3);
});

test("a spec's own subscription is enabled by its transition, and what does not fit is left for the next call", async () => {
  const spec = notes({
    allow: `hook.start: "=caller.id != 'mallory'"`,
    resources: "hook: { history: true, fields: { url: { type: string, format: webhook-url } } }",
    webhooks:
      "retries: [], signature: none, subscriptions: { resource: hook, url: url, enabled: { field: state, off: paused }, recover: revive }",
    parts: `limits: { deliveries: 2 }
states:
  hook:
    state:
      values: [live, paused]
      initial: live
      transitions: { pause: { from: live, to: paused }, start: { from: paused, to: live } }`,
  });
  const { api, as, outage, emit, hook } = await withOutage(spec, "/hooks", {});
  await emit(3);
  await api.post(`${hook}/pause`);
  expectError(await (await as({ subject: "mallory" })).post(`${hook}/revive`), 403, "forbidden");
  outage.status = 200;
  expect((await api.post(`${hook}/revive`)).body).toMatchObject({ was_disabled: true, remaining: 1 });
  expect((await api.post(`${hook}/revive`)).body).toMatchObject({ was_disabled: false, remaining: 0 });
  await expect.poll(() => outage.taken, { interval: 10 }).toHaveLength(3);
  expect((await api.all(`${hook}/history`)).map(({ operation }) => operation)).toContain("hook.start");
});

test("only a spec that asks for it has it, and the default retries end before a webhook is disabled", () => {
  const { operations, events } = compile(notes({ allow: "", webhooks: "" }));
  expect(operations.has("$webhook.recover")).toBe(false);
  const routed = notes({
    allow: "",
    parts: 'endpoints: { routes: { "POST /hooks/{id}/again": $webhook.recover } }',
  });
  expect(compile(routed).operations.has("$webhook.recover")).toBe(true);
  expect(() => compile(notes({ allow: "", webhooks: "subscriptions: { recover: rotate }" }))).toThrow(
    "already",
  );
  expect(events.webhooks.retries.reduce((a, b) => a + b)).toBeLessThan(
    events.webhooks.subscriptions!.disableAfter,
  );
});
