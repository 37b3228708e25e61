// Who a session stands for, and what they are in each tenant.
import {
  ACCOUNT,
  DIRECTORY,
  MEMBER,
  SESSION,
  TENANT_RESOURCE,
  type AccountScheme,
} from "../../core/model/accounts.js";
import type { JsonObject } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Identity } from "../../core/model/scheme.js";
import type { Values } from "../../core/model/value.js";
import { listEverywhere, peek, peekBy } from "../../store/directory.js";
import type { Commit, Engine } from "../engine/engine.js";
import { rolesOf } from "../engine/members.js";
import { recordUse } from "./last-use.js";
import { Recent } from "./recent.js";

interface Login {
  readonly identity: Identity;
  readonly endsAt: number;
}

export function claimsOf(account: Values): JsonObject {
  return { email: account.email as string, email_verified: account.verified_at !== undefined };
}

/** When a session stops working, unless it is used before. */
export function endOfSession({ totp }: AccountScheme, session: Values): number {
  const idle = session.second_factor === true ? (totp?.idle ?? Infinity) : Infinity;
  return Math.min(session.expires_at as number, (session.last_used_at as number) + idle);
}

export class People {
  readonly #engine: Engine;
  readonly #scheme: AccountScheme;
  readonly #logins = new Recent<Login>();
  readonly #roles = new Recent<readonly string[]>();
  readonly #tenants = new Recent<readonly string[]>();

  constructor(engine: Engine, scheme: AccountScheme) {
    this.#engine = engine;
    this.#scheme = scheme;
    engine.onCommit((commit) => this.#follow(commit));
  }

  /** Whether it was a session's when it was last looked for. */
  knows(digest: string): boolean {
    return this.#logins.knows(digest);
  }

  /** They are in the directory, until they are placed in a tenant. */
  async find(digest: string): Promise<Identity | undefined> {
    const login = await this.#logins.get(digest, () => this.#load(digest));
    return login !== undefined && login.endsAt > this.#engine.clock.now(DIRECTORY)
      ? login.identity
      : undefined;
  }

  /** Nothing where they are no member. */
  rolesIn(tenant: string, id: string): Promise<readonly string[] | undefined> {
    return this.#roles.get(`${id} ${tenant}`, async () => {
      const { database, model } = this.#engine;
      const member = await peek(database.reader, mustGet(model.resources, MEMBER), { tenant, id });
      return member && rolesOf(member);
    });
  }

  /** Up to two, which tells whether they must choose. */
  someTenantsOf(id: string): Promise<readonly string[] | undefined> {
    return this.#tenants.get(id, async () => {
      const { database, model } = this.#engine;
      const found = await listEverywhere(database.reader, mustGet(model.resources, MEMBER), "id", id, 2);
      return found.length === 0 ? undefined : found.map(({ tenant }) => tenant);
    });
  }

  async #load(digest: string): Promise<Login | undefined> {
    const { database, model, clock } = this.#engine;
    const sessions = mustGet(model.resources, SESSION);
    const session = await peekBy(database.reader, sessions, DIRECTORY, "digest", digest);
    if (session === undefined || endOfSession(this.#scheme, session) <= clock.now(DIRECTORY))
      return undefined;
    const id = session.account as string;
    const account = await peek(database.reader, mustGet(model.resources, ACCOUNT), { tenant: DIRECTORY, id });
    if (account === undefined) return undefined;
    const used = recordUse(this.#engine, sessions, DIRECTORY, session);
    const pass = { session: session.id as string, era: session.era as number };
    const claims = {
      ...claimsOf(account),
      session: pass.session,
      second_factor: session.second_factor === true,
    };
    return {
      identity: { caller: { id, tenant: DIRECTORY, roles: [], claims }, pass },
      endsAt: endOfSession(this.#scheme, { ...session, last_used_at: used }),
    };
  }

  #follow({ tenant, changes }: Commit): void {
    for (const { resource, before, after, changed } of changes) {
      if (resource.holds === "members") {
        const id = (after ?? before)?.id as string;
        this.#roles.forget(`${id} ${tenant}`);
        this.#tenants.forget(id);
      } else if (tenant === DIRECTORY && before !== undefined) {
        if (resource.name === SESSION) this.#logins.forget(before.digest as string);
        else if (resource.name === ACCOUNT && changed.length > 0) this.#logins.clear();
        else if (resource.name === TENANT_RESOURCE && after === undefined) this.#tenants.clear();
      }
    }
  }
}
