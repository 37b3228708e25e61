// What waits on one record: its stream of events, and the condition that a stream or a held reply ends on.
import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import {
  EVENT_RESOURCE,
  refTo,
  WATCHED_FIELD,
  type Operation,
  type Resource,
} from "../../core/model/resource.js";
import { STRING, type Expression, type Scope } from "../../core/model/value.js";
import { targetsOf } from "../../core/model/walk.js";
import type { Context, DraftResource } from "../language/context.js";
import { compileCondition } from "../language/templates.js";
import { description, expression, keys } from "../language/words.js";
import { fieldName } from "../resources/field-schema.js";

const watchKeys = keys({
  description,
  until: expression.optional().describe("The stream ends once this is true of the record."),
  link: fieldName
    .optional()
    .describe("The name of a field that shows a link to the stream, which needs no credentials."),
});

export const watchSchema = z.union([z.boolean(), watchKeys]).optional();

export type WatchSpec = z.output<typeof watchKeys>;

/** Only a change of the record itself is noticed, so it must depend on nothing else that changes. */
export function compileUntil(
  context: Context,
  resource: Resource,
  written: string,
  at: Path,
  scope: Scope = {},
): Expression | undefined {
  const until = compileCondition(context, written, at, {
    scope: { ...scope, self: refTo(resource) },
  }).expression;
  const far = until?.reads.find(({ variable, path: [name, ...rest], use }) => {
    if (variable !== "self") return false;
    if (name === undefined) return use !== "step";
    const field = resource.fields.get(name);
    return (
      field === undefined || (targetsOf(field.type).length > 0 && (rest.length > 0 || use === "receiver"))
    );
  });
  if (far === undefined) return until;
  const message = `"until" reads only the record's own stored fields, and ${["self", ...far.path].join(".")} may be more.`;
  return context.reporter.report(at, "unsuitable", message, {
    hint: "Keep what it waits for in a field or a state.",
  });
}

/** Adds the fields that a `watch` needs, before any expression is compiled. */
export function declareWatch(
  { resources, reporter }: Context,
  resource: DraftResource,
  { link }: WatchSpec,
  at: Path,
): void {
  const log = resources.get(EVENT_RESOURCE);
  if (log === undefined)
    return reporter.report(at, "misplaced_key", '"watch" needs event types, under events.types.', {
      onKey: true,
    });
  log.fields.set(WATCHED_FIELD, {
    name: WATCHED_FIELD,
    type: STRING,
    role: "data",
    required: false,
    readOnly: true,
    hidden: true,
  });
  log.indexes = [[WATCHED_FIELD]];
  if (link === undefined) return;
  if (
    [...resource.fields.keys(), ...resource.computed.keys()].some(
      (name) => name.toLowerCase() === link.toLowerCase(),
    )
  )
    return reporter.report([...at, "link"], "duplicate", `${resource.name} has a field "${link}" already.`);
  resource.computed.set(link, {
    name: link,
    type: { kind: "string", format: "uri" },
    role: "computed",
    description:
      "A link to its stream of events, which needs no credentials and soon expires. Only replies have it.",
    required: false,
    readOnly: true,
    computed: { kind: "literal", value: null },
    link: true,
  });
}

export function compileWatch(
  context: Context,
  resource: Resource,
  { until }: WatchSpec,
  at: Path,
): Pick<Operation, "until"> {
  return {
    until: until === undefined ? undefined : compileUntil(context, resource, until, [...at, "until"]),
  };
}
