// Who comes in: the bearer of the token, or an operator with their own credentials.
import { z } from "zod";
import { ACCOUNT, accountsOf, DIRECTORY, SESSION_PREFIX } from "../../core/model/accounts.js";
import { ANONYMOUS, type Caller } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Json, JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Identity, Presented } from "../../core/model/scheme.js";
import { OPERATOR } from "../../core/model/tenants.js";
import type { Value } from "../../core/model/value.js";
import { createId } from "../../core/values/random.js";
import { hashSecret, presentKey } from "../../runtime/auth/credentials.js";
import { FailureLimit } from "../../runtime/auth/failures.js";
import { selectAll } from "../../runtime/engine/call.js";
import { openExchange } from "../http/handler.js";
import { headerOf, type WireRequest } from "../http/message.js";
import { checkAdmission, listClaims } from "../http/rate.js";
import type { Service } from "../service/service.js";
import { parse, text } from "./call.js";
import type { Visitor, Ways } from "./types.js";

/** As `auth.failures` has by default. A spec cannot turn the console's off. */
const USUAL_FAILURES = { limit: 100, per: 60_000 };

const STRANGER: Identity = { caller: { id: ANONYMOUS, tenant: DIRECTORY, roles: [], claims: {} } };

const SIGN_IN = z.strictObject({
  email: text,
  password: text.optional(),
  code: text.optional(),
  otp: text.optional(),
});

export interface Entrance {
  /** Why a request does not come in as the token's bearer, if it does not. */
  readonly guard: (request: WireRequest) => Refusal | undefined;
  /** Whether the spec's operators may sign in. */
  readonly operators?: boolean;
}

export interface Access {
  readonly visitor: Visitor;
  /** In their home, under the id that history gives them. */
  readonly operator?: Caller;
  /** For an operator who is a person. */
  readonly session?: Identity;
  /** Who the API takes an operator for in a tenant. Where they are a member, that is no outsider. */
  readonly placeIn?: (tenant: string) => Promise<Identity>;
}

/** One answer for both, so that it confirms no password. */
function notAccepted(): Refusal {
  return new Refusal("unauthenticated", "These credentials are not right, or are not an operator's.");
}

/** The page sends every secret as a bearer's. This puts it where its scheme looks, and names a tenant: by default the operators' home. */
function present(
  { auth }: Model,
  { url, address, origin }: WireRequest,
  secret: string,
  named?: string,
): Presented {
  const tenant = auth.operator?.tenant ?? "";
  const { header, scheme = [] } = (secret.startsWith(SESSION_PREFIX) && accountsOf(auth)) || {};
  const { headers: own, query } =
    header === undefined
      ? presentKey(auth, { secret, tenant, subject: tenant })
      : { headers: { [header]: [...scheme.slice(0, 1), secret].join(" ") }, query: "" };
  const sent = Object.entries({
    authorization: `Bearer ${secret}`,
    ...own,
    [auth.tenantHeader ?? ""]: named ?? tenant,
  });
  const headers = Object.fromEntries(sent.map(([name, value]) => [name.toLowerCase(), value]));
  const readBody = (): Promise<Buffer> => Promise.resolve(Buffer.alloc(0));
  return { request: { method: "GET", url, address, origin, headers, readBody }, path: "/_console", query };
}

/** They are authenticated as for any request in their home, so their way in ends with their role. */
async function findOperator(
  service: Service,
  request: WireRequest,
  secret: string,
): Promise<Access | undefined> {
  const { operator } = service.model.auth;
  if (operator === undefined) return undefined;
  const identity = await service
    .authenticate(present(service.model, request, secret))
    .catch((error: unknown) => {
      if (error instanceof Refusal && error.code !== "rate_limited") return undefined;
      throw error;
    });
  // A key that is limited to some operations gets no more here.
  if (identity?.caller.tenant !== operator.tenant || identity.pass?.operations !== undefined)
    return undefined;
  const { caller, pass } = identity;
  const readOnly = !caller.roles.includes(operator.role);
  if (readOnly && !caller.roles.some((role) => role === operator.viewer)) return undefined;
  const name = typeof caller.claims.email === "string" ? caller.claims.email : caller.id;
  return {
    visitor: { operator: name, readOnly },
    operator: { ...caller, id: OPERATOR + caller.id },
    session: pass?.session === undefined ? undefined : identity,
    placeIn: (tenant) => service.authenticate(present(service.model, request, secret, tenant)),
  };
}

