// What any kind of durable job gets from the scheduler, shown with kinds of the test's own.
import { expect, onTestFinished, test } from "vitest";
import { Scheduler } from "../../src/runtime/workers/scheduler.js";
import { serveOpen } from "../support/service.js";

const SPEC = `
service: { name: shop }
resources:
  note: { fields: { text: { type: string } } }
`;

/** `lanes` are found at each look, for as long as they stay in the array. */
async function schedule(lanes, kind) {
  const faults = [];
  const observe = (one) => one.kind === "fault" && faults.push(`${one.during}: ${one.error.message}`);
  const { service } = await serveOpen(SPEC, { observe });
  const scheduler = new Scheduler(service.engine, {
    name: "chores",
    pause: 1,
    width: 1,
    async *findDue() {
      yield* lanes.map((tenant) => ({ tenant, name: "", done: 0 }));
    },
    ...kind,
  });
  onTestFinished(() => scheduler.stop());
  return { scheduler, faults };
}

test("tenants take turns, each going on where it left off, and one that fails holds up no other", async () => {
  const [lanes, turns] = [["busy", "broken", "quiet"], []];
  const { faults } = await schedule(lanes, {
    async run(lane) {
      lanes.length = 0;
      turns.push(`${lane.tenant} ${lane.done}`);
      if (lane.tenant === "broken") throw new Error("no luck");
      return lane.done < (lane.tenant === "busy" ? 3 : 1) ? { ...lane, done: lane.done + 1 } : undefined;
    },
  });
  await expect
    .poll(() => turns)
    .toEqual(["busy 0", "broken 0", "quiet 0", "busy 1", "quiet 1", "busy 2", "busy 3"]);
  expect(faults).toEqual(["chores: no luck"]);
});

test("a lane that is found again is told so and not run twice, and a stop waits for it and starts nothing", async () => {
  const [started, heard] = [[], new Set()];
  const { scheduler } = await schedule(["first", "second"], {
    async run(lane, turn) {
      started.push(lane.tenant);
      while (!turn.cut) {
        turn.due = false;
        await turn.rest();
        heard.add(turn.cut ? "cut" : turn.stopping ? "stopping" : "due");
      }
      return lane;
    },
  });
  await expect.poll(() => [...heard]).toEqual(["due"]);
  await scheduler.stop();
  expect([...heard]).toEqual(["due", "stopping", "cut"]);
  expect(started).toEqual(["first"]);
});

test("a tenant whose lanes never end leaves room for the others", async () => {
  const started = [];
  await schedule([], {
    width: 256,
    async *findDue() {
      for (let lane = 0; lane < 300; lane++) yield { tenant: "busy", name: String(lane) };
      if (started.length >= 192) yield { tenant: "quiet", name: "" };
    },
    async run({ tenant }, turn) {
      started.push(tenant);
      while (!turn.stopping) await turn.rest();
    },
  });
  await expect.poll(() => started.at(-1)).toBe("quiet");
  expect(started).toHaveLength(193);
});
