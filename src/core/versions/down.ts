// Fuses the steps of a whole chain of versions into one function, which builds the older record in one pass.
import { LRUCache } from "lru-cache";
import { evaluateValue } from "../expression/evaluate.js";
import { NO_RECORDS } from "../expression/lookup.js";
import { SpecFault } from "../model/errors.js";
import { getOwn, isObject, setOwn, type Json, type JsonObject } from "../model/json.js";
import { isSecret, type ObjectType, type ValueType } from "../model/value.js";
import { othersIn } from "../model/walk.js";
import { EACH, type Shape, type Step, type StepOf } from "../model/versions.js";
import { writeValue, writingFor, type Writing } from "../values/write.js";
import { compute, fromWire, holderOf } from "./expressions.js";
import { mapLeaves, mapMembers } from "./paths.js";

/** Gets one value from the current record, or from the item of an array or map that it lies in. */
type Read = (scope: Json) => Json | undefined;

/** How to get one value of the shape that the steps so far lead to. */
interface Plan {
  readonly read: Read;
  /** The members that are not simply those of `read`. */
  readonly members?: ReadonlyMap<string, Plan>;
  readonly items?: Plan;
  /** The members that have moved in, and out. */
  readonly joined?: readonly Plan[];
  readonly left?: readonly Plan[];
}

const WHOLE: Plan = { read: (scope) => scope };

/** How many results of one expression are kept. Expressions cost far more than all else here. */
const MOST_REMEMBERED = 2000;

function isSet(value: Json | undefined): value is Json {
  return value !== undefined && value !== null;
}

function remembering(work: (value: Json) => Json | undefined): (value: Json) => Json | undefined {
  const known = new LRUCache<string | number | boolean, { result: Json | undefined }>({
    max: MOST_REMEMBERED,
  });
  return (value) => {
    if (typeof value === "object" || (typeof value === "string" && value.length > 100)) return work(value);
    let found = known.get(value);
    if (found === undefined) known.set(value, (found = { result: work(value) }));
    return found.result;
  };
}

/** A member of a null object is null too. */
function memberOf({ read, members, items }: Plan, name: string): Plan {
  if (name === EACH) return items ?? WHOLE;
  const own: Read =
    read === WHOLE.read
      ? (scope): Json | undefined => (scope as JsonObject)[name]
      : (scope): Json | undefined => {
          const object = read(scope);
          return isObject(object) ? getOwn(object, name) : object;
        };
  return members?.get(name) ?? { read: own };
}

function update(plan: Plan, [name, ...rest]: readonly string[], change: (plan: Plan) => Plan): Plan {
  if (name === undefined) return change(plan);
  const changed = update(memberOf(plan, name), rest, change);
  return name === EACH
    ? { ...plan, items: changed }
    : { ...plan, members: new Map(plan.members).set(name, changed) };
}

function hasValue(plan: Plan, scope: Json): boolean {
  return isSet(plan.read(scope)) || plan.joined?.some((member) => hasValue(member, scope)) === true;
}

function buildObject(plan: Plan, holder: ObjectType, writing: Writing): Read {
  const members = [...holder.fields.values()]
    .filter((field) => !isSecret(field) && field.hidden !== true)
    .map(
      ({ name, wireName = name, type }) =>
        [wireName, build(memberOf(plan, wireName), type, writing)] as const,
    );
  const unset = writing.unset === "null" ? null : undefined;
  return (scope) => {
    const object: Record<string, Json> = {};
    let [filled, shown] = [false, false];
    for (const [name, read] of members) {
      const value = read(scope);
      filled ||= isSet(value);
      shown ||= value !== undefined;
      if (value !== undefined || unset === null) setOwn(object, name, value ?? null);
    }
    if (filled && holder.values === undefined) return object;
    const own = plan.read(scope);
    for (const [key, other] of isObject(own) ? othersIn(holder, own) : []) {
      filled = true;
      if (!Object.hasOwn(object, key)) setOwn(object, key, other);
    }
    if (filled) return object;
    // An object that is there only for a member that has left it is not there for the older version.
    if (isObject(own) && plan.left?.some((member) => hasValue(member, scope)) !== true) return object;
    return shown || own !== undefined ? unset : undefined;
  };
}

function build(plan: Plan, type: ValueType, writing: Writing): Read {
  if (type.kind === "object" && plan.members !== undefined) return buildObject(plan, type, writing);
  if (plan.items === undefined || (type.kind !== "array" && type.kind !== "map")) return plan.read;
  const readItem = build(plan.items, type.kind === "array" ? type.items : type.values, writing);
  return whereSet(plan.read, (value) => mapMembers(value, (item) => readItem(item) ?? null));
}

