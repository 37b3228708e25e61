import { z } from "zod";
import type { Nouns } from "../../core/model/endpoints.js";
import type { Path } from "../../core/model/json.js";
import { takesFields } from "../../core/model/operation-kinds.js";
import { bodyPath, isPointer, toBodyPath, type RequestFormat } from "../../core/model/requests.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import type { Field, Fields } from "../../core/model/value.js";
import type { Context } from "../language/context.js";
import {
  mergeEntries,
  pick,
  ROUTE_LEVEL,
  SERVICE_LEVEL,
  settingOf,
  unlessOff,
  within,
  type Layers,
} from "./layers.js";
import { given, keys, listOf, named, oneOrMore } from "../language/words.js";

const off = z.literal(false);
const policy = z.enum(["refuse", "ignore"]).optional();

export const requestSchema = keys({
  formats: oneOrMore(z.enum(["json", "form", "multipart"]))
    .optional()
    .describe("The kinds of body that are taken."),
  wrap: z
    .union([z.string().min(1), off])
    .optional()
    .describe("The member of the body that holds the inputs: a name, a JSON Pointer, =resource or =plural."),
  names: named(z.string())
    .optional()
    .describe("From a field or input to what requests call it: a name, or a JSON Pointer into the body."),
  case: z
    .union([z.enum(["snake", "camel", "pascal", "kebab"]), off])
    .optional()
    .describe("How requests write the names that `names` leaves out."),
  query: z
    .union([z.boolean(), z.array(z.string())])
    .optional()
    .describe("Whether inputs may come in the query, or which may."),
  only: z
    .array(z.string())
    .optional()
    .describe("The fields and inputs that requests may send. Default: all."),
  empty: z
    .enum(["text", "unset", "strict", "ignore"])
    .optional()
    .describe("What `name=` means in a form or query."),
  separator: z
    .union([z.string().min(1), off])
    .optional()
    .describe("Splits one value of a form or query into a list."),
  coerce: z.boolean().optional().describe("Whether JSON may give numbers as text, and text as numbers."),
  put: z.enum(["replace", "merge"]).optional().describe("What an update by PUT does with fields left out."),
  unknownFields: policy.describe("What happens to an unknown member of the body."),
  unknownParameters: policy.describe("What happens to an unknown query parameter."),
  readOnlyFields: policy.describe("What happens to a read-only field in the body."),
  ignore: z
    .array(z.string().min(1))
    .optional()
    .describe("Query parameters and members of the body that are accepted and do nothing."),
});

export type RequestSpec = z.output<typeof requestSchema>;

/** The fields and inputs that the body of an operation can name. */
export function inputsOf(resource: Resource, operation: Operation): Fields {
  return new Map([...(takesFields(operation) ? resource.fields : []), ...operation.input]);
}

/** Reports a name that nothing at this level could mean. Wider levels speak for routes that lack it, too. */
function checkName(
  context: Context,
  resource: Resource,
  operation: Operation,
  name: string,
  [at, level]: [Path, number],
  onKey = false,
): void {
  const resources = level === SERVICE_LEVEL ? [...context.resources.values()] : [resource];
  const operations = level === SERVICE_LEVEL ? context.operations : resource.operations;
  const known =
    level === ROUTE_LEVEL
      ? [...(operation.takes === "filters" ? resource.fields : inputsOf(resource, operation)).keys()]
      : [
          ...resources.flatMap(({ fields }) => [...fields.keys()]),
          ...[...operations.values()].flatMap(({ input }) => [...input.keys()]),
        ];
  if (!known.includes(name))
    context.reporter.reportUnknown(at, "field or input", name, new Set(known), onKey);
}

function compileWrap(
  context: Context,
  operation: Operation,
  layers: Layers<RequestSpec>,
  nouns: Nouns,
): string[] {
  const [wrap = false, at, level] = pick(layers, "wrap");
  if (wrap === false) return [];
  const noun = wrap === "=resource" ? nouns.resource : wrap === "=plural" ? nouns.plural : undefined;
  context.reporter.markEvaluated(at);
  if (noun === undefined && wrap.startsWith("="))
    context.reporter.report(
      at,
      "invalid_value",
      'The only expressions that "wrap" takes are =resource and =plural.',
    );
  // A wrapper is named for a record, which the input of a transition is not.
  if (level !== ROUTE_LEVEL && !takesFields(operation)) return [];
  return toBodyPath({ wrap: [] }, noun ?? wrap);
}

function checkClashes(
  context: Context,
  format: RequestFormat,
  inputs: Fields,
  layers: Layers<RequestSpec>,
): void {
  const taken: [string, Field][] = [];
  for (const field of inputs.values()) {
    if (format.only?.has(field.name) === false) continue;
    const path = JSON.stringify(bodyPath(format, field)).slice(0, -1);
    const [, other] = taken.find(([known]) => known.startsWith(path) || path.startsWith(known)) ?? [];
    taken.push([path, field]);
    if (other === undefined) continue;
    const names = mergeEntries(within(layers, "names"));
    const at = (names.get(field.name) ?? names.get(other.name) ?? pick(layers, "case"))[1];
    const whole = [field, other].some(({ name }) => format.names.get(name) === "");
    context.reporter.report(
      at,
      "duplicate",
      `"${other.name}" and "${field.name}" would have the same place in a request.`,
      {
        hint: whole ? 'Name the one input in "only".' : undefined,
      },
    );
  }
}

export function compileRequest(
  context: Context,
  resource: Resource,
  operation: Operation,
  layers: Layers<RequestSpec>,
  nouns: Nouns,
): RequestFormat {
  const toSet = (names: string[], at: Path, level: number): Set<string> => {
    for (const [name, where] of listOf(names, at))
      checkName(context, resource, operation, name, [where, level]);
    return new Set(names);
  };
  const names = new Map<string, string>();
  for (const [name, [sent, at, level]] of mergeEntries(within(layers, "names"))) {
    checkName(context, resource, operation, name, [at, level], true);
    if (!isPointer(sent) && /[[\]]/.test(sent))
      context.reporter.report(at, "invalid_value", "A name cannot hold brackets.", {
        hint: "For a[b], write /a/b.",
      });
    names.set(name, sent);
  }
  const [query, queryAt, queryLevel] = pick(layers, "query");
  const [only, onlyAt, onlyLevel] = pick(layers, "only");
  const format: RequestFormat = {
    formats: [given(settingOf(layers, "formats"))].flat(),
    wrap: compileWrap(context, operation, layers, nouns),
    names,
    case: unlessOff(settingOf(layers, "case")),
    query: Array.isArray(query) ? toSet(query, queryAt, queryLevel) : given(query),
    only: only && toSet(only, onlyAt, onlyLevel),
    empty: given(settingOf(layers, "empty")),
    separator: unlessOff(settingOf(layers, "separator")),
    coerce: given(settingOf(layers, "coerce")),
    unknownFields: given(settingOf(layers, "unknownFields")),
    unknownParameters: given(settingOf(layers, "unknownParameters")),
    readOnlyFields: given(settingOf(layers, "readOnlyFields")),
    ignore: layers.flatMap(([spec]) => spec?.ignore ?? []),
  };
  if (names.size > 0 || format.case !== undefined)
    checkClashes(context, format, inputsOf(resource, operation), layers);
  const key = (["names", "case", "query"] as const).find((one) => settingOf(layers, one)) ?? "names";
  return context.reporter.notePath(format, pick(layers, key)[1]);
}
