import { hashSecret } from "../../runtime/auth/credentials.js";
import { checkName, issueKey } from "../../runtime/auth/keyring.js";
import { computeFields } from "../../runtime/engine/assign.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { checkRefs, listRefs } from "../../runtime/engine/refs.js";
import { sharing } from "../../runtime/engine/invariants.js";
import { saveRecord } from "../../runtime/engine/save.js";
import { settle } from "../../runtime/engine/settle.js";
import type { Change, Work } from "../../runtime/engine/work.js";
import { accountsOf } from "../../core/model/accounts.js";
import { DEFAULT_TENANT } from "../../core/model/auth.js";
import { Refusal, SpecFault, type Violation } from "../../core/model/errors.js";
import { bareOperation, creationOf } from "../../core/model/operations.js";
import { idOf, type Operation, type Resource } from "../../core/model/resource.js";
import { findKey } from "../../store/keys.js";
import { blame, locate, type Blamer } from "./mistakes.js";
import { Reservations } from "./numbers.js";
import { addPeople, hashPasswords } from "./people.js";
import type { Seed, SeedRecord } from "./read.js";

export interface SeedOptions {
  /** Default: the file's, else the one `tenant` of the accounts, else `default`. */
  readonly tenant?: string;
  /** False leaves the keys out. A secret can belong to only one tenant. */
  readonly keys?: boolean;
}

/** How many were added, and how many were there already. */
export interface Seeded {
  readonly tenant: string;
  readonly records: number;
  readonly keys: number;
  /** Absent if the seed has none. */
  readonly people?: number;
  readonly skipped: number;
}

function refsOf({ resource, values }: SeedRecord): ReturnType<typeof listRefs> {
  return [...resource.fields.values()].flatMap(({ name, type }) => listRefs(type, values[name], [name]));
}

/** The file's order, but each record after those that it points to, where no circle prevents that. */
function sortByRefs(records: readonly SeedRecord[]): SeedRecord[] {
  const nameOf = (resource: string, id: unknown): string => JSON.stringify([resource, id]);
  const byId = new Map(
    records.map((one) => [nameOf(one.resource.name, one.values[one.resource.id.field]), one]),
  );
  const [met, sorted] = [new Set<SeedRecord>(), new Set<SeedRecord>()];
  const waiting = records.toReversed();
  for (let record = waiting.pop(); record !== undefined; record = waiting.pop()) {
    if (met.has(record)) sorted.add(record);
    else {
      met.add(record);
      const targets = refsOf(record).flatMap(({ to, id }) => byId.get(nameOf(to, id)) ?? []);
      waiting.push(record, ...targets.filter((target) => !met.has(target)));
    }
  }
  return [...sorted];
}

/** Stands for `create` under a name of its own, which emits no event. */
function seedingOf(resource: Resource): Operation {
  return bareOperation(resource.name, creationOf(resource).kind, "$seed");
}

/** It is settled before any is added, so that none is taken for another of the same seed. */
async function listAbsent(
  work: Work,
  records: readonly SeedRecord[],
  reserved: Reservations,
): Promise<SeedRecord[]> {
  const absent: SeedRecord[] = [];
  for (const record of records) {
    const { resource, identifiedBy, values } = record;
    const [found] = await work.records.where(resource, sharing(identifiedBy, values), 1);
    if (found === undefined) absent.push(record);
    else reserved.skip(resource, found.values);
  }
  return absent;
}

async function addRecord(
  work: Work,
  { resource, values: given }: SeedRecord,
  reserved: Reservations,
): Promise<void> {
  const create = creationOf(resource);
  const defaults = [...create.input.values()].flatMap(({ name, default: fallback }) =>
    fallback?.kind === "literal" ? [[name, fallback.value] as const] : [],
  );
  const variables = { ...work.variables, input: { ...Object.fromEntries(defaults), ...given } };
  const self = { ...(await reserved.draft(resource, given, variables)), ...given };
  const open = new Map([...create.set].filter(([name]) => !(name in given)));
  const computed = await computeFields(work, resource.fields, open, { ...variables, self, next: self });
  const { values } = await saveRecord(work, resource, seedingOf(resource), undefined, {
    ...self,
    ...computed,
  });
  reserved.skip(resource, values, given);
}

