import type { Variables } from "../expression/evaluate.js";
import { NOT_LOADED, withGuard, type Guard, type Lookup } from "../expression/lookup.js";
import { renderTemplate } from "../expression/template.js";
import { SpecFault } from "../model/errors.js";
import { alongHops } from "../model/field-paths.js";
import { filesIn, holdsFiles, type StoredFile } from "../model/files.js";
import { CHANGES_FIELD } from "../model/history.js";
import { isObject, roughSize, type Json, type JsonObject } from "../model/json.js";
import { mustGet, type Model } from "../model/model.js";
import { once } from "../model/once.js";
import { allOf } from "../model/query.js";
import { idOf, memberOf, membersOf, shownTypeOf, type Resource } from "../model/resource.js";
import { readsPersonal } from "../model/personal.js";
import { isTrashed } from "../model/trash.js";
import {
  expressionsOf,
  type Children,
  type Field,
  type Id,
  type Template,
  type Value,
  type Values,
  type ValueType,
} from "../model/value.js";
import type { Version } from "../model/versions.js";
import { targetsOf } from "../model/walk.js";
import { isVerbatim, writeValue, writingFor, type Writing } from "../values/write.js";
import { lensOf } from "../versions/lens.js";
import { renderChanges } from "./history.js";
import { ReplySize, type Part } from "./size.js";

/** Whose eyes a record is shown to. */
export interface View {
  readonly model: Model;
  readonly version: Version;
  /** It has the guard, and the variables of computed fields. */
  readonly lookup: Lookup;
  readonly writing: Writing;
  /** Of all that it has shown. */
  readonly size: ReplySize;
  /** Makes the link to one of a record's files. Only replies have them. */
  link?: (resource: Resource, id: Id, file: StoredFile) => string;
  /** Likewise, the link to a record's stream. */
  watch?: (resource: Resource, id: Id) => string | undefined;
  /** The records that it has expanded with this lookup. One that many point to is rendered once. */
  expanded: Map<Expansion, Map<Values, Part>> | undefined;
}

/** The refs and children to show as records, by current field name, and within each record likewise. */
export type Expansion = ReadonlyMap<string, Expansion>;

export const NO_EXPANSION: Expansion = new Map();

export function writingOf(model: Model): Writing {
  return { time: model.endpoints.time.output, unset: model.endpoints.unset, exact: model.exact };
}

export interface ShownRecords extends Lookup {
  /** `find`, but nothing for a deleted record whose row is still to be removed. */
  findPresent(resource: string, id: Id): Values | undefined;
}

/** The view of a work's caller. `variables` are for computed fields and shapes, such as `request`. */
export function viewOf(
  { model, records, guard }: { readonly model: Model; readonly records: ShownRecords; readonly guard: Guard },
  version: Version,
  variables?: Variables,
): View {
  const lookup = withGuard(records, guard, variables);
  lookup.find = (resource, id): Values | undefined => records.findPresent(resource, id);
  const size = new ReplySize(model.limits);
  return {
    model,
    version,
    lookup,
    writing: writingOf(model),
    size,
    link: undefined,
    watch: undefined,
    expanded: undefined,
  };
}

function expandRecord(view: View, resource: Resource, values: Values, within: Expansion): Json {
  const { size } = view;
  let parts = (view.expanded ??= new Map<Expansion, Map<Values, Part>>()).get(within);
  if (parts === undefined) view.expanded.set(within, (parts = new Map<Values, Part>()));
  const known = parts.get(values);
  if (known !== undefined) {
    size.add(known.records, known.bytes);
    return known.json;
  }
  const { records, bytes } = size;
  size.add(1, resource.shape === undefined ? roughSize(values) : 0);
  const json = renderRecord(view, resource, values, within);
  parts.set(values, { json, records: size.records - records, bytes: size.bytes - bytes });
  return json;
}

