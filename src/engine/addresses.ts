import type { Violation } from "../model/errors.js";
import { isObject, type Json } from "../model/json.js";
import type { Operation, Resource } from "../model/resource.js";
import type { AddressGuard } from "../net/address-guard.js";
import { hasFormat, WEBHOOK_URL } from "../values/formats.js";

/** The webhook URLs in a body that the guard refuses. It may wait on DNS, so it runs before the transaction. */
export async function checkAddresses(
  guard: AddressGuard,
  resource: Resource,
  operation: Operation,
  body: Json,
): Promise<Violation[]> {
  const violations: Violation[] = [];
  for (const [name, url] of isObject(body) ? Object.entries(body) : []) {
    const type = (operation.input.get(name) ?? resource.fields.get(name))?.type;
    if (type?.kind !== "string" || type.format !== WEBHOOK_URL || typeof url !== "string") continue;
    const detail = hasFormat(WEBHOOK_URL, url) ? await guard.findProblem(url) : undefined;
    if (detail !== undefined) violations.push({ path: [name], code: "address", detail });
  }
  return violations;
}
