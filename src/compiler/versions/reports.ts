// A total is converted for an older version as one value would be, which is right only for a change of unit.
import { pathIn } from "../../core/model/field-paths.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { findFactor } from "../../core/render/report.js";
import { lensOf } from "../../core/versions/lens.js";
import { routesOf } from "../../core/versions/view.js";
import type { Reporter } from "../language/reporter.js";

export function checkReportVersions(reporter: Reporter, model: Model): void {
  for (const version of model.versions.all.values())
    for (const { id, resource, report, declaredAt } of new Set(
      routesOf(model, version).map(({ operation }) => operation),
    ))
      for (const [name, { kind, path }] of report?.values ?? []) {
        if (kind !== "sum" && kind !== "average") continue;
        const { field, resource: owner } = pathIn(model.resources, mustGet(model.resources, resource), path);
        const convert = lensOf(model, version, owner.name).converterOf(field.name);
        if (convert === undefined || findFactor(field.type, convert) !== undefined) continue;
        const message = `Version ${version.name} converts ${owner.name}.${field.name} by more than a factor, so it has no ${kind} there.`;
        const hint = `Mark the route of ${id} as absent in that version.`;
        reporter.report([...declaredAt, "values", name], "conflict", message, { hint, onKey: true });
      }
}
