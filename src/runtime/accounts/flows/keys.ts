// Keys that callers make for themselves. None is stronger than the credentials that it is made with.
import { KEY, matchOperations, MEMBER, type KeyOrigin } from "../../../core/model/accounts.js";
import { isCallerName, listKeySchemes } from "../../../core/model/auth.js";
import { Refusal, refuseInput, TooCostly, type Violation } from "../../../core/model/errors.js";
import { allOf } from "../../../core/model/query.js";
import type { Resource, StoredRecord } from "../../../core/model/resource.js";
import type { KeyScheme } from "../../../core/model/scheme.js";
import { suggest } from "../../../core/model/suggest.js";
import type { Values } from "../../../core/model/value.js";
import { LATEST } from "../../../core/values/time.js";
import { listIds } from "../../../store/find.js";
import { hashSecret, SANDBOX_SCHEME } from "../../auth/credentials.js";
import { drawSecret } from "../../auth/keyring.js";
import { applyStep } from "../../engine/apply.js";
import { Book } from "../../engine/books.js";
import { readInput } from "../../engine/input.js";
import { rolesOf } from "../../engine/members.js";
import { checkRevision } from "../../engine/revisions.js";
import { selectRecord } from "../../engine/selection.js";
import type { Work } from "../../engine/work.js";
import { unauthenticated, type Outcome, type Plan, type Request } from "../flow.js";

const MOST_KEYS = 1000;
const LONGEST_CHAIN = 5;

/** They describe the token that the maker came with, and not the maker. */
const OF_THE_TOKEN: ReadonlySet<string> = new Set(["exp", "iat", "nbf", "jti"]);

function schemeNamed({ model }: Work, name: string | undefined): KeyScheme {
  const schemes = listKeySchemes(model.auth);
  return schemes.find((scheme) => scheme.name === name) ?? schemes[0] ?? SANDBOX_SCHEME;
}

/** The key that the caller has come with, if it is one of these. */
async function findParent(work: Work): Promise<Values | undefined> {
  const { caller, pass } = work.actor;
  if (!isCallerName(caller.id))
    throw new Refusal("forbidden", "A key acts as its maker, who must be a caller of this tenant.");
  // It would outlast its overlap, in the new one.
  if (pass?.outgoing === true)
    throw new Refusal("forbidden", "A secret that has been replaced cannot get another.");
  const parent = await new Book(work, KEY).get(pass?.key);
  if (pass?.key !== undefined && parent === undefined)
    throw unauthenticated("These credentials are not valid.");
  return parent;
}

function findOrigin(work: Work, parent: Values | undefined): KeyOrigin {
  const { caller, pass, version } = work.actor;
  const inherited = parent?.origin as KeyOrigin | undefined;
  if (inherited !== undefined) {
    if (inherited.depth + 1 >= LONGEST_CHAIN)
      throw new TooCostly(`would make a chain of more than ${LONGEST_CHAIN} keys`);
    return { ...inherited, depth: inherited.depth + 1 };
  }
  const common = { scheme: schemeNamed(work, pass?.scheme).name, version, depth: 0 };
  if (pass?.era !== undefined) return { ...common, claims: {}, era: pass.era };
  const claims = Object.fromEntries(
    Object.entries(caller.claims).filter(([name]) => !OF_THE_TOKEN.has(name)),
  );
  return { ...common, claims, ...(pass?.scheme !== undefined && { issued: true }) };
}

function checkWithin({ model, actor }: Work, key: Values, parent: Values | undefined): void {
  const refuse = (field: string, what: string): never => {
    const violations = [{ path: [field], code: "forbidden", detail: "is more than these credentials have" }];
    throw new Refusal("forbidden", `A key cannot ${what} than the credentials that it is made with.`, {
      violations,
    });
  };
  const held = actor.pass?.operations;
  const asked = matchOperations(model.operations.keys(), (key.operations ?? []) as string[]);
  if (rolesOf(key).some((role) => !actor.caller.roles.includes(role))) refuse("roles", "have more roles");
  if (held !== undefined && (key.operations === undefined || [...asked].some((id) => !held.has(id))))
    refuse("operations", "run more operations");
  if (((key.expires_at ?? Infinity) as number) > ((parent?.expires_at ?? Infinity) as number))
    refuse("expires_at", "last longer");
}

