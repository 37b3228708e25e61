// Operations, and who may run them.
import { toRunnable, treeOf, type Node } from "../../core/expression/syntax.js";
import type { Rule } from "../../core/model/auth.js";
import { isList, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import { viewingIdOf } from "../../core/model/operations.js";
import { resourceOf, SERVICE, type Operation } from "../../core/model/resource.js";
import { runsByItself } from "../../core/model/schedule.js";
import type { Expression, Fields } from "../../core/model/value.js";
import { sharedInputs } from "../../core/versions/body.js";
import type { Step } from "../../core/model/versions.js";
import { lensOf } from "../../core/versions/lens.js";
import { errorOf, inputOf, resultOf } from "../../core/versions/view.js";
import { isEquivalent } from "./aliases.js";
import { compareFields } from "./fields.js";
import { listed, reporterFor, type Comparison, type Report, type Side } from "./findings.js";
import { compareSteps } from "./keeping.js";
import { ceiling, comparePlain, membersOf, offer, presence, toPlain, type Rules } from "./plain.js";
import { placeOfMember, successorOf } from "./resources.js";
import { compareRoutes } from "./routes.js";

/** A transition with its states in the client's words. */
function describeTransition({ model, version }: Side, { resource, transition }: Operation): JsonObject {
  if (transition === undefined) return {};
  const lens = lensOf(model, version, resource);
  const { from, to = null, ...rest } = membersOf(transition, ["name", "field"]);
  const show = (state: Json): Json => lens.shownValue(transition.field, state);
  return { ...rest, from: isList(from) ? from.map(show) : from, to: show(to) };
}

function transitionRules(called: boolean, timed: boolean): Rules {
  const sooner = ["risky", "Records move by themselves sooner"] as const;
  return {
    from: offer(called ? ["breaking", "Calls in that state are refused"] : "risky", timed ? sooner : "safe"),
    to: (before, after) =>
      isObject(before) || isObject(after) ? undefined : ["breaking", "Records end in another state"],
    timer: presence(
      ["risky", "Records now move by themselves"],
      ["risky", "Records no longer move by themselves"],
    ),
    "timer.milliseconds": (before, after) =>
      Number(after) < Number(before) ? sooner : ["risky", "Records move by themselves later"],
  };
}

function compareRequirements(
  comparison: Comparison,
  report: Report,
  before: Operation,
  after: Operation,
): void {
  const left = [...before.require];
  const added = after.require.filter((rule) => {
    const index = left.findIndex((old) => isEquivalent(comparison, toPlain(old.that), toPlain(rule.that)));
    const [old] = index < 0 ? [] : left.splice(index, 1);
    if (old === undefined) return true;
    const [had, has] = [
      errorOf(comparison.before.model, comparison.before.version, old.else),
      errorOf(comparison.after.model, comparison.after.version, rule.else),
    ];
    // An error that was only renamed is reported as such.
    if (had.name !== has.name && comparison.aliases.get(has.name) !== had.name)
      report("breaking", `answers "${has.name}" in place of "${had.name}".`, "require");
    comparePlain(comparison, report, membersOf(old, ["that", "else"]), membersOf(rule, ["that", "else"]), {
      message: "safe",
    });
    return false;
  });
  for (const { that, else: error } of added) {
    const index = left.findIndex((old) => old.else === error);
    const [old] = added.length <= left.length || index >= 0 ? left.splice(Math.max(index, 0), 1) : [];
    if (old === undefined)
      report("breaking", `now requires =${that.source}. Calls that passed may be refused.`, "require");
    else if (old.else !== error)
      report("risky", `requires =${that.source} in place of =${old.that.source}.`, "require");
    else compareRules(comparison, report, old.that, that, "require");
  }
  for (const { that } of left) report("safe", `no longer requires =${that.source}.`, "require");
}

function termsOf(rule: Expression, operator: "&&" | "||"): string[] {
  const split = (node: Node): Node[] => (node.op === operator ? node.args.flatMap(split) : [node]);
  return split(treeOf(rule)).map((term) => toRunnable(term));
}

/** Whether `inner` is true only where `outer` is, as far as their `&&` and `||` show. */
function implies(inner: Rule, outer: Rule): boolean {
  if (typeof inner === "boolean" || typeof outer === "boolean") return inner === false || outer === true;
  const within = (some: Expression, all: Expression, operator: "&&" | "||"): boolean =>
    termsOf(some, operator).every((term) => termsOf(all, operator).includes(term));
  return within(outer, inner, "&&") || within(inner, outer, "||");
}

function compareRules(
  comparison: Comparison,
  report: Report,
  before: Rule,
  after: Rule,
  key: "allow" | "require",
): void {
  const [old, now] = [toPlain(before), toPlain(after)];
  if (isEquivalent(comparison, old, now)) return;
  const what = `changes ${key} from ${listed([old])} to ${listed([now])}.`;
  const at = key === "allow" ? [] : key;
  if (implies(before, after)) report("safe", `${what} It admits more than before.`, at);
  else if (implies(after, before)) report("breaking", `${what} Calls that passed are refused.`, at);
  else report("risky", `${what} Check that it admits all that it did.`, at);
}

/** An input that stands for one of the record's fields, such as a state, is compared with those. */
function ownInputOf({ model, version }: Side, operation: Operation): Fields {
  const shared = sharedInputs(model, operation);
  return new Map([...inputOf(version, operation)].filter(([name]) => !shared.includes(name)));
}

function compareResults(comparison: Comparison, before: Operation, after: Operation): void {
  const [old, now] = [resultOf(comparison.before.version, before), resultOf(comparison.after.version, after)];
  const report = reporterFor(comparison, after.id, after.declaredAt);
  if (old === undefined && now === undefined) return;
  if (old === undefined || now === undefined)
    return report(
      "breaking",
      `${now ? "now has" : "no longer has"} "returns". Clients get another reply.`,
      "returns",
    );
  compareFields(
    {
      comparison,
      subject: "result",
      owner: after.id,
      created: false,
      updated: false,
      replaced: false,
      listed: false,
      isSet: () => false,
      placeOf: (names) => placeOfMember(after.declaredAt, names),
      isSameResource: (one, other) => successorOf(comparison, one)?.name === other,
    },
    new Map([[old.name, old]]),
    new Map([[now.name, now]]),
  );
  const stepsOf = ({ version }: Side, { id }: Operation): readonly Step[] =>
    version.results.get(id)?.steps ?? [];
  compareSteps(comparison, after.id, stepsOf(comparison.before, before), stepsOf(comparison.after, after));
}

function compareOperation(
  comparison: Comparison,
  before: Operation,
  after: Operation,
  called: boolean,
): void {
  const at = after.declaredAt;
  const report = reporterFor(comparison, after.id, at);
  if (before.name !== after.name) {
    const timed = runsByItself(after);
    report(
      timed ? "risky" : "safe",
      `takes the place of ${before.id}.${timed ? " Check what becomes of its timers." : ""}`,
    );
  }
  const owner = {
    comparison,
    subject: "input",
    owner: after.id,
    updated: false,
    replaced: false,
    listed: false,
  } as const;
  compareFields(
    {
      ...owner,
      created: called,
      isSet: () => false,
      placeOf: (names) => placeOfMember([...at, "input"], names),
      isSameResource: (one, other) => successorOf(comparison, one)?.name === other,
    },
    ownInputOf(comparison.before, before),
    ownInputOf(comparison.after, after),
  );
  const [was, is] = [
    comparison.before.version.inputs.get(before.id),
    comparison.after.version.inputs.get(after.id),
  ];
  compareSteps(comparison, after.id, was?.steps ?? [], is?.steps ?? []);
  const [old, now] = [
    describeTransition(comparison.before, before),
    describeTransition(comparison.after, after),
  ];
  comparePlain(comparison, report, old, now, transitionRules(called, now.timer !== undefined));
  compareRequirements(comparison, report, before, after);
  const [sent, taken] = [
    sharedInputs(comparison.before.model, before),
    sharedInputs(comparison.after.model, after),
  ];
  comparePlain(
    comparison,
    report,
    { input: sent },
    { input: taken },
    {
      input: () =>
        taken.length < sent.length ? ["breaking", "Requests that send it are refused"] : undefined,
    },
  );
  if (called) compareResults(comparison, before, after);
  const handled = [
    "id",
    "resource",
    "name",
    "declaredAt",
    "input",
    "require",
    "transition",
    "returns",
    "output",
    // What defaults/ says shows in routes and rules.
    ...(after.usual === undefined ? [] : ["usual", "errors"]),
  ];
  comparePlain(comparison, report, membersOf(before, handled), membersOf(after, handled), {
    code: presence(
      ["risky", "Its work is no longer one commit"],
      ["risky", "Check that it does what the code did"],
    ),
    until: presence(
      ["breaking", "Streams end that went on"],
      ["breaking", "Clients wait in vain for the stream to end"],
      ["risky", "Streams end in other states"],
    ),
    schedule: presence(["risky", "It runs by itself from now on"], ["risky", "It no longer runs by itself"]),
    "schedule.*": ["risky", "Its next runs are at other times"],
    "report.group.*": presence(
      ["breaking", "Rows are split further"],
      ["breaking", "Clients that read it will not find it"],
      ["breaking", "Rows are other groups"],
    ),
    "report.values.*": presence(
      "safe",
      ["breaking", "Clients that read it will not find it"],
      ["breaking", "It means something else"],
    ),
    "report.where": ["risky", "Other records count"],
    "code.name": ["risky", "Check that it does what the other did"],
    "code.timeout": ceiling(["risky", "Slow runs now fail"]),
  });
  // The rule for `get` also decides what lists, refs and expansions show.
  if (!called && before.id !== viewingIdOf(before.resource)) return;
  const [had, has] = [
    comparison.before.model.auth.allow.get(before.id),
    comparison.after.model.auth.allow.get(after.id),
  ];
  compareRules(
    comparison,
    reporterFor(comparison, after.id, ["auth", "allow", after.id]),
    had ?? false,
    has ?? false,
    "allow",
  );
}

/** The operation that seems to be this one under a new name. */
function findRenamed(comparison: Comparison, old: Operation): Operation | undefined {
  if (old.resource === SERVICE.name) return comparison.after.model.operations.get(old.id);
  const resource = successorOf(comparison, old.resource);
  const [before, others] = [
    comparison.before.model.resources.get(old.resource),
    [...(resource?.operations.values() ?? [])],
  ];
  const moves = (side: Side, operation: Operation): Json => describeTransition(side, operation).to ?? null;
  // Nobody can rename those of accounts.
  const fresh = others.filter(
    ({ name }) => before?.namesRoutes !== true && before?.operations.has(name) !== true,
  );
  return (
    resource?.operations.get(old.name) ??
    fresh.find(
      (other) => other.kind === old.kind && moves(comparison.after, other) === moves(comparison.before, old),
    )
  );
}

/** The operations of accounts and keys change nothing by themselves, so only their routes tell. */
function listOwnOperations({ model }: Side): Operation[] {
  return [...model.operations.values()].filter(
    (operation) =>
      resourceOf(model.resources, operation).namesRoutes !== true ||
      operation.id === viewingIdOf(operation.resource),
  );
}

export function compareOperations(comparison: Comparison): void {
  const pairs = compareRoutes(comparison, (old) => findRenamed(comparison, old));
  const called = new Set(pairs.map(([old]) => old));
  for (const old of listOwnOperations(comparison.before)) {
    const now = called.has(old) ? undefined : findRenamed(comparison, old);
    if (now !== undefined) pairs.push([old, now]);
    else if (!called.has(old) && (old.resource === SERVICE.name || successorOf(comparison, old.resource)))
      reporterFor(
        comparison,
        old.id,
        old.declaredAt,
      )("risky", "is removed, so records no longer change in this way.");
  }
  const seen = new Set<string>();
  for (const [old, now] of pairs) if (old.name !== now.name) comparison.aliases.set(now.name, old.name);
  for (const [old, now] of pairs) {
    if (!seen.has(`${old.id} ${now.id}`)) compareOperation(comparison, old, now, called.has(old));
    seen.add(`${old.id} ${now.id}`);
  }
  const kept = new Set(pairs.map(([, now]) => now));
  const resources = new Set([SERVICE.name, ...[...kept].map(({ resource }) => resource)]);
  for (const operation of listOwnOperations(comparison.after)) {
    if (kept.has(operation) || !resources.has(operation.resource)) continue;
    const report = reporterFor(comparison, operation.id, operation.declaredAt);
    if (!runsByItself(operation)) report("safe", "is a new operation.");
    else if (operation.schedule !== undefined) report("risky", "is new, and runs by itself from now on.");
    else report("risky", "is new, and moves records by itself.");
  }
}
