import type { PlainRoute, Route } from "../../core/model/endpoints.js";
import { isObject, toPointer, type JsonObject } from "../../core/model/json.js";
import { bodyPath } from "../../core/model/requests.js";
import { SERVICE, type Operation } from "../../core/model/resource.js";
import { expressionsOfMessage } from "../../core/model/value.js";
import { inputLensOf } from "../../core/versions/lens.js";
import { findTrashList, routesOf } from "../../core/versions/view.js";
import { transferOf } from "../../core/wire/files.js";
import {
  addressOf,
  compareOrder,
  describeDoor,
  keyOf,
  nameOf,
  pairEntries,
  TAKES_OVER,
  takesOver,
  type AnyRoute,
} from "./entries.js";
import { reporterFor, type Comparison, type Report, type Side } from "./findings.js";
import {
  ceiling,
  comparePlain,
  membersOf,
  missingFrom,
  offer,
  presence,
  READ,
  type Rule,
  type Rules,
} from "./plain.js";
import { successorOf } from "./resources.js";
import { isAction } from "../../core/model/operation-kinds.js";

const ANOTHER_NAME = ["breaking", "Requests that use the old name are refused"] as const;

const REFUSED = ["breaking", "Requests that passed are refused"] as const;

const leniency: Rule = (_, after) => (after === "refuse" || after === false ? REFUSED : "safe");

const ROUTE_RULES: Rules = {
  "request.formats": offer(REFUSED),
  "request.wrap": REFUSED,
  "nouns.*": ["breaking", "Replies hold it"],
  "request.case": ANOTHER_NAME,
  "request.names": "ignore",
  "request.inputs.*": presence("ignore", "ignore", ANOTHER_NAME),
  "request.coerce": leniency,
  "request.unknownFields": leniency,
  "request.unknownParameters": leniency,
  "request.readOnlyFields": leniency,
  "request.ignore": offer(REFUSED),
  "request.query": (before, after) =>
    before === false || after === true || (before !== true && missingFrom(after, before).length === 0)
      ? "safe"
      : REFUSED,
  "list.by": (before, after) => (missingFrom(after, before).length > 0 ? REFUSED : undefined),
  "list.limit.above": leniency,
  "list.cursor.before": ANOTHER_NAME,
  "list.id.*": presence("safe", ANOTHER_NAME, ANOTHER_NAME),
  "list.sort.values.*": presence("safe", REFUSED),
  "list.fieldFilters": presence("safe", REFUSED, ANOTHER_NAME),
  "list.filters.*": (before, after) => {
    if (before !== undefined) return after === undefined ? REFUSED : undefined;
    return isObject(after) && after.required === true
      ? REFUSED
      : isObject(after) && after.default !== undefined
        ? ["risky", "Lists hold fewer records"]
        : "safe";
  },
  "list.filters.*.required": (_, after) => (after === true ? REFUSED : "safe"),
  "list.filters.*.values.*": presence("safe", REFUSED),
  "list.links.relations": offer(["breaking", "Clients that follow the link will not find it"]),
  "list.search": presence("safe", REFUSED),
  "list.trashed": presence("safe", REFUSED),
  "list.or": presence("safe", REFUSED),
  "list.fields": presence("safe", REFUSED),
  "list.export": presence("safe", ["breaking", "Requests for CSV get JSON"]),
  "list.sort.relevance": presence("safe", REFUSED, REFUSED),
  "selector.condition": ["risky", "It finds other records"],
  wait: presence(
    ["breaking", "Replies come later, and may outlast a client's time-out"],
    ["breaking", "Replies come before the record is as clients expect it"],
  ),
  "wait.until": ["risky", "Replies come in other states"],
  "wait.timeout": ["risky", "Clients wait for another time"],
  "wait.else": ["breaking", "Clients get another answer when the time runs out"],
  "list.linked": "ignore",
  "list.counted": "ignore",
  public: (_, after) => (after === true ? "safe" : REFUSED),
  schemes: offer(["breaking", "Credentials that worked here are refused"]),
  when: presence(
    REFUSED,
    ["risky", "It takes more requests"],
    ["risky", "Check that it takes the requests that it took"],
  ),
  "created.status": ["breaking", "Clients check the status"],
  "created.body.**": READ,
  "reply.status": ["breaking", "Clients check the status"],
  "reply.mediaType": "breaking",
  "reply.body.**": READ,
  "reply.headers.**": READ,
  "list.limit.max": ceiling(["breaking", "Requests for a larger page are refused"]),
  "list.limit.default": ["risky", "Pages have another size"],
  "list.sort.default": ["risky", "Lists come in another order"],
  "list.*.name": presence("safe", ANOTHER_NAME, ANOTHER_NAME),
  expand: presence("safe", ANOTHER_NAME, ANOTHER_NAME),
  replace: ["breaking", "Fields that a request leaves out are treated in another way"],
};

function isSuccessor(comparison: Comparison, before: Operation, after: Operation): boolean {
  if (before.resource === SERVICE.name) return after.resource === SERVICE.name;
  const isAlike = before.kind === after.kind || (isAction(before) && isAction(after));
  return successorOf(comparison, before.resource)?.name === after.resource && isAlike;
}

/** Whether the body of both is the same file, perhaps renamed, or of neither is any. */
function hasSameFile({ before, after }: Comparison, old: Route, now: Route): boolean {
  if (old.file === undefined || now.file === undefined) return old.file === now.file;
  const isCalledSo =
    transferOf(before.model, old, before.version)?.name === transferOf(after.model, now, after.version)?.name;
  return isCalledSo || [now.file.name, now.file.was].includes(old.file.name);
}

