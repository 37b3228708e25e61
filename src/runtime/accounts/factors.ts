// The second factor: an authenticator's codes, and recovery codes. Each works once.
import { Secret, TOTP } from "otpauth";
import { FACTOR } from "../../core/model/accounts.js";
import { Refusal } from "../../core/model/errors.js";
import type { Values } from "../../core/model/value.js";
import { randomText } from "../../core/values/random.js";
import { hashSecret } from "../auth/credentials.js";
import { Book } from "../engine/books.js";
import type { Work } from "../engine/work.js";
import { schemeOf, textOf, type Request } from "./flow.js";
import { forgetGuesses, settleGuess } from "./throttle.js";

export function drawFactor(issuer: string, label: string): { readonly secret: string; readonly uri: string } {
  const totp = new TOTP({ issuer, label, secret: new Secret({ size: 20 }) });
  return { secret: totp.secret.base32, uri: totp.toString() };
}

/** 120 bits, so a fast hash will do. */
export function drawRecoveryCode(): string {
  return Array.from({ length: 4 }, () => randomText(6, "0123456789abcdefghjkmnpqrstvwxyz")).join("-");
}

function tidy(code: string): string {
  return code.replace(/[\s-]/g, "").toLowerCase();
}

export function hashRecoveryCode(code: string): string {
  return hashSecret(tidy(code));
}

/** The period that the code is for, if that is within one of the present and later than the last that was used. */
export function findStep({ now }: Work, factor: Values, code: string): number | undefined {
  const totp = new TOTP({ secret: Secret.fromBase32(factor.secret as string) });
  const token = tidy(code);
  const drift = /^\d{6}$/.test(token) ? totp.validate({ token, timestamp: now, window: 1 }) : null;
  const step = drift === null ? -1 : totp.counter({ timestamp: now }) + drift;
  return step > ((factor.step ?? -1) as number) ? step : undefined;
}

/** Spends the request's `otp`. Tells whether the account has a second factor, or gives the refusal. */
export async function challenge(work: Work, request: Request, account: Values): Promise<boolean | Refusal> {
  const factors = new Book(work, FACTOR);
  const factor = schemeOf(work.model).totp && (await factors.get(account.id));
  if (factor?.step === undefined) return false;
  const code = textOf(request, "otp");
  if (code === undefined)
    return new Refusal("otp_required", "This account has a second factor. Send its code as otp.");
  const [target, recovery] = [["otp", account.id as string] as const, (factor.recovery ?? []) as string[]];
  if (recovery.includes(hashRecoveryCode(code))) {
    await factors.change(factor, { recovery: recovery.filter((one) => one !== hashRecoveryCode(code)) });
    await forgetGuesses(work, target);
    return true;
  }
  const step = findStep(work, factor, code);
  if (!(await settleGuess(work, request, target, step !== undefined)))
    return new Refusal("otp_required", "The code is not right, or has been used.");
  await factors.change(factor, { step });
  return true;
}
