import { accountsOf } from "../../core/model/accounts.js";
import { isPublic, isSigning, type Rule } from "../../core/model/auth.js";
import type { Realm } from "../../core/model/operation-kinds.js";
import type { Scheme, SignatureScheme } from "../../core/model/scheme.js";
import { findTrashList, routesOf } from "../../core/versions/view.js";
import { listSpots } from "../../core/wire/spots.js";
import { describeAccounts } from "./accounts.js";
import { bullets, code, codes, sentence, sentences, series, table, type Block } from "./markdown.js";
import { count, DEFAULT, duration, errorName, rule, stated, type Subject } from "./words.js";

function describeCarrier({ kind, header, scheme, query, basic }: Scheme): string {
  const secret = kind.issuesKeys === true ? "KEY" : "TOKEN";
  const values = scheme.length === 0 ? [secret] : scheme.map((word) => `${word} ${secret}`);
  const pair =
    basic &&
    (basic.user === "key"
      ? `${secret}:`
      : `${basic.user === "any" ? "USER" : basic.user.toUpperCase()}:${secret}`);
  return series(
    [
      ...(header === undefined ? [] : values.map((each) => code(`${header}: ${each}`))),
      ...(pair === undefined ? [] : [`HTTP Basic with ${code(pair)}`]),
      ...(query === undefined ? [] : [code(`?${query}=${secret}`)]),
    ],
    "or",
  );
}

function describeSigned({ signatures }: SignatureScheme): string {
  const spots = listSpots(signatures).map(
    (spot) => `the ${spot.in === "header" ? "header" : "parameter"} ${code(spot.name)}`,
  );
  return `A signature${spots.length === 0 ? "" : ` in ${series(spots, "or")}`}, as ${code(signatures?.source ?? "")} finds it`;
}

const CALLERS: Readonly<Record<Realm, string>> = {
  open: "anyone, even without credentials",
  session: "any person who is logged in",
  operator: "whoever runs the platform",
};

function describeRule(allowed: Rule, realm: Realm | undefined): string {
  if (allowed === false) return "nobody";
  const who = realm === undefined ? "any caller" : CALLERS[realm];
  return allowed === true ? who : `${who}, if ${rule(allowed)}`;
}

export function describeAuth(subject: Subject): Block[] {
  const { model, version } = subject;
  const { auth } = model;
  if (auth.mode === "open")
    return [`A sandbox admits anyone, and the service refuses to start in production ${DEFAULT}.`];
  if (auth.mode === "none")
    return ["There are no credentials. Anyone may do anything, and all callers share the same records."];
  const groups = new Map<string, string[]>();
  const routes = routesOf(model, version);
  for (const route of routes)
    for (const { id, realm } of [route.operation, findTrashList(model, route) ?? []].flat()) {
      const who = describeRule(
        auth.allow.get(id) ?? false,
        realm ?? (isPublic(auth, route) ? "open" : undefined),
      );
      groups.set(who, [...(groups.get(who) ?? []), id]);
    }
  return [
    table(
      ["Scheme", "Kind", "Sent as", "Notes"],
      auth.schemes.map((scheme) => [
        code(scheme.name),
        scheme.kind.title,
        isSigning(scheme) ? describeSigned(scheme) : describeCarrier(scheme),
        sentences(
          sentence(scheme.description),
          ...(scheme.kind.describe?.(scheme, { code, series, duration }) ?? []),
        ),
      ]),
    ),
    bullets(
      accountsOf(auth) === undefined
        ? "Credentials belong to one tenant, and reach only its records."
        : "A request reaches the records of one tenant. A session works in each of its person's tenants, and other credentials in their own.",
      routes.some(({ operation }) => operation.realm === "operator") &&
        `Whoever runs the platform can act in any tenant, by naming it in the header ${code(auth.tenantHeader ?? "")}.`,
      `Missing or wrong credentials get ${errorName(subject, "unauthenticated")}, and an operation that the caller may not run gets ${errorName(subject, "forbidden")}.`,
      "A record that a caller may not `get` is missing to them everywhere.",
      auth.roles.length > 0 && `Roles: ${codes(auth.roles)}.`,
      stated(
        subject,
        ({ auth: { failures } }) =>
          failures &&
          `One address may send ${count(failures.limit, "wrong credential")} in ${duration(failures.per)}.`,
      ),
      auth.cors && `Pages on ${codes(auth.cors.origins)} may call the service from a browser.`,
    ),
    table(
      ["Who", "May run"],
      [...groups].map(([who, ids]) => [who, codes(ids)]),
    ),
    ...describeAccounts(subject),
  ];
}
