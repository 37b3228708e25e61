import { presentKey } from "../runtime/auth/credentials.js";
import { environmentOf } from "../compiler/configure.js";
import { anyValueOf, samplesOf } from "../core/values/samples.js";
import { writeValue } from "../core/values/write.js";
import { ACCOUNT, accountsOf, isOfAccounts } from "../core/model/accounts.js";
import type { IssuedKey } from "../runtime/auth/keyring.js";
import { mustGet, type Model } from "../core/model/model.js";

function quoteForShell(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

function toCurl(...words: string[]): string {
  return `  ${["curl", ...words].map(quoteForShell).join(" ")}\n`;
}

/** The same for a person who is logged in, with the fields that their profile needs. */
function describeFirstPerson(model: Model, url: string, tenant: string, token: string | undefined): string {
  const { owner, mail } = accountsOf(model.auth) ?? {};
  const { input } = mustGet(model.operations, `${ACCOUNT}.add`);
  const needed = [...input.values()].filter(({ name, required }) => required && name !== "email");
  const writing = { time: "rfc3339", unset: "omit" } as const;
  const profile = Object.fromEntries(
    needed.map(({ name, type }) => [name, writeValue(type, samplesOf(type)[0] ?? anyValueOf(type), writing)]),
  );
  const body = {
    email: "ada@example.com",
    roles: owner === undefined ? model.auth.roles : [owner],
    profile: needed.length === 0 ? undefined : profile,
  };
  const flags = token === undefined ? [] : ["-H", `Authorization: Bearer ${token}`];
  const target = `${url}/_sandbox/tenants/${encodeURIComponent(tenant)}/people`;
  const mails =
    mail === undefined ? "" : `\nMails show here and at ${url}/_sandbox/inbox, unless --smtp sends them.\n`;
  return `\nMake a person who is logged in:\n${toCurl(target, ...flags, "-d", JSON.stringify(body))}${mails}`;
}

/** A `curl` line that succeeds on an empty service. */
export function describeFirstRequest(model: Model, url: string, key: IssuedKey, token?: string): string {
  const lists = model.endpoints.routes.filter(
    ({ method, operation, path, schemes, when }) =>
      method === "GET" &&
      (schemes ?? when) === undefined &&
      operation.target === "many" &&
      operation.realm === undefined &&
      !path.includes("{") &&
      (model.auth.allow.get(operation.id) ?? false) !== false,
  );
  const own = lists.filter(({ operation }) => !isOfAccounts(operation.resource));
  const route =
    own.find(({ operation }) => model.auth.allow.get(operation.id) === true) ?? own[0] ?? lists[0];
  const { headers, query } = presentKey(model.auth, key);
  const sends = model.auth.mode === "schemes";
  const target = `${url}${route?.path ?? "/_health"}${query === "" ? "" : `?${query}`}`;
  const flags = Object.entries(sends ? headers : {}).flatMap(([name, value]) => ["-H", `${name}: ${value}`]);
  const env = environmentOf(model, process.env);
  const idle = model.auth.schemes.flatMap((scheme) => {
    const settings = scheme.kind.listSettings?.(scheme) ?? [];
    const unset = settings.find((setting) => typeof setting !== "string" && !env[setting.env]);
    return typeof unset === "object"
      ? [`${unset.env} is not set, so the scheme ${scheme.name} admits nobody.\n`]
      : [];
  });
  const person =
    accountsOf(model.auth) === undefined ? "" : describeFirstPerson(model, url, key.tenant, token);
  return `${idle.join("")}\nTry it:\n${toCurl(target, ...flags)}${person}`;
}
