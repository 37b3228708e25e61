// Operations at `/things/{id}/word` that work on the thing itself: on a file or member of it, or as an action.
import type { Json } from "../../core/model/json.js";
import { readBody } from "./bodies.js";
import { checkOperation, locateReply } from "./classify.js";
import { agree } from "./compare.js";
import { located } from "./envelopes.js";
import { flat, singular, snake } from "./names.js";
import { isJson, successOf, type Operation } from "./operations.js";
import { placeOf, SELF, trimPath, type Paths } from "./places.js";
import { isFile, isFree, isRecord, type Shape } from "./shape.js";
import { queryOf, recordOf, type Use } from "./uses.js";

const OPPOSITES = new Map([
  ["enable", "disable"],
  ["disable", "enable"],
  ["activate", "deactivate"],
  ["deactivate", "activate"],
  ["resume", "pause"],
  ["show", "hide"],
]);
const STATES = new Map([
  ["activate", "active"],
  ["reactivate", "active"],
  ["resume", "active"],
  ["deactivate", "inactive"],
  ["reopen", "open"],
  ["start", "running"],
  ["hide", "hidden"],
  ["pay", "paid"],
  ["send", "sent"],
]);
const CHANGE = /^(update|set|change|edit|rename|move|transfer)(_|$)/;
const VIEW = /^(simple|summary|preview|details?|basic|brief)$/;

/** Whether `name` is what a record is once `verb` is done to it, as `CANCELLED` or `is_locked`. */
function isOutcome(name: Json, verb: string): boolean {
  const word = typeof name === "string" ? flat(snake(name).replace(/^is_/, "")) : "";
  const stem = flat(verb).replace(/[ey]$/, "");
  return (
    word === STATES.get(verb) ||
    (stem.length > 2 && word.startsWith(stem) && /^(e|y|.?(ed|ing))?$/.test(word.slice(stem.length)))
  );
}

/** A state, flag or time of the record that is named after the action. */
function guessEffect(record: Shape, word: string, isUndoing: boolean): Use["effect"] {
  const members = [...record.properties].filter(([, shape]) => !shape.is("writeOnly"));
  const opposite = OPPOSITES.get(word) ?? /^un(.+)/.exec(word)?.[1];
  for (const [name, shape] of members) {
    const state =
      /stat(e|us)$/.test(flat(name)) && !isUndoing
        ? shape.enum?.find((one) => isOutcome(one, word))
        : undefined;
    if (state !== undefined) return [name, state];
  }
  for (const [name] of members.filter(([, { kind }]) => kind === "boolean")) {
    if (isOutcome(name, word)) return [name, !isUndoing];
    if (opposite !== undefined && isOutcome(name, opposite)) return [name, isUndoing];
  }
  const time = members.find(
    ([name, shape]) =>
      shape.text("format") === "date-time" && isOutcome(snake(name).replace(/_(at|on)$/, ""), word),
  );
  return time === undefined || isUndoing ? undefined : [time[0], "=now"];
}

function share(names: readonly string[], record: Shape): number {
  return names.filter((name) => record.properties.has(name)).length / Math.max(names.length, 1);
}

const findNamed = (record: Shape, word: string): [string, Shape] | undefined =>
  [...record.properties].find(([name]) => flat(name) === flat(word));

function readPart(base: Use & { part: string }, record: Shape, paths: Paths): Use | undefined {
  const { operation, content, part, place } = base;
  if (content === undefined) return undefined;
  if (!isJson(content.mediaType) || isFile(content.shape)) return { ...base, downloads: true };
  if (queryOf(operation).some(({ required }) => required)) return undefined;
  const [name = part, member] = findNamed(record, part) ?? [];
  const written = paths.find(placeOf(operation.path).pattern, "PUT")?.bodies[0]?.shape;
  const isMember =
    member === undefined
      ? written?.isSameAs(content.shape) === true && !isRecord(written)
      : member.isSameAs(content.shape) && !isFree(member);
  if (isMember) return { ...base, reply: { ...located([], content.shape.asMember(name)), bare: name } };
  const reply = locateReply(content.shape, "get", place.noun);
  const names = [...(reply?.record.properties.keys() ?? [])];
  // With an id, it may as well be another record of the same kind.
  const isOwn = VIEW.test(part) || !names.some((one) => /^(id|uuid)$/.test(flat(one)));
  return reply !== undefined && isOwn && names.length > 1 && share(names, record) > 0.6
    ? { ...base, reply }
    : undefined;
}

function writePart(base: Use & { part: string }, record: Shape, paths: Paths): Use | undefined {
  const { operation, content, part, place } = base;
  const { method } = operation;
  if (content !== undefined && !isJson(content.mediaType)) return undefined;
  const reply = content && locateReply(content.shape, "update", place.noun);
  const effect = guessEffect(
    record,
    part.replace(new RegExp(`_?${place.noun}$|^mark_(as_)?`), ""),
    method === "DELETE",
  );
  if (effect !== undefined) return { ...base, verb: "action", effect, reply };
  if (method === "DELETE") return undefined;
  const [name = part, member] = findNamed(record, part) ?? [];
  const sent = readBody(operation, place.noun, name, true);
  const use = { ...base, ...sent, verb: "update" as const, reply };
  const members = [...(sent.body?.record.properties ?? [])];
  // Under a plural, each upload would be one more.
  if (members.some(([, shape]) => isFile(shape)) && sent.formats[0] !== "json")
    return singular(part) === part &&
      /upload|image|photo|logo|avatar|icon|picture|file|content|attachment|cover|thumbnail|banner/.test(part)
      ? use
      : undefined;
  const shape = sent.request?.shape;
  if (
    shape !== undefined &&
    method === "PUT" &&
    (sent.body?.bare !== undefined || member?.isSameAs(shape) === true)
  ) {
    const isKnown =
      member === undefined
        ? paths.shows(placeOf(operation.path).pattern)?.isSameAs(shape)
        : agree(shape, member);
    const whole = { ...located([], shape.asMember(name)), bare: name };
    return isKnown === true
      ? {
          ...use,
          body: whole,
          formats: ["json"],
          reply: content?.shape.isSameAs(shape) === true ? whole : reply,
        }
      : undefined;
  }
  if (sent.body?.bare !== undefined) return undefined;
  const names = (
    members.length > 0 ? members.map(([one]) => one) : queryOf(operation).map((one) => one.name)
  ).filter((one) => flat(one) !== "id");
  const isChange = method !== "POST" || CHANGE.test(part) || (member !== undefined && names.includes(name));
  return isChange && share(names, record) >= 0.5 ? use : undefined;
}

/** The use that an operation makes of the record above it in its path, if that can be told. */
export function findPart(operation: Operation, uses: readonly Use[], paths: Paths): Use | undefined {
  checkOperation(operation);
  const [, above = operation.path, word = "content"] =
    /^(.*\})(?:\/actions)?[/:]([^/{}]+)$/.exec(trimPath(operation.path)) ?? [];
  const place = placeOf(above);
  const record = recordOf(uses.filter((use) => use.place.collection === place.collection && !use.single));
  if (place.key === undefined || record === undefined || SELF.test(word) || snake(word) === "")
    return undefined;
  const { status, content } = successOf(operation);
  const base = {
    operation,
    place,
    verb: "get" as const,
    single: false,
    status,
    content,
    formats: [],
    part: snake(word).slice(0, 40),
  };
  const use = (operation.method === "GET" ? readPart : writePart)(base, record, paths);
  return above !== operation.path || use?.downloads === true || use?.formats[0] === "file" ? use : undefined;
}
