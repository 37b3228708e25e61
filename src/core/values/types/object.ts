import { isObject } from "../../model/json.js";
import { memberName } from "../../model/requests.js";
import { ANY_JSON, isNeeded, type ObjectType, type Values } from "../../model/value.js";
import { jsonColumn } from "./column-form.js";
import type { FieldType } from "./entry.js";

export const object: FieldType<ObjectType, Values, { readonly fields: object }> = {
  keys: {
    fields: {
      schema: ({ fields }) => fields,
      about: "An object's fields, by name.",
      needed: "{ name: { type: string } }",
    },
  },
  compile: (_, { fieldsAt }) => ({ kind: "object", fields: fieldsAt("fields") }),
  loosen: () => ({ kind: "map", values: ANY_JSON }),

  expected: () => "an object",
  read: (_, sent) => (isObject(sent) ? sent : undefined),
  schema: ({ fields }, side) => side.object([...fields.values()]),

  column: () => jsonColumn("the JSON text of an object", isObject),
  nested: true,
  operators: [],

  samples: ({ fields }, inner) => [
    Object.fromEntries([...fields].map(([name, field]) => [name, inner(field.type)[0]])),
  ],
  example({ fields }, _, { format, inner }) {
    const writable = [...fields.values()].filter(({ readOnly }) => readOnly !== true);
    const members = writable.some(isNeeded) ? writable.filter(isNeeded) : writable.slice(0, 1);
    return Object.fromEntries(
      members.map((member) => [memberName(format, member), inner(member.type, member)]),
    );
  },
};
