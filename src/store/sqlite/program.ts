// Runs in a thread, and holds one connection at a time: the one that writes, or one for long reads.
import { receiveMessageOnPort, workerData } from "node:worker_threads";
import Sqlite from "better-sqlite3";
import type { Cell, Row } from "../database.js";
import { Checkpoints } from "./checkpoints.js";
import { Connection } from "./connection.js";
import { toFault, type Fault } from "./failure.js";
import {
  ANSWERS,
  awaitSignal,
  BEGIN,
  CHANGED,
  HALT,
  ORDERS,
  post,
  type Answer,
  type Deferred,
  type Line,
  type Opening,
  type Order,
  type Question,
  type Request,
} from "./orders.js";

const CATCH_UP_MS = 1000;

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
  connection.run(BEGIN);
  begun = true;
  version = connection.rows("PRAGMA data_version")[0]?.[0];
  if (unchanged && version !== before) throw new Sqlite.SqliteError("the database has changed", CHANGED);
}

function runDeferred(statements: Deferred): void {
  try {
    for (let at = 0; lost === undefined && at < statements.length; at += 2) {
      const [text, parameters] = [statements[at] as string, statements[at + 1] as Cell[]];
      if (text === BEGIN) begin(parameters[0] === 1);
      else connect().run(text, parameters);
    }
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

/** Tells whether a further question is likely to follow at once. */
function follow([statements, request]: readonly [Deferred, Request?]): boolean {
  runDeferred(statements);
  if (request === undefined) return false;
  post(line, ANSWERS, answer(request));
  if (request.kind === "commit" && !begun) checkpoints?.afterCommit();
  return begun && "text" in request;
}

// Without an event loop, which would add to each answer's time.
for (let soon = false; ;) {
  const seen = Atomics.load(line.signals, ORDERS);
  const order = receiveMessageOnPort(line.port)?.message as Order | undefined;
  if (order === undefined) {
    const patience = !begun && checkpoints?.behind === true ? CATCH_UP_MS : Infinity;
    if (!awaitSignal(line.signals, ORDERS, seen, patience, soon)) checkpoints?.catchUp();
  } else if ("file" in order) opening = order;
  else soon = follow(order);
}
