// What each step does to a request on its way up from an older version.
import { evaluateValue } from "../expression/evaluate.js";
import { NO_RECORDS } from "../expression/lookup.js";
import { SpecFault, type Violation } from "../model/errors.js";
import { isObject, type Json, type JsonObject, type Path } from "../model/json.js";
import type { Expression, TimeFormat, Value, ValueType } from "../model/value.js";
import type { Step, StepOf } from "../model/versions.js";
import { readValue } from "../values/read.js";
import { writeValue } from "../values/write.js";
import { compute } from "./expressions.js";
import { mapLeaves, readAt, writeAt, type Draft } from "./paths.js";

/** What a client sent may be anything, so an expression that fails on it is the client's mistake. */
function attempt<T>(work: () => T): { result: T } | undefined {
  try {
    return { result: work() };
  } catch (error) {
    if (error instanceof SpecFault) return undefined;
    throw error;
  }
}

export function convertUp(up: Expression, newer: ValueType, value: Value): { result?: Value } | undefined {
  return attempt(() => evaluateValue(up, newer, { value }, NO_RECORDS));
}

export interface Request {
  readonly time: TimeFormat;
  readonly patch: boolean;
  /** Their paths are in the step's older shape. */
  readonly violations: Violation[];
}

function readConverted(step: StepOf<"convert">, sent: Json, at: Path, request: Request): Json {
  const { time, violations } = request;
  const known = violations.length;
  const value = readValue(step.older, sent, at, { time: step.time.older ?? time, patch: false, violations });
  const readable = value !== undefined && violations.length === known;
  const converted = readable && step.up !== undefined ? convertUp(step.up, step.newer, value) : undefined;
  if (readable && converted === undefined)
    violations.push({ path: at, code: "format", detail: "is not a value that this field can take" });
  const newer = converted === undefined ? step.standIn : converted.result;
  const unset = request.patch && !step.inArray ? "null" : "omit";
  return newer === undefined
    ? null
    : writeValue(step.newer, newer, { time: step.time.newer ?? time, unset, asSent: true });
}

function readListed(step: StepOf<"values">, sent: Json, at: Path, violations: Violation[]): Json {
  const value = step.up.get(sent);
  if (value !== undefined) return value;
  if (step.open && !step.down.has(sent)) return sent;
  violations.push({
    path: at,
    code: "enum",
    detail: `must be one of: ${([...step.up.keys()] as string[]).join(", ")}`,
  });
  // A valid value in its place keeps the mistake from being reported twice.
  return step.up.values().next().value ?? sent;
}

/** Changes, in place, one object of a request from the older shape into the newer. */
export function stepUp(step: Step, object: Draft, at: Path, request: Request): void {
  const { path } = step;
  const parent = path.slice(0, -1);
  const patch = request.patch && !step.inArray;
  const sent = readAt(object, step.kind === "move" ? step.to : path);
  switch (step.kind) {
    case "move":
      if (patch && step.stay !== undefined && step.stay.length > 0 && readAt(object, parent) === null) {
        // To the client, the member is not part of the object that it unsets.
        writeAt(object, parent, Object.fromEntries(step.stay.map((name) => [name, null])));
      }
      if (sent === undefined) return;
      writeAt(object, step.to, undefined);
      return writeAt(object, path, sent, patch && !isWithinNull(object, step.to, path));
    case "drop":
    case "otherwise":
      return;
    case "extra":
      return writeAt(object, path, undefined);
    case "fill": {
      if (!isObject(readAt(object, parent)) || (sent !== null && (patch || sent !== undefined))) return;
      // The expression reads a request that has not been checked yet.
      const writing = { time: request.time, unset: "omit", asSent: true } as const;
      return writeAt(object, path, attempt(() => compute(step, readAt(object, parent), writing))?.result);
    }
    case "values":
    case "convert": {
      if (sent === undefined || sent === null || step.readOnly) return;
      const where = [...at, ...path];
      const value =
        step.kind === "convert"
          ? readConverted(step, sent, where, request)
          : mapLeaves(sent, where, (leaf, place) => readListed(step, leaf, place, request.violations));
      return writeAt(object, path, value);
    }
  }
}

/** Whether an object that holds both places is unset as a whole. */
function isWithinNull(object: JsonObject, one: readonly string[], other: readonly string[]): boolean {
  const shared = one.findIndex((name, index) => name !== other[index]);
  return shared > 0 && readAt(object, one.slice(0, shared)) === null;
}
