import { hostname } from "node:os";
import { pid } from "node:process";
import pino, { type Level } from "pino";
import type { Observation, Observer } from "../../core/model/observation.js";
import { toRfc3339 } from "../../core/values/time.js";

export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export interface Log {
  readonly observe: Observer;
  /** For what happens to the process itself, such as starting and stopping. */
  note(level: Level, message: string, facts?: Readonly<Record<string, unknown>>): void;
  /** Writes the lines that are waiting. */
  flush(): void;
}

const OUTCOME_LEVELS: Readonly<Record<string, Level>> = {
  delivered: "debug",
  fired: "debug",
  retrying: "warn",
  failed: "error",
  parked: "error",
  abandoned: "error",
  stuck: "error",
  lapsed: "error",
};
const DEEPEST_CAUSE = 4;
const BATCH_BYTES = 64 * 1024;
const MOST_WAITING_BYTES = 4 * 1024 * 1024;
const FLUSH_MS = 20;

function levelOf(observation: Observation): Level {
  if (observation.kind === "fault") return "error";
  if (observation.kind === "credential" || observation.kind === "slow_query") return "warn";
  if (observation.kind === "request") {
    const { status, route, path } = observation;
    if (status >= 500) return status === 503 ? "warn" : "error";
    return route === undefined && status === 200 && path.startsWith("/_") ? "debug" : "info";
  }
  return ("outcome" in observation ? OUTCOME_LEVELS[observation.outcome] : undefined) ?? "info";
}

/** Only these properties, because a driver's error may carry a statement's values or a connection's settings. */
function describeError(error: unknown, depth = 0): Record<string, unknown> {
  if (!(error instanceof Error)) return { message: String(error) };
  const { name, message, stack, cause, code } = error as NodeJS.ErrnoException;
  const deeper = cause !== undefined && depth < DEEPEST_CAUSE;
  return { name, message, code, stack, cause: deeper ? describeError(cause, depth + 1) : undefined };
}

/** What pino would write. `bench/cpu.js` measures what that is worth. */
function toRequestLine(request: Observation & { kind: "request" }, level: Level, host: string): string {
  const { kind, requestId, method, path, route, operation, tenant, status } = request;
  const line = {
    level,
    time: toRfc3339(Date.now()),
    pid,
    hostname: host,
    kind,
    requestId,
    method,
    path,
    route,
    operation,
    tenant,
    status,
    milliseconds: Math.round(request.milliseconds * 100) / 100,
    msg: kind,
  };
  return `${JSON.stringify(line)}\n`;
}

/**
 * Logs observations as JSON lines to a file descriptor. A log that is full, closed or not read never stops
 * the service: lines wait up to a bound, and those past it are dropped and counted.
 */
export function createLog(level: LogLevel, descriptor: number): Log {
  // An asynchronous destination would try a full disk for ever when the process exits.
  const destination = pino.destination({
    dest: descriptor,
    sync: true,
    // Given text, it would measure its whole batch at each line.
    contentMode: "buffer",
    minLength: BATCH_BYTES,
    maxWrite: 2 * BATCH_BYTES,
    maxLength: MOST_WAITING_BYTES,
    periodicFlush: FLUSH_MS,
    retryEAGAIN: () => false,
  });
  // Its types know only text.
  const write = (line: string): void => void destination.write(Buffer.from(line) as unknown as string);
  const host = hostname();
  const logger = pino(
    {
      level,
      timestamp: (): string => `,"time":"${toRfc3339(Date.now())}"`,
      formatters: { level: (label: string): object => ({ level: label }) },
      serializers: { error: describeError, milliseconds: (time: number) => Math.round(time * 100) / 100 },
    },
    { write },
  );
  let dropped = 0;
  // What could not be written waits for the next flush.
  destination.on("error", () => undefined);
  destination.on("drop", () => dropped++);
  destination.on("drain", () => {
    if (dropped > 0) logger.error({ lines: dropped }, "log lines were dropped");
    dropped = 0;
  });
  return {
    observe(observation: Observation): void {
      const severity = levelOf(observation);
      if (observation.kind !== "request") logger[severity](observation, observation.kind);
      else if (logger.isLevelEnabled(severity)) write(toRequestLine(observation, severity, host));
    },
    note: (severity: Level, message: string, facts: Readonly<Record<string, unknown>> = {}): void =>
      logger[severity](facts, message),
    flush(): void {
      // After a backlog, one flush stops short of the last part of a batch.
      destination.flush();
      destination.flush();
    },
  };
}
