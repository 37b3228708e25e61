// Adding and removing a second factor.
import { FACTOR, SESSION } from "../../../core/model/accounts.js";
import { Refusal, refuseInput } from "../../../core/model/errors.js";
import { Book } from "../../engine/books.js";
import { endLogins } from "../accounts.js";
import { drawFactor, drawRecoveryCode, findStep, hashRecoveryCode } from "../factors.js";
import { announce, look, schemeOf, textOf, type Outcome, type Plan, type Request } from "../flow.js";
import { findHolder, reauthenticate } from "../sessions.js";
import { mailNotice } from "../tokens.js";

const RECOVERY_CODES = 10;

export async function startTotp(request: Request): Promise<Plan> {
  const known = await look(request, (work) => new Book(work, FACTOR).get(request.actor.caller.id));
  if (known?.step !== undefined)
    throw new Refusal("already_exists", "This account has a second factor. Remove it first.");
  return {
    commit: await reauthenticate(request, async (work, { account }) => {
      // Or a stranger who has registered an address could lock its owner out.
      if (account.verified_at === undefined && schemeOf(work.model).mail !== undefined)
        return new Refusal("forbidden", "A second factor needs a verified address.");
      const [factors, drawn] = [
        new Book(work, FACTOR),
        drawFactor(work.model.service.name, account.email as string),
      ];
      await factors.drop([account]);
      await factors.add({ id: account.id, secret: drawn.secret });
      await announce(work, request, account);
      return { value: drawn };
    }),
  };
}

export function confirmTotp(request: Request): Plan {
  const codes = Array.from({ length: RECOVERY_CODES }, drawRecoveryCode);
  return {
    async commit(work): Promise<Outcome> {
      const { account, session } = await findHolder(work, request);
      const factors = new Book(work, FACTOR);
      const factor = await factors.get(account.id);
      if (factor === undefined || factor.step !== undefined)
        throw new Refusal("invalid_state", "No second factor is waiting to be confirmed.");
      const step = findStep(work, factor, textOf(request, "otp") ?? "");
      if (step === undefined)
        throw refuseInput([{ path: ["otp"], code: "token", detail: "is not the authenticator's code" }]);
      await factors.change(factor, { step, recovery: codes.map(hashRecoveryCode) });
      await endLogins(work, account, session.id as string);
      const expires_at = Math.min(
        session.expires_at as number,
        work.now + (schemeOf(work.model).totp?.expires ?? Infinity),
      );
      await new Book(work, SESSION).change(session, {
        second_factor: true,
        last_used_at: work.now,
        expires_at,
      });
      mailNotice(work, await announce(work, request, account), "second factor");
      return { value: { recovery_codes: codes } };
    },
  };
}

export async function removeTotp(request: Request): Promise<Plan> {
  return {
    commit: await reauthenticate(request, async (work, { account }) => {
      const factors = new Book(work, FACTOR);
      const wasOn = (await factors.get(account.id))?.step !== undefined;
      await factors.drop([account]);
      if (wasOn) mailNotice(work, await announce(work, request, account), "second factor");
      return undefined;
    }),
  };
}
