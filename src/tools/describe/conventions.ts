// What routes tend to have in common: how requests are written, how lists page, and what replies hold.
import type { Reply, Route } from "../../core/model/endpoints.js";
import { kindOf, OPERATION_KINDS } from "../../core/model/operation-kinds.js";
import { MEDIA_TYPES } from "../../core/model/requests.js";
import { routesOf } from "../../core/versions/view.js";
import { bullets, code, codes, sentences, series, type Block } from "./markdown.js";
import { marked, printTemplate, stated, TIME_FORMATS, type Subject } from "./words.js";

/** Says one thing of a route, or nothing where it does not apply. */
type Convention = (route: Route) => Block;

export function describeReply({ status, body, headers, mediaType }: Reply): string {
  const printed = body && printTemplate(body);
  const content = printed === undefined ? "no body" : printed === "<record>" ? "the record" : code(printed);
  const type = body !== undefined && mediaType !== MEDIA_TYPES.json ? ` as ${code(mediaType)}` : "";
  return `${status} with ${content}${type}${headers.size === 0 ? "" : `, and the header${headers.size > 1 ? "s" : ""} ${codes(headers.keys())}`}`;
}

function describePaging({ list: { by, cursor, id, offset, page } }: Route): string {
  const ways = {
    cursor: `${codes([cursor.name, cursor.before], "or")}, a cursor from an earlier reply${cursor.carriesQuery ? "" : ", sent with the same filters and order"}`,
    id: `${code(id.after)}, the id of the record that the page follows${id.before === undefined ? "" : ` (or ${code(id.before)}, of the one that it ends before)`}`,
    offset: `${code(offset.name)}, the number of records to skip`,
    page: `${code(page.name)}, a page number from ${page.first}`,
  };
  return `A list continues by ${by.map((way) => ways[way]).join("; or by ")}.`;
}

function describeLimit({ list: { limit } }: Route): string {
  if (limit.name === undefined) return `A page holds ${limit.default} records.`;
  return `A page holds ${limit.default} records, or as many as ${code(limit.name)} asks for, up to ${limit.max}; more is ${limit.above === "clamp" ? "cut to that" : "refused"}.`;
}

function describeDirection({ list: { sort } }: Route): Block {
  const { name, separator, ascending, descending } = sort.direction;
  if (name !== undefined)
    return `${code(name)} is ${codes([ascending, descending], "or")}, and gives the direction of a list.`;
  if (sort.name === undefined) return false;
  const ways =
    separator === undefined
      ? ["FIELD", "-FIELD"]
      : [ascending, descending].map((word) => `FIELD${separator}${word}`);
  return `${codes(
    ways.map((way) => `${sort.name}=${way}`),
    "or",
  )} orders a list, up or down.`;
}

function describeStrictness({ request }: Route): string {
  const settings = {
    "unknown fields": request.unknownFields,
    "read-only fields": request.readOnlyFields,
    "unknown query parameters": request.unknownParameters,
  };
  const those = (how: string): string =>
    series(Object.entries(settings).flatMap(([what, is]) => (is === how ? what : [])));
  return sentences(
    those("refuse") && `The service refuses ${those("refuse")}.`,
    those("ignore") && `The service ignores ${those("ignore")}.`,
  );
}

const forWrites =
  (say: Convention): Convention =>
  (route) =>
    route.operation.writes && say(route);
const forLists =
  (say: Convention): Convention =>
  (route) =>
    route.operation.output === "page" && say(route);
const answer =
  (called: string): Convention =>
  ({ operation, reply, file }) =>
    (file === undefined || operation.writes) &&
    kindOf(operation).called === called &&
    operation.output !== "stream" &&
    `${called} answers ${describeReply(reply)}.`;
// What answers with one record comes first, so that a list's reply stands beside its paging.
const ANSWERING = Object.values(OPERATION_KINDS)
  .toSorted((a, b) => Number(a.facts.target === "many") - Number(b.facts.target === "many"))
  .map(({ called }) => called);

const CONVENTIONS: readonly Convention[] = [
  forWrites(
    ({ request, file }) =>
      file === undefined &&
      `A request's body is ${codes(
        request.formats.map((format) => MEDIA_TYPES[format]),
        "or",
      )}.`,
  ),
  describeStrictness,
  ({ operation, replace, request, file }) =>
    file === undefined &&
    operation.takes === "patch" &&
    (replace
      ? "An update sends the whole record: what it leaves out is reset."
      : `An update is a merge patch: what it leaves out stays${request.formats.includes("json") ? ", and `null` unsets a field" : ""}.`),
  ({ expand }) =>
    expand && `${code(`${expand}=FIELD`)} shows the record that a field refers to in place of its id.`,
  ...[...new Set(ANSWERING)].map(answer),
  forLists(describeLimit),
  forLists(describePaging),
  forLists(describeDirection),
];

export interface Conventions {
  /** A list of what holds for most routes. */
  readonly common: string;
  readonly exceptionsOf: (route: Route) => Block[];
}

function findCommonest(said: readonly Block[]): Block {
  const tally = new Map<string, number>();
  for (const each of said) if (each) tally.set(each, (tally.get(each) ?? 0) + 1);
  return [...tally].toSorted(([, a], [, b]) => b - a)[0]?.[0];
}

export function findConventions(subject: Subject): Conventions {
  const routes = routesOf(subject.model, subject.version);
  const usual = CONVENTIONS.map((say) => findCommonest(routes.map(say)));
  const defaults = CONVENTIONS.map((say) => findCommonest(subject.baseline.endpoints.routes.map(say)));
  return {
    common: bullets(
      ...usual.map((said, at) => said && marked(said, defaults[at])),
      stated(subject, ({ endpoints: { time } }) =>
        time.input === time.output
          ? `Times are ${TIME_FORMATS[time.input]}.`
          : `Times are ${TIME_FORMATS[time.input]} in requests, and ${TIME_FORMATS[time.output]} in replies.`,
      ),
      stated(
        subject,
        ({ endpoints }) =>
          `A field without a value is ${endpoints.unset === "null" ? "`null` in" : "left out of"} replies.`,
      ),
      stated(
        subject,
        ({ endpoints: { headers } }) => headers.size > 0 && `Every reply has ${codes(headers.keys())}.`,
      ),
    ),
    exceptionsOf: (route) =>
      CONVENTIONS.map((say, at) => say(route) !== usual[at] && say(route)).map(
        (said) => said && said.replace(/^An? [a-z ]+? answers /, "It answers "),
      ),
  };
}
