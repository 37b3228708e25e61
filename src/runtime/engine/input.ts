import type { Violation } from "../../core/model/errors.js";
import { filesIn, holdsFiles, type StoredFile } from "../../core/model/files.js";
import { isFilledBySet } from "../../core/model/filled.js";
import { isObject, isSame, type Json } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { takesFields } from "../../core/model/operation-kinds.js";
import type { Operation, Resource, StoredRecord } from "../../core/model/resource.js";
import {
  isSecret,
  type Field,
  type Fields,
  type Value,
  type Values,
  type ValueType,
} from "../../core/model/value.js";
import { visitValue } from "../../core/model/walk.js";
import { checkConstraints } from "../../core/values/constraints.js";
import { missing } from "../../core/values/violations.js";
import {
  MOST_VIOLATIONS,
  priorOf,
  readMember,
  readOnlyField,
  readValue,
  unknownField,
  type Prior,
  type Reading,
} from "../../core/values/read.js";
import { writingFor } from "../../core/values/write.js";
import type { Echo, RecordCall } from "./call.js";
import { checkRefs, listNewRefs } from "./refs.js";
import { completeReplacement, findEcho, mayRead } from "./replacement.js";
import type { Input } from "./step.js";
import type { Work } from "./work.js";

const NO_FIELDS: Fields = new Map();

/** The record's fields that a request to this operation may name. */
function fieldsOffered(resource: Resource, operation: Operation): Fields {
  return takesFields(operation) ? resource.fields : NO_FIELDS;
}

/** Whether what was sent gives a value to a secret member, at any depth. */
function namesSecret(type: ValueType, sent: Json): boolean {
  let named = false;
  visitValue(type, sent, [], (_type, _value, _path, member) => {
    named ||= member !== undefined && isSecret(member);
  });
  return named;
}

function readField(
  field: Field,
  sent: Json,
  prior: Prior | undefined,
  reading: Reading,
  readable: boolean,
): Value | undefined {
  const { name } = field;
  const known = reading.violations.length;
  const value = readMember(field, sent, [name], reading, prior);
  if (field.immutable !== true || prior === undefined || reading.violations.length > known) return value;
  // Accepting an unchanged secret would let a caller guess at it.
  if (isSecret(field) || namesSecret(field.type, sent) || !readable || !isSame(value, prior.stored)) {
    reading.violations.push({ path: [name], code: "immutable", detail: "cannot be changed" });
  }
  return value;
}

/** A reading in which a field's stored files stand for themselves, as does what is `shown` of them. */
function keeping(reading: Reading, stored: readonly StoredFile[], shown: boolean): Reading {
  const identify = ({ name, sha256 }: Values): string => JSON.stringify([name, sha256]);
  const own = new Set<Json>(stored);
  const named = new Map(shown ? stored.map((one) => [identify(one), one]) : []);
  const findFile = (sent: Json): Value | undefined =>
    own.has(sent) ? sent : isObject(sent) ? named.get(identify(sent)) : reading.findFile?.(sent);
  return { ...reading, findFile };
}

const listDemanded = once((fields: Fields) =>
  [...fields.values()].filter(({ required, readOnly }) => required && readOnly !== true),
);

function isMissing(field: Field, operation: Operation, fields: Values): boolean {
  const lacking =
    field.name in fields
      ? fields[field.name] === undefined
      : operation.takes === "fields" && field.default === undefined && field.generate === undefined;
  return lacking && !isFilledBySet(operation, field.name);
}

/** What is known before a call's body is read. */
export interface Submission {
  readonly target?: StoredRecord;
  /** Field values that a new record gets, whatever the body says. */
  readonly fixed?: Values;
  readonly echo?: Echo;
}

