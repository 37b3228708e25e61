// Logging in at a provider. It ends as a mailed link does, at the login page with a token, so a second factor still counts.
import { parseCookie } from "cookie";
import { ACCOUNT, IDENTITY, TOKEN, type Provider } from "../../../core/model/accounts.js";
import { allowsOrigin } from "../../../core/model/auth.js";
import { messageOf, Refusal, refuseInput } from "../../../core/model/errors.js";
import type { JsonObject } from "../../../core/model/json.js";
import { mustGet, type Model } from "../../../core/model/model.js";
import type { Values } from "../../../core/model/value.js";
import { hasFormat } from "../../../core/values/formats.js";
import { hashSecret } from "../../auth/credentials.js";
import { checkAllowed } from "../../engine/access.js";
import { Book } from "../../engine/books.js";
import type { Cookie } from "../../engine/call.js";
import type { Work } from "../../engine/work.js";
import { draftAccount, findAccount, inSoleTenant, isUnused, joinSoleTenant, prove } from "../accounts.js";
import { announce, look, pageOf, schemeOf, textOf, type Outcome, type Plan, type Request } from "../flow.js";
import { pickProfile } from "../memberships.js";
import { derive, fetchClaims, findEntrance, type Trip } from "../openid.js";
import { drawToken, LIFETIMES } from "../tokens.js";

const CALLBACK = "$account.callback";

/** What the login page is told in `error`. */
type Problem = "invalid_state" | "access_denied" | "provider_failed" | "email_unverified" | "signup_refused";

function toTrip(request: Request, secret: string): Trip {
  const {
    engine: { model },
    actor,
    env,
  } = request;
  const name = textOf(request, "provider") ?? "";
  const route = model.endpoints.routes.find(({ operation }) => operation.id === CALLBACK);
  if (route === undefined) throw new Refusal("not_implemented", `The service has no route to ${CALLBACK}.`);
  const back =
    (actor.origin ?? "") +
    route.path.replace(/\{\w+\}/g, (part) => (part === "{version}" ? actor.version : name));
  return { provider: schemeOf(model).providers[name] as Provider, env, secret, back };
}

/** Each login has its own, so that two tabs do not meet. A provider's redirect carries only a lax one. */
function cookieFor(state: string, value = ""): Cookie {
  return {
    name: `__Host-login-${hashSecret(state).slice(0, 12)}`,
    value,
    sameSite: "lax",
    lasts: value === "" ? 0 : LIFETIMES.login,
  };
}

/** By its parsed origin, as text such as `/\example.org` only looks like a path. */
function readReturn(model: Model, text: string | undefined): string | undefined {
  const page = pageOf(model, "login");
  if (!text || !URL.canParse(text, page)) return undefined;
  const { origin, href, protocol } = new URL(text, page);
  const { cors } = model.auth;
  const isTrusted = cors !== undefined && !cors.origins.includes("*") && allowsOrigin(cors, origin);
  return /^https?:$/.test(protocol) && (origin === new URL(page).origin || isTrusted) ? href : undefined;
}

function toPage(
  model: Model,
  parameters: Readonly<Record<string, string | undefined>>,
  cookie?: Cookie,
): Outcome {
  const given = Object.entries(parameters).filter(
    (entry): entry is [string, string] => entry[1] !== undefined,
  );
  return { value: { url: `${pageOf(model, "login")}?${new URLSearchParams(given).toString()}` }, cookie };
}

function settled(outcome: Outcome): Plan {
  return { commit: () => Promise.resolve(outcome) };
}

/** The library's errors carry the provider's replies, which may hold tokens. */
function report({ engine, input }: Request, cause: unknown): Problem {
  const { cause: inner, error: code } = cause as { cause?: unknown; error?: unknown };
  const parts = [messageOf(cause), inner instanceof Error && inner.message, typeof code === "string" && code];
  engine.observe({
    kind: "fault",
    during: `a login at ${input.provider as string}`,
    error: new Error(parts.filter(Boolean).join(": ")),
  });
  return "provider_failed";
}

export async function authorize(request: Request): Promise<Plan> {
  const { model } = request.engine;
  const asked = textOf(request, "return_to");
  const return_to = readReturn(model, asked);
  if (asked !== undefined && return_to === undefined)
    throw refuseInput([
      { path: ["return_to"], code: "format", detail: "must be on the origin of this service's pages" },
    ]);
  const trip = toTrip(request, drawToken());
  const cookie = cookieFor(derive(trip.secret, "state"), `${trip.secret} ${return_to ?? ""}`);
  return settled(
    await findEntrance(trip).then(
      (url) => ({ value: { url }, cookie }),
      (error: unknown) => toPage(model, { error: report(request, error), return_to }),
    ),
  );
}

