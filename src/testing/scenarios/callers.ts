// The callers of a scenario, in a service of its own.
import { accountsOf, isAccountScheme } from "../../core/model/accounts.js";
import { DEFAULT_TENANT, isSigning, listKeySchemes } from "../../core/model/auth.js";
import type { Model } from "../../core/model/model.js";
import type { Caller, Carrier, KeyScheme, Scheme } from "../../core/model/scheme.js";
import { logInPerson } from "../../data/people/log-in.js";
import { SANDBOX_SCHEME } from "../../runtime/auth/credentials.js";
import type { Service } from "../../server/service/service.js";
import { present } from "../../tools/client/runtime/encoding.js";
import type { CallerSpec } from "./format.js";
import type { Presence } from "./stage.js";
import { STAND_IN_HEADER } from "./stand-ins.js";

/** A key must outlast any move of the clock. */
const LASTING = 2000 * 365 * 86_400_000;

/** Where public routes and signed messages arrive, if the spec says. */
export function homeTenantOf({ auth }: Model): string {
  const signed = auth.schemes
    .filter(isSigning)
    .flatMap(({ tenant }) => (typeof tenant === "string" ? tenant : []));
  return accountsOf(auth)?.tenant ?? auth.public?.tenant ?? signed[0] ?? DEFAULT_TENANT;
}

/** The one that it names, or else that of people, of keys, or the first that is no signature. */
export function schemeFor({ auth }: Model, { scheme }: CallerSpec): Scheme | undefined {
  const named = auth.schemes.find(({ name }) => name === scheme);
  return named ?? accountsOf(auth) ?? listKeySchemes(auth)[0] ?? auth.schemes.find((one) => !isSigning(one));
}

/** A caller with this secret where the scheme looks for it. */
export function presentSecret(
  { auth }: Model,
  scheme: Scheme,
  secret: string,
  who: Pick<Presence, "id" | "tenant" | "email">,
): Presence {
  const { header, query, basic }: Carrier = scheme;
  const headers = new Headers();
  const settings = { name: scheme.name, header, word: scheme.scheme[0], query, basic: basic?.user };
  const inQuery = present(settings, secret, basic?.user === "subject" ? who.id : who.tenant, headers);
  if (isAccountScheme(scheme) && auth.tenantHeader !== undefined && who.tenant !== "")
    headers.set(auth.tenantHeader, who.tenant);
  return {
    ...who,
    secret,
    headers: Object.fromEntries(headers),
    query: new URLSearchParams(inQuery).toString(),
  };
}

/** Makes a person or a key. A caller of any other scheme is added to `standIns`. */
export async function admitCaller(
  { model, engine, keys }: Service,
  name: string,
  spec: CallerSpec,
  standIns: Map<string, Caller>,
): Promise<Presence> {
  const scheme = schemeFor(model, spec);
  const { tenant = homeTenantOf(model), roles = [], claims = {}, profile } = spec;
  if (scheme !== undefined && isAccountScheme(scheme)) {
    const email = `${name.toLowerCase()}@example.com`;
    const { id, token } = await logInPerson(engine, tenant, { email, roles, profile });
    return presentSecret(model, scheme, token, { id, tenant, email });
  }
  if (scheme === undefined || scheme.kind.issuesKeys === true) {
    const own = (scheme ?? SANDBOX_SCHEME) as KeyScheme;
    const expires = own.expires && LASTING;
    const key = await keys.create({ tenant, subject: name, roles, claims, scheme: scheme?.name, expires });
    return presentSecret(model, own, key.secret, { id: name, tenant });
  }
  if (!isSigning(scheme)) {
    standIns.set(`${scheme.name}.${name}`, { id: name, tenant, roles, claims });
    return presentSecret(model, scheme, `${scheme.name}.${name}`, { id: name, tenant });
  }
  const signer = { id: scheme.name, tenant: typeof scheme.tenant === "string" ? scheme.tenant : tenant };
  standIns.set(`${scheme.name}.${name}`, { ...signer, roles: scheme.roles, claims: {} });
  return { ...signer, headers: { [STAND_IN_HEADER]: `${scheme.name}.${name}` }, query: "" };
}
