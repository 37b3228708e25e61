// What each step does to a reply on its way down to an older version, and to a request on its way up.
import { evaluateValue } from "../expression/evaluate.js";
import { NO_RECORDS } from "../expression/lookup.js";
import { computeValue, memberType } from "../expression/template.js";
import { SpecFault, type Violation } from "../model/errors.js";
import { isObject, type Json, type JsonObject, type Path } from "../model/json.js";
import type { Expression, Template, TimeFormat, Value, ValueType } from "../model/value.js";
import type { Step } from "../model/versions.js";
import { readValue } from "../values/read.js";
import { parseTime } from "../values/time.js";
import { writeValue, writingFor, type Writing } from "../values/write.js";
import { mapMembers, readAt, writeAt, type Draft } from "./paths.js";

type StepOf<Kind extends Step["kind"]> = Extract<Step, { kind: Kind }>;

/** A value that we wrote for the wire, back as expressions take it. */
function fromWire(type: ValueType, wire: Json | undefined, time: TimeFormat): Value | undefined {
  if (wire === undefined || wire === null) return undefined;
  if (type.kind === "json") return wire;
  if (type.kind === "timestamp") return parseTime(wire, time);
  if (type.kind === "array") return mapMembers(wire, (item) => fromWire(type.items, item, time) ?? null);
  if (!isObject(wire)) return wire;
  // An object in the place of text or a number is an expanded ref.
  if (type.kind !== "object" && type.kind !== "map") return wire.id;
  const members = Object.entries(wire).flatMap(([key, member]): [string, Value][] => {
    const known = memberType(type, key);
    const own = type.kind === "object" ? type.fields.get(key)?.time : undefined;
    const value = known && fromWire(known, member, own ?? time);
    return value === undefined ? [] : [[key, value]];
  });
  return Object.fromEntries(members);
}

/** A literal, or an expression whose one variable is the object that holds the field. */
function compute(
  { type, path }: StepOf<"extra" | "otherwise" | "fill">,
  template: Template,
  object: JsonObject,
  writing: Writing,
): Json | undefined {
  const holder = readAt(object, path.slice(0, -1));
  const scope = template.kind === "expression" ? Object.entries(template.expression.variables) : [];
  const variables = Object.fromEntries(
    scope.map(([name, known]) => [name, fromWire(known, holder, writing.time)]),
  );
  const value = computeValue(template, type, variables, NO_RECORDS);
  return value === undefined ? undefined : writeValue(type, value, writing);
}

function mapLeaves(value: Json, at: Path, change: (leaf: Json, at: Path) => Json): Json {
  if (value === null) return null;
  if (typeof value !== "object") return change(value, at);
  return mapMembers(value, (member, key) => mapLeaves(member, [...at, key], change));
}

/** Changes, in place, one object of the newer shape into the older. What is hidden stays left out. */
export function compileDown(step: Step, writing: Writing): (object: Draft) => void {
  const { path } = step;
  const parent = path.slice(0, -1);
  const unset = writing.unset === "null" ? null : undefined;
  const change = (convert: (value: Json) => Json | undefined) => (object: Draft) => {
    const value = readAt(object, path);
    if (value !== undefined && value !== null) writeAt(object, path, convert(value));
  };
  switch (step.kind) {
    case "move":
      return (object) => {
        const value = readAt(object, path);
        const holder = step.stay && readAt(object, parent);
        // An object that is there only for the member that leaves it is not there for the older version.
        const bare = isObject(holder) && step.stay?.every((name) => (holder[name] ?? null) === null) === true;
        if (bare && (value ?? null) !== null) writeAt(object, parent, unset);
        else writeAt(object, path, undefined);
        writeAt(object, step.to, value);
      };
    case "drop":
      return (object) => writeAt(object, path, undefined);
    case "extra":
      return (object) => {
        if (!isObject(readAt(object, parent))) return;
        writeAt(object, path, (step.value && compute(step, step.value, object, writing)) ?? unset);
      };
    case "otherwise":
      return (object) => {
        // Where unset fields are null, one that is left out is hidden from this caller.
        if (!isObject(readAt(object, parent)) || readAt(object, path) !== unset) return;
        writeAt(object, path, compute(step, step.value, object, writing) ?? unset);
      };
    case "fill":
      return () => undefined;
    case "values": {
      const rename = (leaf: Json): Json => step.down.get(leaf) ?? leaf;
      return change((value) => (typeof value === "object" ? mapLeaves(value, [], rename) : rename(value)));
    }
    case "convert":
      return change((wire) => {
        const value = fromWire(step.newer, wire, step.time.newer ?? writing.time);
        const older = evaluateValue(step.down, step.older, { value }, NO_RECORDS);
        return older === undefined
          ? unset
          : writeValue(step.older, older, writingFor({ time: step.time.older }, writing));
      });
  }
}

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
  return newer === undefined ? null : writeValue(step.newer, newer, { time: step.time.newer ?? time, unset });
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
      const writing = { time: request.time, unset: "omit" } as const;
      return writeAt(object, path, attempt(() => compute(step, step.value, object, writing))?.result);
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