function listMistakes({ model, now }: Work, { operations = [], expires_at: end }: Values): Violation[] {
  const hasOperators = model.auth.operator !== undefined;
  const known = [...model.operations.values()]
    .filter(({ realm }) => realm === undefined || (realm === "operator" && hasOperators))
    .map(({ id }) => id);
  const unknown = (operations as string[]).flatMap((name, index) => {
    const detail = `names no operation. ${suggest(name, known) ?? ""}`.trim().replace(/[.?]$/, "");
    return matchOperations(known, [name]).size > 0
      ? []
      : [{ path: ["operations", index], code: "enum", detail }];
  });
  const isPast = end !== undefined && (end as number) <= now;
  return [
    ...unknown,
    ...(isPast ? [{ path: ["expires_at"], code: "minimum", detail: "must be in the future" }] : []),
  ];
}

/** At the limit, their expired keys go. */
async function makeRoom(work: Work, resource: Resource, subject: string): Promise<void> {
  const own = { op: "eq", field: "subject", value: subject } as const;
  const isFull = async (): Promise<boolean> =>
    (await listIds(work, resource, own, MOST_KEYS)).length === MOST_KEYS;
  if (!(await isFull())) return;
  const keys = new Book(work, KEY);
  await keys.drop(await keys.where(allOf([own, { op: "lte", field: "expires_at", value: work.now }])));
  if (await isFull()) throw new TooCostly(`would give one caller more than ${MOST_KEYS} keys`);
}

function withSecret(record: StoredRecord, secret: string): StoredRecord {
  return { ...record, values: { ...record.values, secret } };
}

function marksOf(secret: string): Values {
  return { digest: hashSecret(secret), hint: secret.slice(-4) };
}

export function createKey({ call, operation }: Request): Plan {
  return {
    async commit(work): Promise<Outcome> {
      const { resource } = call.selection;
      const { id: subject, roles } = work.actor.caller;
      const parent = await findParent(work);
      const violations = call.violations?.slice() ?? [];
      const { fields: sent, extra } = await readInput(work, call, {}, violations);
      if (violations.length === 0) violations.push(...listMistakes(work, sent));
      if (violations.length > 0) throw refuseInput(violations, KEY);
      const origin = findOrigin(work, parent);
      const scheme = schemeNamed(work, origin.scheme);
      const usual = scheme.expires === undefined ? undefined : Math.min(work.now + scheme.expires, LATEST);
      const secret = drawSecret(scheme);
      const fields = {
        ...sent,
        roles: sent.roles ?? [...roles],
        operations: sent.operations ?? parent?.operations,
        expires_at: sent.expires_at ?? parent?.expires_at ?? usual,
        ...marksOf(secret),
        subject,
        origin,
        parent: parent?.id,
        ...(origin.era !== undefined && { member: subject }),
      };
      checkWithin(work, fields, parent);
      // Their node may not know yet. The key would wait for them to come back.
      if (origin.era !== undefined && (await new Book(work, MEMBER).get(subject)) === undefined)
        throw new Refusal("forbidden", "These credentials are not for this tenant.");
      await makeRoom(work, resource, subject);
      const { record } = await applyStep(work, { operation, fields, extra, depth: 0 });
      return { record: withSecret(record, secret), created: true };
    },
  };
}

/** The new secret is shown, so the caller must be someone who could have made the key. */
export function rotateKey({ call, operation }: Request): Plan {
  return {
    async commit(work): Promise<Outcome> {
      const target = await selectRecord(work, call.selection);
      await checkRevision(work, call, target);
      const violations = call.violations?.slice() ?? [];
      const { extra } = await readInput(work, call, { target }, violations);
      if (violations.length > 0) throw refuseInput(violations, KEY);
      const [key, parent] = [target.values, await findParent(work)];
      const [origin, own] = [
        key.origin as KeyOrigin,
        (parent?.origin as KeyOrigin | undefined) ?? findOrigin(work, undefined),
      ];
      // One key could otherwise outlast its own revocation, in the secret of another.
      const isOwn = parent === undefined || key.id === parent.id || key.parent === parent.id;
      if (
        key.subject !== work.actor.caller.id ||
        !isOwn ||
        origin.era !== own.era ||
        origin.issued !== own.issued
      )
        throw new Refusal("forbidden", "A key can be rotated only by its maker, or by itself.");
      checkWithin(work, key, parent);
      if (((key.expires_at ?? Infinity) as number) <= work.now)
        throw new Refusal("invalid_state", "This key has expired.");
      const secret = drawSecret(schemeNamed(work, origin.scheme));
      const { record } = await applyStep(work, {
        operation,
        target,
        fields: marksOf(secret),
        extra,
        depth: 0,
      });
      return { record: withSecret(record, secret) };
    },
  };
}
