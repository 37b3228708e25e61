// Templates see records as clients do, which depends on shapes and versions, so they are checked against the whole model.
import {
  followOutlines,
  listOutline,
  objectOutline,
  type Misreading,
  type Outline,
  type Outlines,
} from "../../core/expression/outline.js";
import type { PlainRoute, Reply, Route, Selector } from "../../core/model/endpoints.js";
import type { ErrorCase, ErrorCode } from "../../core/model/errors.js";
import type { Emitter } from "../../core/model/events.js";
import type { Path } from "../../core/model/json.js";
import { isJsonType, namesOtherCharset, sentAs } from "../../core/model/media.js";
import { mustGet, type Model } from "../../core/model/model.js";
import {
  expressionsOf,
  leavesOf,
  SPREAD_KEY,
  type Expression,
  type Template,
} from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import { itemOf } from "../../core/model/walk.js";
import { resultOf, routesOf } from "../../core/versions/view.js";
import type { Reporter } from "../language/reporter.js";
import { openOutline, WireOutlines } from "./wire-outlines.js";
import { SERVICE } from "../../core/model/resource.js";

type Readers = readonly (Template | Expression | boolean | undefined)[];

/** One written expression, which several routes, resources and versions may use. */
interface Tally {
  readonly at: Path;
  readonly source: string;
  uses: number;
  readonly found: Map<string, { readonly problem: Misreading; readonly where: string; uses: number }>;
}

const HEADERS: Outline = { types: ["map"], members: (wanted) => new Map([[wanted.toLowerCase(), {}]]) };
const ANY_REQUEST = openOutline({ headers: HEADERS });

function listMatches({ matches }: Selector): Template[] {
  return [...matches.values()].flatMap((match) =>
    match.kind === "parent" ? listMatches(match.parent) : match.kind === "value" ? [match.value] : [],
  );
}

function listErrorReaders(error: ErrorCase | ErrorCode): Readers {
  return [
    error.code,
    error.message,
    error.body,
    ...error.data.values(),
    ...error.headers.values(),
    "when" in error && error.when,
  ];
}

/** The expressions whose result is merged into an object. */
function listMerged(template: Template): Expression[] {
  return leavesOf(template).flatMap(([path, leaf]) =>
    path.at(-1) === SPREAD_KEY ? expressionsOf(leaf) : [],
  );
}

class WireCheck {
  readonly #reporter: Reporter;
  readonly #model: Model;
  readonly #tallies = new Map<string, Tally>();
  /** The replies whose media type was checked, which is the same in every version. */
  readonly #labelled = new Set<Reply>();

  constructor(reporter: Reporter, model: Model) {
    this.#reporter = reporter;
    this.#model = model;
  }

  run(): void {
    const { versions, endpoints, resources, operations, events } = this.#model;
    this.#read([...endpoints.headers.values()], { request: ANY_REQUEST }, "");
    for (const version of versions.all.values()) {
      const outlines = new WireOutlines(this.#model, version);
      for (const route of [...routesOf(this.#model, version), ...endpoints.plainRoutes])
        this.#checkRoute(route, version, outlines);
      for (const { name, shape } of resources.values())
        if (shape !== undefined)
          this.#read(
            [{ kind: "object", entries: new Map([[SPREAD_KEY, shape]]) }],
            { record: outlines.fields(name) },
            this.#where(name, version),
          );
      for (const [id, emitters] of events.emittedBy)
        for (const emitter of emitters.filter(({ type }) => version.events.get(type) !== null))
          this.#checkEvent(emitter, mustGet(operations, id).resource, version, outlines);
    }
    this.#checkErrors(new WireOutlines(this.#model, versions.current));
    for (const { at, source, uses, found } of this.#tallies.values()) {
      for (const { problem, where, uses: failing } of found.values()) {
        // A shared template may test for what only some of its records have.
        if (failing === uses) this.#reporter.reportInExpression(at, source, problem);
        else if (problem.fatal)
          this.#reporter.reportInExpression(at, source, {
            ...problem,
            message: `${problem.message} It fails for ${where}.`,
          });
      }
    }
  }

  #where(what: string, version: Version): string {
    return version === this.#model.versions.current ? what : `${what} in version ${version.name}`;
  }

