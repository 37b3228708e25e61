// What an operation does to the records at its path, judged by its method and by the operations around it.
import { findList, findRecord } from "./envelopes.js";
import { resembles } from "./groups.js";
import { findMember } from "./ids.js";
import { flat, singular, snake } from "./names.js";
import { successOf, Unbindable, type Operation } from "./operations.js";
import { findSpelt, placeOf, SELF, type Paths, type Place } from "./places.js";
import { isRecord, isScalar, type Shape } from "./shape.js";
import { MANNER, queryOf, type Verb } from "./uses.js";

export const ACTION = "It is an action, and the document does not say what it changes.";

/** Words for what a service works out, and does not keep. */
const WORKED_OUT =
  /(^|_)(counts?|totals?|sum|search|find|query|check|validate|verify|test|ping|health|login|logout|auth\w*|token|random|generate|export|download|prune|sync|refresh|next|latest|contains|exists)(_|$)/;

interface Reading {
  readonly verb: Verb;
  readonly place: Place;
  readonly single?: boolean;
}

function itemVerb(operation: Operation, place: Place, paths: Paths): Verb {
  const { method, bodies } = operation;
  if (method === "GET") return "get";
  if (method === "DELETE") return "delete";
  const [read, written] = [paths.shows(place.pattern), successOf(operation).content?.shape];
  const isWrite = paths.has(place.pattern, "PUT", "PATCH")
    ? read !== undefined && isRecord(read) && written?.isSameAs(read) === true
    : paths.has(place.pattern, "GET") || (paths.has(place.pattern, "DELETE") && bodies.length > 0);
  // A parameter of another name than the GET's means something else, such as the parent of a new record.
  const key = placeOf(paths.find(place.pattern, "GET")?.path ?? operation.path).key;
  if (method === "POST" && (!isWrite || key !== place.key)) throw new Unbindable(ACTION);
  const sends = bodies.length + queryOf(operation).length > 0;
  return !paths.creates(place) && (method === "PUT" || (method === "POST" && sends)) ? "put" : "update";
}

function isCreation(operation: Operation, place: Place, paths: Paths, reply: Shape | undefined): boolean {
  const made = reply && findRecord(reply, place.noun)?.record;
  const hasId = [...(made?.properties.keys() ?? [])].some((name) =>
    ["id", flat(`${place.noun}id`)].includes(flat(name)),
  );
  const sent = operation.bodies[0] && findRecord(operation.bodies[0].shape, place.noun)?.record;
  const echoes = [...(sent?.properties.keys() ?? [])].filter((name) => made?.properties.has(name)).length > 1;
  const isPlural = place.word !== place.noun;
  return (
    paths.hasItems(place) || paths.lists(place) || (isPlural && (hasId || echoes || paths.picks(place.noun)))
  );
}

function collectionVerb(operation: Operation, place: Place, paths: Paths, reply: Shape | undefined): Verb {
  const { method } = operation;
  const [hasItems, isListed] = [paths.hasItems(place), paths.lists(place)];
  const above = snake(place.pattern.split("/").at(-2) ?? "");
  if (method === "GET" && isListed) {
    // As in /orders/latest. With "by", the parameters say which.
    if (
      !hasItems &&
      place.word === place.noun &&
      above !== singular(above) &&
      !/(^|_)(by|list|all)(_|$)/.test(place.word)
    )
      throw new Unbindable(`It lists a selection of ${above}, and the document does not say which.`);
    return "list";
  }
  if (method === "GET") {
    if (reply?.kind === "array" && !isScalar(reply.items) && (hasItems || paths.creates(place)))
      return "list";
    if (reply === undefined || !isRecord(reply.first))
      throw new Unbindable("Its reply is neither a record nor a list of records.");
    return "get";
  }
  if (method === "POST" && isCreation(operation, place, paths, reply)) return "create";
  if (method === "POST" || !(hasItems || isListed)) throw new Unbindable(ACTION);
  return method === "DELETE" ? "delete" : "update";
}