function nameBody({ file }: Route): string {
  return file === undefined ? "a record" : `the file "${file.name}"`;
}

function describeRoute({ model, version }: Side, route: Route): JsonObject {
  const { operation, request } = route;
  const { fields } = inputLensOf(model, version, operation);
  const inputs = [...fields.values()].map(
    (field) => [field.name, toPointer(bodyPath({ ...request, wrap: [], case: undefined }, field))] as const,
  );
  const named = [route.reply, route.created ?? route.reply]
    .flatMap(expressionsOfMessage)
    .some(({ variables }) => "resource" in variables || "plural" in variables);
  const handled = [
    "method",
    "path",
    "operation",
    "entry",
    "readsBody",
    "file",
    ...(operation.target === "many" ? [] : ["list"]),
    ...(named ? [] : ["nouns"]),
  ];
  return {
    ...membersOf(route, handled),
    ...(operation.target === "one" && { list: membersOf({ fields: route.list.fields }) }),
    // The providers that a path may name are compared as the input that they are.
    ...(operation.flow && { parameters: route.parameters.map((one) => membersOf(one, ["type"])) }),
    request: { ...membersOf(request), inputs: Object.fromEntries(inputs) },
  };
}

function comparePlainRoutes(comparison: Comparison): Map<PlainRoute, PlainRoute> {
  const { before, after } = comparison;
  const [had, has] = [before.model.endpoints.plainRoutes, after.model.endpoints.plainRoutes];
  const pairs = pairEntries(comparison, had, has);
  const reportOn = (side: Side, route: PlainRoute): Report =>
    reporterFor(comparison, nameOf(route), ["endpoints", "routes", keyOf(side, route)]);
  const describe = (side: Side, route: PlainRoute, other: PlainRoute): JsonObject => ({
    ...membersOf(route, ["method", "path", "entry"]),
    ...describeDoor(side, route, other),
  });
  for (const old of had) {
    const [now, report] = [pairs.get(old), reportOn(before, old)];
    if (now === undefined) report("breaking", "is removed.");
    else comparePlain(comparison, report, describe(before, old, now), describe(after, now, old), ROUTE_RULES);
  }
  const kept = new Set(pairs.values());
  for (const route of has.filter((one) => !kept.has(one))) {
    if (takesOver(comparison, route)) reportOn(after, route)("risky", TAKES_OVER);
    else reportOn(after, route)("safe", "is a new route.");
  }
  return pairs;
}

/** Compares the routes, and gives the pairs of operations that the client reaches through them. */
export function compareRoutes(
  comparison: Comparison,
  findRenamed: (old: Operation) => Operation | undefined,
): [Operation, Operation][] {
  const { before, after } = comparison;
  const had = routesOf(before.model, before.version);
  const has = routesOf(after.model, after.version);
  const paired = pairEntries(comparison, had, has);
  const kept = new Set(paired.values());
  const known = new Set(had.map((route) => addressOf(before, route)));
  const added = new Set(has.filter((route) => !kept.has(route)));
  const pairs: [Operation, Operation][] = [];
  for (const old of had) {
    const successor = findRenamed(old.operation);
    const now =
      paired.get(old) ??
      [...added].find((route) => route.operation === successor && hasSameFile(comparison, old, route));
    const key = now === undefined ? keyOf(before, old) : keyOf(after, now);
    const report = reporterFor(comparison, nameOf(old), ["endpoints", "routes", key]);
    if (now === undefined) {
      report("breaking", "is removed.");
    } else if (!isSuccessor(comparison, old.operation, now.operation)) {
      report("breaking", `runs ${now.operation.id} in place of ${old.operation.id}.`);
    } else if (!hasSameFile(comparison, old, now)) {
      report(
        "breaking",
        `${old.operation.writes ? "takes" : "gives"} ${nameBody(now)} in place of ${nameBody(old)}.`,
        ["file"],
      );
    } else {
      const remedy = { entry: { route: key, named: keyOf(before, old) }, rank: 200 };
      const sameBase = before.model.endpoints.base === after.model.endpoints.base;
      if (added.delete(now))
        report("breaking", `is now ${now.method} ${now.path}.`, [], sameBase ? remedy : undefined);

      const was = { ...describeRoute(before, old), ...describeDoor(before, old, now) };
      comparePlain(
        comparison,
        report,
        was,
        { ...describeRoute(after, now), ...describeDoor(after, now, old) },
        ROUTE_RULES,
      );
      pairs.push([old.operation, now.operation]);
      const [hadTrash, hasTrash] = [findTrashList(before.model, old), findTrashList(after.model, now)];
      if (hadTrash && hasTrash) pairs.push([hadTrash, hasTrash]);
    }
  }
  for (const route of added) {
    const steps = addressOf(after, route).split("/");
    const hidden = [...known]
      .filter((address) => address !== addressOf(after, route))
      .map((address) => address.split("/"))
      .find(
        (other) =>
          other.length === steps.length &&
          other.every((step, index) => step === steps[index] || step === "{}"),
      );
    const report = reporterFor(comparison, nameOf(route), ["endpoints", "routes", keyOf(after, route)]);
    if (takesOver(comparison, route)) report("risky", TAKES_OVER);
    else if (hidden === undefined) report("safe", "is a new route.");
    else report("risky", `is new, and takes requests that went to ${hidden.join("/")}.`);
  }
  compareOrder(comparison, new Map<AnyRoute, AnyRoute>([...paired, ...comparePlainRoutes(comparison)]));
  return pairs;
}
