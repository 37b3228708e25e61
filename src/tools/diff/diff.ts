import { PARTS, type Model, type Part } from "../../core/model/model.js";
import { compileSpec } from "../../compiler/compile.js";
import { SpecError } from "../../compiler/language/diagnostic.js";
import { SpecSource } from "../../compiler/language/include.js";
import { findCover, toLine, type Cover } from "./cover.js";
import { SEVERITIES, type Comparison, type Finding, type Severity } from "./findings.js";
import { compareOperations } from "./operations.js";
import { compareErrors, compareEvents, compareRest } from "./parts.js";
import { findPlace, listEdits, type Edit } from "./places.js";
import { compareResources } from "./resources.js";
import { pairVersions } from "./versions.js";

export interface SpecText {
  readonly file: string;
  readonly text: string;
}

export interface Change {
  readonly severity: Severity;
  readonly part: Part;
  /** The keys that lead to it in the spec, with dots. */
  readonly path: string;
  /** `FILE:LINE:COLUMN`, in the old spec for what the new one no longer says. */
  readonly place: string;
  readonly reason: string;
  /** The versions of the old spec whose clients meet it. Empty where that spec has no versions. */
  readonly versions: readonly string[];
  /** The entry of `differs` that would cover it. */
  readonly differs?: string;
}

export interface Diff {
  /** The worst severity among the changes; `safe` if there are none. */
  readonly verdict: Severity;
  /** The same for each version that the old spec still serves. */
  readonly versions: Readonly<Record<string, Severity>>;
  /** Worst first. */
  readonly changes: readonly Change[];
  readonly cover?: Cover;
  /** The files that both specs include, if any. A change in one of them cannot show. */
  readonly shared?: readonly string[];
}

function compile({ file, text }: SpecText): Model {
  const { model, diagnostics } = compileSpec(text, file, { code: "skip" });
  if (model === undefined) throw new SpecError(diagnostics);
  return model;
}

function worstOf(changes: readonly Change[]): Severity {
  return SEVERITIES.find((severity) => changes.some((change) => change.severity === severity)) ?? "safe";
}

/** Each notes the renamed words that later ones need. */
function compare(comparison: Comparison): void {
  for (const step of [compareErrors, compareResources, compareOperations, compareEvents, compareRest])
    step(comparison);
}

/** What the texts say and the models do not: words for people, and versions that no old client has. */
function readEdits(edits: readonly Edit[], before: Model, after: Model): Finding[] {
  const noteOn = (severity: Severity, subject: string, reason: string, at: Edit["path"]): Finding => ({
    severity,
    subject,
    reason,
    at,
  });
  const findings = edits.flatMap(({ path }): Finding[] => {
    if (path.join() === "service,name" && before.service.name !== after.service.name)
      return [noteOn("risky", "The service", "has another name, and a database belongs to one name.", path)];
    const isProse =
      /^(description|summary)$/.test(String(path.at(-1))) &&
      !path.includes("body") &&
      path.at(-2) !== "fields";
    return isProse
      ? [noteOn("safe", path.slice(0, -1).join("."), `has another ${String(path.at(-1))}.`, path)]
      : [];
  });
  const { current, declared } = after.versions;
  if (declared && !before.versions.all.has(current.name))
    findings.push(
      noteOn(
        "safe",
        `Version ${current.name}`,
        'is new. What "differs" covers does not reach older clients.',
        ["versions", "current"],
      ),
    );
  return findings;
}

/** Whether a change is to a resource or an error that a spec gets with its schemes. */
function isOfAccounts([part, name, code]: Finding["at"], ...models: readonly Model[]): boolean {
  if (part === "resources")
    return models.some(({ resources }) => resources.get(String(name))?.namesRoutes === true);
  return (
    part === "errors" &&
    models.filter(({ errors }) => errors.codes.get(String(code))?.builtIn === true).length === 1
  );
}

function nameAll(subjects: ReadonlySet<string>): string {
  const [first = "", ...others] = subjects;
  return others.length === 0
    ? first
    : `${first} (like ${others.length === 1 ? others.join() : `${others.length} more`})`;
}

/**
 * Classifies every change between two specs, for each version that the old one serves at `now`. Throws a
 * `SpecError` if either has mistakes.
 *
 * @example
 * const { verdict, changes } = diffSpecs({ file: "old.yaml", text: old }, { file: "new.yaml", text });
 */
export function diffSpecs(old: SpecText, next: SpecText, now = Date.now()): Diff {
  const [before, after] = [compile(old), compile(next)];
  const sources = [new SpecSource(old.file, old.text), new SpecSource(next.file, next.text)] as const;
  const edits = listEdits(sources[0].data, sources[1].data);
  const pairs = pairVersions(before, after, now);
  let cover: Cover | undefined;
  // One edit often shows in many routes and in every version.
  const groups = new Map<string, { change: Change; subjects: Map<string, Set<string>> }>();
  for (const [comparison, served] of pairs) {
    const { version } = comparison.before;
    if (served || version === before.versions.current) compare(comparison);
    // Older versions chain through the newest, so its cover is theirs too.
    cover ??= findCover(comparison, ...sources, now);
    for (const { severity, subject, reason, at, remedy } of [
      ...comparison.findings,
      ...readEdits(edits, before, after),
    ]) {
      const { path, place } = findPlace(edits, at, sources, isOfAccounts(at, before, after));
      const part = [path[0], at[0]].find((key) => key !== undefined && key in PARTS) as Part;
      const differs = remedy && cover?.differs.find((line) => line === toLine(remedy.entry));
      const key = [severity, place, reason].join("\n");
      const change = { severity, part, path: path.join("."), place, reason, versions: [], differs };
      const group = groups.get(key) ?? { change, subjects: new Map<string, Set<string>>() };
      group.subjects.set(version.name, (group.subjects.get(version.name) ?? new Set()).add(subject));
      groups.set(key, group);
    }
  }
  const changes = [...groups.values()]
    .map(({ change, subjects }): Change => {
      const [newest = new Set<string>()] = subjects.values();
      return {
        ...change,
        reason: `${nameAll(newest)} ${change.reason}`,
        versions: [...subjects.keys()].filter(Boolean),
      };
    })
    .toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  const names = pairs.map(([comparison]) => comparison.before.version.name).filter(Boolean);
  const versions = names.map(
    (name) => [name, worstOf(changes.filter((change) => change.versions.includes(name)))] as const,
  );
  const included = new Set(sources[0].included);
  const shared = sources[1].included.filter((file) => included.has(file));
  return {
    verdict: worstOf(changes),
    versions: Object.fromEntries(versions),
    changes,
    cover,
    ...(shared.length > 0 && { shared }),
  };
}
