// An operation as a plain read or write: its verb, its key, and where its body and its reply have the record.
import { readBody, type Sent } from "./bodies.js";
import { objectOf } from "./document.js";
import { findList, findRecord, located, type Located } from "./envelopes.js";
import { flat } from "./names.js";
import { isJson, successOf, Unbindable, type Operation } from "./operations.js";
import { SELF, trimPath, type Paths, type Place } from "./places.js";
import { isFree, isRecord, isScalar, type Shape } from "./shape.js";
import { queryOf, type Use, type Verb } from "./uses.js";
import { findVerb } from "./verbs.js";

/** The parameter or member that names one record of a collection. */
function findLookup(operation: Operation, { noun }: Place, { body }: Sent): Use["lookup"] {
  const offered = [
    ...queryOf(operation).map(({ name, shape }) => ({ name, shape, in: "query" as const })),
    ...[...(body?.record.properties ?? [])].map(([name, shape]) => ({ name, shape, in: "body" as const })),
  ].filter(({ shape }) => isScalar(shape));
  const words = noun.split("_");
  return [
    `${flat(noun)}id`,
    "id",
    "uuid",
    `${words.at(-1)}id`,
    flat(noun),
    `${flat(noun)}token`,
    `${flat(noun)}key`,
  ].flatMap((wanted) => offered.filter(({ name }) => flat(name) === wanted))[0];
}

/** Where a reply has the records. One that names no members of them can hold any. */
export function locateReply(shape: Shape, verb: Verb, noun: string): Located | undefined {
  const isOpen = (one: Shape): boolean =>
    isFree(one) ||
    (one.kind === "object" &&
      !isRecord(one) &&
      !one.closed &&
      (one.values === undefined || isFree(one.values)));
  const found = (verb === "list" ? findList : findRecord)(shape, noun);
  if (found !== undefined || verb === "delete") return found;
  if (shape.kind !== "array") return verb !== "list" && isOpen(shape) ? located([], shape) : undefined;
  if (verb === "list") return isOpen(shape.items) ? located([], shape.items) : undefined;
  // Some APIs answer with a list of the one record.
  return findRecord(shape.items, noun, ["0"]);
}

/** Throws for what no route of any kind can serve. */
export function checkOperation({ method, path, broken, replies }: Operation): void {
  const classes = replies.map(({ status }) => status[0]);
  if (classes.includes("3") && !classes.includes("2")) throw new Unbindable("It answers with a redirect.");
  if (broken !== undefined)
    throw new Unbindable(`It depends on the reference ${broken}, which cannot be followed.`);
  if (!["GET", "POST", "PUT", "PATCH", "DELETE"].includes(method))
    throw new Unbindable(`${method} reads or writes no record.`);
  if (/[?#]/.test(path))
    throw new Unbindable("Its path has a query or a fragment, by which no route is chosen.");
}

/** Throws `Unbindable` for an operation that is no plain read or write. */
export function classify(operation: Operation, paths: Paths): Use {
  checkOperation(operation);
  const last = trimPath(operation.path).split("/").at(-1) ?? "";
  if (/\}./.test(last))
    throw new Unbindable("Its last segment mixes a parameter with other text, as actions and files do.");
  const { status, content } = successOf(operation);
  if (content !== undefined && !isJson(content.mediaType))
    throw new Unbindable(`Its reply is ${content.mediaType}, not JSON.`);
  if (
    content?.shape.properties.size === 0 &&
    content.shape.all("properties").some((part) => Object.keys(objectOf(part)).length > 0)
  )
    throw new Unbindable(
      'Its reply forbids its own members: "additionalProperties: false" does not see those of an "allOf".',
    );
  const isOwn = SELF.test(last) || last.startsWith("@");
  const whose = new Unbindable("The document does not say which record is the caller's own.");
  if (isOwn && operation.path.includes("{")) throw whose;
  const { verb, place, single = false } = findVerb(operation, paths, content?.shape);
  if (isOwn && !single) throw whose;
  const isKeyed = single || place.key !== undefined;
  const sent = isKeyed && verb === "delete" ? { formats: [] } : readBody(operation, place.noun);
  const needsKey = !isKeyed && verb !== "create" && verb !== "list";
  const lookup = needsKey ? findLookup(operation, place, sent) : undefined;
  if (needsKey && lookup === undefined && verb !== "update")
    throw new Unbindable(
      verb === "get"
        ? "It reads a view that no key names and no operation writes."
        : "It works on a whole collection at once.",
    );
  if (verb === "put" && sent.formats[0] === "file")
    throw new Unbindable("It uploads a file for a record that no route creates.");
  const reply = content && locateReply(content.shape, verb, place.noun);
  if (reply === undefined && (verb === "get" || verb === "list"))
    throw new Unbindable("Its reply is not one record with named fields.");
  return { operation, place, verb, single, lookup, status, content, reply, ...sent };
}
