import { destination, pino, type Level, type Logger } from "pino";
import type { Observation, Observer } from "../model/observation.js";

export const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

function levelOf(observation: Observation): Level {
  switch (observation.kind) {
    case "request":
      return observation.status >= 500 ? "error" : observation.status >= 400 ? "info" : "debug";
    case "delivery":
      return ({ delivered: "debug", retrying: "warn", failed: "error" } as const)[observation.outcome];
    case "timer":
      return ({ fired: "debug", dropped: "info", retrying: "warn", parked: "error" } as const)[
        observation.outcome
      ];
    case "fault":
      return "error";
  }
}

/** Logs observations as JSON lines to a file descriptor. What went well is at the debug level. */
export function createLog(level: LogLevel, descriptor: number): Observer {
  const logger: Logger = pino({ level, errorKey: "error" }, destination({ dest: descriptor, sync: true }));
  return (observation) => logger[levelOf(observation)](observation, observation.kind);
}
