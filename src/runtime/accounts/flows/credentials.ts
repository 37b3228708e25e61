// Changing a password or an address.
import { ACCOUNT, FACTOR, foldAddress } from "../../../core/model/accounts.js";
import { Refusal } from "../../../core/model/errors.js";
import { Book } from "../../engine/books.js";
import { addressTaken, endLogins, findAccount, inSoleTenant, isUnused, prove } from "../accounts.js";
import { announce, look, type Outcome, type Plan, type Request } from "../flow.js";
import { spreadAddress } from "../memberships.js";
import { hashNewPassword } from "../passwords.js";
import { findHolder, reauthenticate } from "../sessions.js";
import { forgetGuesses } from "../throttle.js";
import { badToken, countAsking, dropTokens, findClaim, mailNotice, mailTaken, mailToken } from "../tokens.js";

/** It opens no session, so a second factor is still asked for. */
export async function reset(request: Request): Promise<Plan> {
  const { account: seen } = await look(request, (work) => findClaim(work, request, "reset"));
  const password = await hashNewPassword(request, "password", seen.email);
  return {
    across: inSoleTenant(request, seen),
    async commit(work, tenant): Promise<undefined> {
      const { account } = await findClaim(work, request, "reset");
      await endLogins(work, account);
      await prove([work, tenant], request, account, { changes: { password } });
      mailNotice(work, account, "password");
    },
  };
}

export async function changePassword(request: Request): Promise<Plan> {
  const password = await hashNewPassword(request, "new_password", request.actor.caller.claims.email ?? "");
  return {
    commit: await reauthenticate(request, async (work, { account, session }) => {
      await endLogins(work, account, session.id as string);
      mailNotice(work, await announce(work, request, account, { password }), "password");
      return undefined;
    }),
  };
}

export async function override(request: Request): Promise<Plan> {
  const { email, password: sent, remove_totp } = request.input;
  const password = sent === undefined ? undefined : await hashNewPassword(request, "password", email);
  return {
    async commit(work): Promise<undefined> {
      const account = await findAccount(work, email);
      if (account === undefined || isUnused(account))
        throw new Refusal("not_found", "This address has no account.");
      await endLogins(work, account);
      await forgetGuesses(work, ["otp", account.id as string]);
      if (remove_totp === true) await new Book(work, FACTOR).drop([account]);
      mailNotice(work, await announce(work, request, account, { password }), "password");
    },
  };
}

/** It answers alike whether or not the new address is taken. */
export async function changeEmail(request: Request): Promise<Plan> {
  const { email } = request.input;
  return {
    commit: await reauthenticate(request, async (work, { account }) => {
      await countAsking(work, request);
      const other = await findAccount(work, email);
      await announce(work, request, account);
      const isTaken = other !== undefined && other.id !== account.id && !isUnused(other);
      await (isTaken ? mailTaken(work, other) : mailToken(work, "confirm", account, { email }));
      return undefined;
    }),
  };
}

/** It takes the account's session too, so that nobody is tricked into giving their address to a stranger's account. */
export function confirm(request: Request): Plan {
  return {
    async commit(work): Promise<Outcome> {
      const { token, account } = await findClaim(work, request, "confirm");
      if ((await findHolder(work, request)).account.id !== account.id) throw badToken();
      const other = await findAccount(work, token.email);
      if (other !== undefined && other.id !== account.id) {
        if (!isUnused(other)) return addressTaken();
        await new Book(work, ACCOUNT).drop([other]);
      }
      await dropTokens(work, account);
      const changes = {
        email: token.email,
        address: foldAddress(token.email as string),
        verified_at: work.now,
      };
      await announce(work, request, account, changes);
      // An address that was never proved hears nothing, so the new one does.
      mailNotice(work, account.verified_at === undefined ? { ...account, ...changes } : account, "address");
      return undefined;
    },
    after: (): Promise<void> => spreadAddress(request.engine, request.actor.caller.id),
  };
}
