// One difference in a record, an input or a result, as steps.
import type { Path } from "../../../core/model/json.js";
import { isSecret, type Field, type Fields, type Scope, type Template } from "../../../core/model/value.js";
import type { Shape, Step } from "../../../core/model/versions.js";
import type { Context } from "../../language/context.js";
import { compileTemplate } from "../../language/templates.js";
import type { DifferenceSpec } from "./schema.js";
import { find, locate, replace, withoutRefs, type Found } from "./shape.js";
import { compileConversion, compileDefinition, compileValues, type Changed } from "./values.js";

/** The field that a difference is about. */
export interface Target {
  /** The resource or operation, for messages. */
  readonly owner: string;
  readonly names: string[];
  /** Where the spec names it. */
  readonly at: Path;
  /** Whether the owner's own field of this name may be left out of a request although it is required. */
  readonly isSupplied: (field: Field) => boolean;
}

function add({ steps }: Shape, fields: Fields, ...more: Step[]): Shape {
  return { fields, steps: [...steps, ...more] };
}

function isUsable(name: string): boolean {
  return /^[^.*[\]\s\p{Cc}]{1,100}$/u.test(name) && !(name in Object.prototype);
}

function compileValue(
  context: Context,
  spec: DifferenceSpec,
  key: "fill" | "value",
  at: Path,
  { siblings }: Found,
  field: Field,
): Template | undefined {
  const written = spec[key];
  if (written === undefined) return undefined;
  const seen = key === "fill" ? siblings : new Map([...siblings].filter(([, other]) => !isSecret(other)));
  const scope: Scope = { [key === "fill" ? "input" : "self"]: withoutRefs({ kind: "object", fields: seen }) };
  const value = compileTemplate(context, written, [...at, key], { scope }, withoutRefs(field.type));
  if (value.kind === "literal" || value.kind === "expression") return value;
  return context.reporter.report(
    [...at, key],
    "invalid_value",
    `"${key}" is a plain value or one expression.`,
  );
}

function compileRemoved(
  context: Context,
  spec: DifferenceSpec,
  at: Path,
  shape: Shape,
  { owner, names, at: where }: Target,
  found: Found,
): Shape {
  const name = names.at(-1) ?? "";
  if (spec.removed === undefined) return shape;
  if (found.field !== undefined || !isUsable(name)) {
    const problem = isUsable(name)
      ? `${owner} has a field "${names.join(".")}" already.`
      : "This is no name.";
    return context.reporter.report(where, isUsable(name) ? "duplicate" : "invalid_value", problem) ?? shape;
  }
  const field = { ...compileDefinition(context, spec.removed, at, "removed"), name };
  const value = compileValue(context, spec, "value", at, found, field) ?? field.default;
  if (value === undefined && field.required && spec.input === undefined && !isSecret(field)) {
    context.reporter.report(
      [...at, "removed"],
      "missing_key",
      `This version's replies always have "${name}".`,
      {
        hint: 'Give it a "value".',
      },
    );
  }
  const shown = { ...field, type: withoutRefs(field.type) };
  const step: Step = {
    ...found.spot,
    kind: "extra",
    type: shown.type,
    value: isSecret(field) ? undefined : value,
  };
  return add(shape, replace(shape.fields, names, [shown]), step);
}

/** Takes out the objects on the way to `names` that have no member left. */
function dropEmptied(shape: Shape, names: readonly string[]): Shape {
  const parent = names.slice(0, -1);
  const found = parent.length > 0 ? locate(shape.fields, parent) : 0;
  if (typeof found === "number" || found.field?.type.kind !== "object" || found.field.type.fields.size > 0)
    return shape;
  const step: Step = { ...found.spot, kind: "drop", emptied: true };
  return dropEmptied(add(shape, replace(shape.fields, parent, []), step), parent);
}

/** Adds the objects on the way to `names` that only the older version has. */
function addParents(shape: Shape, names: readonly string[], required: boolean): Shape {
  return names.slice(0, -1).reduce((grown, name, index) => {
    const path = names.slice(0, index + 1);
    const found = locate(grown.fields, path);
    if (typeof found === "number" || found.field !== undefined) return grown;
    const field: Field = { name, type: { kind: "object", fields: new Map() }, role: "data", required };
    const step: Step = { ...found.spot, kind: "extra", type: field.type };
    return add(grown, replace(grown.fields, path, [field]), step);
  }, shape);
}

