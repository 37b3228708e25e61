// Holds each webhook-url to the address guard when it is written. Every connection is checked again.
import { refuseInput, type Violation } from "../../core/model/errors.js";
import { getOwn, isObject, type Path } from "../../core/model/json.js";
import { once } from "../../core/model/once.js";
import { takesFields } from "../../core/model/operation-kinds.js";
import type { Field, Fields, Value, ValueType } from "../../core/model/value.js";
import { someType, visitValue } from "../../core/model/walk.js";
import type { AddressGuard } from "../net/address-guard.js";
import { hasFormat, WEBHOOK_URL } from "../../core/values/formats.js";
import { MOST_VIOLATIONS } from "../../core/values/read.js";
import type { RecordCall } from "./call.js";
import type { Change } from "./work.js";

/** One request must not keep the resolver busy. */
const MOST_HOSTS_RESOLVED = 16;

type Found = [url: string, path: Path];

function isUrl(type: ValueType): boolean {
  return type.kind === "string" && type.format === WEBHOOK_URL;
}

const listUrlFields = once((fields: Fields): readonly Field[] =>
  [...fields.values()].filter(({ type }) => someType(type, isUrl)),
);

function findUrls(fields: Fields, values: Value | undefined): Found[] {
  const found: Found[] = [];
  for (const { name, type } of listUrlFields(fields)) {
    visitValue(
      type,
      (isObject(values) ? getOwn(values, name) : undefined) ?? null,
      [name],
      (partType, part, path) => {
        if (isUrl(partType) && typeof part === "string" && hasFormat(WEBHOOK_URL, part))
          found.push([part, path]);
      },
    );
  }
  return found;
}

/** The call's violations, with the webhook URLs in its body that the guard refuses. Nothing if it has no URL. It may wait on DNS. */
export function checkAddresses(guard: AddressGuard, call: RecordCall): Promise<Violation[]> | undefined {
  const { operation, selection, body, violations = [] } = call;
  const own = takesFields(operation) ? findUrls(selection.resource.fields, body) : [];
  const found = findUrls(operation.input, body).concat(own);
  return found.length === 0
    ? undefined
    : findRefused(guard, found).then((refused) => [...violations, ...refused]);
}

async function findRefused(guard: AddressGuard, found: readonly Found[]): Promise<Violation[]> {
  const violations: Violation[] = [];
  const hosts = new Map<string, string[]>();
  const resolve = async (host: string): Promise<string[]> => {
    if (!hosts.has(host) && hosts.size < MOST_HOSTS_RESOLVED) hosts.set(host, await guard.resolve(host));
    return hosts.get(host) ?? [];
  };
  for (const [url, path] of found) {
    const detail = await guard.findProblem(url, resolve);
    if (detail !== undefined && violations.push({ path, code: "address", detail }) >= MOST_VIOLATIONS) break;
  }
  return violations;
}

/** Refuses a change that stores a new URL, wherever that came from. It is in the transaction, so it resolves no name. */
export function checkStoredAddresses(
  guard: AddressGuard,
  { resource, before, after }: Change,
  own: boolean,
): void {
  const found = findUrls(resource.fields, after);
  if (found.length === 0) return;
  const old = new Set(findUrls(resource.fields, before).map(([url]) => url));
  for (const [url, path] of found) {
    const detail = old.has(url) ? undefined : guard.findPlainProblem(url);
    if (detail === undefined) continue;
    const place = own
      ? { path, detail }
      : { path: [], detail: `cannot be applied: ${[resource.name, ...path].join(".")} ${detail}` };
    throw refuseInput([{ ...place, code: "address" }], resource.name);
  }
}
