// A flow is a built-in operation with slow work, such as hashing. It does that first, and checks again in its commit.
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderTemplate } from "../../core/expression/template.js";
import {
  ACCOUNT,
  accountsOf,
  DIRECTORY,
  type AccountScheme,
  type Purpose,
} from "../../core/model/accounts.js";
import type { Caller } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { writingOf } from "../../core/render/record.js";
import type { Environment } from "../net/proxy.js";
import { networkOf } from "../auth/failures.js";
import { Book } from "../engine/books.js";
import type { Actor, RecordCall, RecordResult } from "../engine/call.js";
import type { Engine } from "../engine/engine.js";
import type { Work } from "../engine/work.js";

export interface Request {
  readonly engine: Engine;
  /** The environment variables that the spec may name. */
  readonly env: Environment;
  readonly actor: Actor;
  readonly call: RecordCall;
  readonly operation: Operation;
  /** Checked and allowed. Empty where the operation makes or names a record, which reads its own in the commit. */
  readonly input: Values;
}

/** A refusal that is given, and not thrown, is answered after the commit. So a wrong guess stays counted. */
export type Outcome = Partial<RecordResult> | Refusal | undefined;

export interface Plan {
  /** Who acts in a tenant, where the commit spans one and the directory. Otherwise both are the actor's. */
  readonly across?: Caller;
  /** It may run more than once, and waits on nothing but the database. */
  readonly commit: (directory: Work, tenant: Work) => Promise<Outcome>;
  /** Answers in place of a commit that was refused, and so undone. */
  readonly otherwise?: Plan;
  /** Follows a commit that succeeded. */
  readonly after?: () => Promise<void>;
}

export type Flow = (request: Request) => Plan | Promise<Plan>;

export function schemeOf({ auth }: Model): AccountScheme {
  const scheme = accountsOf(auth);
  if (scheme === undefined) throw new Error("The service has no accounts.");
  return scheme;
}

/** The address of one of the spec's own pages. */
export function pageOf(model: Model, name: Purpose): string {
  const { mail } = schemeOf(model);
  const pages = mail && renderTemplate(mail.pages, {}, NO_RECORDS, writingOf(model));
  return `${(pages as string).replace(/\/$/, "")}/${name}`;
}

export function textOf({ input }: Request, name: string): string | undefined {
  return input[name] as string | undefined;
}

/** Empty where no request asked. */
export function networkOfRequest({ call }: Request): string {
  return networkOf(call.visit?.address ?? "");
}

/** Reads the directory before the commit. */
export function look<T>({ engine, actor }: Request, task: (directory: Work) => Promise<T>): Promise<T> {
  return engine.read({ ...engine.system(DIRECTORY), deadline: actor.deadline }, task);
}

/** Changes an account in the name of the request's operation, which so emits its events. */
export function announce(
  work: Work,
  { operation }: Request,
  account: Values,
  changes: Values = {},
): Promise<Values> {
  return new Book(work, ACCOUNT).change(account, changes, operation);
}

export function unauthenticated(message: string): Refusal {
  return new Refusal("unauthenticated", message, { challenge: "Bearer" });
}
