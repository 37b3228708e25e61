import { randomUUID } from "node:crypto";
import { Refusal, refuseInput } from "../../core/model/errors.js";
import { mustGet } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { SOLE_ID, type IdRule, type Resource } from "../../core/model/resource.js";
import type { Id, Value } from "../../core/model/value.js";
import { drawNumber } from "../../store/counters.js";
import { missing } from "../../core/values/violations.js";
import { createOrderedIds } from "../../core/values/ordered-ids.js";
import { BASE_62, createId, randomText } from "../../core/values/random.js";
import type { Work } from "./work.js";

/** With this many random bits, a repeat is not worth a query. */
const SAFE_BITS = 95;

const orderedIdsOf = once(({ alphabet = BASE_62, length = 24 }: IdRule) =>
  createOrderedIds(alphabet, length),
);

/** An id that no record of the resource has. */
export async function drawId(work: Work, resource: Resource): Promise<Id> {
  const { kind, prefix, alphabet, length } = resource.id;
  if (kind === "uuid") return prefix + randomUUID();
  if (kind === "single") {
    if ((await work.records.getAsStored(resource, SOLE_ID)) === undefined) return SOLE_ID;
    throw new Refusal("already_exists", `The tenant has its one ${resource.name} already.`);
  }
  const field = mustGet(resource.fields, resource.id.field);
  if (kind === "random" && alphabet === undefined && length === undefined) return createId(prefix);
  for (;;) {
    let id: string;
    if (kind === "ordered") id = prefix + orderedIdsOf(resource.id)();
    else if (field.counter === undefined) {
      id = prefix + randomText(length ?? 24, alphabet);
      if ((length ?? 24) * Math.log2((alphabet ?? BASE_62).length) >= SAFE_BITS) return id;
    } else {
      const number = await drawNumber(work.sql, work.tenant, resource, field, field.counter, {});
      if (field.type.kind === "integer") return number;
      id = prefix + String(number).padStart(length ?? 0, "0");
    }
    if ((await work.records.get(resource, id)) === undefined) return id;
  }
}

/** Refuses an id, chosen by a client or a default, that no path could name. */
export function checkId({ name, id: { field } }: Resource, id: Value | undefined): void {
  if (id === undefined) throw refuseInput([missing([field])], name);
  if (id === "." || id === "..")
    throw refuseInput([{ path: [field], code: "format", detail: "must not be only dots" }], name);
}