/** Whether a path without a key holds one record: it is read and written, or just read with nothing to ask. */
function isSingle(place: Place, paths: Paths): boolean {
  const read = paths.find(place.pattern, "GET");
  if (read === undefined || place.key !== undefined || paths.hasItems(place)) return false;
  const recordIn = (shape: Shape | undefined): Shape | undefined =>
    shape && findRecord(shape, place.noun)?.record;
  const shown = recordIn(paths.shows(place.pattern));
  const isWrittenBy = (method: string): boolean => {
    const sent = recordIn(paths.find(place.pattern, method)?.bodies[0]?.shape);
    return sent !== undefined && shown !== undefined && resembles(sent, shown);
  };
  if (paths.lists(place)) return isWrittenBy("PUT") && !paths.has(place.pattern, "POST");
  if (queryOf(read).some(({ name, required }) => required && !MANNER.test(name))) return false;
  if (paths.has(place.pattern, "PUT", "PATCH")) return true;
  if (paths.has(place.pattern, "POST"))
    return (
      (place.scopes.length > 0 && paths.has(place.pattern, "DELETE")) ||
      (place.word === place.noun && isWrittenBy("POST"))
    );
  return (
    shown !== undefined &&
    !WORKED_OUT.test(place.word) &&
    queryOf(read).every(({ name }) => MANNER.test(name))
  );
}

function readSingle(operation: Operation, place: Place, paths: Paths): Reading {
  const { method } = operation;
  const isScoped = place.scopes.length > 0;
  if (method === "POST" && !isScoped && paths.has(place.pattern, "PUT", "PATCH"))
    throw new Unbindable(ACTION);
  if (method === "DELETE" && !isScoped)
    throw new Unbindable("It deletes a record that each tenant always has.");
  const writes = { POST: "create", PUT: "put" } as const;
  const verb =
    method === "POST" || method === "PUT"
      ? isScoped
        ? writes[method]
        : "update"
      : itemVerb(operation, place, paths);
  const above = singular(snake(place.pattern.split("/").at(-2) ?? ""));
  const noun = SELF.test(place.word) && above !== "" ? above : place.noun;
  return { verb, place: { ...place, noun }, single: true };
}

/** `reply` is the schema of its successful reply. */
export function findVerb(operation: Operation, paths: Paths, reply: Shape | undefined): Reading {
  const place = placeOf(operation.path);
  const spelt = paths.hasItems(place) ? undefined : findSpelt(operation);
  if (spelt !== undefined && (spelt.verb === "get" || spelt.verb === "list")) {
    const isList = reply !== undefined && findList(reply, spelt.place.noun) !== undefined;
    if (spelt.place.key === undefined ? isList || spelt.verb === "get" : !isList)
      return { ...spelt, verb: isList ? "list" : "get" };
  } else if (spelt !== undefined && (paths.picks(spelt.place.noun) || paths.lists(spelt.place))) return spelt;
  if (isSingle(place, paths)) return readSingle(operation, place, paths);
  if (place.key === undefined) return { place, verb: collectionVerb(operation, place, paths, reply) };
  const isListed =
    operation.method === "GET" &&
    reply !== undefined &&
    findRecord(reply, place.noun)?.at.length !== 1 &&
    findList(reply, place.noun) !== undefined;
  const isItem =
    paths.has(place.pattern, "PUT", "PATCH") ||
    (paths.has(place.pattern, "DELETE") && findMember(["id"], place.noun, place.key) !== undefined);
  if (!isListed || isItem) return { place, verb: itemVerb(operation, place, paths) };
  // As in /events/{year}: the parameter picks many.
  const scopes = [
    ...place.scopes,
    { name: place.key, collection: `${place.collection}/${snake(place.key)}` },
  ];
  const above = singular(snake(place.collection.split("/").at(-2) ?? ""));
  const noun = flat(place.word).replace(/^by/, "") === flat(place.key) && above !== "" ? above : place.noun;
  return { verb: "list", place: { ...place, noun, key: undefined, collection: place.pattern, scopes } };
}