interface Arrival {
  readonly digest: string;
  readonly claims: JsonObject;
  /** Only one that the provider vouches for. */
  readonly email?: string;
}

function toArrival({ trustEmail }: Provider, claims: JsonObject): Arrival {
  const { iss, sub, email, email_verified: verified = trustEmail } = claims;
  const isFit = typeof email === "string" && email.length <= 254 && hasFormat("email", email);
  return {
    digest: hashSecret(JSON.stringify([iss, sub])),
    claims,
    email: isFit && (verified === true || verified === "true") ? email : undefined,
  };
}

/** A person is known by issuer and subject. Only a newcomer is looked for by address. */
async function findKnown(
  work: Work,
  { digest, email }: Arrival,
): Promise<[account?: Values, linked?: boolean]> {
  const [identity] = await new Book(work, IDENTITY).having("digest", digest);
  if (identity !== undefined) return [await new Book(work, ACCOUNT).get(identity.account), true];
  return [email === undefined ? undefined : await findAccount(work, email), false];
}

/** A provider is no way around the rule of sign-up. */
function maySignUp(work: Work, input: Values): Promise<boolean> {
  const check = (): void =>
    checkAllowed(work, mustGet(work.model.operations, "$account.signup"), { ...work.variables, input });
  return work.records.resolve(check).then(
    () => true,
    (error: unknown) => (error instanceof Refusal ? false : Promise.reject(error as Error)),
  );
}

async function admit(
  works: readonly [Work, Work],
  request: Request,
  arrival: Arrival,
  draft: Values | undefined,
): Promise<Values | Problem> {
  const [work, tenant] = works;
  const { digest, claims, email } = arrival;
  const [known, linked] = await findKnown(work, arrival);
  if (known !== undefined && linked === true) return await announce(work, request, known);
  if (draft === undefined) return "email_unverified";
  const profile = pickProfile(request.engine, claims);
  let account: Values;
  if (known !== undefined) {
    const changes = isUnused(known) ? { profile: { ...(known.profile as JsonObject), ...profile } } : {};
    account = await prove(works, request, known, { changes });
  } else {
    if (!(await maySignUp(work, { ...profile, email }))) return "signup_refused";
    const signup = mustGet(work.model.operations, "$account.signup");
    account = await new Book(work, ACCOUNT).add({ ...draft, profile, verified_at: work.now }, signup);
    await joinSoleTenant(tenant, await announce(work, request, account));
  }
  await new Book(work, IDENTITY).add({
    account: account.id,
    digest,
    provider: request.input.provider,
    email,
  });
  return account;
}

export async function callback(request: Request): Promise<Plan> {
  const { model } = request.engine;
  const { url = "", cookies = "" } = request.call.visit ?? {};
  const query = new URLSearchParams(url.slice(url.indexOf("?") + 1));
  const state = query.get("state") ?? "";
  const cookie = cookieFor(state);
  const [secret = "", kept] = (parseCookie(cookies)[cookie.name] ?? "").split(" ");
  const return_to = readReturn(model, kept);
  const fail = (error: Problem): Outcome => toPage(model, { error, return_to }, cookie);
  if (secret === "" || derive(secret, "state") !== state) return settled(fail("invalid_state"));
  if (!query.has("code")) return settled(fail("access_denied"));
  const trip = toTrip(request, secret);
  const claims = await fetchClaims(trip, query).catch((error: unknown) => report(request, error));
  if (typeof claims !== "object") return settled(fail(claims ?? "invalid_state"));
  const arrival = toArrival(trip.provider, claims);
  const draft = arrival.email === undefined ? undefined : draftAccount(arrival.email);
  const [person = draft] = await look(request, (work) => findKnown(work, arrival));
  const token = drawToken();
  return {
    across: person && inSoleTenant(request, person),
    // Their profile may break a rule of the tenant. A browser has no use for that error's body.
    otherwise: settled(fail("signup_refused")),
    async commit(work, tenant): Promise<Outcome> {
      const account = await admit([work, tenant], request, arrival, draft);
      if (typeof account === "string") return fail(account);
      const { id, email } = account;
      const expires_at = work.now + LIFETIMES.login;
      await new Book(work, TOKEN).add({
        account: id,
        purpose: "login",
        email,
        digest: hashSecret(token),
        expires_at,
      });
      return toPage(model, { token, return_to }, cookie);
    },
  };
}
