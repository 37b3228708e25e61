// Writes the step for a move: its parameters, its input and its caller.
import { readsOf } from "../../core/expression/reads.js";
import { pathOf, treeOf, walk } from "../../core/expression/syntax.js";
import { hasBody, type Parameter, type Route, type Selector } from "../../core/model/endpoints.js";
import { operandOf } from "../../core/model/field-paths.js";
import type { Json, JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { memberOf, membersOf, resourceOf } from "../../core/model/resource.js";
import {
  ANY_JSON,
  expressionsOf,
  isNeeded,
  STRING,
  type Template,
  type ValueType,
} from "../../core/model/value.js";
import { itemOf, targetsOf } from "../../core/model/walk.js";
import { isFileIndex } from "../../core/wire/files.js";
import { pathsOf } from "../../core/wire/filters.js";
import { withValue } from "../../tools/client/runtime/encoding.js";
import type { Step } from "../scenarios/format.js";
import { chooseRoute, isOpen } from "../scenarios/routes.js";
import { cluesIn } from "./clues.js";
import type { Move } from "./moves.js";
import { drawMembers, drawValue, type Source } from "./values.js";
import type { Known, World } from "./world.js";

export interface Plan {
  readonly model: Model;
  readonly world: World;
  readonly move: Move;
  readonly target?: Known;
  readonly source: Source;
  /** Picks a record of a resource for the step to be about. */
  readonly choose: (resource: string) => Known | undefined;
}

/** What no type takes in all of its places. */
const UNFIT: readonly Json[] = [null, null, true, "x", -1, 0.5, [], {}];

/** The resources that must have a record before this move can succeed, besides its target's. */
export function listNeeds({ resources }: Model, { operation, route, accepted }: Move): string[] {
  const resource = resourceOf(resources, operation);
  const parents = (route?.parameters ?? []).map(({ field = [] }) => memberOf(resource, field[0] ?? "")?.type);
  const types = [
    ...(operation.target === "one" ? [] : parents),
    ...accepted.map(({ field, required }) => required && field.type),
  ];
  return types.flatMap((type) =>
    type && (type.kind !== "array" || type.minItems) && itemOf(type).kind === "ref" ? targetsOf(type) : [],
  );
}

/** The value at the end of a way along refs. Without a target, its first ref leads to a record that `parents` keeps. */
function findValue(
  plan: Plan,
  way: readonly string[],
  parents: Map<string, Known | undefined>,
): Json | undefined {
  const { model, world, move, target } = plan;
  const resource = resourceOf(model.resources, move.operation);
  let [record, rest] = [target, way];
  if (target === undefined) {
    const [first = "", ...further] = way;
    const type = memberOf(resource, first)?.type;
    if (type?.kind !== "ref") return type && drawValue(type, first, plan.source);
    if (!parents.has(first)) parents.set(first, plan.choose(type.to));
    [record, rest] = [parents.get(first), further];
  }
  for (const name of rest) {
    if (record?.resource.fields.get(name)?.type.kind !== "ref") return record && world.refer(record, name);
    record = world.follow(record, name);
  }
  return record && world.refer(record);
}

/** Where a `require` has `input.NAME == self.FIELD`, mostly that field's value, which chance would not hit. */
function drawExpected(plan: Plan, name: string): Json | undefined {
  const [expected] = plan.move.operation.require.flatMap(({ that }) =>
    [...walk(treeOf(that))].flatMap((node) => {
      const sides = node.op === "==" ? node.args.map(pathOf) : [];
      const isSent = sides.some((path) => path?.join(".") === `input.${name}`);
      return isSent ? sides.filter((path) => path?.[0] === "self") : [];
    }),
  );
  if (expected === undefined || plan.target === undefined || !plan.source.dice.chance(0.7)) return undefined;
  return findValue(plan, expected.slice(1), new Map());
}

function drawParameters(plan: Plan, route: Route): JsonObject {
  const parents = new Map<string, Known | undefined>();
  const valueOf = ({ name, type, field }: Parameter): Json | undefined =>
    isFileIndex(route, name)
      ? 0
      : field === undefined
        ? drawValue(type, name, { ...plan.source, daring: 0 })
        : findValue(plan, field, parents);
  return Object.fromEntries(route.parameters.filter(isOpen).map((one) => [one.name, valueOf(one)]));
}

function listMatched({ matches }: Selector, way: readonly string[] = []): [Template, string[]][] {
  return [...matches].flatMap(([field, match]): [Template, string[]][] =>
    match.kind === "parent"
      ? listMatched(match.parent, [...way, field])
      : match.kind === "value"
        ? [[match.value, [...way, field]]]
        : [],
  );
}

/** For a route whose expressions take what they need from a body of any form. */
function drawBody(plan: Plan, route: Route): Json {
  const { model, source } = plan;
  const resource = resourceOf(model.resources, route.operation);
  const parents = new Map<string, Known | undefined>();
  const typeOf = (name: string): ValueType =>
    (route.operation.input.get(name) ?? memberOf(resource, name))?.type ?? ANY_JSON;
  const parts: [Template, (name: string) => Json | undefined][] = [
    ...listMatched(route.selector).map(([template, way]): (typeof parts)[number] => [
      template,
      () => findValue(plan, way, parents),
    ]),
    ...[...route.input].map(([name, template]): (typeof parts)[number] => [
      template,
      () => drawExpected(plan, name) ?? drawValue(typeOf(name), name, source),
    ]),
  ];
  if (route.when !== undefined) {
    const { texts } = cluesIn([route.when]);
    parts.unshift([{ kind: "expression", expression: route.when }, () => source.dice.pick(texts) ?? true]);
  }
  let body: unknown = {};
  for (const [template, draw] of parts)
    for (const { path, use } of readsOf(expressionsOf(template), "request"))
      if (path[0] === "body" && path.length > 1 && use !== "step")
        body = withValue(body, path.slice(1), draw(path.at(-1) ?? ""));
  return body as Json;
}

function drawQuery({ model, source, move }: Plan, route: Route): JsonObject {
  const { operation, list, expand } = route;
  const needed =
    operation.takes === "filters" ? [...list.filters.values()].filter(({ required }) => required) : [];
  const entries = needed.map((filter): [string, Json | undefined] => {
    const [[path], [word]] = [pathsOf(model, route, filter), filter.values?.keys() ?? []];
    return [
      filter.name,
      word ?? drawValue(path ? itemOf(operandOf(path).type) : STRING, filter.name, source),
    ];
  });
  if (list.trashed !== undefined && operation.output === "page" && source.dice.chance(0.3))
    entries.push([list.trashed.name, true]);
  const refs = [...membersOf(resourceOf(model.resources, operation)).values()].filter(
    ({ type }) => itemOf(type).kind === "ref",
  );
  const ref =
    source.dice.chance(operation.writes ? 0 : 0.4) &&
    move.version === model.versions.current &&
    source.dice.pick(refs);
  if (ref && expand !== undefined && /record|page/.test(operation.output))
    entries.push([
      expand,
      (operation.target === "many" ? list.expandPrefix : "") + (ref.wireName ?? ref.name),
    ]);
  return Object.fromEntries(entries);
}

/** `earlier` is an input that was taken before, whose plain members serve again. */
function drawInput(plan: Plan, earlier: JsonObject | undefined): JsonObject {
  const { model, move, source } = plan;
  const { dice } = source;
  const { accepted, operation } = move;
  const { id, name: resource } = resourceOf(model.resources, operation);
  const isPatch = operation.takes === "patch" && move.route?.replace !== true;
  const changed = dice.pick(accepted)?.field.name;
  const members = accepted.flatMap(({ field, required }) => {
    // One that `set` may fill is mostly needed all the same.
    const isSent =
      required ||
      (!isPatch && isNeeded(field) && dice.chance(0.7)) ||
      (isPatch || earlier ? field.name === changed : false) ||
      earlier?.[field.name] !== undefined;
    return isSent || earlier === undefined ? { field, required: isSent } : [];
  });
  const input: Record<string, Json | undefined> = {
    ...drawMembers(
      members,
      isPatch && dice.chance(0.7)
        ? { ...source, density: Math.min(source.density, 1 / accepted.length) }
        : source,
    ),
  };
  const { subscriptions } = model.events.webhooks;
  for (const {
    field: { name, type, unique },
  } of members.filter(({ field }) => input[field.name] !== undefined)) {
    if (name === id.field && id.kind === "client" && type.kind === "string" && dice.chance(0.8))
      input[name] = dice.pick(source.people);
    else if (resource === subscriptions?.resource && name === subscriptions.types) input[name] = ["*"];
    else if (name !== changed && name !== id.field && unique !== true && targetsOf(type).length === 0)
      input[name] = earlier?.[name] ?? input[name];
    input[name] = drawExpected(plan, name) ?? input[name];
  }
  if (changed !== undefined && dice.chance(isPatch ? 0.2 : 0.03))
    input[changed] = isPatch && dice.chance(0.85) ? null : dice.pick(UNFIT);
  return input;
}

function unlessEmpty(object: JsonObject): JsonObject | undefined {
  return Object.keys(object).length === 0 ? undefined : object;
}

/** Nothing if a record that it needs cannot be named. */
export function composeStep(plan: Plan, earlier: JsonObject | undefined): Step | undefined {
  const { model, world, move, target } = plan;
  const { operation, route, version } = move;
  const input = unlessEmpty(drawInput(plan, earlier));
  if (route === undefined) {
    const id = target && world.refer(target);
    return target !== undefined && id === undefined ? undefined : ({ run: operation.id, id, input } as Step);
  }
  const all = Object.entries(drawParameters(plan, route));
  if (all.some(([, value]) => value === undefined || value === "")) return undefined;
  const id = operation.target === "one" ? all.pop()?.[1] : undefined;
  const step: Step = {
    version: version === model.versions.current ? undefined : version.name,
    id,
    params: unlessEmpty(Object.fromEntries(all)) as Step["params"],
    query: unlessEmpty(drawQuery(plan, route)) as Step["query"],
  };
  const request = `${route.method} ${route.path}`;
  if ((route.readsBody === true || route.when !== undefined) && hasBody(route.method))
    return { request, ...step, body: drawBody(plan, route) };
  const byName = { run: operation.id, ...step, input } as Step;
  return chooseRoute(model, byName) === route ? byName : ({ request, ...step, input } as Step);
}
