import { accountsOf } from "../../core/model/accounts.js";
import { takesFields } from "../../core/model/operation-kinds.js";
import { withoutInternals } from "../../core/model/reach.js";
import { shownTypeOf, type Invariant, type Resource } from "../../core/model/resource.js";
import { mayBeTrashed } from "../../core/model/trash.js";
import type { Field, NamedType } from "../../core/model/value.js";
import { fieldsOf, routesOf } from "../../core/versions/view.js";
import { describeConstraints, describeField, flatten, listInside, nameType } from "./fields.js";
import {
  blocks,
  bullets,
  code,
  codes,
  paragraphs,
  sentence,
  sentences,
  table,
  type Block,
} from "./markdown.js";
import { DEFAULT, duration, errorName, nounIn, rule, shape, type Subject } from "./words.js";

/** The spec's own resources, then the built-in ones that a route or an event shows. Events have a part of their own. */
export function listResources({ model, version }: Subject): Resource[] {
  const operations = [
    ...routesOf(model, version)
      .map(({ operation }) => operation)
      .filter(({ flow, output }) => flow !== true || output !== "value"),
    ...[...model.operations.values()].filter(({ id }) => model.events.emittedBy.has(id)),
  ];
  const shown = new Set(operations.map(({ resource }) => resource));
  return [...model.resources.values()]
    .filter(({ name, builtIn, holds }) => !builtIn || (shown.has(name) && holds !== "events"))
    .toSorted((a, b) => Number(a.builtIn ?? false) - Number(b.builtIn ?? false));
}

function describeId({ model }: Subject, { name, holds, id }: Resource): string {
  if (holds === "members" || name === accountsOf(model.auth)?.members)
    return "The id of the person's account.";
  const { kind, prefix, length } = id;
  const kinds = {
    random: length === undefined ? "Random" : `${length} random characters`,
    ordered: `${length ?? 24} characters that sort by time`,
    uuid: "A UUID",
    counter: "A running number",
    client: "Chosen by the client",
    single: "Always `current`: each tenant has exactly one, without creating it",
  };
  return `${kinds[kind]}${prefix === "" ? "" : `, after the prefix ${code(prefix)}`}.`;
}

function describeUse(field: Field): string {
  const kept = field.readOnly === true || field.computed !== undefined || field.children?.create === false;
  const needed = field.required && field.default === undefined && field.generate === undefined;
  return [
    kept ? "read-only" : needed ? "required" : "optional",
    !kept && field.immutable === true && "set once",
    (field.writeOnly === true || field.hidden === true) && "never shown",
    field.shownOnce === true && "shown once",
  ]
    .filter(Boolean)
    .join(", ");
}

function describeInvariant(subject: Subject, invariant: Invariant): string {
  const { when, objection } = invariant;
  const holds =
    invariant.kind === "condition"
      ? rule(invariant.that)
      : invariant.kind === "unique"
        ? `No two records have the same ${codes(invariant.fields)}`
        : `No two records${invariant.per.length > 0 ? ` with the same ${codes(invariant.per)}` : ""} overlap from ${code(invariant.from)} to ${code(invariant.to)}`;
  return sentences(
    sentence(invariant.description),
    `${holds}${when ? `, where ${rule(when)}` : ""}.`,
    `Otherwise ${errorName(subject, objection.error)}.`,
  );
}

function describeKeeping(resource: Resource): string {
  const { trash, keep } = resource;
  return sentences(
    trash === undefined
      ? mayBeTrashed(resource) && "A record goes to the trash with its parent, and comes back with it."
      : `A deleted record stays in the trash for ${duration(trash)}, and keeps its unique values there.`,
    keep !== undefined && `An entry is kept for ${duration(keep)}.`,
  );
}

function describeResource(subject: Subject, resource: Resource): string {
  const isFixed = resource.namesRoutes === true && ![...resource.operations.values()].some(takesFields);
  const rows = flatten(withoutInternals(resource, fieldsOf(subject.model, subject.version, resource.name)))
    .filter(([, field]) => !(field.readOnly === true && (field.writeOnly === true || field.hidden === true)))
    .map(([name, field]) => [
      code(name),
      nameType(shownTypeOf(subject.model.resources, field)),
      isFixed ? "read-only" : describeUse(field),
      sentences(field.role === "id" && describeId(subject, resource), describeField(field)),
    ]);
  const rules = bullets(
    ...resource.keys
      .filter((key) => key.length > 1)
      .map((key) => `${codes(key)} together identify a record.`),
    ...resource.invariants.map((invariant) => describeInvariant(subject, invariant)),
  );
  return blocks(
    `### ${nounIn(subject, resource.name)}`,
    resource.builtIn
      ? sentences(sentence(resource.description), `Built in ${DEFAULT}.`)
      : paragraphs(resource.description),
    table(["Field", "Type", "Use", "Notes"], rows),
    rules && `These hold after every write:\n\n${rules}`,
    describeKeeping(resource),
    resource.indexes &&
      `Lists have an index on ${resource.indexes.map((fields) => `(${fields.map(code).join(", ")})`).join(", and on ")}.`,
    resource.shape &&
      `Clients see it in this shape, where \`record\` holds the fields above:\n\n${shape(resource.shape)}`,
  );
}

function describeNamed({ name, description, define }: NamedType): string {
  const type = define();
  const rows = listInside(type, name).map(([path, field]) => [
    code(path),
    nameType(field.type),
    describeUse(field),
    describeField(field),
  ]);
  return blocks(
    `### The type ${name}`,
    paragraphs(description),
    sentences(
      `Its form: ${nameType(type)}.`,
      describeConstraints(type),
      "It is kept as it was sent, and replaced whole.",
    ),
    rows.length > 0 && table(["Member", "Type", "Use", "Notes"], rows),
  );
}

export function describeResources(subject: Subject): Block[] {
  return [
    ...listResources(subject).map((resource) => describeResource(subject, resource)),
    ...[...subject.model.types.values()].map(describeNamed),
  ];
}