/** Invariants wait for all the records, as some hold only of several together. */
async function checkInvariants(
  work: Work,
  seed: Blamer,
  added: ReadonlyMap<SeedRecord, Change>,
): Promise<void> {
  try {
    await settle(work, [...added.values()]);
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof SpecFault)) throw error;
    // Once more, one by one, to find the line.
    for (const [{ resource, at }, change] of added) {
      await settle(work, [change], { resource, id: idOf(resource, change.after ?? {}) }).catch(
        (own: unknown) => {
          throw blame(seed, own, at);
        },
      );
    }
    throw error;
  }
}

/** Gives those that were not there. */
export async function addRecords(
  work: Work,
  offered: readonly SeedRecord[],
  seed: Blamer,
): Promise<SeedRecord[]> {
  const added = new Map<SeedRecord, Change>();
  const findDangling = async (records: readonly SeedRecord[]): Promise<ReturnType<typeof locate>> => {
    const mistakes = [];
    for (const record of records) {
      const violations: Violation[] = [];
      await checkRefs(work, refsOf(record), false, violations);
      mistakes.push(...locate(violations, record.at));
    }
    return mistakes;
  };
  const reserved = new Reservations(work);
  const absent = await listAbsent(work, offered, reserved);
  reserved.reserve(absent);
  for (const record of sortByRefs(absent)) {
    try {
      const first = work.changes.length;
      await addRecord(work, record, reserved);
      const change = work.changes[first];
      if (change !== undefined) added.set(record, change);
    } catch (error) {
      // An expression that follows a ref to nothing fails, and then the ref is the mistake.
      const dangling = error instanceof SpecFault ? await findDangling([record]) : [];
      throw dangling.length > 0 ? seed.blame(dangling) : blame(seed, error, record.at);
    }
  }
  await reserved.flush();
  const dangling = await findDangling([...added.keys()]);
  if (dangling.length > 0) throw seed.blame(dangling);
  await checkInvariants(work, seed, added);
  return [...added.keys()];
}

async function addKeys(work: Work, seed: Seed): Promise<number> {
  const { sql, model, tenant, now } = work;
  let added = 0;
  for (const key of seed.keys) {
    // A revoked key is still stored, so seeding does not bring it back.
    const stored = await findKey(sql, "hash", hashSecret(key.secret));
    if (stored !== undefined && stored.tenant !== tenant)
      throw seed.blame([{ at: key.at, message: `The tenant ${stored.tenant} has a key with this secret.` }]);
    if (stored === undefined) await issueKey(sql, model, { ...key, tenant }, now + added++);
  }
  return added;
}

/**
 * Adds the records, keys and people that the tenant does not have yet, in one commit that emits no events.
 * A mistake rejects with a `SpecError`, and nothing is added.
 *
 * @example
 * await applySeed(service.engine, loadSeed(service.model, "seed.yaml"), { tenant: "acme" });
 */
export async function applySeed(engine: Engine, parsed: Seed, options: SeedOptions = {}): Promise<Seeded> {
  // It may have been checked against the model before that had its settings.
  const own = parsed.records.map((one) => ({
    ...one,
    resource: engine.model.resources.get(one.resource.name) ?? one.resource,
  }));
  const seed = { ...parsed, records: own };
  const usual = seed.tenant ?? accountsOf(engine.model.auth)?.tenant ?? DEFAULT_TENANT;
  const { tenant = usual, keys: withKeys = true } = options;
  checkName("tenant", tenant);
  const offered = seed.records.length + seed.people.length + (withKeys ? seed.keys.length : 0);
  const hashes = await hashPasswords(engine, seed);
  const add = async (work: Work, directory = work): Promise<Seeded> => {
    // A commit across has the limits of a request, and a seed has none.
    work.meter.close();
    const joined = await addPeople(engine, [work, directory], seed, hashes);
    const profiles = new Set(joined.profiles);
    const added = await addRecords(work, [...profiles, ...joined.records], seed);
    const records = added.filter((record) => !profiles.has(record)).length;
    const keys = withKeys ? await addKeys(work, seed) : 0;
    const people = seed.people.length > 0 ? joined.added : undefined;
    return { tenant, records, keys, people, skipped: offered - records - keys - joined.added };
  };
  try {
    const actor = engine.system(tenant);
    return await (seed.people.length > 0 ? engine.commitAcross(actor, add) : engine.write(actor, add));
  } catch (error) {
    throw blame(seed, error, ["records"]);
  }
}
