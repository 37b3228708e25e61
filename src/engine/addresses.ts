import type { Violation } from "../model/errors.js";
import type { Eventual } from "../model/eventual.js";
import { getOwn, isList, isObject, type Json, type Path } from "../model/json.js";
import { once } from "../model/once.js";
import type { Operation, Resource } from "../model/resource.js";
import type { Field, Fields, ValueType } from "../model/value.js";
import type { AddressGuard } from "../net/address-guard.js";
import { hasFormat, WEBHOOK_URL } from "../values/formats.js";

/** One request must not keep the resolver busy. The rest are still checked at every connection. */
const MOST_CHECKED = 16;

type Found = [url: string, path: Path];

function holdsUrl(type: ValueType): boolean {
  if (type.kind === "object") return listUrlFields(type.fields).length > 0;
  return type.kind === "array" ? holdsUrl(type.items) : type.kind === "string" && type.format === WEBHOOK_URL;
}

const listUrlFields = once((fields: Fields): readonly Field[] =>
  [...fields.values()].filter(({ type }) => holdsUrl(type)),
);

function findInFields(fields: Fields, body: Json | undefined, path: Path, found: Found[]): void {
  if (!isObject(body)) return;
  for (const { name, type } of listUrlFields(fields))
    findUrls(type, getOwn(body, name), [...path, name], found);
}

function findUrls(type: ValueType, value: Json | undefined, path: Path, found: Found[]): void {
  if (type.kind === "object") findInFields(type.fields, value, path, found);
  else if (type.kind === "array" && isList(value))
    value.forEach((item, index) => findUrls(type.items, item, [...path, index], found));
  else if (type.kind === "string" && type.format === WEBHOOK_URL && typeof value === "string")
    if (hasFormat(WEBHOOK_URL, value)) found.push([value, path]);
}

/** The webhook URLs in a body that the guard refuses. It may wait on DNS, so it runs before the transaction. */
export function checkAddresses(
  guard: AddressGuard,
  resource: Resource,
  operation: Operation,
  body: Json,
): Eventual<Violation[]> {
  const found: Found[] = [];
  if (operation.kind === "create" || operation.kind === "update")
    findInFields(resource.fields, body, [], found);
  findInFields(operation.input, body, [], found);
  return found.length === 0 ? [] : findRefused(guard, found);
}

async function findRefused(guard: AddressGuard, found: readonly Found[]): Promise<Violation[]> {
  const violations: Violation[] = [];
  for (const [url, path] of found.slice(0, MOST_CHECKED)) {
    const detail = await guard.findProblem(url);
    if (detail !== undefined) violations.push({ path, code: "address", detail });
  }
  return violations;
}
