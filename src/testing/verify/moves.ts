// What `verify` can do to a service, and who does it.
import { readsOf } from "../../core/expression/reads.js";
import { listProfileFields, profilesOf } from "../../core/model/accounts.js";
import { ANONYMOUS, isPublic, schemesOf, SYSTEM } from "../../core/model/auth.js";
import type { Route } from "../../core/model/endpoints.js";
import type { Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { isAction } from "../../core/model/operation-kinds.js";
import { BATCH, listRunAfter } from "../../core/model/operations.js";
import { hasBuiltInName, type Operation } from "../../core/model/resource.js";
import { isNeeded, type Field } from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import { routesOf } from "../../core/versions/view.js";
import { transferOf } from "../../core/wire/files.js";
import { listAccepted, type Accepted } from "../../tools/describe/example.js";
import { schemeFor } from "../scenarios/callers.js";
import { MOST_CALLERS, type CallerSpec, type Setting } from "../scenarios/format.js";
import { sampleOf } from "../scenarios/stand-ins.js";
import { cluesIn, listExpressionsIn } from "./clues.js";
import { Dice } from "./dice.js";
import { drawPlainText } from "./values.js";

export interface Move {
  readonly operation: Operation;
  /** Absent where the system runs it. */
  readonly route?: Route;
  readonly version: Version;
  readonly accepted: readonly Accepted[];
  /** The names of those whose credentials count there. */
  readonly callers: readonly string[];
}

/** A move of the clock past a year of schedules. Frequent ones cut it short. */
export const FAR = "400d";

/** The errors of a caller who is not let in. */
export const BARRED: ReadonlySet<string> = new Set(["forbidden", "not_found", "unauthenticated"]);

const MOST_CLAIMANTS = 4;

/** For each claim that an expression compares with text, that text. */
function listClaims(model: Model): Record<string, string>[] {
  const found = listExpressionsIn([model.resources, model.operations, model.auth.allow]).flatMap(
    (expression) => {
      const names = readsOf([expression], "caller").flatMap(({ path: [part, name] }) =>
        part === "claims" ? (name ?? []) : [],
      );
      const texts = cluesIn([expression]).texts.filter(
        (text) => /^\w/.test(text) && !model.auth.roles.includes(text),
      );
      return names.flatMap((name) => texts.map((text) => [`${name} ${text}`, { [name]: text }] as const));
    },
  );
  return [...new Map(found).values()].slice(0, MOST_CLAIMANTS);
}

/** Two who have no role, and one for each role, further scheme and claim, with those of the scenario files. */
export function listCallers(model: Model, written: Setting["callers"]): Setting["callers"] {
  const { roles, schemes, mode, operator } = model.auth;
  const profiles = profilesOf(model);
  const needed = (profiles ? listProfileFields(profiles) : []).filter(isNeeded);
  const dice = new Dice(0);
  let serial = 0;
  const named = (name: string, spec: CallerSpec): [string, CallerSpec] => {
    const own = name
      .replace(/\W/g, "_")
      .replace(/^(?![A-Za-z])/, "a")
      .slice(0, 40);
    const isPerson = needed.length > 0 && schemeFor(model, spec)?.kind.keepsAccounts === true;
    const valueOf = ({ name: field, type }: Field): [string, Json] => {
      const text = type.kind === "string" ? drawPlainText(type, field, dice, ++serial) : undefined;
      return [field, text ?? sampleOf({ name: field, type })];
    };
    return [own, isPerson ? { ...spec, profile: Object.fromEntries(needed.map(valueOf)) } : spec];
  };
  if (mode !== "schemes") return { ann: {} };
  const usual = schemeFor(model, {});
  const further = schemes.filter((one) => one !== usual);
  const own = [
    named("ann", {}),
    named("bob", {}),
    ...(roles.length > 1 ? [named("every_role", { roles: [...roles] })] : []),
    ...further.map(({ name, kind }) =>
      named(`by_${name}`, { scheme: name, roles: kind.signs || roles.length === 0 ? undefined : [...roles] }),
    ),
    ...(operator === undefined ? [] : [named("an_operator", { roles: [...roles], tenant: operator.tenant })]),
    ...(usual?.kind.keepsAccounts === true ? [] : listClaims(model)).map((claims, at) =>
      named(`claimant${at + 1}`, { claims }),
    ),
    ...roles.map((role) => named(role, { roles: [role] })),
  ];
  // Its own have every role already.
  const special = Object.entries(written).filter(
    ([, { claims, profile, tenant }]) => (claims ?? profile) !== undefined && tenant === undefined,
  );
  const distinct = new Map([...own, ...special].map((entry) => [entry[0].toLowerCase(), entry]));
  return Object.fromEntries([...distinct.values()].slice(0, MOST_CALLERS));
}

function listCallersOf(model: Model, route: Route, callers: Setting["callers"]): string[] {
  const schemes = schemesOf(model.auth, route);
  const names = Object.keys(callers).filter((name) => {
    const scheme = schemeFor(model, callers[name] ?? {});
    return scheme === undefined || schemes.includes(scheme);
  });
  return isPublic(model.auth, route) ? [...names, ANONYMOUS] : names;
}

/** The operations of accounts and of the platform are the runtime's, and some call a provider. */
function isExplored({ id, realm, output, code }: Operation, runsCode: boolean): boolean {
  return realm === undefined && id !== BATCH && output !== "stream" && (runsCode || code === undefined);
}

function toMove(model: Model, route: Route, version: Version, callers: Setting["callers"]): Move {
  const accepted = listAccepted({ model, version }, route);
  const transfer = transferOf(model, route, version);
  if (route.file !== undefined && transfer?.way === "upload")
    accepted.push({
      field: { ...route.file, name: transfer.name, type: transfer.type },
      required: true,
      extra: false,
    });
  return {
    operation: route.operation,
    route,
    version,
    accepted,
    callers: listCallersOf(model, route, callers),
  };
}

/** What has no route, and is not run by a timer or an effect, is there for handlers and operators. */
function listSystemMoves(model: Model, runsCode: boolean): Move[] {
  const operations = [...model.operations.values()];
  const taken = new Set([
    ...operations.flatMap(listRunAfter),
    ...model.endpoints.routes.map(({ operation }) => operation.id),
  ]);
  return operations
    .filter(
      (one) => isAction(one) && isExplored(one, runsCode) && !hasBuiltInName(one.id) && !taken.has(one.id),
    )
    .filter(({ transition, schedule, finds }) => (transition?.timer ?? schedule ?? finds) === undefined)
    .map((operation) => ({
      operation,
      version: model.versions.current,
      accepted: [...operation.input.values()].map((field) => ({
        field,
        required: isNeeded(field),
        extra: true,
      })),
      callers: [SYSTEM],
    }));
}

export function listMoves(model: Model, { callers, code, now }: Setting): Move[] {
  const { all, current } = model.versions;
  const versions = [...all.values()].filter((one) => one === current || (one.sunset ?? Infinity) > now);
  const routed = versions.flatMap((version) =>
    routesOf(model, version)
      .filter(({ operation }) => isExplored(operation, code))
      .map((route) => toMove(model, route, version, callers)),
  );
  return [...routed, ...listSystemMoves(model, code)].filter((move) => move.callers.length > 0);
}