async function runFlow(
  { engine, model, rates }: Service,
  request: WireRequest,
  { caller, pass }: Identity,
  name: string,
  body: JsonObject = {},
): Promise<Value | undefined> {
  const accounts = mustGet(model.resources, ACCOUNT);
  const operation = accounts.operations.get(name);
  if (operation === undefined) throw new Refusal("not_found", "This service has no such way to sign in.");
  const actor = { ...engine.system(DIRECTORY), caller: { ...caller, tenant: DIRECTORY, roles: [] }, pass };
  const exchange = openExchange(request);
  const claims = listClaims(model, exchange, operation, actor.caller);
  if (claims.length > 0) checkAdmission(model, exchange, await rates.take(claims));
  const visit = { address: request.address, agent: headerOf(request, "user-agent"), url: request.url };
  const call = { output: "record", operation, selection: selectAll(accounts), body, visit } as const;
  return (await engine.execute({ ...actor, requestId: createId("console_") }, call)).value;
}

export class Door {
  readonly #entrance: Entrance;
  readonly #failures: FailureLimit;

  constructor(entrance: Entrance, { auth }: Model) {
    const { limit, per } = auth.failures ?? USUAL_FAILURES;
    this.#entrance = entrance;
    this.#failures = new FailureLimit(limit, per);
  }

  listWays({ auth, operations }: Model): Ways {
    const keys = this.#entrance.operators === true;
    const accounts = keys && accountsOf(auth) !== undefined;
    return { keys, accounts, codes: accounts && operations.has(`${ACCOUNT}.send_link`) };
  }

  async admit(service: Service, request: WireRequest): Promise<Access> {
    const { headers, address } = request;
    const refusal = this.#entrance.guard(request);
    if (refusal !== undefined && (refusal.code !== "unauthenticated" || !headers.authorization))
      throw refusal;
    const secret = /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
    const credential = { secret, digest: hashSecret(secret) };
    // Before the outcome is used, or a guess that is right would stand out.
    this.#failures.check(address, credential);
    const access =
      refusal === undefined
        ? { visitor: { readOnly: false } }
        : await this.#findOperator(service, request, secret);
    if (access !== undefined) this.#failures.accept(address, credential);
    else if (!this.#failures.knows(credential)) this.#failures.count(address);
    if (access === undefined) throw notAccepted();
    return access;
  }

  /** With neither a password nor a code, it mails a code. Logins have their own throttles. */
  async signIn(service: Service, request: WireRequest, body: Json): Promise<{ token?: string; by?: string }> {
    if (!this.listWays(service.model).accounts) throw notAccepted();
    const { email, password, code, otp } = parse(SIGN_IN, body);
    const run = (name: string, input: JsonObject): Promise<Value | undefined> =>
      runFlow(service, request, STRANGER, name, { email, ...input }).catch((error: unknown) => {
        throw error instanceof Refusal && error.code === "unauthenticated" ? notAccepted() : error;
      });
    if (password === undefined && code === undefined) return await run("send_link", {}).then(() => ({}));
    const session = await (code === undefined
      ? run("login", { password, otp })
      : run("redeem", { code, otp }));
    const { token } = session as { token: string };
    const access = await findOperator(service, request, token);
    if (access !== undefined) return { token, by: access.operator?.id };
    // Nobody will use the session that has just been opened.
    const route = { operation: mustGet(service.model.operations, `${ACCOUNT}.logout`) };
    const person = await service.authenticate(present(service.model, request, token), route);
    await runFlow(service, request, person, "logout");
    throw notAccepted();
  }

  async signOut(service: Service, request: WireRequest, { session }: Access): Promise<void> {
    if (session !== undefined) await runFlow(service, request, session, "logout");
  }

  #findOperator(service: Service, request: WireRequest, secret: string): Promise<Access | undefined> {
    return this.#entrance.operators === true
      ? findOperator(service, request, secret)
      : Promise.resolve(undefined);
  }
}
