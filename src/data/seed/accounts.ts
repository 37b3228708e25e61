// Accounts that a seed or a sandbox makes, whose owners prove nothing.
import { ACCOUNT, DIRECTORY } from "../../core/model/accounts.js";
import type { JsonObject } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { draftAccount, findAccount, isUnused } from "../../runtime/accounts/accounts.js";
import type { Request } from "../../runtime/accounts/flow.js";
import { Book } from "../../runtime/engine/books.js";
import { selectAll } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import type { Work } from "../../runtime/engine/work.js";

/** What `$account.add` would get from the system. */
export function requestToAdd(engine: Engine, input: Values = {}): Request {
  const { resources, operations } = engine.model;
  const operation = mustGet(operations, `${ACCOUNT}.add`);
  const call = { output: "record", operation, selection: selectAll(mustGet(resources, ACCOUNT)) } as const;
  return { engine, env: {}, actor: engine.system(DIRECTORY), call, operation, input };
}

/** Refuses a password that sign-up would refuse. */
export async function hashGiven(engine: Engine, email: string, password: string): Promise<string> {
  // Late, since most services have no use for its libraries.
  const { hashNewPassword } = await import("../../runtime/accounts/passwords.js");
  return await hashNewPassword(requestToAdd(engine, { password }), "password", email);
}

/** An address that was only registered has none yet. */
export async function findUsedAccount(directory: Work, email: string): Promise<Values | undefined> {
  const account = await findAccount(directory, email);
  return account === undefined || isUnused(account) ? undefined : account;
}

export interface NewAccount {
  readonly id?: string;
  readonly email: string;
  /** Its hash. */
  readonly password: string | undefined;
  readonly profile: JsonObject;
}

/** Its address counts as verified. One that was only registered gives way. */
export async function addAccount(directory: Work, given: NewAccount, operation: Operation): Promise<Values> {
  const [accounts, registered] = [new Book(directory, ACCOUNT), await findAccount(directory, given.email)];
  await accounts.drop(registered ? [registered] : []);
  return await accounts.add(
    { ...draftAccount(given.email), ...given, verified_at: directory.now },
    operation,
  );
}
