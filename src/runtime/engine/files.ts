// Counts the uses of files in the commit that changes them, and holds a tenant to its quota.
import { Refusal, Unavailable } from "../../core/model/errors.js";
import { filesIn, identifyFile, listFileFields, listFiles, type StoredFile } from "../../core/model/files.js";
import type { Limits } from "../../core/model/limits.js";
import type { Resource } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { formatSize } from "../../core/values/units.js";
import { addToTotal, changeUses } from "../../store/files/ledger.js";
import type { Change, Work } from "./work.js";

export function refuseStorage({ storage }: Limits): Refusal {
  const detail = `would bring the tenant's files to more than ${formatSize(storage)} (limits.storage)`;
  return new Refusal("body_too_large", `The request ${detail}.`, {
    violations: [{ path: [], code: "storage", detail }],
  });
}

export function touchesFiles({ resource }: Pick<Change, "resource">): boolean {
  return listFileFields(resource).length > 0;
}

/** `after`, in which a new file gives way to an equal one that its field has already, so that it is no change. */
export function keepEqualFiles(resource: Resource, before: Values, after: Values): Values {
  let values = after;
  for (const { name, type } of listFileFields(resource)) {
    if (after[name] === undefined || after[name] === before[name]) continue;
    const stored = filesIn(before[name]);
    const keys = new Set(stored.map(({ key }) => key));
    const equal = new Map(stored.map((one) => [identifyFile(one), one]));
    const files = filesIn(after[name]).map((one) =>
      keys.has(one.key) ? one : (equal.get(identifyFile(one)) ?? one),
    );
    values = { ...values, [name]: type.kind === "array" ? files : files[0] };
  }
  return values;
}

/** `changes` are those of rows, which may outlast their records. */
export async function countUses(
  { sql, tenant, model }: Work,
  changes: readonly Pick<Change, "resource" | "before" | "after">[],
): Promise<void> {
  const moved = new Map<string, [StoredFile, number]>();
  const note = (file: StoredFile, step: number): unknown =>
    moved.set(file.key, [file, (moved.get(file.key)?.[1] ?? 0) + step]);
  for (const { resource, before, after } of changes) {
    for (const file of listFiles(resource, before)) note(file, -1);
    for (const file of listFiles(resource, after)) note(file, 1);
  }
  let bytes = 0;
  for (const [file, change] of moved.values()) {
    if (change === 0) continue;
    const uses = await changeUses(sql, tenant, file, change);
    if (uses === undefined && change > 0) throw new Unavailable("An upload was given up before its commit.");
    if (uses === 0) bytes -= file.size;
    else if (uses === change) bytes += file.size;
  }
  const total = bytes === 0 ? 0 : await addToTotal(sql, tenant, bytes);
  if (bytes > 0 && total > model.limits.storage) throw refuseStorage(model.limits);
}
