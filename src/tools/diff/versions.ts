// Which version each client of the old spec gets from the new one.
import type { Model } from "../../core/model/model.js";
import { compareRanks, rankOf, type Version } from "../../core/model/versions.js";
import { reporterFor, type Comparison } from "./findings.js";
import { comparePlain, membersOf, presence, type Rules } from "./plain.js";

/** Nothing if the new spec refuses the name. */
function findSuccessor(before: Model, { versions }: Model, { name }: Version): Version | undefined {
  if (!versions.declared || !before.versions.declared) return versions.all.get(versions.default.name);
  const fallback = {
    refuse: undefined,
    default: versions.default,
    current: versions.current,
    nearest: [...versions.all.values()].find((other) => compareRanks(rankOf(other.name), rankOf(name)) <= 0),
  };
  return versions.all.get(name) ?? fallback[versions.unknown];
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

const VERSION_RULES: Rules = {
  declared: (_, after) => (after === true ? "safe" : ["risky", "Every client gets the one version"]),
  header: presence(
    "safe",
    ["risky", "The version that clients name is ignored"],
    ["breaking", "The version that clients name is ignored"],
  ),
  required: (_, after) =>
    after === true ? ["breaking", "Requests that name no version are refused"] : "safe",
  unknown: (before, after) =>
    before === "refuse"
      ? "safe"
      : after === "refuse"
        ? ["breaking", "Requests that name another version are refused"]
        : undefined,
};

/** Compares how versions are chosen and retired. Gives false if the client is no longer served at all. */
function compareService(comparison: Comparison, known: boolean, now: number): boolean {
  const { before, after } = comparison;
  const [had, has] = [before.model.versions, after.model.versions];
  const { name, sunset = Infinity, deprecated } = before.version;
  const report = reporterFor(comparison, name === "" ? "The API" : `Version ${name}`, [
    "versions",
    "older",
    after.version.name,
  ]);
  const handled = ["current", "default", "all", "formerEvents"];
  comparePlain(
    comparison,
    reporterFor(comparison, "versions", ["versions"]),
    membersOf(had, handled),
    membersOf(has, handled),
    VERSION_RULES,
  );
  if (!known) {
    const at = name === had.current.name ? ["versions", "current"] : ["versions", "older", name];
    reporterFor(comparison, `Version ${name}`, at)("breaking", 'is no longer known. Keep it under "older".');
    return false;
  }
  const ends = after.version.sunset ?? Infinity;
  if (ends <= now) report("breaking", `is retired: its sunset was on ${dayOf(ends)}.`, "sunset");
  else if (ends < sunset) report("risky", `will be refused from ${dayOf(ends)}.`, "sunset");
  else if (ends > sunset) report("safe", "is served for longer.", "sunset");
  if (deprecated !== after.version.deprecated) report("safe", "announces another deprecation.", "deprecated");
  if (had.declared && has.declared && name !== after.version.name)
    report("risky", `is no longer listed, so its clients get ${after.version.name}.`);
  const pinned =
    before.model.auth.mode === "schemes" &&
    before.model.auth.public === undefined &&
    before.model.auth.schemes.every(({ kind }) => kind.issuesKeys === true || kind.signs === true);
  if (
    before.version === had.default &&
    had.header !== undefined &&
    !had.required &&
    has.declared &&
    has.default !== after.version
  ) {
    const byDefault = reporterFor(comparison, "A request that names no version", ["versions", "default"]);
    if (pinned) byDefault("safe", `keeps the version of its key. New keys get ${has.current.name}.`);
    else
      byDefault(
        "risky",
        `gets ${has.default.name} in place of ${name}. To prevent that, write default: "${name}".`,
      );
  }
  return ends > now;
}

/** One comparison for each version that the old spec serves, newest first, and whether the new one serves it. */
export function pairVersions(before: Model, after: Model, now: number): [Comparison, boolean][] {
  const served = [...before.versions.all.values()].filter(({ sunset = Infinity }) => sunset > now);
  return served.map((version) => {
    const successor = findSuccessor(before, after, version);
    const comparison: Comparison = {
      before: { model: before, version },
      after: { model: after, version: successor ?? after.versions.current },
      findings: [],
      aliases: new Map(),
    };
    return [comparison, compareService(comparison, successor !== undefined, now)];
  });
}
