import { randomUUID } from "node:crypto";
import type { Engine } from "../../engine/engine.js";
import { listDueLanes, type Lane } from "../../../store/outbox.js";
import type { Transports } from "../courier.js";
import type { JobKind } from "../job.js";
import { createHand, LaneRunner, type Dispatch } from "../lane.js";

/** Sends what is in the outbox, at least once: a delivery leaves it only after its receiver has taken it. */
export function deliveries(engine: Engine, transports?: Transports): JobKind | undefined {
  if (transports === undefined) return undefined;
  const dispatch: Dispatch = { engine, transports, node: randomUUID(), inHand: createHand() };
  return {
    name: "deliveries",
    pause: 100,
    // A bound on sockets.
    width: 4096,
    lanesOf: ({ tenant, lanes }) => lanes.map((name) => ({ tenant, name })),
    async *findDue(now, tenant): AsyncGenerator<Lane> {
      yield* await listDueLanes(engine.database.reader, now, tenant);
    },
    run: (lane, turn) => new LaneRunner(dispatch, lane, turn).run().then(() => (turn.due ? lane : undefined)),
  };
}
