// What a piece of typed text finds.
import { holdsFiles } from "../../core/model/files.js";
import { SUBJECT_FIELD, TIME_FIELD } from "../../core/model/history.js";
import { allOf, anyOf, type Condition } from "../../core/model/query.js";
import { EVENT_RESOURCE, idOf, type Resource } from "../../core/model/resource.js";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import { isSecret, type Field, type Id, type ValueType } from "../../core/model/value.js";
import { elementOf, membersIn } from "../../core/model/walk.js";
import { readText } from "../../core/values/read.js";
import { toTerms } from "../../core/values/words.js";
import { malformed } from "../http/message.js";
import { readSome, type Desk } from "./call.js";
import { isComparable } from "./fields.js";
import { resembles } from "./filters.js";
import { findParent } from "./labels.js";
import { PAGE, type Trace } from "./types.js";
import { showTime } from "./values.js";

const LONGEST = 300;
const MOST_WORDS = 8;
const MOST_PARENTS = 200;

export function readSought(query: URLSearchParams): string {
  const text = (query.get("q") ?? "").trim();
  if (text.length > LONGEST) throw malformed(`A search has at most ${LONGEST} characters.`);
  return text;
}

function listOpen({ fields }: Resource): Field[] {
  return [...fields.values()].filter((field) => !isSecret(field));
}

function isInAny(fields: readonly Field[], text: string): Condition {
  return anyOf(
    fields.map(({ name: field, type }) => {
      const value = readText(type, type.kind === "string" ? text : text.replace(/^#/, ""), "rfc3339");
      return value !== undefined && { op: "eq", field, value };
    }),
  );
}

function isIdentifiedBy(resource: Resource, text: string): Condition {
  const keys = listOpen(resource).filter(({ role, unique, counter }) => role === "id" || unique || counter);
  return isInAny(keys, text);
}

function hasWords(resource: Resource, text: string): Condition {
  const among = listOpen(resource).flatMap(({ name, search }) =>
    search ? { field: name, where: true } : [],
  );
  const terms = toTerms(text);
  return among.length > 0 && terms.length > 0 && { op: "search", terms, among };
}

function hasText(type: ValueType): boolean {
  if (type.kind === "string") return type.enum === undefined;
  const element = elementOf(type);
  if (element !== undefined) return hasText(element);
  return type.kind === "object" && [...type.fields.values()].some((field) => hasText(field.type));
}

/** An object is searched as its JSON, where the names of its members alone would match every record. */
function isWorthReading(field: Field, words: readonly string[]): boolean {
  if (field.type.kind === "string") return hasText(field.type);
  const names = [...membersIn(field.type)].map(({ name }) => name.toLowerCase()).join(" ");
  const isTelling = words.some((word) => /[\p{L}\p{N}]/u.test(word) && !names.includes(word.toLowerCase()));
  return isTelling && hasText(field.type) && isComparable(field) && !holdsFiles(field.type);
}

function holdsText(resource: Resource, text: string): Condition {
  const words = text.replaceAll("…", " ").trim().split(/\s+/, MOST_WORDS);
  const fields = listOpen(resource).filter((field) => isWorthReading(field, words));
  const numbers = listOpen(resource).filter((field) => field.type.kind === "int64" && isComparable(field));
  return anyOf([
    allOf(words.map((word) => anyOf(fields.map((field) => resembles(field, word))))),
    isInAny(numbers, text),
  ]);
}

/** Indexes come first. Only if they find nothing is every record read. */
export async function toSearch(desk: Desk, resource: Resource, text: string): Promise<Condition> {
  if (text === "") return true;
  for (const where of [isIdentifiedBy(resource, text), hasWords(resource, text)])
    if (where !== false && (await readSome(desk, resource, where, 1)).length > 0) return where;
  const [ref, parent] = findParent(desk.engine.model, resource) ?? [];
  if (ref === undefined || parent === undefined) return holdsText(resource, text);
  // Its label shows its parent's, so that must find it too.
  const parents = await readSome(desk, parent, await toSearch(desk, parent, text), MOST_PARENTS);
  const values = parents.map((one) => idOf(parent, one));
  return anyOf([holdsText(resource, text), values.length > 0 && { op: "in", field: ref.name, values }]);
}

/** The event or delivery with this id, and what the request with this id has changed. */
export async function trace(desk: Desk, text: string): Promise<Trace[]> {
  const { resources } = desk.engine.model;
  const isRequest = /^(req|console)_\w+$/.test(text);
  const where: Condition = { op: "eq", field: isRequest ? "request_id" : "id", value: text };
  const traces: Trace[] = [];
  for (const log of resources.values()) {
    const isLog = log.name === EVENT_RESOURCE || (isRequest ? log.historyOf : log.name === DELIVERY_RESOURCE);
    for (const values of isLog ? await readSome(desk, log, where, PAGE) : []) {
      const { id, type, operation } = values as Readonly<Record<"id" | "type" | "operation", string>>;
      const at = showTime(values[TIME_FIELD] as number);
      traces.push(
        log.historyOf === undefined
          ? { resource: log.name, id, what: type, at }
          : { resource: log.historyOf, id: String(values[SUBJECT_FIELD] as Id), what: operation, at },
      );
    }
  }
  return traces;
}
