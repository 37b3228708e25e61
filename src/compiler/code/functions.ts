// The user's pure functions, as expressions call them.
import { createContext, Script, type Context } from "node:vm";
import { CodeFault, describeThrown } from "../../core/model/code.js";
import type { Violation } from "../../core/model/errors.js";
import type { Json } from "../../core/model/json.js";
import { refuseSecrets, type Deployment } from "../../core/model/settings.js";
import type { UserFunction, Value, ValueType } from "../../core/model/value.js";
import { readValue } from "../../core/values/read.js";
import { formatDuration } from "../../core/values/units.js";
import { writeValue } from "../../core/values/write.js";

const LONGEST_CALL = 1000;
const PLAIN = { time: "rfc3339", unset: "omit" } as const;

let watchdog: { readonly script: Script; readonly context: Context } | undefined;

/** A script's time-out is the only way to end synchronous code from its own thread. */
function callInTime(task: () => unknown): unknown {
  watchdog ??= { script: new Script("task()"), context: createContext({}) };
  watchdog.context.task = task;
  try {
    return watchdog.script.runInContext(watchdog.context, { timeout: LONGEST_CALL, displayErrors: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException | null)?.code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new Error(`it did not finish within ${formatDuration(LONGEST_CALL)}`);
  }
}

/** Calls a function within its time, and gives its result as JSON text. */
export function callForJson(target: (...values: unknown[]) => unknown, values: readonly unknown[]): string {
  const result = callInTime(() => target(...values));
  if (result instanceof Promise) {
    result.catch(() => undefined);
    throw new Error("it returned a promise, and expressions cannot wait");
  }
  return JSON.stringify(result) ?? "null";
}

function readResult(type: ValueType, json: string): Value {
  const violations: Violation[] = [];
  const plain = JSON.parse(json) as Json;
  const value = readValue(type, plain, [], { time: PLAIN.time, patch: false, violations });
  const [wrong] = violations;
  if (wrong !== undefined) throw new Error(`${["its result", ...wrong.path].join(".")} ${wrong.detail}`);
  return value ?? null;
}

/** Gives `target` plain JSON, with the settings last if the spec has any, and holds its result to the declared type. */
export function wrapFunction(
  file: string,
  signature: Omit<UserFunction, "call">,
  target: (...values: unknown[]) => unknown,
  deployment?: Deployment,
): UserFunction {
  const { name, parameters, returns } = signature;
  const call = (values: readonly (Value | undefined)[]): Value => {
    const plain = parameters.map((type, index) => {
      const value = values[index];
      return value === undefined ? undefined : writeValue(type, value, PLAIN);
    });
    try {
      const json = callForJson(target, deployment ? [...plain, { settings: deployment.plain }] : plain);
      refuseSecrets(deployment, json);
      return readResult(returns, json);
    } catch (error) {
      throw new CodeFault(file, `function ${name}`, describeThrown(error), deployment);
    }
  };
  return { ...signature, call };
}
