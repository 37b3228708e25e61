// Opening a session, and what its holder must show before they change their credentials.
import { ACCOUNT, SESSION, SESSION_PREFIX } from "../../core/model/accounts.js";
import { Refusal, refuseInput } from "../../core/model/errors.js";
import type { Values } from "../../core/model/value.js";
import { missing } from "../../core/values/violations.js";
import { hashSecret } from "../auth/credentials.js";
import { Book } from "../engine/books.js";
import type { Cookie, RecordResult } from "../engine/call.js";
import type { Work } from "../engine/work.js";
import { challenge } from "./factors.js";
import { look, schemeOf, textOf, unauthenticated, type Outcome, type Plan, type Request } from "./flow.js";
import { isPassword } from "./passwords.js";
import { showProfile } from "./profiles.js";
import { checkGuess, settleGuess, type Target } from "./throttle.js";
import { drawToken } from "./tokens.js";

const MOST_SESSIONS = 100;
const FRESH_MS = 600_000;

/** Without a token, it removes the cookie. */
export function sessionCookie({ model }: Work, value = "", lasts = 0): Cookie | undefined {
  const { cookie } = schemeOf(model);
  return cookie && { ...cookie, value, lasts };
}

/** Past the limit, the one that has gone unused for longest ends. */
export async function openSession(
  work: Work,
  request: Request,
  account: Values,
  second = false,
): Promise<Partial<RecordResult>> {
  const { visit } = request.call;
  const { expires, totp } = schemeOf(work.model);
  const sessions = new Book(work, SESSION);
  const others = await sessions.having("account", account.id);
  others.sort((a, b) => (b.last_used_at as number) - (a.last_used_at as number));
  await sessions.drop(others.slice(MOST_SESSIONS - 1));
  const token = SESSION_PREFIX + drawToken();
  const lasts = Math.min(expires, second ? (totp?.expires ?? expires) : expires);
  const { expires_at } = await sessions.add({
    account: account.id,
    digest: hashSecret(token),
    era: account.era,
    address: visit?.address,
    agent: visit?.agent?.slice(0, 300),
    second_factor: second,
    last_used_at: work.now,
    expires_at: work.now + lasts,
  });
  const value = { token, expires_at, ...(await showProfile(work, request, account)) };
  return { value, cookie: sessionCookie(work, token, lasts) };
}

export interface Holder {
  readonly account: Values;
  readonly session: Values;
}

/** The caller's account as it is now, if their session still stands. */
export async function findHolder(work: Work, { actor }: Request): Promise<Holder> {
  const session = await new Book(work, SESSION).get(actor.pass?.session);
  const account = await new Book(work, ACCOUNT).get(session?.account);
  if (session === undefined || account === undefined)
    throw unauthenticated("This needs the session of an account.");
  return { account, session };
}

/** Gives a commit that runs `change` only if the caller has shown their password, and their second factor. */
export async function reauthenticate(
  request: Request,
  change: (directory: Work, holder: Holder) => Promise<Outcome>,
): Promise<Plan["commit"]> {
  const { account: seen } = await look(request, (work) => findHolder(work, request));
  const [password, target] = [textOf(request, "password"), ["password", seen.address] as Target];
  let right = false;
  if (seen.password !== undefined) {
    if (password === undefined) throw refuseInput([missing(["password"])]);
    await look(request, (work) => checkGuess(work, request, target));
    right = await isPassword(request, seen.password, password);
  }
  return async (work) => {
    const holder = await findHolder(work, request);
    const { account, session } = holder;
    if (account.password === undefined) {
      if (work.now - (session.created_at as number) > FRESH_MS)
        return new Refusal("forbidden", "This needs a login from the last 10 minutes.");
    } else if (!(await settleGuess(work, request, target, right && account.password === seen.password)))
      return new Refusal("forbidden", "The password is not right.");
    const second = await challenge(work, request, account);
    return second instanceof Refusal ? second : await change(work, holder);
  };
}
