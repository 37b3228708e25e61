// Makes the records of which each tenant has one, where stored refs may lead to them before anything has asked.
import { DIRECTORY } from "../../core/model/accounts.js";
import { targetsOf } from "../../core/model/walk.js";
import { readMeta, writeMeta } from "../../store/format.js";
import { listTenants } from "../../store/tenants.js";
import type { Engine } from "../../runtime/engine/engine.js";

/** In `nf_meta`: the refs to such records that are known to lead to one. */
const MARK = "singles";

/** For every tenant, once a spec has a new ref to one: a migration may have filled that in. */
export async function completeSingles(engine: Engine): Promise<void> {
  const { database, model } = engine;
  const isSingle = (name: string): boolean => model.resources.get(name)?.id.kind === "single";
  const refs = [...model.resources.values()].flatMap(({ name, fields }) =>
    [...fields.values()].flatMap((field) =>
      targetsOf(field.type)
        .filter(isSingle)
        .map((to) => `${name}.${field.name} ${to}`),
    ),
  );
  if (refs.length === 0 || (await readMeta(database.reader, MARK)) === refs.join()) return;
  for (const tenant of await listTenants(database.reader, Number.MAX_SAFE_INTEGER))
    await engine.makeSingles(tenant);
  await database.write((sql) => writeMeta(sql, MARK, refs.join()), DIRECTORY);
}
