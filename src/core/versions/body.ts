import { mustGet, type Model } from "../model/model.js";
import { takesFields } from "../model/operation-kinds.js";
import { memberOf, membersOf, resourceOf, type Operation } from "../model/resource.js";
import type { Children, Field, Fields } from "../model/value.js";
import { EACH, type Shape, type Step, type Version } from "../model/versions.js";
import { follow, startsWith } from "./paths.js";

/** The inputs that stand for a field of the record: a state that is set by value, or children. */
export function sharedInputs(model: Model, operation: Operation): string[] {
  const resource = resourceOf(model.resources, operation);
  return takesFields(operation) ? [...operation.input.keys()].filter((name) => memberOf(resource, name)) : [];
}

/** All that a request's body may name, in the current version. */
export function currentBodyOf(model: Model, operation: Operation): Fields {
  const own = takesFields(operation) ? membersOf(resourceOf(model.resources, operation)) : [];
  return new Map([...own, ...operation.input]);
}

/** Children that come with their parent differ as their own resource does. */
function childrenIn(
  model: Model,
  version: Version,
  input: Field,
  { resource, by }: Children,
): { field: Field; steps: Step[] } {
  const { name, type } = input;
  const shape = version.records.get(resource);
  if (shape === undefined || type.kind !== "array" || type.items.kind !== "object")
    return { field: input, steps: [] };
  const fields = new Map([...shape.fields].filter(([, field]) => field.readOnly !== true));
  const stored = mustGet(model.resources, resource).fields;
  const shownName = (member: string): string => follow(shape.steps, [member]).path.join(".");
  // The parent fills its own ref.
  fields.delete(shownName(by));
  for (const member of type.items.fields.values()) {
    const shown = fields.get(shownName(member.name));
    if (shown !== undefined)
      fields.set(shown.name, { ...shown, required: shown.required && member.required });
    // The child's own inputs, and its children, are no fields that a version could lack.
    else if (!stored.has(member.name)) fields.set(member.name, member);
  }
  return {
    field: { ...input, type: { ...type, items: { kind: "object", fields } } },
    steps: shape.steps.map((step) => ({ ...step, within: [name, EACH, ...step.within], inArray: true })),
  };
}

/** The same as a version sees it. */
export function bodyOf(model: Model, version: Version, operation: Operation): Shape {
  const input = version.inputs.get(operation.id) ?? { fields: operation.input, steps: [] };
  if (!takesFields(operation)) return input;
  const resource = resourceOf(model.resources, operation);
  const record = version.records.get(resource.name) ?? { fields: membersOf(resource), steps: [] };
  const shared = sharedInputs(model, operation);
  const fields = new Map([...record.fields, ...[...input.fields].filter(([name]) => !shared.includes(name))]);
  const inner: Step[] = [];
  for (const name of shared) {
    const sent = mustGet(operation.input, name);
    const children = memberOf(resource, name)?.children;
    const { field, steps } = children
      ? childrenIn(model, version, sent, children)
      : { field: sent, steps: [] };
    const shown = fields.get(follow(record.steps, [name]).path.join("."));
    const type =
      children !== undefined || shown?.type === memberOf(resource, name)?.type ? field.type : shown?.type;
    if (shown !== undefined) fields.set(shown.name, { ...field, name: shown.name, type: type ?? field.type });
    inner.push(...steps);
  }
  // As inputs they can be written, though the fields cannot.
  const steps = record.steps.map((step, index) => {
    const isShared = (name: string): boolean =>
      startsWith(follow(record.steps.slice(0, index), [name]).path, step.path);
    return "readOnly" in step && step.within.length === 0 && shared.some(isShared)
      ? { ...step, readOnly: false }
      : step;
  });
  return { fields, steps: [...inner, ...steps, ...input.steps] };
}
