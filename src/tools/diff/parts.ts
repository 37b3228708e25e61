// Credentials, events, errors, limits, and whatever else a model holds.
import { isAccountScheme } from "../../core/model/accounts.js";
import { isList, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { errorsOf, eventTypesOf } from "../../core/versions/view.js";
import { compareAccounts, describeCarrying } from "./accounts.js";
import { isEquivalent } from "./aliases.js";
import { listed, reporterFor, type Comparison, type Side } from "./findings.js";
import {
  ceiling,
  comparePlain,
  membersOf,
  missingFrom,
  offer,
  presence,
  READ,
  toPlain,
  type Rule,
  type Rules,
} from "./plain.js";

const LOCKED_OUT = ["breaking", "Credentials that worked are refused"] as const;
const REFUSED = ["breaking", "Requests that passed are refused"] as const;
const UNVERIFIED = ["breaking", "Receivers can no longer read or verify deliveries"] as const;

const RUNS_TWICE = ["breaking", "A repeated request runs twice"] as const;

const carrier = presence("safe", LOCKED_OUT, LOCKED_OUT);

function isSameHeader(before: Json | undefined, after: Json | undefined): boolean {
  return (
    typeof before === "string" && typeof after === "string" && before.toLowerCase() === after.toLowerCase()
  );
}

const AUTH_RULES: Rules = {
  mode: (before, after) =>
    before === "open" && after === "none"
      ? "safe"
      : ["breaking", "Callers need other credentials, or reach another tenant's records"],
  roles: offer(["breaking", "Credentials that have the role lose what it gave them"]),
  "schemes.*": presence("safe", LOCKED_OUT),
  "schemes.*.type": LOCKED_OUT,
  "schemes.*.header": (before, after) =>
    isSameHeader(before, after) ? "ignore" : before === undefined ? "safe" : LOCKED_OUT,
  "schemes.*.query": carrier,
  "schemes.*.basic": carrier,
  "schemes.*.scheme": (before, after) =>
    missingFrom(after, before).length > 0 || isSame(before, []) ? LOCKED_OUT : "safe",
  public: presence("safe", ["breaking", "Requests without credentials are refused"]),
  "public.operations": offer(["breaking", "Requests without credentials are refused"]),
  "public.resources": "ignore",
  operator: presence(
    ["risky", "Whoever has the role in that tenant reaches every tenant"],
    ["breaking", "Operators are refused"],
  ),
  "operator.viewer": presence(
    ["risky", "Whoever has the role in that tenant reads every tenant in the console"],
    ["risky", "Viewers are refused by the console"],
    ["risky", "Other people read every tenant in the console"],
  ),
  "operator.brings": ["risky", "Operators may have other roles in the tenants that they enter"],
  "operator.*": ["breaking", "Today's operators are refused, and others take their place"],
  tenantHeader: (before, after) =>
    isSameHeader(before, after)
      ? "ignore"
      : before === undefined
        ? "safe"
        : ["breaking", "The old header no longer chooses a tenant"],
  cors: presence("safe", ["breaking", "Pages on other origins are refused"]),
  "cors.origins": offer(["breaking", "Pages on that origin are refused"]),
};

const LIMIT_RULES: Rules = {
  body: ceiling(["breaking", "Larger requests are refused"]),
  nesting: ceiling(["breaking", "Deeper requests are refused"]),
  record: ceiling(["breaking", "Larger records are refused"]),
  reply: ceiling(["breaking", "Larger replies are refused, and pages end sooner"]),
  records: ceiling(["breaking", "Requests that load more records are refused"]),
  subscriptions: ceiling(["breaking", "Further subscriptions are refused"]),
  deliveries: ceiling(["breaking", "Writes that make more deliveries are refused"]),
  storage: ceiling(["breaking", "Uploads are refused sooner"]),
  links: ceiling(["risky", "Links to files expire sooner"]),
  timeout: ceiling(["risky", "Slow requests fail sooner"]),
  "rates.*": presence(["breaking", "Clients that send more are refused"], "safe"),
  "rates.*.requests": ceiling(["breaking", "Clients that send more are refused"]),
  "rates.*.per": (before, after) =>
    Number(after) > Number(before) ? ["breaking", "The same number of requests must last longer"] : "safe",
  "rates.*.operations": (before, after) =>
    before !== undefined && (after === undefined || missingFrom(before, after).length > 0)
      ? ["risky", "More requests count against it"]
      : "safe",
  "rateHeaders.**": READ,
  "idempotency.header": presence("safe", RUNS_TWICE, RUNS_TWICE),
  "idempotency.field": presence("safe", RUNS_TWICE, RUNS_TWICE),
  "idempotency.query": presence("safe", RUNS_TWICE, RUNS_TWICE),
  "idempotency.repeat": ["breaking", "A repeated request gets another answer"],
  "idempotency.keep": ceiling(["breaking", "A late repeat runs twice"]),
  "idempotency.operations": offer(RUNS_TWICE),
  "idempotency.required": (before, after) =>
    missingFrom(before, after).length > 0 ? ["breaking", "Requests without a key are refused"] : "safe",
  "idempotency.maxLength": ceiling(REFUSED),
  "idempotency.headers.**": READ,
};

const ERROR_RULES: Rules = {
  status: ["breaking", "Clients tell errors apart by their status"],
  code: ["breaking", "Clients tell errors apart by their code"],
  message: "safe",
  "body.**": READ,
  "headers.**": READ,
  "data.**": READ,
};

const total = (gaps: Json | undefined): number =>
  isList(gaps) ? gaps.reduce<number>((sum, gap) => sum + Number(gap), 0) : 0;

/** What a delivery is signed with, or carries, must stay. */
const SIGNED: Rule = (before, after) =>
  isObject(before) && isObject(after) ? undefined : before === undefined ? "safe" : UNVERIFIED;

const RESIGNED = ["risky", "Check that its receiver has the secret"] as const;

const RESHAPED = ["breaking", "Receivers get another shape"] as const;

const EMITTER_RULES: Rules = {
  "body.**": READ,
  sent: presence(RESHAPED, RESHAPED),
  "sent.**": READ,
  retries: ["risky", "Deliveries are tried again at other times"],
  "headers.**": SIGNED,
  signed: SIGNED,
  when: presence(["breaking", "Some events are no longer emitted"], ["risky", "More events are emitted"]),
  "targets.*": presence("safe", ["breaking", "Its receiver waits in vain"]),
  // The destination tells of one that comes or goes.
  "targets.*.secret": presence("ignore", "ignore", RESIGNED),
};

const EVENT_RULES: Rules = {
  "webhooks.signature.**": SIGNED,
  "webhooks.subscriptions": presence("safe", ["breaking", "Subscribers wait in vain"]),
  "webhooks.destinations.*": presence("safe", ["breaking", "Its receiver waits in vain"]),
  "webhooks.destinations.*.secret": RESIGNED,
  "webhooks.destinations.*.retries": ["risky", "Deliveries are tried again at other times"],
  "webhooks.format": UNVERIFIED,
  "webhooks.batch": (before, after) =>
    Number(after) > Number(before) ? ["risky", "Receivers get more events at once"] : "safe",
  "webhooks.retries": (before, after) =>
    total(after) < total(before) ? ["risky", "Deliveries are given up sooner"] : "safe",
  "webhooks.timeout": ceiling(["risky", "Slow receivers fail sooner"]),
  "keep.*": ceiling(["risky", "They are deleted sooner"]),
};

const ENDPOINT_RULES: Rules = {
  "time.*": ["breaking", "Times are written in another format"],
  unset: ["breaking", "Unset fields look different"],
  "headers.**": READ,
};

function byName(items: readonly { readonly name: string }[]): JsonObject {
  return Object.fromEntries(items.map((item) => [item.name, toPlain(item)]));
}

/** Compares one piece of both models. */
function comparePart(comparison: Comparison, part: string, pick: (side: Side) => Json, rules: Rules): void {
  const report = reporterFor(comparison, part, [part]);
  comparePlain(comparison, report, pick(comparison.before), pick(comparison.after), rules);
}

export function compareErrors(comparison: Comparison): void {
  const { before, after, aliases } = comparison;
  const [had, has] = [errorsOf(before.model, before.version), errorsOf(after.model, after.version)];
  const raisers = ({ model }: Side, name: string): string =>
    [...model.operations.values()]
      .filter(({ require }) => require.some((rule) => rule.else === name))
      .map(({ id }) => id)
      .join();
  const added = new Set([...has.keys()].filter((name) => !had.has(name)));
  for (const name of after.model.errors.codes.keys()) {
    const shown = after.version.errors.get(name)?.name ?? name;
    if (shown !== name && !after.model.errors.codes.has(shown)) aliases.set(name, shown);
  }
  for (const [name, old] of had) {
    const renamed = has.has(name)
      ? undefined
      : [...added].find((other) => raisers(after, other) === raisers(before, name));
    const now = has.get(renamed ?? name);
    const report = reporterFor(comparison, `The error ${name}`, ["errors", "codes", renamed ?? name]);
    if (now === undefined) {
      report("safe", "is removed, so no request gets it.");
      continue;
    }
    if (renamed !== undefined && added.delete(renamed)) aliases.set(renamed, name);
    const entry = {
      error: now.name,
      named: renamed && name,
      status: old.status === now.status ? undefined : old.status,
    };
    const covering: typeof report = (severity, reason, key) =>
      report(
        severity,
        reason,
        key,
        key?.[0] === "status" || (key?.[0] === "code" && renamed) ? { entry, rank: 200 } : undefined,
      );
    comparePlain(comparison, covering, membersOf(old, ["name"]), membersOf(now, ["name"]), ERROR_RULES);
  }
  for (const name of added)
    reporterFor(comparison, `The error ${name}`, ["errors", "codes", name])("safe", "is new.");
  comparePart(comparison, "errors", ({ model }) => membersOf(model.errors, ["codes"]), {
    mediaType: "breaking",
    cases: ["risky", "Some requests get another error"],
  });
}

/** All that decides whether an operation emits a type, how that looks and where it goes. */
function describeEmitter({ model }: Side, operation: string, type: string): JsonObject {
  const emitter = model.events.emittedBy.get(operation)?.find((other) => other.type === type);
  if (emitter === undefined) return {};
  const own = membersOf(emitter, ["type", "shape", "related"]);
  return { ...own, ...membersOf(emitter.shape, ["reads"]), targets: byName(emitter.targets) };
}

export function compareEvents(comparison: Comparison): void {
  const { before, after } = comparison;
  const [had, has] = [eventTypesOf(before.model, before.version), eventTypesOf(after.model, after.version)];
  const sources = ({ model }: Side, type: string | undefined): readonly string[] =>
    model.events.types.get(type ?? "") ?? [];
  const added = new Set([...has.keys()].filter((name) => !had.has(name)));
  for (const [name, type] of had) {
    const old = sources(before, type);
    const renamed = has.has(name)
      ? undefined
      : [...added].find((other) => isEquivalent(comparison, old, sources(after, has.get(other))));
    const current = has.get(renamed ?? name);
    const report = reporterFor(comparison, `The event ${name}`, ["events", "types", current ?? type]);
    if (current === undefined) {
      report("breaking", "is removed. Its subscribers wait in vain.");
      continue;
    }
    if (renamed !== undefined && added.delete(renamed))
      report("breaking", `is now named ${renamed}.`, [], {
        entry: { event: renamed, named: name },
        rank: 200,
      });
    const now = sources(after, current);
    const outside = (some: readonly string[], all: readonly string[], flip: boolean): string[] =>
      some.filter(
        (id) =>
          !all.some((other) =>
            flip ? isEquivalent(comparison, other, id) : isEquivalent(comparison, id, other),
          ),
      );
    const [lost, gained] = [outside(old, now, false), outside(now, old, true)];
    if (lost.length > 0) report("breaking", `is no longer emitted by ${listed(lost)}.`);
    if (gained.length > 0) report("risky", `is now emitted by ${listed(gained)} too.`);
    for (const id of old) {
      const twin = now.find((other) => isEquivalent(comparison, id, other));
      if (twin !== undefined)
        comparePlain(
          comparison,
          report,
          describeEmitter(before, id, type),
          describeEmitter(after, twin, current),
          EMITTER_RULES,
        );
    }
  }
  for (const name of added)
    reporterFor(comparison, `The event ${name}`, ["events", "types", has.get(name) ?? name])(
      "safe",
      "is new.",
    );
  if (had.size > 0)
    comparePart(
      comparison,
      "events",
      ({ model }) => membersOf(model.events, ["types", "emittedBy", "shapes", "retired"]),
      EVENT_RULES,
    );
}

/** Lists of operations keep only those that both specs have, by their old ids. The others are reported as such. */
function describeLimits(comparison: Comparison, { model: { limits } }: Side): JsonObject {
  const { before, after } = comparison;
  const common = [...before.model.operations.keys()].flatMap((id) => {
    const twin = after.model.operations.has(id)
      ? id
      : [...after.model.operations.keys()].find((other) => isEquivalent(comparison, id, other));
    return twin === undefined ? [] : [{ id, here: limits === before.model.limits ? id : twin }];
  });
  const narrow = (ids: ReadonlySet<string>): string[] =>
    common.filter(({ here }) => ids.has(here)).map(({ id }) => id);
  const { idempotency } = limits;
  const rates = limits.rates.map((rate) => ({
    ...rate,
    operations: rate.operations && narrow(rate.operations),
  }));
  return {
    ...membersOf(limits),
    rates: byName(rates),
    idempotency: {
      ...membersOf(idempotency),
      operations: narrow(idempotency.operations),
      required: narrow(idempotency.required),
    },
  };
}

function describeAuth({ model: { auth, resources } }: Side): Json {
  const schemes = auth.schemes.map(
    (scheme) =>
      [
        scheme.name,
        isAccountScheme(scheme) ? describeCarrying(scheme) : membersOf(scheme, ["kind"]),
      ] as const,
  );
  // That anyone may log in goes without saying.
  const opened = [...(auth.public?.resources ?? [])];
  const isImplied = opened.length > 0 && opened.every((name) => resources.get(name)?.inDirectory === true);
  return membersOf({ ...auth, schemes: new Map(schemes) }, ["allow", ...(isImplied ? ["public"] : [])]);
}

/** Their declarations. The values are each deployment's own. */
function describeSettings({ model }: Side): Json {
  const declared = [...(model.settings?.declared.values() ?? [])];
  const entries = declared.map((one) => [one.name, membersOf(one, one.secret ? ["default"] : [])] as const);
  return { settings: Object.fromEntries(entries) };
}

function listSchemeRules({ before, after }: Comparison): Rules {
  return Object.fromEntries(
    [...before.model.auth.schemes, ...after.model.auth.schemes]
      .flatMap(({ kind }) => Object.entries(kind.locksOut ?? {}))
      .map(([path, when]) => [`schemes.*.${path}`, when === "changed" ? LOCKED_OUT : offer(LOCKED_OUT)]),
  );
}

export function compareRest(comparison: Comparison): void {
  comparePart(comparison, "auth", describeAuth, { ...AUTH_RULES, ...listSchemeRules(comparison) });
  compareAccounts(comparison);
  comparePart(comparison, "limits", (side) => describeLimits(comparison, side), LIMIT_RULES);
  comparePart(
    comparison,
    "endpoints",
    ({ model }) => membersOf(model.endpoints, ["routes", "plainRoutes", "base", "conventional"]),
    ENDPOINT_RULES,
  );
  comparePart(comparison, "service", describeSettings, {
    "settings.*": (before, after) =>
      isObject(after) && after.required === true && before === undefined
        ? ["risky", "The service does not start without it"]
        : before === undefined || after === undefined
          ? "safe"
          : undefined,
    "settings.*.**": ["risky", "Check the environment of each deployment"],
  });
  const handled = [
    "settings",
    "file",
    "declared",
    // Each use of a type is compared.
    "types",
    "resources",
    "operations",
    "endpoints",
    "auth",
    "events",
    "errors",
    "limits",
    "versions",
    "service",
  ];
  comparePart(comparison, "service", ({ model }) => membersOf(model, handled), {
    exact: [
      "risky",
      "An int64 anywhere decides whether a template shows an integer beyond 2^53 as a number or as text",
    ],
    "code.file": "ignore",
    "code.sources": "ignore",
  });
}
