// The people of a seed: their accounts, their memberships, and the refs that name them by address.
import {
  ACCOUNT,
  copiedToProfile,
  DIRECTORY,
  foldAddress,
  MEMBER,
  profilesOf,
} from "../../core/model/accounts.js";
import { Refusal } from "../../core/model/errors.js";
import type { Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { bareOperation } from "../../core/model/operations.js";
import type { Resource } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { mapValue } from "../../core/model/walk.js";
import { readProfile } from "../../runtime/accounts/memberships.js";
import { Book } from "../../runtime/engine/books.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { rolesOf } from "../../runtime/engine/members.js";
import type { Work } from "../../runtime/engine/work.js";
import { addAccount, findUsedAccount, hashGiven } from "./accounts.js";
import { blame } from "./mistakes.js";
import type { Seed, SeedPerson, SeedRecord } from "./read.js";

export function toProfile(
  model: Model,
  resource: Resource,
  account: Values,
  member: Values,
  given: Values,
  at: Path,
): SeedRecord {
  const values = { ...given, ...copiedToProfile(model, account, rolesOf(member)) };
  return { resource, values, identifiedBy: [resource.id.field], at };
}

/** Hashing is slow, so it comes before the commit, and only for those who have no account. */
export async function hashPasswords(engine: Engine, seed: Seed): Promise<Map<SeedPerson, string>> {
  const hashes = new Map<SeedPerson, string>();
  for (const person of seed.people) {
    const { email, password, at } = person;
    if (password === undefined) continue;
    if (await engine.read(engine.system(DIRECTORY), (work) => findUsedAccount(work, email))) continue;
    try {
      hashes.set(person, await hashGiven(engine, email, password));
    } catch (error) {
      throw blame(seed, error, at);
    }
  }
  return hashes;
}

function nameByIds(record: SeedRecord, profiles: Resource, ids: ReadonlyMap<string, string>): SeedRecord {
  const values = { ...record.values };
  for (const { name, type } of record.resource.fields.values()) {
    const value = values[name];
    if (value === undefined) continue;
    values[name] = mapValue(type, value, [], {
      leaf: (own, part) =>
        own.kind === "ref" && own.to === profiles.name && typeof part === "string"
          ? (ids.get(foldAddress(part)) ?? part)
          : part,
    });
  }
  return { ...record, values };
}

export interface Joined {
  /** How many were no members before. */
  readonly added: number;
  readonly profiles: readonly SeedRecord[];
  /** The seed's own, with ids in place of addresses. */
  readonly records: readonly SeedRecord[];
}

export async function addPeople(
  engine: Engine,
  [work, directory]: readonly [Work, Work],
  seed: Seed,
  hashes: ReadonlyMap<SeedPerson, string>,
): Promise<Joined> {
  const [members, resource] = [new Book(work, MEMBER), profilesOf(engine.model)];
  const [ids, profiles] = [new Map<string, string>(), new Array<SeedRecord>()];
  let added = 0;
  for (const person of seed.people) {
    const { email, roles, at } = person;
    const given = {
      email,
      password: hashes.get(person),
      profile: readProfile({ engine, input: person.profile }),
    };
    const account =
      (await findUsedAccount(directory, email)) ??
      (await addAccount(directory, given, bareOperation(ACCOUNT, "create", "$seed")));
    ids.set(foldAddress(email), account.id as string);
    const present = await members.get(account.id);
    const member = present ?? { id: account.id, email: account.email, roles: [...roles] };
    if (resource !== undefined)
      profiles.push(toProfile(work.model, resource, account, member, person.profile, [...at, "profile"]));
    if (present !== undefined) continue;
    // Whoever registered it may be a stranger, and would get these roles.
    if (account.verified_at === undefined) {
      const unproved = new Refusal("invalid_state", "An account has this address, and has not verified it.");
      throw blame(seed, unproved, [...at, "email"]);
    }
    await members.add(member, bareOperation(MEMBER, "create", "$seed"));
    added++;
  }
  const resolve = (record: SeedRecord): SeedRecord => (resource ? nameByIds(record, resource, ids) : record);
  return { added, profiles: profiles.map(resolve), records: seed.records.map(resolve) };
}
