import { z } from "zod";
import { SESSION_PREFIX, type AccountScheme } from "../../../core/model/accounts.js";
import { isTrustedUrl } from "../../../core/model/auth.js";
import { SetupError } from "../../../core/model/errors.js";
import type { Path } from "../../../core/model/json.js";
import type { Check, CheckSetup, Configured, Words } from "../../../core/model/scheme.js";
import { formatDuration } from "../../../core/values/units.js";
import type { Context } from "../../language/context.js";
import { keys, positiveDuration, toMilliseconds } from "../../language/words.js";
import { compileMail, mailSchema } from "../mail.js";
import { checkRolesField, declareProfile } from "../profile.js";
import { carrierKeys, configured, tenantName, type SchemeEntry, type Settings } from "./common.js";
import { checkKeysUrl } from "./tokens.js";

const cookieSchema = keys({
  name: z
    .string()
    .regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a possible cookie name")
    .optional()
    .describe("Default __Host-session."),
  sameSite: z
    .enum(["lax", "strict", "none"])
    .optional()
    .describe("Default lax. Pages on another site than the service's need none."),
});

const totpSchema = keys({
  expires: positiveDuration
    .optional()
    .describe("How long a session with a second factor lasts. Default 24h."),
  idle: positiveDuration.optional().describe("How long it may go unused. Default 1h."),
});

