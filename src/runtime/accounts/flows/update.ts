// Changing an address, a password and a profile at once, where a spec takes a session's word for it.
import { ACCOUNT, foldAddress, listProfileFields, MEMBER } from "../../../core/model/accounts.js";
import { Refusal } from "../../../core/model/errors.js";
import type { JsonObject } from "../../../core/model/json.js";
import { mustGet } from "../../../core/model/model.js";
import { tenantSuspended } from "../../../core/model/tenants.js";
import type { Values } from "../../../core/model/value.js";
import { peek } from "../../../store/directory.js";
import { readStatus } from "../../../store/tenants.js";
import { Book } from "../../engine/books.js";
import { selectById } from "../../engine/call.js";
import { rolesOf } from "../../engine/members.js";
import { submit } from "../../engine/submit.js";
import type { Work } from "../../engine/work.js";
import { addressTaken, endLogins, findAccount, isUnused } from "../accounts.js";
import { announce, look, schemeOf, textOf, type Outcome, type Plan, type Request } from "../flow.js";
import { copyAddress } from "../memberships.js";
import { hashNewPassword } from "../passwords.js";
import { findHolder } from "../sessions.js";
import { countAsking, dropTokens, mailNotice, mailToken } from "../tokens.js";
import { describeAccount } from "./self.js";

/** By the profile's own `update`, under its rules. The body is read again, as only it has the nulls that unset. */
async function updateProfile(tenant: Work, { actor, call }: Request): Promise<void> {
  const resource = mustGet(tenant.model.resources, schemeOf(tenant.model).members ?? "");
  const names = new Set(listProfileFields(resource).map(({ name }) => name));
  const sent = Object.entries((call.body ?? {}) as JsonObject).filter(([name]) => names.has(name));
  if (sent.length === 0) return;
  if ((await readStatus(tenant.sql, tenant.tenant)) === "suspended") throw tenantSuspended();
  const target = await tenant.records.get(resource, actor.caller.id);
  if (target === undefined) throw new Refusal("forbidden", "This account has no profile.");
  const [operation, selection] = [
    mustGet(resource.operations, "update"),
    selectById(resource, actor.caller.id),
  ];
  await submit(
    tenant,
    { output: "record", operation, selection, body: Object.fromEntries(sent) },
    { target },
  );
}

/** The new address is as unproved as one at sign-up. */
async function moveTo(work: Work, request: Request, account: Values, email: string): Promise<Values> {
  const address = foldAddress(email);
  if (address === account.address) return { email };
  const other = await findAccount(work, email);
  if (other !== undefined && !isUnused(other)) throw addressTaken();
  await new Book(work, ACCOUNT).drop(other ? [other] : []);
  await countAsking(work, request);
  await dropTokens(work, account);
  if (account.verified_at !== undefined) mailNotice(work, account, "address");
  return { email, address, verified_at: undefined };
}

export async function updateAccount(request: Request): Promise<Plan> {
  const { engine, actor, input } = request;
  const [email, { id, claims }] = [textOf(request, "email"), actor.caller];
  const password =
    input.password === undefined
      ? undefined
      : await hashNewPassword(request, "password", email ?? claims.email);
  const place = { tenant: schemeOf(engine.model).tenant ?? "", id };
  const seen = await look(request, ({ sql, model }) => peek(sql, mustGet(model.resources, MEMBER), place));
  return {
    across: { ...actor.caller, tenant: place.tenant, roles: seen ? rolesOf(seen) : [] },
    async commit(work, tenant): Promise<Outcome> {
      const { account, session } = await findHolder(work, request);
      const members = new Book(tenant, MEMBER);
      const member = await members.get(id);
      if (member === undefined) return new Refusal("forbidden", "This account is no longer a member.");
      const moves = email !== undefined && foldAddress(email) !== account.address;
      await updateProfile(tenant, request);
      const changed = await announce(work, request, account, {
        ...(email !== undefined && (await moveTo(work, request, account, email))),
        ...(password !== undefined && { password }),
      });
      if (password !== undefined) {
        await endLogins(work, account, session.id as string);
        mailNotice(work, account, "password");
      }
      if (moves) await mailToken(work, "verify", changed);
      await members.change(member, { email: changed.email });
      await copyAddress(tenant, changed);
      return await describeAccount(work, request, changed);
    },
  };
}
