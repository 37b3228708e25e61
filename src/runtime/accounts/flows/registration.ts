// Signing up, and proving an address.
import { ACCOUNT } from "../../../core/model/accounts.js";
import { refuseInput } from "../../../core/model/errors.js";
import { missing } from "../../../core/values/violations.js";
import { Book } from "../../engine/books.js";
import {
  addressTaken,
  draftAccount,
  endLogins,
  findAccount,
  inSoleTenant,
  isUnused,
  joinSoleTenant,
  prove,
} from "../accounts.js";
import { announce, look, schemeOf, textOf, type Plan, type Request } from "../flow.js";
import { readProfile } from "../memberships.js";
import { hashFirstPassword, hashNewPassword, isPassword, readNewPassword } from "../passwords.js";
import { findHolder, openSession } from "../sessions.js";
import { countAsking, findClaim, mailTaken, mailToken } from "../tokens.js";

/** How long an address stays registered without being proved. */
const UNUSED_MS = 7 * 86_400_000;

/** The password is only checked. The one that counts comes with the token, so that both answers take as long. */
async function register(request: Request): Promise<Plan> {
  const { email, password } = request.input;
  if (password !== undefined) await readNewPassword(request, "password", email);
  return {
    async commit(work): Promise<undefined> {
      await countAsking(work, request);
      const [known, profile] = [await findAccount(work, email), readProfile(request)];
      if (known?.verified_at !== undefined) {
        await mailTaken(work, known);
        return;
      }
      const waiting = { expires_at: work.now + UNUSED_MS };
      const account =
        known === undefined
          ? await new Book(work, ACCOUNT).add(
              { ...draftAccount(email), ...waiting, profile },
              request.operation,
            )
          : await new Book(work, ACCOUNT).change(known, isUnused(known) ? waiting : {});
      await mailToken(work, "verify", account, { email, profile });
    },
  };
}

/** Makes an account that can be used at once. One that was only registered gives way. */
function create(request: Request, password: string | undefined, verified: boolean): Plan {
  const draft = draftAccount(request.input.email);
  return {
    across: inSoleTenant(request, draft),
    async commit(work, tenant) {
      const [accounts, known] = [new Book(work, ACCOUNT), await findAccount(work, draft.email)];
      if (!verified) await countAsking(work, request);
      if (known !== undefined && !isUnused(known)) return addressTaken();
      await accounts.drop(known ? [known] : []);
      const values = {
        ...draft,
        password,
        profile: readProfile(request),
        verified_at: verified ? work.now : undefined,
      };
      const account = await accounts.add(values, request.operation);
      await joinSoleTenant(tenant, account);
      if (verified) return { value: { id: account.id } };
      await mailToken(work, "verify", account);
      return await openSession(work, request, account);
    },
  };
}

export async function signUp(request: Request): Promise<Plan> {
  if (schemeOf(request.engine.model).verify === "required") return await register(request);
  return create(request, await hashFirstPassword(request, request.input.email), false);
}

export async function add(request: Request): Promise<Plan> {
  const { email, password } = request.input;
  return create(
    request,
    password === undefined ? undefined : await hashNewPassword(request, "password", email),
    true,
  );
}

export async function verify(request: Request): Promise<Plan> {
  const { account: seen } = await look(request, (work) => findClaim(work, request, "verify"));
  const { caller, pass } = request.actor;
  const sent = textOf(request, "password");
  const isHolder = caller.id === seen.id;
  if (sent === undefined && !isHolder && seen.password !== undefined)
    throw refuseInput([missing(["password"])]);
  const isSame =
    sent !== undefined && seen.password !== undefined && (await isPassword(request, seen.password, sent));
  const keeps = isSame || (isHolder && sent === undefined);
  const password = keeps ? undefined : await hashFirstPassword(request, seen.email);
  return {
    across: inSoleTenant(request, seen),
    async commit(work, tenant): Promise<undefined> {
      const { token, account } = await findClaim(work, request, "verify");
      if (isHolder) await findHolder(work, request);
      if (!keeps) await endLogins(work, account, pass?.session);
      const changes = {
        email: token.email,
        profile: token.profile ?? account.profile,
        ...(!keeps && { password }),
      };
      await prove([work, tenant], request, account, {
        byRegistrant: isHolder || isSame,
        changes,
      });
    },
  };
}

export function resend(request: Request): Plan {
  return {
    async commit(work): Promise<undefined> {
      const { account } = await findHolder(work, request);
      await countAsking(work, request);
      if (account.verified_at === undefined)
        await mailToken(work, "verify", await announce(work, request, account));
    },
  };
}
