import { Unavailable } from "../../core/model/errors.js";
import type { Resource } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { noteUse } from "../../store/directory.js";
import type { Engine } from "../engine/engine.js";

const GRAIN_MS = 60_000;

/** Keeps a credential's `last_used_at` up to the minute, and gives it. No request waits for that. */
export function recordUse(
  { database, clock, observe }: Engine,
  resource: Resource,
  tenant: string,
  record: Values,
): number {
  const [now, last = 0] = [clock.now(tenant), record.last_used_at as number | undefined];
  if (now - last < GRAIN_MS) return last;
  database
    .write((sql) => noteUse(sql, resource, { tenant, id: record.id as string }, now), tenant)
    .catch((error: unknown) => {
      if (!(error instanceof Unavailable)) observe({ kind: "fault", during: "noting a last use", error });
    });
  return now;
}
