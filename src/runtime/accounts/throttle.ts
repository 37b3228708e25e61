// Counts of wrong guesses and of mails. They are records, so they hold across nodes.
import { hash } from "node:crypto";
import { THROTTLE } from "../../core/model/accounts.js";
import { Refusal } from "../../core/model/errors.js";
import type { Values } from "../../core/model/value.js";
import { Book } from "../engine/books.js";
import type { Work } from "../engine/work.js";
import { networkOfRequest, type Request } from "./flow.js";

const DAY_MS = 86_400_000;
const FREE_GUESSES = 10;
const MOST_GUESSES = 100;
const LONGEST_DELAY_MS = 900_000;

/** What is guessed at, and whose it is: an address, whether it has an account or not. */
export type Target = readonly [kind: "password" | "code" | "otp", address: string];

function idOf(names: readonly string[]): string {
  return hash("sha256", JSON.stringify(names), "hex");
}

async function find(work: Work, names: readonly string[]): Promise<Values | undefined> {
  const record = await new Book(work, THROTTLE).get(idOf(names));
  return record && (record.expires_at as number) > work.now ? record : undefined;
}

async function put(work: Work, names: readonly string[], values: Values): Promise<void> {
  const [book, id] = [new Book(work, THROTTLE), idOf(names)];
  const stored = await book.get(id);
  await (stored === undefined ? book.add({ id, ...values }) : book.change(stored, values));
}

export interface Allowance {
  readonly limit: number;
  /** Milliseconds. */
  readonly per: number;
}

/** The milliseconds until a window that is used up ends, else zero. */
async function findWait(work: Work, names: readonly string[], { limit }: Allowance): Promise<number> {
  const window = await find(work, names);
  return window !== undefined && (window.count as number) >= limit
    ? (window.expires_at as number) - work.now
    : 0;
}

/** Counts one, unless the window is used up. Gives what `findWait` does. */
export async function take(work: Work, names: readonly string[], allowance: Allowance): Promise<number> {
  const wait = await findWait(work, names, allowance);
  const { count = 0, expires_at = work.now + allowance.per } = (await find(work, names)) ?? {};
  if (wait === 0) await put(work, names, { count: (count as number) + 1, expires_at });
  return wait;
}

export function tooMany(message: string, milliseconds: number): Refusal {
  return new Refusal("rate_limited", message, { retryAfter: Math.ceil(milliseconds / 1000) });
}

/** Run it before hashing, and again in the commit: guesses that were hashed side by side must not all be told. */
export async function checkGuess(work: Work, request: Request, target: Target): Promise<void> {
  const { failures } = work.model.auth;
  const wait = failures ? await findWait(work, ["network", networkOfRequest(request)], failures) : 0;
  if (wait > 0) throw tooMany("Too many wrong credentials came from this address.", wait);
  const record = await find(work, target);
  const count = (record?.count ?? 0) as number;
  if (record === undefined || count < FREE_GUESSES) return;
  if (count >= MOST_GUESSES) {
    const advice = { password: "Reset the password.", code: "Use the link.", otp: "Use a recovery code." }[
      target[0]
    ];
    throw tooMany(`There were too many wrong attempts. ${advice}`, (record.expires_at as number) - work.now);
  }
  const left =
    (record.updated_at as number) + Math.min(1000 * 2 ** (count - FREE_GUESSES), LONGEST_DELAY_MS) - work.now;
  if (left > 0) throw tooMany("There were too many wrong attempts. Wait, and try again.", left);
}

export async function forgetGuesses(work: Work, ...targets: Target[]): Promise<void> {
  await new Book(work, THROTTLE).drop(targets.map((target) => ({ id: idOf(target) })));
}

/** Counts a guess in its commit, and gives `right` back. It throws if the outcome must not be told. */
export async function settleGuess(
  work: Work,
  request: Request,
  target: Target,
  right: boolean,
): Promise<boolean> {
  await checkGuess(work, request, target);
  if (right) {
    await forgetGuesses(work, target);
    return true;
  }
  const { failures } = work.model.auth;
  if (failures !== undefined) await take(work, ["network", networkOfRequest(request)], failures);
  const count = (((await find(work, target))?.count ?? 0) as number) + 1;
  await put(work, target, { count, expires_at: work.now + (count < FREE_GUESSES ? 1 : 30) * DAY_MS });
  return false;
}
