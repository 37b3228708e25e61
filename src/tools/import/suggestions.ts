// Comments that sketch the actions and states of which the document gives only the names.
import type { Json } from "../../core/model/json.js";
import type { CheckedTypes } from "./checked.js";
import { itemsOf, textOf } from "./document.js";
import { flow } from "./lines.js";
import { flat, isFieldName, snake } from "./names.js";
import type { Operation } from "./operations.js";

import type { Resource } from "./resource.js";
import { isScalar } from "./shape.js";

/** The writes at `/things/{id}/verb` among these operations, by their verb. */
function actionsOf({ uses }: Resource, unbound: readonly Operation[]): Map<string, Operation> {
  const collections = new Set(uses.map(({ place }) => place.collection));
  const entries = unbound.flatMap((operation): [string, Operation][] => {
    const [, above = "", word = ""] =
      /^(.*)\/\{[^{}]*\}(?:\/actions)?[/:]([^/{}]+)\/?$/.exec(operation.path) ?? [];
    const isOwn = operation.method.startsWith("P") && collections.has(above.replace(/\{[^{}]*\}/g, "{}"));
    return isOwn && snake(word) !== "" ? [[snake(word), operation]] : [];
  });
  return new Map(entries);
}

export function suggestActions(
  resource: Resource,
  unbound: readonly Operation[],
  types: CheckedTypes,
): string[] {
  return [...actionsOf(resource, unbound)].map(([verb, { method, path, bodies }]) => {
    const body = bodies[0]?.shape.first;
    const input = [...(body?.properties ?? [])]
      .filter(([name]) => isFieldName(name))
      .map(
        ([name, shape]) =>
          [
            name,
            {
              ...(isScalar(shape) ? types.draft(shape).keys : { type: "json" }),
              required: body?.requires(name) || undefined,
            },
          ] as const,
      );
    return `${verb}: ${flow({ input: input.length > 0 ? Object.fromEntries(input) : undefined, set: "?" })} # ${method} ${path}`;
  });
}

export function suggestStates(resource: Resource, unbound: readonly Operation[]): string[] {
  const { name, fields, actions } = resource;
  const [field, draft] =
    [...fields].find(([one, { keys }]) => /^(status|state)$/.test(flat(one)) && keys.type === "string") ?? [];
  const values = itemsOf(draft?.keys.enum);
  const verbs = [...actions.keys(), ...actionsOf(resource, unbound).keys()];
  if (field === undefined || values.length + verbs.length === 0) return [];
  const endOf = (verb: string): Json =>
    values.find((value) => flat(textOf(value) ?? "").startsWith(flat(verb).slice(0, 5))) ?? "?";
  return [
    `  ${name}:`,
    `    ${flow(field)}:`,
    `      values: ${flow(values.length > 0 ? values : ["?"])}`,
    `      initial: "?"`,
    `      transitions:${verbs.length === 0 ? " {}" : ""}`,
    ...verbs.map((verb) => `        ${verb}: ${flow({ from: "?", to: endOf(verb) })}`),
  ];
}
