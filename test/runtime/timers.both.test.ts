import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { example } from "../support/files.js";
import { serveOrders } from "../support/orders.js";
import { serve, serveOpen, testClock } from "../support/service.js";

const MINUTE = 60_000;

test("a timer survives a restart, and is stamped with its due time", async () => {
  const first = await serveOrders();
  const [left, paid] = [await first.order(), await first.order()];
  await first.api.post(`/v1/orders/${paid.id}/pay`);
  await first.stop();
  first.clock.advance(120 * MINUTE);
  const { api } = await serve(example("orders"), { db: first.db, clock: first.clock });
  await expect.poll(async () => (await api.get(`/v1/orders/${left.id}`)).body.status).toBe("expired");
  const closed = await api.all("/v1/events?type=order.closed");
  expect(closed.map(({ data, timestamp }) => [data.id, Date.parse(timestamp)])).toEqual([
    [left.id, Date.parse(left.created_at) + 30 * MINUTE],
  ]);
  expect((await api.get(`/v1/orders/${paid.id}`)).body.status).toBe("paid");
});

test("a write first fires its record's overdue timer, even if it is then refused", async () => {
  // No tenant is said to be ahead, so the worker does not see the timer fall due.
  const { api, order, clock } = await serveOrders({ clock: testClock([]) });
  const { id } = await order();
  clock.advance(31 * MINUTE);
  expectError(await api.post(`/v1/orders/${id}/pay`), 409, "invalid_state");
  expect((await api.get(`/v1/orders/${id}`)).body.status).toBe("expired");
});

const LEASE = `
resources:
  lease:
    fields:
      ends_at: { type: timestamp }
      keep: { type: boolean, default: false }
      parts: { type: integer, default: 1 }
      share: { type: integer, readOnly: true }
states:
  lease:
    status:
      values: [held, ended, gone]
      initial: held
      transitions:
        end:
          from: held
          to: ended
          at: =self.ends_at
          require: [{ that: "=!self.keep", else: invalid_state }]
          set: { share: =100 / self.parts }
        touch: { from: ended, to: ended }
        sweep: { from: ended, to: gone, after: 10m }
`;

async function serveLease(fields = {}) {
  const served = await serveOpen(LEASE);
  const inMinutes = (minutes) => new Date(served.clock.now() + minutes * MINUTE).toISOString();
  const path = `/leases/${(await served.api.create("/leases", { ends_at: inMinutes(5), ...fields })).id}`;
  /** The state after some minutes. An empty update fires whatever is overdue. */
  const after = async (minutes) => {
    served.clock.advance(minutes * MINUTE);
    return (await served.api.patch(path, {})).body.status;
  };
  const outcomes = () => served.observed.flatMap((entry) => (entry.kind === "timer" ? [entry.outcome] : []));
  return { ...served, path, inMinutes, after, outcomes };
}

test("an at timer follows its field, and re-entering a state starts an after timer again", async () => {
  const { api, path, inMinutes, after } = await serveLease();
  await api.patch(path, { ends_at: inMinutes(20) });
  expect([await after(10), await after(11)]).toEqual(["held", "ended"]);
  await after(5);
  await api.post(`${path}/touch`);
  expect([await after(9), await after(2)]).toEqual(["ended", "gone"]);
  expectError(await api.post(`${path}/sweep`), 404, "not_found");
});

test("a false require drops the timer", async () => {
  const { after, outcomes } = await serveLease({ keep: true });
  expect([await after(6), await after(600)]).toEqual(["held", "held"]);
  expect(outcomes()).toContain("dropped");
  expect(outcomes()).not.toContain("retrying");
});

test("a timer that fails is retried, then parked", async () => {
  const { after, outcomes } = await serveLease({ parts: 0 });
  for (let round = 0; round < 8; round++) expect(await after(61)).toBe("held");
  expect(outcomes()).toContain("retrying");
  expect(outcomes().at(-1)).toBe("parked");
});
