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
};
const DEEPEST_CAUSE = 4;
/** The destination measures its whole batch at each line, so a larger one is slower. */
const BATCH_BYTES = 2048;
const MOST_WAITING_BYTES = 4 * 1024 * 1024;
const FLUSH_MS = 20;

function levelOf(observation: Observation): Level {
  if (observation.kind === "fault") return "error";
  if (observation.kind === "credential") return "warn";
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

/**
 * Logs observations as JSON lines to a file descriptor. A log that is full, closed or not read never stops
 * the service: lines wait up to a bound, and those past it are dropped and counted.
 */
export function createLog(level: LogLevel, descriptor: number): Log {
  // An asynchronous destination would try a full disk for ever when the process exits.
  const destination = pino.destination({
    dest: descriptor,
    sync: true,
    minLength: BATCH_BYTES,
    maxLength: MOST_WAITING_BYTES,
    periodicFlush: FLUSH_MS,
    retryEAGAIN: () => false,
  });
  const logger = pino(
    {
      level,
      timestamp: (): string => `,"time":"${toRfc3339(Date.now())}"`,
      formatters: { level: (label: string): object => ({ level: label }) },
      serializers: { error: describeError, milliseconds: (time: number) => Math.round(time * 100) / 100 },
    },
    destination,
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
    observe: (observation: Observation): void => logger[levelOf(observation)](observation, observation.kind),
    note: (severity: Level, message: string, facts: Readonly<Record<string, unknown>> = {}): void =>
      logger[severity](facts, message),
    flush(): void {
      // After a backlog, one flush stops short of the last part of a batch.
      destination.flush();
      destination.flush();
    },
  };
}