const providerSchema = keys({
  issuer: configured.describe("Its URL, exactly as it stands in its tokens."),
  clientId: configured.describe("What the provider calls your service."),
  clientSecret: configured.optional().describe("Without one, the service is a public client."),
  scopes: z
    .array(z.string().regex(/^[!#-[\]-~]+$/, "must be one word"))
    .optional()
    .describe("What to ask for besides openid. Default email and profile."),
  trustEmail: z.boolean().optional().describe("Takes its addresses as verified, though it does not say so."),
});

const schema = keys({
  type: z.literal("account").describe("People who sign up and log in."),
  description: carrierKeys.description,
  header: carrierKeys.header,
  scheme: carrierKeys.scheme,
  owner: z.string().optional().describe("The role of whoever creates a tenant. The last one cannot leave."),
  members: z.string().optional().describe("Your resource for a person in a tenant. Its id is the account's."),
  copyRolesTo: z.string().optional().describe("A field of that resource which follows the member's roles."),
  tenant: tenantName.optional().describe("In place of many tenants: the one that every account belongs to."),
  verify: z
    .enum(["required", "optional"])
    .optional()
    .describe("Whether an address must be proved before its account can be used. Default required."),
  mail: mailSchema.optional().describe("The sender, the pages that links lead to, and the mails' texts."),
  expires: positiveDuration.optional().describe("How long a session lasts. Default 30d."),
  password: keys({
    minLength: z.int().min(8).max(64).optional().describe("In code points. Default 15."),
    guessable: z.boolean().optional().describe("Takes common passwords, repeats and runs of keys too."),
  })
    .optional()
    .describe("What a password must be."),
  update: z
    .boolean()
    .optional()
    .describe("Lets a session change its address, password and profile without the present password."),
  link: z.boolean().optional().describe("Lets people log in with a mailed link or code."),
  providers: z
    .record(
      z.string().regex(/^[a-z][\w-]*$/, "must be a lower-case letter, then letters, digits, _ or -"),
      providerSchema,
    )
    .optional()
    .describe("OpenID Connect providers that people can log in with, by name."),
  totp: z
    .union([z.boolean(), totpSchema])
    .optional()
    .describe("Lets people add an authenticator app as a second factor."),
  cookie: z.union([z.boolean(), cookieSchema]).optional().describe("Keeps the session in a cookie too."),
});

export type AccountSpec = z.output<typeof schema>;

function checkSettings({ reporter, roles }: Context, spec: AccountSpec, at: Path): void {
  const lacks = (key: string, why: string, hint: string): void =>
    reporter.report(at, "missing_key", `${why}, so this needs "${key}".`, { hint, onKey: true });
  if (spec.owner !== undefined && !roles.includes(spec.owner))
    reporter.reportUnknown([...at, "owner"], "role", spec.owner, roles);
  if (reporter.failed) return;
  if (spec.owner === undefined && spec.tenant === undefined)
    lacks("owner", "People create tenants", 'Name one of "roles". Or give all accounts one "tenant".');
  if (spec.copyRolesTo !== undefined && spec.members === undefined)
    lacks("members", "Roles are copied to a profile", 'Add it, or remove "copyRolesTo".');
  for (const key of spec.update === true ? (["tenant", "members"] as const) : [])
    if (spec[key] === undefined) lacks(key, "People update their one profile", 'Add it, or remove "update".');
  if (spec.update === true && spec.verify !== "optional")
    lacks("verify: optional", "An update takes a new address unproved", 'Add it, or remove "update".');
  // Either would take the word of whoever holds the new address, or held the account before.
  for (const key of spec.update === true ? (["providers", "totp"] as const) : [])
    if (spec[key] !== undefined && spec[key] !== false)
      reporter.report(
        [...at, key],
        "conflict",
        `"update" takes a new address unproved, which is not safe with "${key}".`,
        {
          hint: 'Remove "update". People then move by a mailed link.',
          onKey: true,
        },
      );
  const mail = 'Write mail: { from: hello@example.com, pages: "https://app.example.com/auth" }.';
  if (spec.mail !== undefined) return;
  if (spec.verify !== "optional") lacks("mail", "Addresses are verified by a link", mail);
  else if (spec.link === true) lacks("mail", "People log in by a link", mail);
  else if (Object.keys(spec.providers ?? {}).length > 0)
    lacks("mail", "A provider's login ends at one of your pages", mail);
}

/** A session ends at the first of its bounds. */
function compileTotp(
  { reporter }: Context,
  spec: z.output<typeof totpSchema>,
  longest: number,
  at: Path,
): AccountScheme["totp"] {
  const [expires, idle] = [toMilliseconds(spec.expires ?? "24h"), toMilliseconds(spec.idle ?? "1h")];
  const lasts = Math.min(expires, longest);
  const why = `on a session that ends after ${formatDuration(lasts)}`;
  if (spec.expires !== undefined && expires > longest) reporter.reportIdle([...at, "expires"], why);
  if (spec.idle !== undefined && idle > lasts) reporter.reportIdle([...at, "idle"], why);
  return { expires: lasts, idle };
}

function compileProviders(
  context: Context,
  { providers = {} }: AccountSpec,
  at: Path,
): AccountScheme["providers"] {
  const entries = Object.entries(providers).map(([name, spec]) => {
    const { scopes = ["email", "profile"], trustEmail = false } = spec;
    checkKeysUrl(context, spec.issuer, [...at, "providers", name, "issuer"]);
    return [name, { ...spec, scopes, trustEmail }] as const;
  });
  return Object.fromEntries(entries);
}

function listSettings({ providers }: AccountScheme): Configured[] {
  return Object.values(providers).flatMap(({ issuer, clientId, clientSecret = [] }) =>
    [issuer, clientId, clientSecret].flat(),
  );
}

/** A provider's settings are read at each login. That one is wrong is found here, at the start. */
function open(scheme: AccountScheme, { sandbox, read }: CheckSetup): Check {
  for (const setting of sandbox ? [] : listSettings(scheme)) read(setting);
  for (const [name, { issuer }] of sandbox ? [] : Object.entries(scheme.providers))
    if (!isTrustedUrl(read(issuer)))
      throw new SetupError(`The issuer of the provider ${name} must be an https URL, or http on loopback.`);
  return ({ secret, digest }, _, { findPerson }) =>
    secret.startsWith(SESSION_PREFIX) ? findPerson(digest) : Promise.resolve(undefined);
}

/** The settings of a key that may also be just `true`. */
function ifOn<T extends object>(written: T | boolean | undefined): Partial<T> | undefined {
  return written === true ? {} : written || undefined;
}

function compile(context: Context, spec: AccountSpec, at: Path): Settings<AccountScheme> {
  const { owner, members, tenant, verify = "required", link = false, update = false } = spec;
  const [totp, cookie] = [ifOn(spec.totp), ifOn(spec.cookie)];
  const expires = toMilliseconds(spec.expires ?? "30d");
  checkSettings(context, spec, at);
  if (members !== undefined) declareProfile(context, members, update, [...at, "members"]);
  if (members !== undefined && spec.copyRolesTo !== undefined)
    checkRolesField(context, members, spec.copyRolesTo, [...at, "copyRolesTo"]);
  return {
    owner,
    members,
    copyRolesTo: spec.copyRolesTo,
    tenant,
    verify,
    link,
    update,
    providers: compileProviders(context, spec, at),
    expires,
    password: { minLength: spec.password?.minLength ?? 15, guessable: spec.password?.guessable ?? false },
    totp: totp && compileTotp(context, totp, expires, [...at, "totp"]),
    cookie: cookie && { name: cookie.name ?? "__Host-session", sameSite: cookie.sameSite ?? "lax" },
    mail: spec.mail && compileMail(context, spec.mail, [...at, "mail"]),
  };
}

function describe(scheme: AccountScheme, { code, duration }: Words): (string | false)[] {
  const { expires, cookie, totp, password } = scheme;
  return [
    `Logging in gives a session, which lasts ${duration(expires)}.`,
    totp !== undefined &&
      `With a second factor it lasts ${duration(totp.expires)}, and ends after ${duration(totp.idle)} without use.`,
    cookie !== undefined && `Browsers get it as the cookie ${code(cookie.name)}.`,
    `A password has at least ${password.minLength} characters.`,
  ];
}

export const account: SchemeEntry<AccountSpec, AccountScheme> = {
  title: "session of an account",
  noun: "TOKEN",
  keepsAccounts: true,
  schema,
  compile,
  describe,
  listSettings,
  open,
};
