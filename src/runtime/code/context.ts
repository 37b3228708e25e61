// What an action's code is given to work with. It runs in the code's thread.
import type { Json } from "../../core/model/json.js";
import type { Raised } from "./messages.js";
import type { ActionContext, RunRefusal } from "./types.js";

/** What the caller gets for each error that is a refusal, should the code throw it. */
export const RAISED = new WeakMap<object, Raised>();

function refuse(code: unknown, { message, field }: { message?: unknown; field?: unknown } = {}): RunRefusal {
  const worded = typeof message === "string";
  const told = worded ? message.toWellFormed() : "The request was refused.";
  const violations =
    typeof field === "string"
      ? [{ path: [field], code: String(code), detail: worded ? told : "is not accepted" }]
      : undefined;
  const error = Object.assign(new Error(told), { code: String(code) });
  RAISED.set(error, { code: error.code, message: told, facts: { worded, violations } });
  return error;
}

export function createContext(
  mark: string,
  signal: AbortSignal,
  ask: (verb: "run" | "commit", asked: unknown) => Promise<unknown>,
): Record<Exclude<keyof ActionContext, "settings">, unknown> {
  const runnerFor = (system: boolean): Record<"run" | "commit", unknown> => ({
    run: (operation: unknown, options: unknown = {}) => {
      const step = typeof options === "object" ? { ...options, operation } : options;
      return ask("run", { system, steps: [step] }).then((results) => (results as Json[])[0]);
    },
    commit: (steps: unknown) => ask("commit", { system, steps }),
  });
  return {
    ...runnerFor(false),
    system: runnerFor(true),
    idOf: (step: number) => `${mark}${step}`,
    refuse,
    signal,
  };
}
