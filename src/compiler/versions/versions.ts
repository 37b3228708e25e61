import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import {
  compareRanks,
  rankOf,
  VERSION_PARAMETER,
  type Version,
  type Versions,
} from "../../core/model/versions.js";
import { isDate } from "../../core/values/time.js";
import type { Context } from "../language/context.js";
import { History, type Parts } from "./differs/history.js";
import { differenceSchema } from "./differs/schema.js";
import { description, headerName, keys, named } from "../language/words.js";

const versionName = z.union([
  z.string().regex(/^[!-~]{1,100}$/, "must be ASCII text without spaces"),
  z.number(),
]);
const day = z.string().refine(isDate, "must be a date such as 2030-01-31").optional();

export const versionsSchema = keys({
  header: z
    .union([headerName, z.literal(false)])
    .optional()
    .describe("The header that names a version. Default Api-Version, or none if every path has {version}."),
  required: z.boolean().optional().describe("Refuse a request that names no version."),
  unknown: z
    .enum(["refuse", "default", "current", "nearest"])
    .optional()
    .describe("What a request gets that names a version not listed here. Default: refuse."),
  current: versionName.describe("The version that the rest of the spec describes."),
  default: versionName.optional().describe("For callers whose request and key name no version."),
  order: z
    .array(versionName)
    .optional()
    .describe("All the versions, oldest first. Needed where the numbers in their names do not order them."),
  older: named(
    keys({
      description,
      deprecated: day.describe("The day that it was, or will be, deprecated."),
      sunset: day.describe("From 00:00 UTC of this day it answers 410."),
      differs: z.array(differenceSchema).optional().describe("How it differs from the next newer version."),
    }),
  )
    .optional()
    .describe("The versions still known, by name."),
});

type VersionsSpec = z.output<typeof versionsSchema>;

function readName(context: Context, name: string | number, at: Path): string {
  const typed = typeof name === "number" ? (context.reporter.textOf(at) ?? String(name)) : name;
  if (typed !== String(name)) {
    const message = `Without quotes, YAML reads ${typed} as the number ${name}, which may be another version.`;
    context.reporter.report(at, "invalid_value", message, { hint: `Write "${typed}".` });
  }
  return typed;
}

/** Whether the numbers in these names fall from each to the next. */
function isNewestFirst(names: readonly string[]): boolean {
  const ranks = names.map(rankOf);
  return ranks.every((rank, index) => rank && (index === 0 || compareRanks(ranks[index - 1], rank) > 0));
}

/** The older versions, newest first. */
function orderOlder(context: Context, spec: VersionsSpec, current: string): string[] {
  const { reporter } = context;
  const older = Object.keys(spec.older ?? {});
  if (spec.order === undefined) {
    const sorted = older.toSorted((a, b) => compareRanks(rankOf(b), rankOf(a)) || 0);
    if (older.length > 1 && !older.includes(current) && !isNewestFirst([current, ...sorted])) {
      reporter.report(
        ["versions", "older"],
        "missing_key",
        "The names do not say in which order these versions came.",
        {
          hint: `List them oldest first, such as order: ${JSON.stringify([...older, current])}`,
          onKey: true,
        },
      );
    }
    return sorted;
  }
  const at = ["versions", "order"];
  const order = spec.order.map((name, index) => readName(context, name, [...at, index]));
  for (const [index, name] of order.entries()) {
    if (name !== current && !older.includes(name))
      reporter.reportUnknown([...at, index], "version", name, [...older, current]);
    else if (order.indexOf(name) < index)
      reporter.report([...at, index], "duplicate", `"${name}" is listed twice.`);
    else if (name === current && index < order.length - 1)
      reporter.report([...at, index], "conflict", "The current version comes last.");
  }
  for (const name of older)
    if (!order.includes(name)) reporter.report(at, "missing_key", `"${name}" is missing from the order.`);
  return older.toSorted((a, b) => order.indexOf(b) - order.indexOf(a));
}

function toTime(date: string | undefined): number | undefined {
  return date === undefined ? undefined : Date.parse(date);
}

/** Newest first. */
function compileChain(context: Context, spec: VersionsSpec, history: History): Version[] {
  const { reporter } = context;
  const current = readName(context, spec.current, ["versions", "current"]);
  const chain: Version[] = [{ name: current, ...history.snapshot() }];
  for (const name of orderOlder(context, spec, current)) {
    const { deprecated, sunset, differs = [] } = spec.older?.[name] ?? {};
    const at = ["versions", "older", name];
    if (name === current)
      reporter.report(at, "conflict", `"${name}" is the current version.`, { onKey: true });
    if (!/^[!-~]+$/.test(name))
      reporter.report(at, "invalid_value", "A version's name is ASCII text without spaces.", { onKey: true });
    if (deprecated !== undefined && sunset !== undefined && sunset < deprecated)
      reporter.report([...at, "sunset"], "conflict", "The sunset comes before the deprecation.");
    for (const [index, difference] of differs.entries()) history.apply(difference, [...at, "differs", index]);
    chain.push({ name, deprecated: toTime(deprecated), sunset: toTime(sunset), ...history.snapshot() });
  }
  const complete = chain.map((version) => ({
    ...version,
    ...history.withEventFields(version),
    routes: history.routesDiffer ? version.routes : undefined,
  }));
  history.allowFormerEvents();
  return complete;
}

export function compileVersions(context: Context, spec: VersionsSpec | undefined, parts: Parts): Versions {
  const { reporter } = context;
  const history = new History(context, parts);
  const routes = [...parts.endpoints.routes, ...parts.endpoints.plainRoutes];
  const inPath = routes.filter(({ path }) => path.includes(`{${VERSION_PARAMETER}}`)).length;
  if (spec === undefined && inPath > 0) {
    reporter.report(
      ["endpoints"],
      "conflict",
      `A path has {${VERSION_PARAMETER}}, but the spec declares no versions.`,
      {
        hint: "Add versions: { current: v1 }.",
      },
    );
  }
  const chain = spec
    ? compileChain(context, spec, history)
    : [{ name: "", ...history.snapshot(), routes: undefined }];
  const all = new Map<string, Version>(chain.map((version) => [version.name, version]));
  const current = chain[0] as Version;
  const fallback =
    spec?.default === undefined ? current.name : readName(context, spec.default, ["versions", "default"]);
  if (!all.has(fallback)) reporter.reportUnknown(["versions", "default"], "version", fallback, all.keys());
  const usualHeader = spec === undefined || (inPath > 0 && inPath === routes.length) ? false : "Api-Version";
  const header = spec?.header ?? usualHeader;
  if (spec?.required === true && header === false && inPath < routes.length)
    reporter.report(["versions", "required"], "missing_key", "Some routes have no way to name a version.");
  if (spec?.unknown === "nearest" && !isNewestFirst([...all.keys()]))
    reporter.report(
      ["versions", "unknown"],
      "conflict",
      '"nearest" needs names that their numbers order, such as dates.',
    );
  return {
    declared: spec !== undefined,
    header: header === false ? undefined : header,
    required: spec?.required ?? false,
    unknown: spec?.unknown ?? "refuse",
    current,
    default: all.get(fallback) ?? current,
    all,
    formerEvents: history.formerEvents,
  };
}