  /** Without `where`, it is not known that these are ever evaluated with just these outlines. */
  #read(readers: Readers, known: Outlines, where?: string): void {
    const expressions = readers.flatMap((reader) =>
      typeof reader !== "object" ? [] : "source" in reader ? [reader] : expressionsOf(reader),
    );
    const merged = readers.flatMap((reader) =>
      typeof reader === "object" && "kind" in reader ? listMerged(reader) : [],
    );
    for (const expression of expressions) {
      const at = this.#reporter.pathOf(expression);
      if (at === undefined || !Object.keys(known).some((name) => name in expression.variables)) continue;
      const tally: Tally = this.#tallies.get(at.join("\0")) ?? {
        at,
        source: expression.source,
        uses: 0,
        found: new Map(),
      };
      this.#tallies.set(at.join("\0"), tally);
      tally.uses++;
      const [{ types }, problems] = followOutlines(expression, known);
      if (merged.includes(expression) && types?.includes("map") === false) {
        const message = "This is no object, so it gives no members.";
        problems.push({
          code: "wrong_type",
          message,
          start: 0,
          end: expression.source.length,
          warning: true,
          fatal: false,
        });
      }
      for (const found of problems) {
        const problem = { ...found, fatal: found.fatal && where !== undefined };
        const key = `${problem.start} ${problem.message}`;
        const before = tally.found.get(key) ?? { problem, where: where ?? "", uses: 0 };
        tally.found.set(key, { ...before, uses: before.uses + 1 });
      }
    }
  }

  #checkRoute(route: Route | PlainRoute, version: Version, outlines: WireOutlines): void {
    const params = objectOutline(route.parameters.map(({ name }) => [name, {}]));
    const request = { request: openOutline({ params, headers: HEADERS }) };
    const own =
      route.operation === undefined
        ? [route.allow]
        : [
            ...route.input.values(),
            ...listMatches(route.selector),
            route.selector.condition,
            ...(route.operation.target === "many"
              ? [...route.list.filters.values()].flatMap((filter) => filter.default ?? [])
              : []),
          ];
    const address = `${route.method} ${route.path}`;
    this.#read([...own, ...route.parameters.map(({ equals }) => equals?.value)], request, address);
    const { resource, output } = route.operation ?? {};
    const returns = route.operation && resultOf(version, route.operation);
    const record =
      resource === undefined || output === "value" || output === "report" ? {} : outlines.record(resource);
    const result = returns === undefined ? {} : outlines.result(returns);
    const known = { ...request, record, result, items: listOutline(record) };
    const where = this.#where(
      route.operation === undefined ? address : `${route.operation.resource} at ${address}`,
      version,
    );
    const replies: (Reply | undefined)[] = [route.reply, route.operation && route.created];
    for (const reply of replies.filter((one) => one !== undefined)) {
      this.#read([reply.body, ...reply.headers.values()], known, where);
      if (this.#labelled.has(reply)) continue;
      this.#labelled.add(reply);
      this.#checkMedia(
        reply,
        reply.body && outlines.template(reply.body, known),
        this.#reporter.pathOf(reply),
      );
    }
  }

  #checkEvent(
    { shape, vars, matches, targets }: Emitter,
    resource: string,
    version: Version,
    outlines: WireOutlines,
  ): void {
    const record = outlines.record(resource);
    const members = record.members;
    const previous: Outline = {
      members:
        members &&
        ((wanted): Map<string, Outline> => new Map([...members(wanted).keys()].map((name) => [name, {}]))),
    };
    const related = [...(shape.records ?? [])].map(([name, { type }]): [string, Outline] => {
      const ref = itemOf(type);
      const one = ref.kind === "ref" ? outlines.record(ref.to) : {};
      return [name, ref === type ? one : listOutline(one)];
    });
    const kept = openOutline(
      Object.fromEntries([...vars].map(([name, value]) => [name, outlines.template(value, {})])),
    );
    const sent = targets.flatMap((target) => [
      target.when,
      ...(target.kind === "email"
        ? Object.values<Template | readonly Template[]>({ ...target.message }).flat()
        : []),
    ]);
    const known = { record, previous, records: objectOutline(related), vars: kept };
    this.#read(
      [shape.body, ...shape.headers.values(), shape.signed, matches, ...sent],
      known,
      this.#where(resource, version),
    );
  }

  #checkErrors(outlines: WireOutlines): void {
    const { errors, endpoints, operations } = this.#model;
    const cases = [...errors.cases, ...endpoints.routes.flatMap((route) => route.errors)];
    const all = [...errors.codes.values(), ...cases];
    const dataOf = (sources: readonly (ErrorCase | ErrorCode)[]): Outline =>
      objectOutline(sources.flatMap(({ data }) => [...data.keys()].map((name) => [name, {}] as const)));
    const violations = listOutline(openOutline({ data: dataOf(errors.violations) }));
    const failing = new Set(
      [...operations.values()].flatMap(({ resource, failures = [] }) =>
        failures.length > 0 && resource !== SERVICE.name ? [resource] : [],
      ),
    );
    const readers = [...new Set([...all, ...errors.violations].flatMap(listErrorReaders))];
    for (const record of failing.size === 0 ? [{}] : [...failing].map((name) => outlines.record(name)))
      this.#read(readers, {
        request: ANY_REQUEST,
        error: openOutline({ data: dataOf(all), violations, record }),
      });
    const usual = mustGet(errors.codes, "internal").body;
    for (const error of all) {
      const { mediaType = errors.mediaType, body = usual, headers } = { mediaType: undefined, ...error };
      const at =
        "mediaType" in error && error.mediaType !== undefined ? this.#reporter.pathOf(error) : undefined;
      this.#checkMedia({ mediaType, headers }, outlines.template(body, {}), [
        ...(at ?? ["errors"]),
        "mediaType",
      ]);
    }
  }

  #checkMedia(
    { mediaType, headers }: Pick<Reply, "mediaType" | "headers">,
    body: Outline | undefined,
    at: Path = [],
  ): void {
    const warn = (where: Path, message: string, hint?: string): void =>
      this.#reporter.report(where, "mislabelled_body", message, { hint, warning: true });
    const header = headers.get("content-type");
    if (header !== undefined)
      warn(
        this.#reporter.pathOf(header) ?? at,
        "This changes the label, and not how the body is written.",
        'Use "mediaType".',
      );
    if (body === undefined) return;
    if (namesOtherCharset(mediaType)) warn(at, "A body is always UTF-8, and is sent with that charset.");
    if (isJsonType(mediaType) || body.types?.some((type) => type === "list" || type === "map") !== true)
      return;
    warn(
      at,
      `A list or an object cannot be written as ${mediaType}, so it is sent as JSON, labelled ${sentAs(mediaType, true)}.`,
      "Make the body an expression that gives text.",
    );
  }
}

/** Warns of templates that read what the wire does not have, and of bodies that do not fit their media type. */
export function checkWireReads(reporter: Reporter, model: Model): void {
  new WireCheck(reporter, model).run();
}
