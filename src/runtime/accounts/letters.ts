// Draws a letter's token, and writes its mail.
import { NO_RECORDS } from "../../core/expression/lookup.js";
import {
  ACCOUNT,
  DIRECTORY,
  foldAddress,
  INVITATION,
  isAccountId,
  TENANT_RESOURCE,
  TOKEN,
  type Letter,
} from "../../core/model/accounts.js";
import type { EmailMessage } from "../../core/model/events.js";
import type { Values } from "../../core/model/value.js";
import { randomText } from "../../core/values/random.js";
import { hashSecret } from "../auth/credentials.js";
import { Book } from "../engine/books.js";
import { renderEmail } from "../engine/email.js";
import type { Engine } from "../engine/engine.js";
import type { Work } from "../engine/work.js";
import { pageOf, schemeOf } from "./flow.js";
import { spreadAddress } from "./memberships.js";
import { take } from "./throttle.js";
import { drawToken, LIFETIMES, MAILS_FROM_ONE, MAILS_TO_ONE, type TokenPurpose } from "./tokens.js";

export interface Unsent {
  readonly outcome: "retry" | "canceled";
  readonly error: string;
  /** Milliseconds. */
  readonly retryAfter?: number;
}

const VOID: Unsent = { outcome: "canceled", error: "its link no longer counts" };

type Filled = { readonly variables: Values } | Unsent;

async function fillToken(engine: Engine, { purpose, record }: Letter): Promise<Filled> {
  const token = drawToken();
  const code = purpose === "login" ? randomText(8, "0123456789") : undefined;
  const hashed = code && (await (await import("./passwords.js")).hashPassword(code));
  return await engine.commit(engine.system(DIRECTORY), async (work): Promise<Filled> => {
    const tokens = new Book(work, TOKEN);
    const stored = await tokens.get(record);
    if (stored === undefined || (stored.expires_at as number) <= work.now) return VOID;
    const expires_at = work.now + LIFETIMES[purpose as TokenPurpose];
    await tokens.change(stored, { digest: hashSecret(token), code: hashed, expires_at });
    return { variables: { token, code } };
  });
}

/** Counts one, or gives the time to wait. One sender cannot use up what an address may get from others. */
async function countInvitation(
  engine: Engine,
  directory: Work,
  tenant: string,
  by: string,
  email: string,
): Promise<number> {
  // Only an account's id means the same in every tenant.
  const [sender, address] = [isAccountId(by) ? by : `${tenant} ${by}`, foldAddress(email)];
  return (
    (await take(directory, ["invitations", sender, address], MAILS_TO_ONE)) ||
    (engine.trustsSenders ? 0 : await take(directory, ["invitations", sender], MAILS_FROM_ONE)) ||
    (await take(directory, ["invited", address], { ...MAILS_TO_ONE, limit: 100 }))
  );
}

function fillInvitation(
  engine: Engine,
  tenant: string,
  { email, record }: Letter,
  counted: boolean,
): Promise<Filled> {
  const token = drawToken();
  return engine.commitAcross(engine.system(tenant), async (work, directory): Promise<Filled> => {
    const invitations = new Book(work, INVITATION);
    const stored = await invitations.get(record);
    if (stored === undefined || (stored.expires_at as number) <= work.now) return VOID;
    const by = stored.invited_by as string;
    const retryAfter = counted ? 0 : await countInvitation(engine, directory, tenant, by, email);
    if (retryAfter > 0)
      return {
        outcome: "retry",
        retryAfter,
        error: "too many invitations within an hour, from its sender or to its address",
      };
    await invitations.change(stored, { digest: hashSecret(token) });
    const name = (await new Book(directory, TENANT_RESOURCE).get(tenant))?.name ?? tenant;
    const inviter = (await new Book(directory, ACCOUNT).get(by))?.email ?? by;
    return { variables: { token, tenant: name, inviter } };
  });
}

async function fill(engine: Engine, tenant: string, letter: Letter, counted: boolean): Promise<Filled> {
  const { purpose, record, account, change } = letter;
  if (purpose === "accept") return await fillInvitation(engine, tenant, letter, counted);
  if (record !== undefined) return await fillToken(engine, letter);
  // This delivery is what outlasts a crash in the middle of that.
  if (change === "address" && account !== undefined) await spreadAddress(engine, account);
  return { variables: { change } };
}

/** `counted` says that the limits on mails have been applied to it already. */
export async function writeLetter(
  engine: Engine,
  tenant: string,
  letter: Letter,
  counted: boolean,
): Promise<EmailMessage | Unsent> {
  const { model } = engine;
  const mail = model.resources.has(ACCOUNT) ? schemeOf(model).mail : undefined;
  if (mail === undefined) return { outcome: "canceled", error: "the spec sends no such mail" };
  const filled = await fill(engine, tenant, letter, counted);
  if ("error" in filled) return filled;
  const { purpose, email } = letter;
  const { token } = filled.variables;
  const link =
    token === undefined ? pageOf(model, "login") : `${pageOf(model, purpose)}?token=${token as string}`;
  const variables = { ...filled.variables, service: model.service.name, email, link };
  return renderEmail(mail.letters[purpose], variables, NO_RECORDS) ?? VOID;
}
