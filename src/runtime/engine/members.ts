// What must hold of a tenant's members and invitations, whichever operation changes them.
import { isDeepStrictEqual } from "node:util";
import {
  accountsOf,
  findRolesField,
  foldAddress,
  INVITATION,
  isAccountId,
  mayGrant,
  MEMBER,
  profilesOf,
} from "../../core/model/accounts.js";
import { SYSTEM } from "../../core/model/auth.js";
import { Refusal, TooCostly } from "../../core/model/errors.js";
import { bareOperation } from "../../core/model/operations.js";
import { tenantSuspended } from "../../core/model/tenants.js";
import type { Value, Values } from "../../core/model/value.js";
import { Book } from "./books.js";
import { authorOf } from "./call.js";
import { settle } from "./settle.js";
import type { Change, Work } from "./work.js";

const MOST_INVITATIONS = 1000;

export function rolesOf(record: Values | undefined): readonly string[] {
  return (record?.roles ?? []) as string[];
}

/** A node remembers roles for a second. In that time, someone who was demoted or removed must not undo it. */
async function checkStanding(work: Work): Promise<void> {
  const { id, roles } = work.actor.caller;
  if (!isAccountId(id)) return;
  const own = work.changes.find(({ resource, before }) => resource.name === MEMBER && before?.id === id);
  const member = own?.before ?? (await new Book(work, MEMBER).get(id));
  if (member === undefined || roles.some((role) => !rolesOf(member).includes(role)))
    throw new Refusal("forbidden", "The membership of these credentials has just changed.");
}

/** For the change that a caller asked for. What a spec's effect grants is the spec's own doing. */
export async function checkGrant(work: Work, change: Change): Promise<void> {
  const [{ model }, caller] = [work, authorOf(work.actor)];
  const { resource, before, after } = change;
  if (resource.holds !== "members" && resource.holds !== "invitations") return;
  // A PUT would, for any id. People join only by the flows, which know that the account is there and has agreed.
  if (resource.holds === "members" && before === undefined)
    throw new Refusal("forbidden", "This tenant has no such member. Send an invitation.", {
      resource: resource.name,
    });
  await checkStanding(work);
  const [had, has] = [rolesOf(before), rolesOf(after)];
  const moved = [...had, ...has].filter((role) => had.includes(role) !== has.includes(role));
  // A viewer reads every tenant, and cannot pass that on.
  const { tenant: home, role: operator = "", viewer } = model.auth.operator ?? {};
  const isViewer = home === work.tenant && !caller.roles.includes(operator);
  const held = caller.roles.filter((role) => !isViewer || role !== viewer);
  if (caller.id === SYSTEM || mayGrant(model.auth, held, moved)) return;
  throw new Refusal("forbidden", "These credentials cannot give or take a role that they do not hold.", {
    resource: resource.name,
  });
}

/** In a suspended tenant. An invitation is a credential too, though it comes in by the directory. */
export function checkNobodyJoins({ actor, changes }: Work): void {
  const joins = changes.some(({ resource, before }) => resource.holds === "members" && before === undefined);
  if (joins && actor.caller.id !== SYSTEM) throw tenantSuspended();
}

export function lastOwner(owner: string, tenant: string): Refusal {
  return new Refusal(
    "last_owner",
    `The tenant ${tenant} must keep a member with the role ${owner}. Give it to another first.`,
  );
}

/** A tenant's writes run in turn, so of two owners who leave at once, the second finds that they are the last. */
export async function checkOwnerRemains(work: Work, { resource, before, after }: Change): Promise<void> {
  const owner = accountsOf(work.model.auth)?.owner;
  if (owner === undefined || !rolesOf(before).includes(owner) || rolesOf(after).includes(owner)) return;
  const left = await work.records.where(resource, { op: "has", field: "roles", value: owner }, 1);
  if (left.length === 0) throw lastOwner(owner, work.tenant);
}

/** Gives a profile its member's roles, whatever else has written there. One who has left has none. It emits no event. */
export async function copyRoles(work: Work, id: Value | undefined): Promise<void> {
  const resource = profilesOf(work.model);
  const field = findRolesField(work.model);
  if (resource === undefined || field === undefined) return;
  const profiles = new Book(work, resource.name);
  const [profile, member] = [await profiles.get(id), await new Book(work, MEMBER).get(id)];
  const roles = member === undefined && !field.required ? undefined : [...rolesOf(member)];
  if (profile === undefined || isDeepStrictEqual(profile[field.name], roles)) return;
  const first = work.changes.length;
  await profiles.change({ id }, { [field.name]: roles }, bareOperation(resource.name, "update", "$roles"));
  await settle(work, work.changes.slice(first));
}

/** A new invitation is mailed. It takes the place of others to its address, and of those that have expired. */
export async function followInvitation(work: Work, { before, after }: Change): Promise<void> {
  if (before !== undefined || after === undefined) return;
  const invitations = new Book(work, INVITATION);
  const all = await invitations.where(true);
  if (!all.some(({ id }) => id === after.id)) return;
  const email = after.email as string;
  const spent = all.filter(
    (one) =>
      one.id !== after.id &&
      ((one.expires_at as number) <= work.now || foldAddress(one.email as string) === foldAddress(email)),
  );
  if (all.length - spent.length > MOST_INVITATIONS)
    throw new TooCostly(`would leave more than ${MOST_INVITATIONS} invitations open`, INVITATION);
  await invitations.drop(spent);
  work.letters.push({ purpose: "accept", email, record: after.id as string });
}
