// Runs in a thread, and holds one connection at a time: the one that writes, or one for long reads.
import { receiveMessageOnPort, workerData } from "node:worker_threads";
import { CATCH_UP_MS } from "./checkpoints.js";
import { Follower } from "./follower.js";
import { ANSWERS, awaitSignal, HALT, ORDERS, post, type Line, type Order, type Parcel } from "./orders.js";

const line = workerData as Line;

function isHalted(): boolean {
  return Atomics.load(line.signals, HALT) === 1;
}

/** Tells whether a further question is likely to follow at once. */
function follow(follower: Follower, [statements, request]: Parcel): boolean {
  follower.run(statements);
  if (request === undefined) return false;
  post(line, ANSWERS, follower.answer(request));
  if (request.kind === "commit" && !follower.begun) follower.checkpoints?.afterCommit();
  return follower.begun && "text" in request;
}

// Without an event loop, which would add to each answer's time.
for (let follower: Follower | undefined, soon = false; ;) {
  const seen = Atomics.load(line.signals, ORDERS);
  const order = receiveMessageOnPort(line.port)?.message as Order | undefined;
  if (order === undefined) {
    const patience = follower?.checkpoints?.behind === true ? CATCH_UP_MS : Infinity;
    if (!awaitSignal(line.signals, ORDERS, seen, patience, soon)) follower?.answer({ kind: "checkpoint" });
  } else if ("file" in order) follower = new Follower(order, isHalted);
  else soon = follow(follower as Follower, order);
}