/** Reads a call's body, and adds all that is wrong with it to `violations`. */
export async function readInput(
  work: Work,
  { operation, selection, body = {}, replace = false, keep, uploads, file, verbatim }: RecordCall,
  { target, fixed = {}, echo }: Submission,
  violations: Violation[],
): Promise<Input> {
  const { resource } = selection;
  const before = target?.values;
  const fields: Record<string, Value | undefined> = {};
  const extra: Record<string, Value> = {};
  if (!isObject(body)) {
    violations.push({ path: [], code: "type", detail: "must be an object" });
    return { fields, extra };
  }
  const usual = work.model.endpoints.time.input;
  const findFile = uploads && ((sent: Json): Value | undefined => uploads.get(sent as string));
  const whole = { time: usual, patch: false, violations, findFile };
  const reading = {
    time: usual,
    patch: operation.takes === "patch" && !replace,
    violations,
    findFile,
    verbatim,
  };
  const offered = fieldsOffered(resource, operation);
  const prior =
    before === undefined || offered.size === 0
      ? undefined
      : { stored: before, echo: await findEcho(work, resource, before, body, replace, echo) };
  const guessed: string[] = [];
  const refs: ReturnType<typeof listNewRefs> = [];
  for (const name of Object.keys(body)) {
    const sent = body[name];
    if (sent === undefined || operation.input.has(name)) continue;
    if (violations.length >= MOST_VIOLATIONS) break;
    const field = offered.get(name);
    if (field === undefined && offered.size > 0 && resource.computed.has(name)) {
      violations.push(readOnlyField([name]));
    } else if (field === undefined) {
      const writable = [...offered.values()]
        .filter((other) => other.readOnly !== true)
        .map((other) => other.name);
      violations.push(unknownField([name], [...writable, ...operation.input.keys()]));
    } else if (fixed[name] !== undefined) {
      if (!isSame(readValue(field.type, sent, [name], { ...whole, violations: [] }), fixed[name]))
        violations.push({ path: [name], code: "const", detail: "must match the path" });
    } else if (field.readOnly === true) {
      violations.push(readOnlyField([name]));
    } else {
      const known = violations.length;
      if (field.write !== undefined && namesSecret(field.type, sent)) guessed.push(name);
      const readable = field.read === undefined || (await mayRead(work, before, field));
      const kept = holdsFiles(field.type) ? filesIn(before?.[name]) : undefined;
      const own = kept ? keeping(reading, kept, readable && field.hidden !== true) : reading;
      const all = kept && name === file && field.type.kind === "array" ? [...kept, sent].flat() : sent;
      fields[name] = readField(field, all, priorOf(prior, name), own, readable);
      if (violations.length === known)
        refs.push(...listNewRefs(field.type, fields[name], before?.[name], [name]).slice(0, MOST_REFS + 1));
    }
  }
  for (const name in fixed) {
    const value = fixed[name] ?? null;
    fields[name] = value;
    checkConstraints(mustGet(resource.fields, name).type, value, [name], violations);
  }
  if (replace && prior !== undefined)
    await completeReplacement(work, resource, fields, prior.stored, prior.echo, keep);
  for (const field of listDemanded(offered))
    if (isMissing(field, operation, fields)) violations.push(missing([field.name]));
  for (const { name, type, required, time, default: fallback } of operation.input.values()) {
    // A version may show one state for another, and sending that back asks for no transition.
    const isSentBack =
      body[name] !== undefined && body[name] === prior?.echo[name] && offered.get(name)?.role === "state";
    const sent = isSentBack ? before?.[name] : body[name];
    const known = violations.length;
    // Null gets the default too, since expressions count on an input that has one.
    const standing =
      fallback?.kind === "literal" && (sent === undefined || !required) ? fallback.value : undefined;
    const value =
      sent === undefined || sent === null
        ? standing
        : (readValue(type, sent, [name], writingFor({ time }, whole)) ?? null);
    if (value !== undefined) extra[name] = value;
    else if (required) violations.push(missing([name]));
    if (violations.length === known)
      refs.push(...listNewRefs(type, value, undefined, [name]).slice(0, MOST_REFS + 1));
  }
  if (refs.length > MOST_REFS)
    violations.push({ path: [], code: "cost", detail: `must have at most ${MOST_REFS} refs` });
  else if (refs.length > 0) await checkRefs(work, refs, true, violations);
  return { fields, extra, guessed };
}

/** Each is a lookup inside the transaction. */
const MOST_REFS = 10_000;