function whereSet(read: Read, change: (value: Json) => Json | undefined): Read {
  return (scope) => {
    const value = read(scope);
    return isSet(value) ? change(value) : value;
  };
}

/** A step's `value`, which reads only those members of its holder that it names. */
function planValue(step: StepOf<"extra" | "otherwise">, holder: Plan, writing: Writing): Read {
  const unset = writing.unset === "null" ? null : undefined;
  const reads = [...holderOf(step).values()].map(
    ({ name, type }) => [name, build(memberOf(holder, name), type, writing)] as const,
  );
  const work = (object: JsonObject): Json | undefined => compute(step, object, writing) ?? unset;
  const whole: Read = (scope) => {
    const members = reads.map(([name, read]) => [name, read(scope)] as const);
    try {
      return work(Object.fromEntries(members));
    } catch (error) {
      // What it reads may be hidden from this caller, or no part of a history's entry.
      if (error instanceof SpecFault && members.some(([, value]) => value === undefined)) return undefined;
      throw error;
    }
  };
  const [only, second] = reads;
  if (second !== undefined) return whole;
  const byValue = remembering((value) => work(only === undefined ? {} : { [only[0]]: value }));
  return (scope) => {
    const value = only === undefined ? true : only[1](scope);
    return isSet(value) ? byValue(value) : whole(scope);
  };
}

/** `root` is the object that the step works on. */
function applyStep(root: Plan, step: Step, writing: Writing): Plan {
  const { path } = step;
  const unset = writing.unset === "null" ? null : undefined;
  const holder = path.slice(0, -1).reduce(memberOf, root);
  const plan = path.reduce(memberOf, root);
  const reading = (read: Read): Plan => update(root, path, () => ({ read }));
  switch (step.kind) {
    case "drop":
      // Its object is built member by member, so nothing reads what the older shape lacks.
      return update(root, path.slice(0, -1), (object) => ({ members: new Map(), ...object }));
    case "fill":
      return root;
    case "move": {
      const leave = (object: Plan): Plan => ({
        ...object,
        members: object.members ?? new Map(),
        left: [...(object.left ?? []), plan],
      });
      const join = (object: Plan): Plan => ({ ...object, joined: [...(object.joined ?? []), plan] });
      const emptied = step.stay === undefined ? root : update(root, path.slice(0, -1), leave);
      const joined = step.to
        .slice(1)
        .reduce((all, _, depth) => update(all, step.to.slice(0, depth + 1), join), emptied);
      return update(joined, step.to, () => plan);
    }
    case "extra": {
      const read = planValue(step, holder, writing);
      return reading((scope) => (hasValue(holder, scope) ? read(scope) : undefined));
    }
    case "otherwise": {
      const [own, read] = [build(plan, step.type, writing), planValue(step, holder, writing)];
      // Where unset fields are null, one that is left out is hidden from this caller.
      return reading((scope) => (own(scope) === unset && hasValue(holder, scope) ? read(scope) : own(scope)));
    }
    case "values": {
      const rename = (leaf: Json): Json => step.down.get(leaf) ?? leaf;
      return reading(
        whereSet(plan.read, (value) =>
          typeof value === "object" ? mapLeaves(value, [], rename) : rename(value),
        ),
      );
    }
    case "convert": {
      const convert = (wire: Json): Json | undefined => {
        const value = fromWire(step.newer, wire, step.time.newer ?? writing.time);
        const older = evaluateValue(step.down, step.older, { value }, NO_RECORDS);
        return older === undefined
          ? unset
          : writeValue(step.older, older, writingFor({ time: step.time.older }, writing));
      };
      return reading(whereSet(build(plan, step.newer, writing), remembering(convert)));
    }
  }
}

/** From a current record to the shape's. What the record leaves out, as hidden, stays out. */
export function compileDown({ fields, steps }: Shape, writing: Writing): (record: JsonObject) => JsonObject {
  const plan = steps.reduce(
    (root, step) =>
      update(root, step.within, (inner) => applyStep({ members: new Map(), ...inner }, step, writing)),
    WHOLE,
  );
  const shown = [...fields.values()].filter(({ writeOnly }) => writeOnly !== true);
  const names = shown.map(({ name }) => name);
  // Most fields are as they were, and need no call.
  const reads = shown.map(({ name, type }) =>
    plan.members?.has(name) === true ? build(memberOf(plan, name), type, writing) : undefined,
  );
  return (record) => {
    const older: Record<string, Json> = {};
    for (let index = 0; index < names.length; index++) {
      const [name, read] = [names[index] as string, reads[index]];
      const value = read === undefined ? record[name] : read(record);
      if (value !== undefined) older[name] = value;
    }
    return older;
  };
}