/** It goes on past a record that is not loaded, so that all of them are loaded together. */
function expandEach(view: View, type: ValueType, items: readonly Value[], within: Expansion): Json[] {
  const shown: Json[] = [];
  for (const item of items) {
    try {
      shown.push(expandValue(view, type, item, within));
    } catch (error) {
      if (error !== NOT_LOADED) throw error;
      view.size.add(1, 0);
    }
  }
  if (shown.length < items.length) throw NOT_LOADED;
  return shown;
}

/** A ref, or a list of refs, as records. One that the view does not show stays an id. */
export function expandValue(view: View, type: ValueType, value: Value, within: Expansion): Json {
  if (type.kind === "array") return expandEach(view, type.items, value as Value[], within);
  if (type.kind !== "ref") return value;
  const resource = mustGet(view.model.resources, type.to);
  const values = view.lookup.find(type.to, value as Id);
  const hidden = values === undefined || view.lookup.guard?.sees(resource, values) === false;
  return hidden ? value : expandRecord(view, resource, values, within);
}

function expandFiles(view: View, resource: Resource, record: Values, type: ValueType, value: Value): Json {
  if (type.kind === "array")
    return filesIn(value).map((one) => expandFiles(view, resource, record, type.items, one));
  // No link leads into the trash.
  const url =
    !isTrashed(resource, record) && view.link?.(resource, idOf(resource, record), value as StoredFile);
  return { ...(writeValue(type, value, view.writing) as JsonObject), ...(url && { url }) };
}

function listChildren(
  { model, lookup }: View,
  { resource: name, by, as, limit }: Children,
  parent: Id,
): Id[] {
  const resource = mustGet(model.resources, name);
  const link = as === undefined ? undefined : mustGet(resource.fields, as);
  const target = link && mustGet(model.resources, targetsOf(link.type).join());
  const { guard, derive } = lookup;
  // One whose record the caller cannot see takes no place among the first.
  const leads =
    link === undefined ||
    target === undefined ||
    alongHops([{ resource: target, own: link.name, other: target.id.field }], guard?.rows(target) ?? true);
  const where = allOf([guard?.rows(resource, true) ?? true, leads]);
  const children = (where === false ? [] : derive?.children({ resource, by, where, limit }, parent)) ?? [];
  if (link === undefined) return children.map((child) => idOf(resource, child));
  return children
    .filter((child) => guard?.reads(resource, child, link) !== false)
    .map((child) => child[link.name] as Id);
}

/**
 * A deleted record has lost its children, and an erased one its values. So a computed field that fails for want of
 * them is unset, and no fault of the spec.
 */
function unlessLacking(
  lookup: Lookup,
  resource: Resource,
  values: Values,
  computed: Template,
  evaluate: () => Json | undefined,
): Json | undefined {
  try {
    return evaluate();
  } catch (error) {
    if (!(error instanceof SpecFault)) throw error;
    if (readsPersonal(lookup.resources, expressionsOf(computed))) return undefined;
    if (lookup.find(resource.name, idOf(resource, values)) === undefined) return undefined;
    throw error;
  }
}

/** One field as the wire shows it, or nothing where it is left out. */
function renderField(
  view: View,
  resource: Resource,
  values: Values,
  field: Field,
  expansion: Expansion,
): Json | undefined {
  const { name, type, computed, children } = field;
  const { lookup } = view;
  if (field.read !== undefined && lookup.guard?.reads(resource, values, field) === false) return undefined;
  const within = expansion.get(name) ?? (field.embed === true ? NO_EXPANSION : undefined);
  const writing = writingFor(field, view.writing);
  const unset = writing.unset === "null" ? null : undefined;
  let value = values[name];
  if (children !== undefined) {
    if (within === undefined) return undefined;
    value = listChildren(view, children, idOf(resource, values));
  } else if (field.link === true) {
    value = isTrashed(resource, values) ? undefined : view.watch?.(resource, idOf(resource, values));
  } else if (computed !== undefined) {
    const compute = (evaluate: () => Json | undefined): Json | undefined =>
      view.size.replace(() => unlessLacking(lookup, resource, values, computed, evaluate));
    if (type.kind === "json")
      return (
        compute(() => renderTemplate(computed, { ...lookup.variables, self: values }, lookup, writing)) ??
        unset
      );
    value = compute(() => lookup.derive?.compute(field, values, lookup));
  }
  if (value === undefined) return unset;
  if (resource.historyOf !== undefined && name === CHANGES_FIELD)
    return renderChanges(view, mustGet(view.model.resources, resource.historyOf), values);
  if (within === undefined) return writeValue(type, value, writing);
  if (holdsFiles(type)) return expandFiles(view, resource, values, type, value);
  return expandValue(view, shownTypeOf(view.model.resources, field), value, within);
}

