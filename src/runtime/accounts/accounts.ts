// An account's life: it is registered, its address is proved, and its credentials end.
import { ACCOUNT, FACTOR, foldAddress, IDENTITY, SESSION } from "../../core/model/accounts.js";
import type { Caller } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Values } from "../../core/model/value.js";
import { createId } from "../../core/values/random.js";
import { Book } from "../engine/books.js";
import type { Work } from "../engine/work.js";
import { announce, schemeOf, type Request } from "./flow.js";
import { actingAs, join } from "./memberships.js";
import { forgetGuesses } from "./throttle.js";
import { dropTokens } from "./tokens.js";

export async function findAccount(work: Work, email: unknown): Promise<Values | undefined> {
  return (await new Book(work, ACCOUNT).having("address", foldAddress(email as string)))[0];
}

/** Someone has signed up, and it has not been used since. */
export function isUnused({ expires_at }: Values): boolean {
  return expires_at !== undefined;
}

/** What a new account starts as. Its id is drawn before the commit, so that it can act in a tenant. */
export function draftAccount(email: unknown): Values {
  return { id: createId("acc_"), email: email as string, address: foldAddress(email as string) };
}

export function addressTaken(): Refusal {
  const violations = [{ path: ["email"], code: "unique", detail: "is taken" }];
  return new Refusal("already_exists", "This address has an account.", { violations });
}

/** Ends the account's pending links, and its sessions but for `spared`. */
export async function endLogins(work: Work, account: Values, spared?: string): Promise<void> {
  const sessions = new Book(work, SESSION);
  await sessions.drop((await sessions.having("account", account.id)).filter(({ id }) => id !== spared));
  await dropTokens(work, account);
  await forgetGuesses(work, ["password", account.address as string], ["code", account.address as string]);
}

/** Ends every way in. Keys end with the account's `era`. */
export async function endCredentials(work: Work, account: Values): Promise<void> {
  await endLogins(work, account);
  await new Book(work, FACTOR).drop([account]);
  if (!work.model.resources.has(IDENTITY)) return;
  const identities = new Book(work, IDENTITY);
  await identities.drop(await identities.having("account", account.id));
}

/** Where all accounts share a tenant, a commit that may put one to use spans it. */
export function inSoleTenant({ engine }: Request, account: Values): Caller | undefined {
  const { tenant } = schemeOf(engine.model);
  return tenant !== undefined && account.verified_at === undefined ? actingAs(account, tenant) : undefined;
}

export async function joinSoleTenant(tenant: Work, account: Values): Promise<void> {
  if (tenant.tenant === schemeOf(tenant.model).tenant) await join(tenant, account, []);
}

export interface Proof {
  /** Whoever registered the account has proved it. Otherwise that may have been a stranger, who loses it. */
  readonly byRegistrant?: boolean;
  readonly changes?: Values;
}

/** The owner of the account's address has arrived. `tenant` is the work that `inSoleTenant` asked for. */
export async function prove(
  [directory, tenant]: readonly [Work, Work],
  request: Request,
  account: Values,
  { byRegistrant = false, changes }: Proof = {},
): Promise<Values> {
  if (account.verified_at !== undefined) return await announce(directory, request, account, changes);
  await (byRegistrant ? dropTokens(directory, account, "verify") : endCredentials(directory, account));
  const proved = await announce(directory, request, account, {
    ...(!byRegistrant && { password: undefined, era: (account.era as number) + 1 }),
    verified_at: directory.now,
    expires_at: undefined,
    ...changes,
  });
  if (isUnused(account)) await joinSoleTenant(tenant, proved);
  return proved;
}
