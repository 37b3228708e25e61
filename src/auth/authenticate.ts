import type { IncomingHttpHeaders } from "node:http";
import { DEFAULT_TENANT, type ApiKeyScheme, type Caller } from "../model/auth.js";
import { Refusal } from "../model/errors.js";
import type { Model } from "../model/model.js";
import type { Keyring } from "./keyring.js";

/** The parts of a request that can carry credentials. */
export interface Presented {
  readonly headers: IncomingHttpHeaders;
}

export interface Identity {
  readonly caller: Caller;
  /** The API version that the credentials are pinned to. */
  readonly version?: string;
}

export type Authenticate = (presented: Presented) => Promise<Identity>;

const ANYONE: Identity = { caller: { id: "anonymous", tenant: DEFAULT_TENANT, roles: [], claims: {} } };

/** How a sandbox tenant's key is sent to a service that has no scheme of its own. */
export const SANDBOX_SCHEME: ApiKeyScheme = {
  type: "apiKey",
  name: "",
  header: "Authorization",
  scheme: "Bearer",
  prefix: "sk_",
};

function findSecret({ header, scheme }: ApiKeyScheme, { headers }: Presented): string | undefined {
  const value = headers[header.toLowerCase()];
  if (typeof value !== "string" || scheme === undefined) return typeof value === "string" ? value : undefined;
  const word = value.slice(0, scheme.length + 1);
  return word.toLowerCase() === `${scheme.toLowerCase()} ` ? value.slice(word.length).trim() : undefined;
}

/** The header that carries `secret`, as `Name: value`. */
export function describeCredential({ header, scheme }: ApiKeyScheme, secret: string): string {
  return `${header}: ${scheme === undefined ? "" : `${scheme} `}${secret}`;
}

export function createAuthenticator(model: Model, keys: Keyring, sandbox: boolean): Authenticate {
  const { mode } = model.auth;
  const schemes = mode === "schemes" ? model.auth.schemes : sandbox ? [SANDBOX_SCHEME] : [];
  const challenge = [...new Set(schemes.map(({ scheme }) => scheme ?? "ApiKey"))].join(", ");
  const expected = schemes.map((scheme) => `"${describeCredential(scheme, "KEY")}"`).join(" or ");
  return async (presented) => {
    let sent = false;
    for (const scheme of schemes) {
      const secret = findSecret(scheme, presented);
      const key = secret === undefined ? undefined : await keys.verify(secret);
      sent ||= secret !== undefined;
      if (key === undefined || (mode === "schemes" && key.scheme !== scheme.name)) continue;
      return {
        caller: { id: key.subject, tenant: key.tenant, roles: key.roles, claims: {} },
        version: key.version,
      };
    }
    if (mode !== "schemes") return ANYONE;
    throw new Refusal("unauthenticated", sent ? "These credentials are not valid." : `Send ${expected}.`, {
      challenge,
    });
  };
}
