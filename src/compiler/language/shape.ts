import { z } from "zod";
import type { DiagnosticCode } from "../../core/model/diagnostic-codes.js";
import { isList, isObject, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import { findClosest, suggest, suggestUnquoting } from "../../core/model/suggest.js";
import type { Reporter } from "./reporter.js";
import { QUOTE_EXPRESSION } from "./source.js";

type Issue = z.core.$ZodIssue;
type Tree = Record<string | number, Json | undefined>;

const WANTED: Readonly<Record<string, string>> = {
  object: "a mapping",
  record: "a mapping",
  array: "a list",
  string: "text",
  boolean: "true or false",
  number: "a number",
  int: "a whole number",
};

function isWrongKind(issue: Issue): boolean {
  return issue.path.length === 0 && (issue.code === "invalid_type" || issue.code === "invalid_value");
}

/** Of a union's branches, keeps the complaints of the one that the author meant. */
function flatten(issues: readonly Issue[], prefix: Path): Issue[] {
  return issues.flatMap((issue) => {
    const path = [...prefix, ...issue.path] as (string | number)[];
    const meant =
      issue.code === "invalid_union" ? issue.errors.find((branch) => !branch.some(isWrongKind)) : undefined;
    return meant === undefined ? [{ ...issue, path }] : flatten(meant, path);
  });
}

function choicesOf(issue: Issue): string[] {
  if (issue.code === "invalid_value") return issue.values.map(String);
  if (issue.code !== "invalid_union") return [];
  const options = "options" in issue && Array.isArray(issue.options) ? issue.options.map(String) : [];
  return [...options, ...issue.errors.flat().flatMap(choicesOf)];
}

function describeWanted(issue: Issue): string {
  if (issue.code === "invalid_type") return WANTED[issue.expected] ?? issue.expected;
  const branches = issue.code === "invalid_union" ? issue.errors.flat() : [];
  if (branches.length > 0) return [...new Set(branches.map(describeWanted))].join(", or ");
  const choices = choicesOf(issue);
  return choices.length === 1 ? (choices[0] ?? "") : `one of ${choices.join(", ")}`;
}

function codeOf(issue: Issue, value: Json | undefined): DiagnosticCode {
  if (value === undefined) return "missing_key";
  const wantsOtherKind =
    issue.code === "invalid_union" ? choicesOf(issue).length === 0 : issue.code === "invalid_type";
  return wantsOtherKind ? "wrong_type" : "invalid_value";
}

function explain(issue: Issue, name: string, value: Json | undefined): [message: string, hint?: string] {
  switch (issue.code) {
    case "invalid_type":
    case "invalid_value":
    case "invalid_union": {
      if (value === undefined) return [`The key ${name} is missing here.`];
      const closest = typeof value === "string" ? findClosest(value, choicesOf(issue)) : undefined;
      const wanted = issue.message.startsWith("must be ") ? issue.message.slice(8) : describeWanted(issue);
      const split = isObject(value) && Object.keys(value).some((key) => key.startsWith("="));
      const quotes =
        wanted === "text" && value !== null && typeof value !== "object" ? "Put it in quotes." : undefined;
      const fitsBare = choicesOf(issue).includes(value as string) || /number|true or false/.test(wanted);
      const other = split ? QUOTE_EXPRESSION : (quotes ?? (fitsBare ? suggestUnquoting(value) : undefined));
      const hint = closest === undefined ? other : `Did you mean "${closest}"?`;
      return [`${name} must be ${wanted}.`, hint];
    }
    case "too_small":
      return [
        issue.origin === "number"
          ? `${name} must be at least ${issue.minimum}.`
          : `${name} must not be empty.`,
      ];
    case "too_big":
      return [
        `${name} must be at most ${issue.maximum}${issue.origin === "string" ? " characters long" : ""}.`,
      ];
    case "invalid_key":
      return [`${name} ${issue.issues[0]?.message}.`];
    case "custom":
    case "invalid_element":
    case "invalid_format":
    case "not_multiple_of":
    case "unrecognized_keys":
      return [`${name} ${issue.message}.`];
  }
}

function valueAt(root: Json, path: Path): Json | undefined {
  return path.reduce<Json | undefined>(
    (value, step) => (typeof value === "object" && value !== null ? (value as Tree)[step] : undefined),
    root,
  );
}

/** Reports unknown keys, and takes each out or gives it the name that was meant. */
function repairKeys(
  issue: Issue & { code: "unrecognized_keys" },
  known: readonly string[],
  owner: Tree,
  reporter: Reporter,
): void {
  const hasExpression = Object.values(owner).some(
    (value) => typeof value === "string" && value.startsWith("="),
  );
  for (const key of issue.keys) {
    const value = owner[key];
    delete owner[key];
    if (key.startsWith("x-") || (key === "$schema" && issue.path.length === 0)) continue;
    // In `{ a: one, two }`, YAML ends the text at the comma and takes the rest for a key.
    const cut = hasExpression ? QUOTE_EXPRESSION : "Text with a comma needs quotes inside { }.";
    const hint = value === null && /\W/.test(key) ? cut : suggest(key, known);
    reporter.report([...(issue.path as Path), key], "unknown_key", `Unknown key "${key}".`, {
      hint,
      onKey: true,
    });
    const meant = findClosest(key, known);
    if (meant !== undefined) owner[meant] ??= value;
    else if (isObject(value)) Object.keys(value).forEach((name) => reporter.markBroken(name));
  }
}

/**
 * Checks `data` against `schema` and reports every difference. What is wrong is cut out of `data` until
 * the rest fits, so that the later checks can find their mistakes in the same run.
 */
export function checkShape<T>(schema: z.ZodType<T>, data: JsonObject, reporter: Reporter): T {
  // Only while it is raised does an issue know its mapping, whose keys are needed for "did you mean".
  const knownBeside = new Map<readonly string[], string[]>();
  const noteKeys: z.core.$ZodErrorMap = (issue) => {
    if (issue.code === "unrecognized_keys" && issue.inst instanceof z.ZodObject)
      knownBeside.set(issue.keys, Object.keys(issue.inst.shape));
    return undefined;
  };
  for (let first = true; ; first = false) {
    const result = schema.safeParse(data, { error: noteKeys });
    if (result.success) return result.data;
    const issues = flatten(result.error.issues, []);
    const wrong: Path[] = [];
    for (const issue of issues) {
      if (issue.code === "unrecognized_keys")
        repairKeys(
          issue,
          knownBeside.get(issue.keys) ?? [],
          valueAt(data, issue.path as Path) as Tree,
          reporter,
        );
    }
    for (const issue of issues) {
      const path = issue.path as Path;
      const value = valueAt(data, path);
      const repaired =
        first && value !== undefined && issue.code === "invalid_type" && issue.message.endsWith("undefined");
      if (issue.code === "unrecognized_keys" || repaired) continue;
      const last = path.at(-1);
      const name = typeof last === "number" ? `Item ${last + 1} of "${path.at(-2)}"` : `"${last}"`;
      const [message, hint] = explain(issue, name, value);
      // In later passes, a missing key is one that was cut out.
      if (first || value !== undefined)
        reporter.report(path, codeOf(issue, value), message, { hint, onKey: issue.code === "invalid_key" });
      wrong.push(value === undefined ? path.slice(0, -1) : path);
    }
    if (wrong.some((path) => path.length === 0))
      throw new Error("The spec's schema requires a key at its root.");
    cutOut(data, wrong, reporter);
  }
}

function cutOut(data: JsonObject, paths: readonly Path[], reporter: Reporter): void {
  const distinct = [...new Map(paths.map((path) => [path.join("\0"), path])).values()];
  // Deepest and last first, so that each cut leaves the other paths true.
  for (const path of distinct.toSorted(
    (a, b) => b.length - a.length || Number(b.at(-1)) - Number(a.at(-1)) || 0,
  )) {
    const [owner, last = ""] = [valueAt(data, path.slice(0, -1)), path.at(-1)];
    if (isList(owner)) {
      reporter.markRemoved(path.slice(0, -1), Number(last));
      (owner as Json[]).splice(Number(last), 1);
    } else if (isObject(owner)) {
      reporter.markBroken(last);
      delete (owner as Tree)[last];
    }
  }
}
