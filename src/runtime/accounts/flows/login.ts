// Logging in and out.
import { foldAddress, SESSION, TOKEN } from "../../../core/model/accounts.js";
import { Refusal, refuseInput } from "../../../core/model/errors.js";
import type { Values } from "../../../core/model/value.js";
import { missing } from "../../../core/values/violations.js";
import { Book } from "../../engine/books.js";
import type { Work } from "../../engine/work.js";
import { findAccount, inSoleTenant, prove } from "../accounts.js";
import { challenge } from "../factors.js";
import {
  announce,
  look,
  schemeOf,
  textOf,
  unauthenticated,
  type Flow,
  type Outcome,
  type Plan,
  type Request,
} from "../flow.js";
import { isPassword } from "../passwords.js";
import { sessionCookie, findHolder, openSession } from "../sessions.js";
import { checkGuess, forgetGuesses, settleGuess } from "../throttle.js";
import { countAsking, findClaim, mailToken, toClaim, type Claim, type TokenPurpose } from "../tokens.js";

export async function logIn(request: Request): Promise<Plan> {
  const email = textOf(request, "email") ?? "";
  const target = ["password", foldAddress(email)] as const;
  const seen = await look(request, (work) =>
    checkGuess(work, request, target).then(() => findAccount(work, email)),
  );
  const right = await isPassword(request, seen?.password, textOf(request, "password") ?? "");
  return {
    async commit(work): Promise<Outcome> {
      const account = await findAccount(work, email);
      const isUsable = account?.verified_at !== undefined || schemeOf(work.model).verify === "optional";
      const passes = await settleGuess(
        work,
        request,
        target,
        right && isUsable && account?.password === seen?.password,
      );
      if (!passes || account === undefined)
        return unauthenticated("The address or the password is not right.");
      const second = await challenge(work, request, account);
      if (second instanceof Refusal) return second;
      return await openSession(work, request, await announce(work, request, account), second);
    },
  };
}

/** Mails a link if the address has an account, and answers alike if not. */
export function askForLink(purpose: TokenPurpose): Flow {
  return (request) => ({
    async commit(work): Promise<undefined> {
      await countAsking(work, request);
      const account = await findAccount(work, request.input.email);
      if (account !== undefined) await mailToken(work, purpose, await announce(work, request, account));
    },
  });
}

/** The link stays good until the second factor has passed too. */
async function enter(
  works: readonly [Work, Work],
  request: Request,
  { token, account }: Claim,
): Promise<Outcome> {
  const [work] = works;
  const second = await challenge(work, request, account);
  if (second instanceof Refusal) return second;
  await new Book(work, TOKEN).drop([token]);
  await forgetGuesses(work, ["code", account.address as string]);
  const proved = await prove(works, request, account, {
    byRegistrant: request.actor.caller.id === account.id,
  });
  return await openSession(work, request, proved, second);
}

async function findCode(work: Work, email: string): Promise<Claim | undefined> {
  const tokens = await new Book(work, TOKEN).having("account", (await findAccount(work, email))?.id);
  return await toClaim(
    work,
    tokens.find(({ code }: Values) => code !== undefined),
    "login",
  );
}

async function redeemCode(request: Request): Promise<Plan> {
  const [email, code] = [textOf(request, "email"), textOf(request, "code")];
  if (email === undefined || code === undefined)
    throw refuseInput([missing([email !== undefined ? "code" : code !== undefined ? "email" : "token"])]);
  const target = ["code", foldAddress(email)] as const;
  const seen = await look(request, (work) =>
    checkGuess(work, request, target).then(() => findCode(work, email)),
  );
  const right = await isPassword(request, seen?.token.code, code.replace(/[\s-]/g, ""));
  return {
    across: seen && right ? inSoleTenant(request, seen.account) : undefined,
    async commit(work, tenant): Promise<Outcome> {
      const claim = await findCode(work, email);
      const passes = await settleGuess(
        work,
        request,
        target,
        right && claim?.token.code === seen?.token.code,
      );
      return passes && claim
        ? await enter([work, tenant], request, claim)
        : unauthenticated("The code is not right, or has expired.");
    },
  };
}

export async function redeem(request: Request): Promise<Plan> {
  if (request.input.token === undefined) return await redeemCode(request);
  const { account } = await look(request, (work) => findClaim(work, request, "login"));
  return {
    across: inSoleTenant(request, account),
    commit: async (work, tenant) =>
      await enter([work, tenant], request, await findClaim(work, request, "login")),
  };
}

export function logOut(request: Request): Plan {
  return {
    async commit(work): Promise<Outcome> {
      const { account, session } = await findHolder(work, request);
      await new Book(work, SESSION).drop([session]);
      await announce(work, request, account);
      return { cookie: sessionCookie(work) };
    },
  };
}
