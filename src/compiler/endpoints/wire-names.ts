// Two things under one name on the wire. Names come from routes and versions alike, so this needs the whole model.
import type { Route } from "../../core/model/endpoints.js";
import type { Path } from "../../core/model/json.js";
import { ownNames } from "../../core/model/lists.js";
import type { Model } from "../../core/model/model.js";
import { bodyPath, memberName, queryName, toBodyPath } from "../../core/model/requests.js";
import type { Field } from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import { innermost } from "../../core/model/walk.js";
import { listFlagged, place, placeInputs, type Placing } from "../../core/versions/places.js";
import { fieldsOf, routesOf } from "../../core/versions/view.js";
import type { Reporter } from "../language/reporter.js";
import { isShown, shownName } from "./wire-outlines.js";

/** `message` takes the words that name the version, if it is an older one. */
type Warn = (at: Path, message: (version: string) => string, hint?: string) => void;

/** The members of each object inside these fields. */
function listObjects(fields: readonly Field[], counts: (field: Field) => boolean): Field[][] {
  return fields.flatMap(({ type }) => {
    const inner = innermost(type);
    const members = inner.kind === "object" ? [...inner.fields.values()].filter(counts) : [];
    return members.length === 0 ? [] : [members, ...listObjects(members, counts)];
  });
}

function warnOfClashes(
  warn: Warn,
  { displaced }: Placing,
  what: string,
  at: (...pair: Field[]) => Path,
): void {
  for (const [lost, kept] of displaced)
    warn(
      at(kept, lost),
      (version) =>
        `"${kept.name}" and "${lost.name}" have the same place in a ${what}${version}, so it is taken for "${kept.name}".`,
    );
}

/** Where two have one name, the runtime keeps the later. */
function placeByName(fields: readonly Field[], nameOf: (field: Field) => string): Placing {
  return place(
    fields.map((field) => ({ ...field, readOnly: false })),
    (field) => [nameOf(field)],
  );
}

function checkRoute(reporter: Reporter, warn: Warn, model: Model, route: Route, version: Version): void {
  const { request: format, operation, list, expand, parameters } = route;
  const formatAt = reporter.pathOf(format) ?? ["endpoints"];
  const at = (...fields: Field[]): Path => {
    const named = fields.find(({ name }) => format.names.has(name));
    return named === undefined ? formatAt : [...formatAt, named.name];
  };
  const reserved = [
    expand,
    ...model.auth.schemes.map(({ query }) => query),
    ...parameters.map((one) => (one.in === "query" ? one.name : undefined)),
  ];
  const warnOfBoth = (name: string, where: Path, what: string): void =>
    warn(
      where,
      (older) => `"${name}" is both ${what} and another parameter of the request${older}, which takes it.`,
    );
  if (operation.writes) {
    const { body, query } = placeInputs(model, route, version);
    warnOfClashes(warn, body, "request", at);
    warnOfClashes(
      warn,
      { ...query, displaced: new Map([...query.displaced].filter(([lost]) => !body.displaced.has(lost))) },
      "query",
      at,
    );
    const writable = body.placed.filter(({ readOnly }) => readOnly !== true);
    for (const members of format.case === undefined ? [] : listObjects(writable, () => true))
      warnOfClashes(
        warn,
        placeByName(members, (field) => memberName(format, field)),
        "request",
        () => formatAt,
      );
    for (const field of query.placed.filter((one) => writable.includes(one)))
      if ([...reserved, model.limits.idempotency.query].includes(queryName(format, field)))
        warnOfBoth(queryName(format, field), at(field), "an input");
    for (const key of parameters.filter((one) => one.in === "body")) {
      const path = toBodyPath(format, key.name).join("/");
      const hidden = writable.find(
        (field) => bodyPath(format, field).join("/") === path && field.name !== key.field?.[0],
      );
      if (hidden !== undefined) warnOfBoth(key.name, reporter.pathOf(route) ?? formatAt, "an input");
    }
  }
  if (operation.target !== "many") return;
  const filters = list.fieldFilters === undefined ? [] : listFlagged(model, route, version, "filter");
  const sorts =
    list.sort.name === undefined || list.sort.values !== undefined
      ? []
      : listFlagged(model, route, version, "sort");
  for (const flagged of [filters, sorts]) {
    const names = new Map(flagged.map(([sent, { name }]) => [name, sent]));
    warnOfClashes(
      warn,
      placeByName(
        flagged.map(([, field]) => field),
        ({ name }) => names.get(name) ?? name,
      ),
      "list's query",
      at,
    );
  }
  const own = [...ownNames(list), expand];
  for (const [sent, field] of list.fieldFilters?.within === undefined ? filters : []) {
    const flag = ["resources", operation.resource, "fields", field.name, "filter"];
    if (own.includes(sent))
      warn(
        flag,
        (older) => `On lists, "${sent}" is a parameter already${older}.`,
        `Filter it as ${sent}[in]=…, or rename the parameter under endpoints.list.`,
      );
    else if (model.auth.schemes.some(({ query }) => query === sent)) warnOfBoth(sent, flag, "a filter");
  }
  for (const name of list.filters.keys())
    if (reserved.includes(name)) warnOfBoth(name, reporter.pathOf(route) ?? formatAt, "a filter");
}

/** Warns once of each clash, in the newest version that has it. */
export function checkWireNames(reporter: Reporter, model: Model): void {
  const told = new Set<string>();
  const current = new Set(model.endpoints.routes);
  for (const version of model.versions.all.values()) {
    const older = version !== model.versions.current;
    const warn: Warn = (at, message, hint) => {
      const key = [...at, message("")].join("\0");
      const where = older ? ["versions", "older", version.name] : at;
      if (!told.has(key))
        reporter.report(where, "duplicate", message(older ? ` in version ${version.name}` : ""), {
          hint,
          onKey: true,
          warning: true,
        });
      told.add(key);
    };
    // What an older version shares with the current one has been checked.
    const differs = (route: Route): boolean =>
      !current.has(route) ||
      version.records.has(route.operation.resource) ||
      version.inputs.has(route.operation.id);
    for (const route of routesOf(model, version))
      if (!older || differs(route)) checkRoute(reporter, warn, model, route, version);
    for (const resource of (older ? version.records : model.resources).keys()) {
      const shown = [...fieldsOf(model, version, resource).values()].filter(isShown);
      for (const members of [shown, ...listObjects(shown, isShown)])
        warnOfClashes(warn, placeByName(members, shownName), "reply", () => [
          "resources",
          resource,
          "fields",
        ]);
    }
  }
}
