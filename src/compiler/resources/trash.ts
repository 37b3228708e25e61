// The fields that mark a record in the trash.
import { listFamily } from "../../core/model/family.js";
import { mustGet } from "../../core/model/model.js";
import { PURGE_AT, TRASHED_AT } from "../../core/model/trash.js";
import { TIMESTAMP, type Field } from "../../core/model/value.js";
import type { Context } from "../language/context.js";
import { implied } from "./identity.js";
import { addField } from "./resources.js";

export function addTrashFields(context: Context): void {
  const { resources } = context;
  // A copy, as what is worked out from it is remembered, and these resources are not complete.
  const declared = new Map(resources);
  const roots = [...resources.values()].filter(({ trash }) => trash !== undefined);
  for (const { name, trash } of new Set(roots.flatMap((root) => [...listFamily(declared, root)]))) {
    const add = (field: string, role: Field["role"], more: Partial<Field>): void => {
      const marks = { ...implied(field, role, TIMESTAMP), required: false, ...more };
      addField(context, mustGet(resources, name), marks, ["resources", name, "fields", field]);
    };
    const isOwn = trash !== undefined;
    add(TRASHED_AT, "trashed", {
      description: "When it went to the trash.",
      ...(isOwn ? { sort: true } : { hidden: true }),
    });
    if (isOwn)
      add(PURGE_AT, "purge", { description: "When it goes for good. Unset if it went with another record." });
  }
}
