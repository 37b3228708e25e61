// Random calls run at once. Some order of them, one at a time on the reference, must explain all that was seen.
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { serveNodes } from "../support/nodes.js";
import { seeded } from "../support/random.js";
import { apply, emptyState, show, SPEC, type State } from "../support/reference.js";

const SEEDS = process.env.SEED?.split(",") ?? ["1", "2"];
const ROUNDS = 50;
const AT_ONCE = 7;
const KINDS =
  "open open get list rename close close freeze thaw thaw forget forget forget transfer transfer transfer transfer transfer".split(
    " ",
  );

function choose({ pick, below }: ReturnType<typeof seeded>, state: State, round) {
  const any = (records) => pick(Object.keys(records)) ?? "none";
  const kind = pick(KINDS);
  const [id, from, to] = [
    any(kind === "forget" ? state.transfers : state.accounts),
    any(state.accounts),
    any(state.accounts),
  ];
  return {
    kind,
    id,
    from,
    to,
    name: pick(["a", "b", "c", "d"]),
    amount: 1 + below(12),
    key: pick([undefined, `k${round >> 1}`]),
  };
}

function send(api, { kind, id, from, to, name, amount, key }) {
  const path = `/accounts/${id}`;
  return {
    open: () => api.post("/accounts", { name }),
    get: () => api.get(path),
    list: () => api.get("/accounts"),
    rename: () => api.patch(path, { name }),
    close: () => api.delete(path),
    freeze: () => api.post(`${path}/freeze`),
    thaw: () => api.post(`${path}/thaw`),
    transfer: () => api.post("/transfers", { from, to, amount }, key ? { "idempotency-key": key } : {}),
    forget: () => api.delete(`/transfers/${id}`),
  }[kind]();
}

function answerOf({ status, headers, body }) {
  if (status >= 400) return body.code;
  if (headers.has("idempotent-replayed")) return `replayed ${body.id}`;
  if (body?.data) return body.data.map(show).toSorted().join();
  return body?.name ? show(body) : "done";
}

async function readState(api) {
  const [accounts, transfers, events] = await Promise.all(
    ["/accounts?", "/transfers?", "/events?sort=created_at&"].map((path) => api.all(`${path}limit=100`)),
  );
  return {
    accounts: Object.fromEntries(
      accounts.map(({ id, name, balance, status }) => [id, { name, balance, status }]),
    ),
    transfers: Object.fromEntries(transfers.map(({ id, from, to, amount }) => [id, { from, to, amount }])),
    events: events.map(({ type, data }) => `${type} ${data.id}`),
  };
}

/** The state after an order of `seen` that gives their answers and ends as `stored`, if there is one. */
function explain(state: State, seen: any[], stored): State | undefined {
  if (seen.length === 0) return isDeepStrictEqual(state, { ...stored, keys: state.keys }) ? state : undefined;
  for (const [index, { call, answer, id }] of seen.entries()) {
    const next = structuredClone(state);
    const end = apply(next, call, id) === answer && explain(next, seen.toSpliced(index, 1), stored);
    if (end) return end;
  }
  return undefined;
}

test.each(SEEDS)(
  "concurrent calls end as the reference model allows (seed %s)",
  async (seed) => {
    const { api, faults } = await serveNodes(SPEC);
    const random = seeded(seed);
    const answers = new Set<string>();
    let state = emptyState();
    for (let round = 0; round < ROUNDS; round++) {
      const calls = Array.from({ length: AT_ONCE - 1 }, () => choose(random, state, round));
      const seen = await Promise.all(
        [...calls, random.pick(calls)].map(async (call) => {
          const reply = await send(api, call);
          return { call, answer: answerOf(reply), id: reply.body?.id };
        }),
      );
      const stored = await readState(api);
      const next = explain(state, seen, stored);
      expect(next, JSON.stringify({ round, state, seen, stored })).toBeDefined();
      state = next!;
      for (const { answer } of seen) answers.add(answer);
    }
    expect([...answers]).toEqual(
      expect.arrayContaining([
        "done",
        "already_exists",
        "invalid_state",
        "still_referenced",
        "validation_failed",
      ]),
    );
    expect(faults()).toEqual([]);
  },
  180_000,
);

test("the check finds no order for a lost update", () => {
  const state = emptyState();
  for (const name of ["a", "b"]) apply(state, { kind: "open", name }, name);
  const seen = ["t1", "t2"].map((id) => ({
    call: { kind: "transfer", from: "a", to: "b", amount: 3 },
    answer: "done",
    id,
  }));
  const stored = structuredClone(state);
  for (const { call, id } of seen) apply(stored, call, id);
  expect(explain(state, seen, stored)).toBeDefined();
  stored.accounts.a.balance += 3;
  expect(explain(state, seen, stored)).toBeUndefined();
});
