// Runs in a thread, and holds one connection at a time: the one that writes, or one for long reads.
import { availableParallelism } from "node:os";
import { receiveMessageOnPort, workerData } from "node:worker_threads";
import Sqlite from "better-sqlite3";
import type { Cell, Row } from "../database.js";
import { Checkpoints } from "./checkpoints.js";
import { Connection } from "./connection.js";
import { toFault, type Fault } from "./failure.js";
import {
  ANSWERS,
  awaitSignal,
  CHANGED,
  HALT,
  ORDERS,
  post,
  type Answer,
  type Line,
  type Notice,
  type Opening,
  type Question,
  type Request,
} from "./orders.js";

const CATCH_UP_MS = 1000;
const SEVERAL_CORES = availableParallelism() > 1;

const line = workerData as Line;
let opening: Opening;
let opened: Connection | undefined;
let checkpoints: Checkpoints | undefined;
let begun = false;
/** Why the transaction is lost. Nothing runs until it is rolled back, or each statement would commit alone. */
let lost: Fault | undefined;
/** It changes when another connection commits. */
let version: Cell | undefined;

function open({ file, writes, durable }: Opening): Connection {
  const connection = new Connection(file, { readonly: !writes, fileMustExist: true });
  try {
    // A read's sorting goes to a file once it outgrows the cache.
    if (!writes) connection.handle.pragma("cache_size = -4000");
    else {
      connection.configure(durable);
      connection.handle.pragma("temp_store = MEMORY");
      // The event loop asks again for a lock, and knows who can wait no longer.
      connection.handle.pragma("busy_timeout = 0");
      checkpoints = new Checkpoints(connection);
    }
    return connection;
  } catch (error) {
    connection.handle.close();
    throw error;
  }
}

function connect(): Connection {
  return (opened ??= open(opening));
}

function begin(unchanged: boolean): void {
  const [connection, before] = [connect(), version];
  connection.run("BEGIN IMMEDIATE");
  begun = true;
  version = connection.rows("PRAGMA data_version")[0]?.[0];
  if (unchanged && version !== before) throw new Sqlite.SqliteError("the database has changed", CHANGED);
}

function heed(notice: Notice): void {
  if (lost !== undefined) return;
  try {
    if (Array.isArray(notice))
      for (let at = 0; at < notice.length; at += 2)
        connect().run(notice[at] as string, notice[at + 1] as Cell[]);
    else if (notice.kind === "begin") begin(notice.unchanged);
    else opening = notice.opening;
  } catch (error) {
    lost = toFault(error);
  }
}

function ask({ kind, text, parameters, milliseconds }: Question): Row[] | number {
  const connection = connect();
  const until = performance.now() + milliseconds;
  connection.isLate = (): boolean => performance.now() > until || Atomics.load(line.signals, HALT) === 1;
  try {
    return kind === "run"
      ? connection.run(text, parameters)
      : connection.rows(text, parameters, kind !== "rows");
  } finally {
    connection.isLate = undefined;
  }
}

function perform(request: Request): Row[] | number {
  if ("text" in request) return ask(request);
  const { kind } = request;
  if (kind === "sync") return 0;
  if (kind === "commit") connect().run("COMMIT");
  else if (kind === "rollback") opened?.rollback();
  else if (kind === "checkpoint") return (begun || checkpoints?.catchUp(), 0);
  else {
    opened?.handle.close();
    opened = checkpoints = version = undefined;
  }
  begun = false;
  return 0;
}

function answer(request: Request): Answer {
  if (request.kind === "rollback" || request.kind === "close") lost = undefined;
  if (lost !== undefined) return { fault: lost, lost: true };
  const start = performance.now();
  try {
    return { result: perform(request), milliseconds: performance.now() - start };
  } catch (error) {
    const fault = toFault(error);
    // After some errors SQLite rolls back by itself.
    if (begun && (request.kind === "commit" || opened?.handle.inTransaction !== true)) lost = fault;
    return { fault, lost: lost !== undefined };
  }
}

// Without an event loop, which would add to each answer's time.
for (let asked = false; ;) {
  const seen = Atomics.load(line.signals, ORDERS);
  const order = receiveMessageOnPort(line.port)?.message as Notice | Request | undefined;
  if (order === undefined) {
    const patience = !begun && checkpoints?.behind === true ? CATCH_UP_MS : Infinity;
    if (!awaitSignal(line.signals, ORDERS, seen, patience, SEVERAL_CORES && begun && asked))
      checkpoints?.catchUp();
  } else if (Array.isArray(order) || order.kind === "open" || order.kind === "begin") heed(order);
  else {
    post(line, ANSWERS, answer(order));
    asked = "text" in order;
    if (order.kind === "commit" && !begun) checkpoints?.afterCommit();
  }
}