function compileMove(
  context: Context,
  shape: Shape,
  { owner, names }: Target,
  to: string[],
  at: Path,
): Shape {
  const refuse = (message: string, hint?: string): Shape =>
    context.reporter.report(at, "invalid_value", message, { hint }) ?? shape;
  const { spot, siblings, parents, field } = locate(shape.fields, names) as Required<Found>;
  if (!to.every(isUsable)) return refuse("This cannot be a field's name.", 'To move a field, use "at".');
  if (to.join() === names.join()) return shape;
  if (names.every((name, index) => name === to[index]) || to.every((name, index) => name === names[index])) {
    return refuse(
      "A field cannot take the place of the object around it, or move into itself, in one step.",
      "Move it to another name first, and rename it in the next entry.",
    );
  }
  const left = parents.filter((_, index) => {
    const depth = names.length - parents.length + index;
    return names.slice(0, depth + 1).join() !== to.slice(0, depth + 1).join();
  });
  const moved: Field = {
    ...field,
    name: to.at(-1) ?? "",
    wireName: undefined,
    required: field.required && left.every(({ required }) => required),
    ...(left.some(({ readOnly }) => readOnly === true) && { readOnly: true }),
    ...(left.some(isSecret) && { writeOnly: true }),
  };
  const grown = addParents(
    shape,
    to,
    moved.required && field.default === undefined && field.readOnly !== true,
  );
  const target = locate(grown.fields, to);
  if (typeof target === "number") return refuse(`"${to.slice(0, target + 1).join(".")}" is not an object.`);
  if (target.field !== undefined)
    return (
      context.reporter.report(at, "duplicate", `${owner} has a field "${to.join(".")}" already.`) ?? shape
    );
  if (target.spot.within.join() !== spot.within.join())
    return refuse("A field cannot move into or out of an array or a map.");
  const renamed = names.slice(0, -1).join() === to.slice(0, -1).join();
  const stay = left.length === 0 ? undefined : [...siblings.keys()].filter((name) => name !== field.name);
  const step: Step = { ...spot, kind: "move", to: target.spot.path, stay };
  const fields = renamed
    ? replace(grown.fields, names, [moved])
    : replace(replace(grown.fields, names, []), to, [moved]);
  return dropEmptied(add(grown, fields, step), names);
}

/** Checks a difference against the next newer shape, and gives the shape with it applied. */
export function applyToShape(
  context: Context,
  spec: DifferenceSpec,
  at: Path,
  newer: Shape,
  target: Target,
): Shape {
  const { reporter } = context;
  const { owner, names } = target;
  const found = find(context, newer, names, target.at);
  if (found === undefined) return newer;
  if (spec.removed !== undefined) return compileRemoved(context, spec, at, newer, target, found);
  const { spot, siblings } = found;
  let { field } = found;
  if (field === undefined) {
    reporter.reportUnknown(target.at, `field of ${owner} named`, names.at(-1) ?? "", siblings.keys());
    return newer;
  }
  const named = names.some(
    (_, depth) => depth > 0 && (locate(newer.fields, names.slice(0, depth + 1)) as Found).field?.wireName,
  );
  if (named)
    return (
      reporter.report(
        target.at,
        "unsuitable",
        "A nested field with a name of its own on the wire cannot differ.",
      ) ?? newer
    );
  let shape = newer;
  const change = (changed: Changed | undefined): void => {
    if (changed === undefined) return;
    field = changed[1];
    shape = add(shape, replace(shape.fields, names, [field]), changed[0]);
  };
  const fill = compileValue(context, spec, "fill", at, found, field);
  if (fill !== undefined && field.readOnly === true)
    reporter.report([...at, "fill"], "misplaced_key", `No request can write "${field.name}".`, {
      onKey: true,
    });
  if (fill !== undefined) {
    const step: Step = { ...spot, kind: "fill", type: withoutRefs(field.type), value: fill };
    change([step, { ...field, required: false }]);
  }
  const value = compileValue(context, spec, "value", at, found, field);
  if (value !== undefined && isSecret(field))
    reporter.report([...at, "value"], "misplaced_key", `No reply shows "${field.name}".`, { onKey: true });
  if (value !== undefined) {
    const step: Step = { ...spot, kind: "otherwise", type: withoutRefs(field.type), value };
    change([step, { ...field, required: true }]);
  }
  if (spec.absent === true) {
    const supplied = field.readOnly === true || field.default !== undefined || field.generate !== undefined;
    if (
      field.required &&
      !supplied &&
      spec.result === undefined &&
      !(names.length === 1 && target.isSupplied(field))
    ) {
      const action = spec.input === undefined ? "create a record" : `run ${owner}`;
      reporter.report(
        [...at, "absent"],
        "missing_key",
        `This version could not ${action} without "${field.name}".`,
        {
          hint: 'Give it a "default", or add "fill" here.',
        },
      );
    }
    return add(shape, replace(shape.fields, names, []), { ...spot, kind: "drop", emptied: false });
  }
  if ((spec.values ?? spec.shownAs ?? spec.readAs) !== undefined)
    change(compileValues(context, spec, at, spot, field));
  if ((spec.as ?? spec.down ?? spec.up) !== undefined)
    change(compileConversion(context, spec, at, spot, field));
  if (spec.at !== undefined) return compileMove(context, shape, target, spec.at.split("."), [...at, "at"]);
  if (spec.named === undefined) return shape;
  return compileMove(context, shape, target, [...names.slice(0, -1), spec.named], [...at, "named"]);
}
