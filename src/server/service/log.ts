import { hostname } from "node:os";
import { pid } from "node:process";
import { pino, type Level, type Logger } from "pino";
import type { Observation, Observer } from "../../core/model/observation.js";
import { toRfc3339 } from "../../core/values/time.js";
import { LogSink } from "./log-sink.js";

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

/** What pino would write, in half its time. */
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

/** Logs observations as JSON lines to a file descriptor. */
export function createLog(level: LogLevel, descriptor: number): Log {
  const sink = new LogSink(descriptor, (lines) => {
    logger.error({ lines }, "log lines were dropped");
  });
  const logger: Logger = pino(
    {
      level,
      timestamp: (): string => `,"time":"${toRfc3339(Date.now())}"`,
      formatters: { level: (label: string): object => ({ level: label }) },
      serializers: { error: describeError },
    },
    sink,
  );
  const host = hostname();
  return {
    observe(observation: Observation): void {
      const severity = levelOf(observation);
      if (observation.kind !== "request") logger[severity](observation, observation.kind);
      else if (logger.isLevelEnabled(severity)) sink.write(toRequestLine(observation, severity, host));
    },
    note: (severity: Level, message: string, facts: Readonly<Record<string, unknown>> = {}): void =>
      logger[severity](facts, message),
    flush: (): void => sink.flush(),
  };
}
