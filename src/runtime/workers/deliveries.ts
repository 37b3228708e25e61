import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../engine/engine.js";
import { LEASE_MS, listDueLanes, type Lane } from "../../store/outbox.js";
import type { Transports } from "./courier.js";
import { LaneRunner, type Dispatch } from "./lane.js";
import { Loop, type Worker } from "./loop.js";

const PAUSE_MS = 100;
/** A bound on sockets. Past it, lanes wait for one of the others to end. */
const MOST_LANES = 4096;
/** How long a stop waits for attempts that are under way, so that few are sent twice. */
const GRACE_MS = 1000;

/** Sends what is in the outbox, at least once: a delivery leaves it only after its receiver has taken it. */
export function startOutbox(engine: Engine, transports: Transports): Worker {
  const { database, clock, observe } = engine;
  const dispatch: Dispatch = { engine, transports, node: randomUUID(), held: 0, stopping: false, cut: false };
  const runners = new Map<string, LaneRunner>();

  const start = (lane: Lane): void => {
    const key = `${lane.tenant}\0${lane.name}`;
    const running = runners.get(key);
    if (running !== undefined || runners.size >= MOST_LANES) return running?.wake();
    const runner = new LaneRunner(dispatch, lane);
    runners.set(key, runner);
    void runner.done.then(() => runners.delete(key));
  };
  const finder = new Loop("deliveries", PAUSE_MS, observe, async () => {
    const started = performance.now();
    for (const lane of await listDueLanes(database.reader, Date.now())) start(lane);
    for (const tenant of clock.ahead())
      for (const lane of await listDueLanes(database.reader, clock.now(tenant), tenant)) start(lane);
    // Every commit wakes this loop. With many lanes, looking must not crowd out the work.
    await sleep(Math.min(PAUSE_MS, 4 * (performance.now() - started)));
    return false;
  });
  const renewer = new Loop("leases", LEASE_MS / 4, observe, async () => {
    await Promise.all([...runners.values()].map((runner) => runner.changeLeases("renew")));
    return false;
  });
  const unsubscribe = engine.onCommit(({ enqueued }) => {
    if (enqueued) finder.wake();
  });

  return {
    async stop(): Promise<void> {
      dispatch.stopping = true;
      unsubscribe();
      await Promise.all([finder.stop(), renewer.stop()]);
      const done = Promise.all([...runners.values()].map((runner) => runner.done));
      await Promise.race([done, sleep(GRACE_MS, undefined, { ref: false })]);
      dispatch.cut = true;
      for (const runner of runners.values()) runner.wake();
      await done;
    },
  };
}
