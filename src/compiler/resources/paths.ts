// Checks a path that a filter or a report follows.
import { tracePath, type DeadEnd, type FieldPath } from "../../core/model/field-paths.js";
import type { Path } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import { isSecret } from "../../core/model/value.js";
import type { Context } from "../language/context.js";

/** Each is a subquery. */
const MOST_HOPS = 4;

function reportDeadEnd({ reporter }: Context, { resource, after, names }: DeadEnd, at: Path): undefined {
  const [name = ""] = names;
  if (after === undefined) {
    const children = [...resource.computed.values()].filter((field) => field.children !== undefined);
    const known = [...resource.fields.keys(), ...children.map((field) => field.name)];
    return reporter.reportUnknown(at, `field of ${resource.name} named`, name, known);
  }
  const { type } = after;
  if (type.kind === "object" && !type.fields.has(name))
    return reporter.reportUnknown(at, `member of ${after.name} named`, name, type.fields.keys());
  if (type.kind !== "object" && type.kind !== "map")
    return reporter.report(
      at,
      "unsuitable",
      `"${after.name}" is no ref, object or map, so a path ends there.`,
    );
  const marked = [resource.name, after.name, ...(type.kind === "map" ? [] : names)].join(".");
  return reporter.report(
    at,
    "unsuitable",
    `Only what is marked "filter" can be reached inside "${after.name}".`,
    {
      hint: `Give ${marked} "filter: true".`,
    },
  );
}

/** `use` is what follows it, as in "A filter". */
export function findPath(
  context: Context,
  resource: Resource,
  written: string,
  at: Path,
  use: string,
): FieldPath | undefined {
  const { reporter, resources } = context;
  const path = tracePath(resources, resource, written);
  if (!("hops" in path)) return reportDeadEnd(context, path, at);
  if (path.passed.some(isSecret))
    return reporter.report(at, "exposes_data", `${use} would give the secret "${written}" away.`);
  if (path.hops.length > MOST_HOPS)
    return reporter.report(at, "too_large", `A path may go through at most ${MOST_HOPS} refs or children.`);
  const course = path.hops.map(({ resource: to, other, several }) =>
    other !== to.id.field ? "down" : several ? "down up" : "up",
  );
  if (/down.*up.*down/.test(course.join()))
    return reporter.report(
      at,
      "too_large",
      "This path leads to many records, back to ones that they share, and to many again.",
      {
        hint: "Its cost would grow with the square of their number. Keep what it asks in a field.",
      },
    );
  return path;
}
