// The records that are meant by text which was typed for a ref, and not picked from its list.
import type { JsonObject } from "../../../../core/model/json.js";
import type { Label, Listed, SpecView, TypeView } from "../../types.js";
import { apiUrl, ask } from "../api.js";
import { findResource, toWords } from "../session.js";
import { listWritable, memberOf, type Draft, type Mistake } from "./draft.js";
import { toText } from "./values.js";

type Meant = { readonly id: string } | { readonly why: string };

/** The record with this id, or else the only match. */
export async function findMeant(spec: SpecView, to: string, typed: string): Promise<Meant> {
  const [resource, q] = [findResource(spec, to), typed.trim()];
  if (q === "") return { why: "must be chosen from the list" };
  if (resource === undefined) return { id: q };
  const [labels, { data }] = await Promise.all([
    ask<{ data: (Label | null)[] }>(apiUrl("labels"), { refs: [[to, q]] }),
    ask<Listed<JsonObject>>(apiUrl("records", { resource: to, q, column: resource.idField })),
  ]);
  const [only, other] = data;
  if (labels.data[0]) return { id: q };
  if (only === undefined) return { why: `matches no ${toWords(to)}` };
  if (other !== undefined) return { why: `matches more than one ${toWords(to)}. Choose one from the list` };
  return { id: toText(only[resource.idField]) };
}

/** The draft with an id for each typed ref. One that leaves doubt is added to `mistakes`. */
export async function settleRefs(
  spec: SpecView,
  type: TypeView,
  draft: Draft,
  mistakes: Mistake[],
): Promise<Draft> {
  const { of, fields, to } = type;
  if (of !== undefined) {
    const rows = await Promise.all((draft.rows ?? []).map((row) => settleRefs(spec, of, row, mistakes)));
    return { ...draft, rows };
  }
  if (fields !== undefined) {
    const members = listWritable(type).map(async (field): Promise<[string, Draft]> => [
      field.name,
      await settleRefs(spec, field.type, memberOf(draft, field), mistakes),
    ]);
    return { ...draft, members: Object.fromEntries(await Promise.all(members)) };
  }
  if (to === undefined || draft.isTyped !== true || draft.text === "") return draft;
  const meant = await findMeant(spec, to, draft.text);
  if ("id" in meant) return { ...draft, text: meant.id, isTyped: false };
  mistakes.push({ id: draft.id, detail: meant.why });
  return draft;
}
