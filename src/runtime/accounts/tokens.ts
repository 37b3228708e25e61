// What mailed links are good for.
import { ACCOUNT, foldAddress, TOKEN, type Letter, type Purpose } from "../../core/model/accounts.js";
import { refuseInput, type Refusal } from "../../core/model/errors.js";
import type { Values } from "../../core/model/value.js";
import { randomText } from "../../core/values/random.js";
import { hashSecret } from "../auth/credentials.js";
import { Book } from "../engine/books.js";
import type { Work } from "../engine/work.js";
import { networkOfRequest, schemeOf, textOf, type Request } from "./flow.js";
import { take, tooMany } from "./throttle.js";

const HOUR_MS = 3_600_000;

export const LIFETIMES = {
  verify: 24 * HOUR_MS,
  reset: HOUR_MS,
  confirm: HOUR_MS,
  login: HOUR_MS / 6,
} as const;

export type TokenPurpose = keyof typeof LIFETIMES;

/** From one network, or one inviter. */
export const MAILS_FROM_ONE = { limit: 1000, per: HOUR_MS };

/** Of one purpose, to one address. */
export const MAILS_TO_ONE = { limit: 10, per: HOUR_MS };

/** 256 bits. */
export function drawToken(): string {
  return randomText(43);
}

/** Whoever has had their ten still has a link that works, so a stranger cannot shut them out by asking. */
async function mayMail(work: Work, purpose: Purpose, email: string): Promise<boolean> {
  const per = purpose === "login" ? LIFETIMES.login : MAILS_TO_ONE.per;
  return (await take(work, ["mail", purpose, foldAddress(email)], { ...MAILS_TO_ONE, per })) === 0;
}

/** Counts a request for a mail, whether or not one will be sent. */
export async function countAsking(work: Work, request: Request): Promise<void> {
  if (request.call.visit === undefined || request.engine.trustsSenders) return;
  const wait = await take(work, ["mails", networkOfRequest(request)], MAILS_FROM_ONE);
  if (wait > 0) throw tooMany("Too many mails were asked for from this address.", wait);
}

/** Mails a link, by default to the address as it is stored. */
export async function mailToken(
  work: Work,
  purpose: TokenPurpose,
  account: Values,
  own: Values = {},
): Promise<void> {
  const email = (own.email ?? account.email) as string;
  if (schemeOf(work.model).mail === undefined || !(await mayMail(work, purpose, email))) return;
  // Each code that works is one more to hit by guessing.
  if (purpose === "login" || purpose === "confirm") await dropTokens(work, account, purpose);
  const values = { ...own, account: account.id, purpose, email, expires_at: work.now + LIFETIMES[purpose] };
  const { id } = await new Book(work, TOKEN).add(values);
  work.letters.push({ purpose, email, record: id as string, account: account.id as string });
}

export async function mailTaken(work: Work, { id, email }: Values): Promise<void> {
  if (await mayMail(work, "taken", email as string))
    work.letters.push({ purpose: "taken", email: email as string, account: id as string });
}

/** An address that nobody has proved may be a stranger's. */
export function mailNotice(work: Work, { id, email, verified_at }: Values, change: Letter["change"]): void {
  if (schemeOf(work.model).mail !== undefined && verified_at !== undefined)
    work.letters.push({ purpose: "changed", email: email as string, account: id as string, change });
}

export async function dropTokens(work: Work, account: Values, purpose?: TokenPurpose): Promise<void> {
  const tokens = new Book(work, TOKEN);
  const all = await tokens.having("account", account.id);
  await tokens.drop(all.filter((token) => (purpose ?? token.purpose) === token.purpose));
}

export function badToken(): Refusal {
  return refuseInput([
    { path: ["token"], code: "token", detail: "is not valid: it may be used up, or have expired" },
  ]);
}

export interface Claim {
  readonly token: Values;
  readonly account: Values;
}

/** A token counts only for its purpose, and while its account has the address that it went to. */
export async function toClaim(
  work: Work,
  token: Values | undefined,
  purpose: TokenPurpose,
): Promise<Claim | undefined> {
  if (token?.purpose !== purpose || (token.expires_at as number) <= work.now) return undefined;
  const account = await new Book(work, ACCOUNT).get(token.account);
  const fits = purpose === "confirm" || account?.address === foldAddress(token.email as string);
  return account && fits ? { token, account } : undefined;
}

/** What the request's `token` is good for. */
export async function findClaim(work: Work, request: Request, purpose: TokenPurpose): Promise<Claim> {
  const [token] = await new Book(work, TOKEN).having("digest", hashSecret(textOf(request, "token") ?? ""));
  const claim = await toClaim(work, token, purpose);
  if (claim === undefined) throw badToken();
  return claim;
}
