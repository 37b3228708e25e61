import { z } from "zod";
import type { Path } from "../model/json.js";
import type { Difference, Version, Versions } from "../model/versions.js";
import { isDate } from "../values/time.js";
import { findResource, type Context } from "./context.js";
import { description, headerName, keys, named } from "./words.js";

const versionName = z.union([
  z.string().regex(/^[!-~]{1,100}$/, "must be ASCII text without spaces"),
  z.number(),
]);
const day = z.string().refine(isDate, "must be a date such as 2030-01-31").optional();

const differenceSchema = keys({
  field: z.string().describe("RESOURCE.FIELD, as the next newer version names it."),
  named: z.string().min(1).optional().describe("The field's name in this version."),
  absent: z.literal(true).optional().describe("This version does not have the field."),
  values: z
    .record(z.string(), z.string())
    .optional()
    .describe("From the newer version's values to this one's."),
});

export const versionsSchema = keys({
  header: headerName.optional().describe("The header that names a version. Default Api-Version."),
  current: versionName.describe("The version that the rest of the spec describes."),
  default: versionName.optional().describe("For callers whose request and key name no version."),
  older: named(
    keys({
      description,
      deprecated: day.describe("The day that it was, or will be, deprecated."),
      sunset: day.describe("From 00:00 UTC of this day it answers 410."),
      differs: z.array(differenceSchema).optional().describe("How it differs from the next newer version."),
    }),
  )
    .optional()
    .describe("The versions still known, by name. Names order them: 2 is older than 10."),
});

type VersionsSpec = z.output<typeof versionsSchema>;

/** What one version calls a resource's fields and their values. */
type Shape = Map<string, { readonly values?: readonly string[]; readonly mustBeSent: boolean }>;

function readName(context: Context, name: string | number, at: Path): string {
  const typed = typeof name === "number" ? (context.reporter.textOf(at) ?? String(name)) : name;
  if (typed !== String(name)) {
    const message = `Without quotes, YAML reads ${typed} as the number ${name}, which may be another version.`;
    context.reporter.report(at, message, { hint: `Write "${typed}".` });
  }
  return typed;
}

function findShape(context: Context, shapes: Map<string, Shape>, name: string, at: Path): Shape | undefined {
  const resource = shapes.has(name) ? undefined : findResource(context, name, at);
  if (resource !== undefined) {
    const filled = resource.operations.get("create")?.set;
    const fields = [...resource.fields.values()].map((field) => {
      const open =
        field.readOnly !== true && field.default === undefined && filled?.has(field.name) === false;
      const values = field.type.kind === "string" ? field.type.enum : undefined;
      return [field.name, { values, mustBeSent: field.required && open }] as const;
    });
    shapes.set(name, new Map(fields));
  }
  return shapes.get(name);
}

/** Checks one version's differences against the next newer shape, and turns `shapes` into its own. */
function compileDiffers(
  context: Context,
  specs: readonly z.output<typeof differenceSchema>[],
  parent: Path,
  shapes: Map<string, Shape>,
): Difference[] {
  const { reporter } = context;
  return specs.flatMap((spec, index): Difference[] => {
    const at = [...parent, index];
    const [, resource, field] = /^([^.]+)\.(.+)$/.exec(spec.field) ?? [];
    if (resource === undefined || field === undefined)
      return reporter.report([...at, "field"], "Write RESOURCE.FIELD.") ?? [];
    const shape = findShape(context, shapes, resource, [...at, "field"]);
    const newer = shape?.get(field);
    if (shape === undefined) return [];
    if (newer === undefined)
      return (
        reporter.reportUnknown([...at, "field"], `field of ${resource} named`, field, shape.keys()) ?? []
      );
    if ((spec.absent === true) === (spec.named !== undefined || spec.values !== undefined)) {
      return reporter.report(at, 'A difference has "named" or "values", or else "absent".') ?? [];
    }
    if (spec.absent === true && newer.mustBeSent) {
      reporter.report([...at, "absent"], `This version could not create a record without "${field}".`, {
        hint: 'Give it a "default".',
      });
    }
    const values = spec.values && new Map(Object.entries(spec.values));
    for (const value of values?.keys() ?? []) {
      if (newer.values?.includes(value) !== true)
        reporter.reportUnknown([...at, "values", value], "value", value, newer.values ?? [], true);
    }
    const older = newer.values?.map((value) => values?.get(value) ?? value);
    if (older !== undefined && new Set(older).size < older.length) {
      reporter.report(
        [...at, "values"],
        "Two values would get the same name, so a request could not be read back.",
      );
    }
    shape.delete(field);
    if (spec.named !== undefined && shape.has(spec.named)) {
      reporter.report([...at, "named"], `${resource} has a field "${spec.named}" already.`);
    }
    if (spec.absent !== true) shape.set(spec.named ?? field, { ...newer, values: older });
    return [{ resource, field, named: spec.named, absent: spec.absent, values }];
  });
}

function toTime(date: string | undefined): number | undefined {
  return date === undefined ? undefined : Date.parse(date);
}

export function compileVersions(context: Context, spec: VersionsSpec | undefined): Versions {
  const current: Version = {
    name: spec ? readName(context, spec.current, ["versions", "current"]) : "",
    differs: [],
  };
  const all = new Map([[current.name, current]]);
  if (spec === undefined) return { current, default: current, all };
  const shapes = new Map<string, Shape>();
  const older = Object.entries(spec.older ?? {}).toSorted(([a], [b]) =>
    b.localeCompare(a, "en", { numeric: true }),
  );
  for (const [name, { deprecated, sunset, differs = [] }] of older) {
    const at = ["versions", "older", name];
    if (name === current.name)
      context.reporter.report(at, `"${name}" is the current version.`, { onKey: true });
    if (!/^[!-~]+$/.test(name))
      context.reporter.report(at, "A version's name is ASCII text without spaces.", { onKey: true });
    if (deprecated !== undefined && sunset !== undefined && sunset < deprecated) {
      context.reporter.report([...at, "sunset"], "The sunset comes before the deprecation.");
    }
    const compiled = compileDiffers(context, differs, [...at, "differs"], shapes);
    all.set(name, { name, deprecated: toTime(deprecated), sunset: toTime(sunset), differs: compiled });
  }
  const fallback =
    spec.default === undefined ? current.name : readName(context, spec.default, ["versions", "default"]);
  if (!all.has(fallback))
    context.reporter.reportUnknown(["versions", "default"], "version", fallback, all.keys());
  return { header: spec.header ?? "Api-Version", current, default: all.get(fallback) ?? current, all };
}
