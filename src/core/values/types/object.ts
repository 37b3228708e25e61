import { isObject } from "../../model/json.js";
import { memberName } from "../../model/requests.js";
import { ANY_JSON, isNeeded, type ObjectType, type Values } from "../../model/value.js";
import { othersIn } from "../../model/walk.js";
import { jsonColumn } from "./column-form.js";
import type { FieldType } from "./entry.js";
import { checkStorable } from "./json.js";
import { VALUES_KEY } from "./keys.js";

export const object: FieldType<ObjectType, Values, { readonly fields: object; readonly values?: object }> = {
  keys: {
    fields: {
      schema: ({ fields }) => fields,
      about: "An object's fields, by name.",
      needed: "{ name: { type: string } }",
    },
    values: VALUES_KEY,
  },
  compile({ values }, { fieldsAt, plainAt }) {
    const fields = fieldsAt("fields");
    if (values === undefined) return { kind: "object", fields };
    const taken = new Set([...fields.values()].flatMap(({ name, wireName = name }) => [name, wireName]));
    return { kind: "object", fields, values: plainAt("values"), taken: [...taken] };
  },
  loosen: () => ({ kind: "map", values: ANY_JSON }),

  expected: () => "an object",
  read: (_, sent) => (isObject(sent) ? sent : undefined),
  check(type, members, fail) {
    for (const [key] of othersIn(type, members)) checkStorable(key, fail);
  },
  schema({ fields, values }, side) {
    const declared = side.object([...fields.values()]);
    return values === undefined
      ? declared
      : { ...declared, additionalProperties: side.entry(values), "x-ninefold-open": true };
  },

  column: () => jsonColumn("the JSON text of an object", isObject),
  nested: true,
  operators: [],

  describe: ({ values }, { name, each }) => [
    values && `Other members are kept, each as ${name(values)}.`,
    each("Each of those", values),
  ],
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
