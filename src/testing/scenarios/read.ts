// A scenario file's text to checked steps, or diagnostics.
import { mapLeaves } from "../../core/versions/paths.js";
import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { checkExpression } from "../../core/expression/check.js";
import { accountsOf } from "../../core/model/accounts.js";
import type { Json, JsonObject, Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { parseTimeOrDate } from "../../core/values/time.js";
import { SpecError, type Diagnostic } from "../../compiler/language/diagnostic.js";
import { findFiles, readTextFile } from "../../compiler/language/files.js";
import { Reporter } from "../../compiler/language/reporter.js";
import { checkShape } from "../../compiler/language/shape.js";
import { rewordFor, Source, SPEC_LIMITS } from "../../compiler/language/source.js";
import { schemeFor } from "./callers.js";
import { checkStep } from "./check-step.js";
import { listExpressions, propertyScopeOf } from "./expressions.js";
import {
  fileSchema,
  MOST_CALLERS,
  type CallerSpec,
  type Property,
  type Scenario,
  type ScenarioFile,
  type Spot,
  type Step,
} from "./format.js";

function listIn(folder: string): string[] {
  return findFiles(folder, ["**", "*.{yaml,yml,json}"]);
}

/** The files that these paths stand for, or without any those beside the spec. */
export function findScenarioFiles({ file }: Model, paths: readonly string[] = []): string[] {
  const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();
  if (paths.length > 0) return [...new Set(paths.flatMap((path) => (isFolder(path) ? listIn(path) : path)))];
  const folder = dirname(file);
  return [...findFiles(folder, ["scenarios.{yaml,yml,json}"]), ...listIn(join(folder, "scenarios"))];
}

function checkCaller(model: Model, reporter: Reporter, caller: CallerSpec, at: Path): void {
  const { roles, schemes } = model.auth;
  for (const [index, role] of (caller.roles ?? []).entries())
    if (!roles.includes(role)) reporter.reportUnknown([...at, "roles", index], "role", role, roles);
  for (const [, where] of listExpressions({ claims: caller.claims, profile: caller.profile }))
    reporter.report([...at, ...where], "not_evaluated", "A caller has plain values, and no expressions.");
  const names = schemes.map(({ name }) => name);
  if (caller.scheme !== undefined && !names.includes(caller.scheme))
    return reporter.reportUnknown([...at, "scheme"], "scheme", caller.scheme, names);
  const isPerson = schemeFor(model, caller)?.kind.keepsAccounts === true;
  const refuse = (key: keyof CallerSpec, why: string): undefined =>
    caller[key] === undefined ? undefined : reporter.report([...at, key], "unsuitable", why, { onKey: true });
  if (isPerson) refuse("claims", 'A person has no claims. Name another "scheme" for this caller.');
  if (!isPerson || accountsOf(model.auth)?.members === undefined)
    refuse("profile", 'Only a person has a profile, where the scheme of accounts names its "members".');
}

function readProperty(model: Model, reporter: Reporter, name: string, text: string): Property[] {
  const [at, source] = [["properties", name, "that"], text.slice(1)];
  const setting = { scope: propertyScopeOf(model), resources: model.resources };
  const { expression: that, problems } = checkExpression(source, reporter.placeOf(at), setting, false);
  for (const problem of problems) reporter.reportInExpression(at, source, problem);
  if (that !== undefined && that.type.kind !== "boolean" && that.type.kind !== "json")
    reporter.report(at, "wrong_type", "A property must be true or false.");
  return that === undefined ? [] : [{ name, that }];
}

/** A number that a double would round stays the text that was typed. */
function keepDigits(data: JsonObject, reporter: Reporter): JsonObject {
  return mapLeaves(data, [], (leaf, at): Json => {
    const typed = typeof leaf === "number" ? (reporter.textOf(at) ?? "") : "";
    const isLong = /^-?[\d.]+$/.test(typed) && typed.replace(/^[-0.]+|\./g, "").length > 15;
    return isLong && typed !== JSON.stringify(leaf) ? typed : leaf;
  }) as JsonObject;
}

/** Throws a `SpecError` that lists the mistakes. Gives the warnings beside the file. */
export function parseScenarios(model: Model, text: string, file: string): [ScenarioFile, Diagnostic[]] {
  const source = new Source(file, text);
  const reporter = new Reporter(source);
  if (source.data === undefined)
    throw new SpecError(
      rewordFor(source, "A scenario file", 'Put the scenarios under "scenarios", by name.'),
    );
  if ("ninefold" in source.data) {
    reporter.report(["ninefold"], "misplaced_key", "This is a spec, not a scenario file.", { onKey: true });
    throw new SpecError(source.diagnostics);
  }
  const written = checkShape(fileSchema, keepDigits(source.data, reporter), reporter);
  const now = written.now === undefined ? Math.floor(Date.now() / 1000) * 1000 : parseTimeOrDate(written.now);
  if (now === undefined)
    reporter.report(
      ["now"],
      "invalid_value",
      '"now" must be a date, or a time such as 2030-01-31T09:00:00Z.',
    );
  const entries = Object.entries(written.callers ?? {}).map(([name, one]) => [name, one ?? {}] as const);
  if (entries.length > MOST_CALLERS)
    reporter.report(["callers"], "too_large", `A file may have at most ${MOST_CALLERS} callers.`, {
      onKey: true,
    });
  for (const [name, caller] of entries) checkCaller(model, reporter, caller, ["callers", name]);
  const callers = entries.length === 0 ? { someone: {} } : Object.fromEntries(entries);
  const properties = Object.entries(written.properties ?? {}).flatMap(([name, { that }]) =>
    readProperty(model, reporter, name, that),
  );
  const code = written.code ?? true;
  const read = (steps: readonly Step[], at: Path, names: Set<string>): Scenario["steps"] =>
    steps.map((step, index) => {
      checkStep({ model, reporter, callers, code, names }, step, [...at, index]);
      return [step, [...at, index]];
    });
  const common = new Set<string>();
  const setup = read(written.setup ?? [], ["setup"], common);
  const scenarios = Object.entries(written.scenarios ?? {}).map(([name, steps]) => ({
    name,
    steps: [...setup, ...read(steps, ["scenarios", name], new Set(common))],
  }));
  if (reporter.failed) throw new SpecError(source.listInOrder());
  const warnings = source.listInOrder();
  const locate = (path: Path): Spot => {
    const span = source.locate(path);
    return { place: source.placeOf(span), frame: source.frameOf(span) };
  };
  return [
    { file, now: now ?? 0, code, env: written.env ?? {}, callers, properties, scenarios, locate },
    warnings,
  ];
}

/** Reads them all before it throws, so that every mistake is told at once. Each gets the properties of all. */
export function loadScenarios(model: Model, paths: readonly string[]): [ScenarioFile[], Diagnostic[]] {
  const [files, diagnostics]: [ScenarioFile[], Diagnostic[]] = [[], []];
  for (const path of paths) {
    try {
      const [file, warnings] = parseScenarios(model, readTextFile(path, SPEC_LIMITS.bytes), path);
      files.push(file);
      diagnostics.push(...warnings);
    } catch (error) {
      if (!(error instanceof SpecError)) throw error;
      diagnostics.push(...error.diagnostics);
    }
  }
  if (files.length < paths.length) throw new SpecError(diagnostics);
  const all = new Map(files.flatMap((file) => file.properties).map((one) => [one.that.source, one]));
  return [files.map((file) => ({ ...file, properties: [...all.values()] })), diagnostics];
}