interface Member {
  readonly field: Field;
  readonly name: string;
  /** Always shown, and from its stored value alone, unless it is expanded. Most fields are. */
  readonly plain: boolean;
  /** The wire shows it as it is stored. */
  readonly verbatim: boolean;
}

function toMember(resource: Resource, field: Field): Member {
  const { name, type, hidden, writeOnly, shownOnce, embed, read, computed, children } = field;
  const special =
    [hidden, writeOnly, shownOnce, embed].includes(true) || (read ?? computed ?? children) !== undefined;
  return {
    field,
    name,
    plain: !special && resource.historyOf === undefined,
    verbatim: isVerbatim(type),
  };
}

interface Arrangement {
  /** In wire order. */
  readonly members: readonly Member[];
  readonly renamed: boolean;
}

const arrangementOf = once((resource: Resource): Arrangement => {
  const fields = [...membersOf(resource).values()];
  return {
    members: fields.map((field) => toMember(resource, field)),
    renamed: fields.some(({ wireName }) => wireName !== undefined),
  };
});

/** Like `renderRecord`, without the resource's `shape`. */
export function renderFields(
  view: View,
  resource: Resource,
  values: Values,
  expansion: Expansion = NO_EXPANSION,
  created = false,
): JsonObject {
  const isShown = ({ hidden, writeOnly, shownOnce }: Field): boolean =>
    hidden !== true && writeOnly !== true && (shownOnce !== true || created);
  const { members, renamed } = arrangementOf(resource);
  const current: Record<string, Json> = {};
  for (const { field, name, plain, verbatim } of members) {
    let value = values[name];
    if (!plain || expansion.size > 0)
      value = isShown(field) ? renderField(view, resource, values, field, expansion) : undefined;
    else if (value === undefined) value = view.writing.unset === "null" ? null : undefined;
    else if (!verbatim) value = writeValue(field.type, value, writingFor(field, view.writing));
    if (value !== undefined) current[name] = value;
  }
  const lens = lensOf(view.model, view.version, resource.name);
  const older = lens.down(current);
  if (!renamed) return older;
  // A field that the version has renamed goes by that name.
  const wireNameOf = (name: string): string =>
    (lens.fieldOf(name) === name ? memberOf(resource, name)?.wireName : undefined) ?? name;
  return Object.fromEntries(Object.entries(older).map(([name, value]) => [wireNameOf(name), value]));
}

/** A record as the view's version shows it. `created` also shows the fields that are shown once. Run it in `resolve`. */
export function renderRecord(
  view: View,
  resource: Resource,
  values: Values,
  expansion: Expansion = NO_EXPANSION,
  created = false,
): JsonObject {
  const { shape } = resource;
  if (shape === undefined) return renderFields(view, resource, values, expansion, created);
  return view.size.replace(() => {
    const record = renderFields(view, resource, values, expansion, created);
    const variables = { ...view.lookup.variables, resource: resource.name, self: values, record };
    const shaped = renderTemplate(shape, variables, view.lookup, view.writing);
    return isObject(shaped) ? shaped : {};
  });
}
