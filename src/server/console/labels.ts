// What a person knows a record by.
import { ACCOUNT, DIRECTORY, isAccountId } from "../../core/model/accounts.js";
import { getOwn, isObject, type Json } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { idOf, wordOf, type Resource } from "../../core/model/resource.js";
import { OPERATOR } from "../../core/model/tenants.js";
import { isUnshown, type Field, type Id, type Values } from "../../core/model/value.js";
import { readId } from "../../runtime/engine/call.js";
import { isAmong, readSome, type Desk } from "./call.js";
import { isBrowsable } from "./fields.js";
import { ACTORS, shortenId, type Label } from "./types.js";

const LONGEST = 80;

/** The lower, the better it names a record. A code, a value from a list, or one that many share, names none. */
function rankOf(field: Field): number | undefined {
  const { name, role, type, unique, search, required } = field;
  if (role !== "data" || isUnshown(field) || type.kind !== "string" || type.enum !== undefined)
    return undefined;
  if (/^((display|full)_?)?(name|title|subject|label)$/i.test(name)) return 0;
  if (name.endsWith("_name")) return 1;
  if (unique === true || type.format === "email" || /^email$/i.test(name)) return 2;
  const isProse =
    type.pattern === undefined &&
    (type.maxLength ?? Infinity) > 3 &&
    field.readOnly !== true &&
    field.filter !== true;
  return search === true ? 3 : required && isProse ? 4 : undefined;
}

const listNaming = once(({ fields }: Resource): Field[] =>
  [...fields.values()]
    .filter((field) => rankOf(field) !== undefined)
    .toSorted((a, b) => Number(rankOf(a)) - Number(rankOf(b))),
);

/** The field that most labels show, so that a table need not show it again. */
export function findNaming(resource: Resource): string | undefined {
  return listNaming(resource)[0]?.name;
}

/** For a resource whose records have no name: the ref to the record that helps to know one. */
export function findParent({ resources }: Model, resource: Resource): [Field, Resource] | undefined {
  if (listNaming(resource).length > 0) return undefined;
  const refs = [...resource.fields.values()].flatMap((field): [Field, Resource][] =>
    field.type.kind === "ref" && !isUnshown(field) ? [[field, mustGet(resources, field.type.to)]] : [],
  );
  const named = refs.filter(([, target]) => listNaming(target).length > 0);
  return named.find(([{ required }]) => required) ?? named[0];
}

function clip(value: Json | undefined): string[] {
  const text = typeof value === "string" ? value.replace(/\s+/g, " ").trim() : "";
  if (text === "") return [];
  return [text.length > LONGEST ? `${text.slice(0, LONGEST - 1).toWellFormed()}…` : text];
}

/** A subscription's address. A login in it is left out. */
function findAddress({ events }: Model, resource: Resource, values: Values): string | undefined {
  const { subscriptions } = events.webhooks;
  if (subscriptions?.resource !== resource.name) return undefined;
  let [fields, value]: [Resource["fields"] | undefined, Json | undefined] = [resource.fields, values];
  for (const name of subscriptions.url.split(".")) {
    const field: Field | undefined = fields?.get(name);
    if (field === undefined || isUnshown(field) || !isObject(value)) return undefined;
    [fields, value] = [field.type.kind === "object" ? field.type.fields : undefined, getOwn(value, name)];
  }
  return typeof value === "string" ? value.replace(/\/\/[^/]*@/, "//") : undefined;
}

function toLabel(model: Model, resource: Resource, values: Values, parent?: Label): Label {
  const set = listNaming(resource).filter(({ name }) => clip(values[name]).length > 0);
  const [first, second] = set.flatMap(({ name }) => clip(values[name]));
  const [address] = clip(findAddress(model, resource, values));
  if (address !== undefined) return { text: address };
  const counter = [...resource.fields.values()].find((field) => field.counter && field.role === "data");
  const number = counter && !isUnshown(counter) ? (values[counter.name] as Id | undefined) : undefined;
  if (first !== undefined) {
    const isBrief = set[1] !== undefined && Number(rankOf(set[1])) < 3;
    return { text: first, detail: isBrief ? second : number === undefined ? undefined : `#${number}` };
  }
  const noun = wordOf(resource.name).replaceAll("_", " ");
  const own = number === undefined ? shortenId(String(idOf(resource, values))) : `#${number}`;
  return { text: `${noun.charAt(0).toUpperCase()}${noun.slice(1)} ${own}`, detail: parent?.text };
}

async function labelRecords(desk: Desk, resource: Resource, ids: readonly Id[]): Promise<Map<string, Label>> {
  const { model } = desk.engine;
  const records =
    ids.length === 0 ? [] : await readSome(desk, resource, isAmong(resource.id.field, ids), ids.length);
  const [ref, target] = findParent(model, resource) ?? [];
  const parentOf = (values: Values): Id[] => [(ref && values[ref.name]) ?? []].flat() as Id[];
  const parents = target && (await labelRecords(desk, target, records.flatMap(parentOf)));
  return new Map(
    records.map((values) => [
      String(idOf(resource, values)),
      toLabel(model, resource, values, parents?.get(parentOf(values).join())),
    ]),
  );
}

/** People, and operators who are people, are known by their addresses. */
async function labelActors(desk: Desk, actors: readonly string[]): Promise<Map<string, Label>> {
  const accounts = desk.engine.model.resources.get(ACCOUNT);
  const ids = actors.map((actor) => actor.replace(OPERATOR, "")).filter(isAccountId);
  const inDirectory = { ...desk, actor: desk.engine.system(DIRECTORY) };
  const found =
    accounts && ids.length > 0 ? await readSome(inDirectory, accounts, isAmong("id", ids), ids.length) : [];
  return new Map(
    actors.map((actor) => {
      const id = actor.replace(OPERATOR, "");
      const name = (found.find((account) => account.id === id)?.email ?? id) as string;
      return [actor, { text: id === actor ? name : `${name} (operator)` }];
    }),
  );
}

/** In the order of `refs`, with null for what is not there. */
export async function readLabels(
  desk: Desk,
  refs: readonly (readonly [resource: string, id: string])[],
): Promise<(Label | null)[]> {
  const found = new Map<string, Map<string, Label>>();
  for (const name of new Set(refs.map(([resource]) => resource))) {
    const texts = refs.flatMap(([resource, id]) => (resource === name ? [id] : []));
    const resource = desk.engine.model.resources.get(name);
    if (name === ACTORS) found.set(name, await labelActors(desk, texts));
    else if (resource !== undefined && isBrowsable(resource))
      found.set(
        name,
        await labelRecords(
          desk,
          resource,
          texts.flatMap((one) => readId(resource, one) ?? []),
        ),
      );
  }
  return refs.map(([resource, id]) => found.get(resource)?.get(id) ?? null);
}
