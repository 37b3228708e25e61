// A seed file's text to checked records and keys. All that needs no database is found here.
import { z } from "zod";
import { accountsOf, foldAddress, isOfAccounts, MEMBER, profilesOf } from "../../core/model/accounts.js";
import { mapType, mapValue } from "../../core/model/walk.js";
import { entryOf } from "../../core/values/types/table.js";
import { checkKeyRequest, type KeyRequest } from "../../runtime/auth/keyring.js";
import { messageOf, type Violation } from "../../core/model/errors.js";
import type { Json, JsonObject, Path } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { creatorOf } from "../../core/model/operations.js";
import { soleIdOf, storedTypeOf, type Resource } from "../../core/model/resource.js";
import type { Value, Values, ValueType } from "../../core/model/value.js";
import { SpecError, type Diagnostic } from "../../compiler/language/diagnostic.js";
import { readTextFile } from "../../compiler/load.js";
import { Reporter } from "../../compiler/language/reporter.js";
import { tenantName } from "../../compiler/auth/schemes/common.js";
import { checkShape } from "../../compiler/language/shape.js";
import { rewordFor, Source } from "../../compiler/language/source.js";
import { keys, named, positiveDuration, template, toMilliseconds } from "../../compiler/language/words.js";
import { readValue, unknownField } from "../../core/values/read.js";
import { describeViolation, type Blamer } from "./mistakes.js";

const LARGEST_SEED = 16 * 1024 * 1024;

const seedSchema = keys({
  tenant: tenantName.optional(),
  keys: z
    .array(
      keys({
        secret: z
          .string()
          .regex(/^[!-9;-~]{8,512}$/, "must be 8 to 512 visible ASCII characters, without a colon"),
        subject: z.string().optional(),
        roles: z.array(z.string()).optional(),
        claims: z.record(z.string(), template).optional(),
        scheme: z.string().optional(),
        expires: positiveDuration.optional(),
      }),
    )
    .nullish(),
  people: z
    .array(
      keys({
        email: z.string(),
        password: z.string().max(1024).optional(),
        roles: z.array(z.string()).optional(),
        profile: z.record(z.string(), template).optional(),
      }),
    )
    .nullish(),
  records: named(z.array(z.record(z.string(), template)).nullable()).nullish(),
});

export interface SeedRecord {
  readonly resource: Resource;
  /** A key without a value is a field that is to stay unset. */
  readonly values: Values;
  /** The id, or else a set of unique fields: what tells that the record is there already. */
  readonly identifiedBy: readonly string[];
  readonly at: Path;
}

export interface SeedKey extends Omit<KeyRequest, "tenant"> {
  readonly secret: string;
  readonly at: Path;
}

export interface SeedPerson {
  readonly email: string;
  readonly password?: string;
  readonly roles: readonly string[];
  /** Their record of the scheme's `members`, but for its id and address. */
  readonly profile: Values;
  readonly at: Path;
}

export interface Seed extends Blamer {
  /** The tenant that the file names. */
  readonly tenant?: string;
  readonly records: readonly SeedRecord[];
  readonly keys: readonly SeedKey[];
  readonly people: readonly SeedPerson[];
}

/** The type with its read-only members open to writing. */
function unlock(type: ValueType): ValueType {
  return mapType(type, { member: (field) => ({ ...field, readOnly: false }) });
}

/** Gives a number the digits that were typed, where its type keeps them. */
function keepDigits(type: ValueType, value: Json, at: Path, reporter: Reporter): Json {
  return mapValue(type, value, at, {
    leaf: (own, part, path) =>
      typeof part === "number" ? (entryOf(own).fromYaml?.(part, reporter.textOf(path)) ?? part) : part,
  });
}

function readRecord(
  model: Model,
  resource: Resource,
  written: JsonObject,
  at: Path,
  reporter: Reporter,
): Values {
  const values: Record<string, Value | undefined> = {};
  for (const [name, sent = null] of Object.entries(written)) {
    const field = resource.fields.get(name);
    let violations = field === undefined ? [unknownField([name], resource.fields.keys())] : [];
    if (field?.role === "data") values[name] = undefined;
    // Times may be written in RFC 3339, or as the service's requests have them.
    for (const time of new Set(["rfc3339", model.endpoints.time.input] as const)) {
      if (field === undefined || sent === null) break;
      const exact = keepDigits(field.type, sent, [...at, name], reporter);
      violations = [];
      values[name] = readValue(unlock(storedTypeOf(field)), exact, [name], {
        time,
        patch: false,
        violations,
      });
      if (violations.length === 0) break;
    }
    for (const violation of violations)
      reporter.report([...at, ...violation.path], "invalid_record", describeViolation(violation), {
        onKey: field === undefined,
      });
  }
  return values;
}

function readRecords(
  model: Model,
  name: string,
  list: readonly JsonObject[],
  reporter: Reporter,
): SeedRecord[] {
  const canSeed = (one: Resource): boolean =>
    one.historyOf === undefined && !isOfAccounts(one.name) && (!one.builtIn || creatorOf(one) !== undefined);
  const resource = model.resources.get(name);
  if (resource !== undefined && isOfAccounts(name)) {
    const hint = 'Declare accounts and members under "people", and keys under "keys".';
    const message = `A seed cannot write ${name}.`;
    return reporter.report(["records", name], "unsuitable", message, { hint, onKey: true }) ?? [];
  }
  if (resource === undefined || !canSeed(resource)) {
    const known = [...model.resources.values()].filter(canSeed).map((other) => other.name);
    const what = resource === undefined ? "resource" : "resource to seed named";
    return reporter.reportUnknown(["records", name], what, name, known, true) ?? [];
  }
  const seen = new Set<string>();
  const sole = soleIdOf(resource);
  return list.flatMap((given, index) => {
    const at = ["records", name, index];
    const written = sole === undefined ? given : { [resource.id.field]: sole, ...given };
    const values = readRecord(model, resource, written, at, reporter);
    const identifiedBy = resource.keys.find((key) => key.every((field) => (written[field] ?? null) !== null));
    if (identifiedBy === undefined) {
      const hint = "By that, a second run knows that it is there.";
      return (
        reporter.report(at, "missing_key", `This record needs "${resource.id.field}", or a unique field.`, {
          hint,
        }) ?? []
      );
    }
    const identity = JSON.stringify(identifiedBy.map((field) => [field, written[field]]));
    if (seen.has(identity))
      reporter.report(
        [...at, ...identifiedBy.slice(-1)],
        "duplicate",
        `An earlier ${name} has this ${identifiedBy.join(" and ")}.`,
      );
    seen.add(identity);
    return [{ resource, values, identifiedBy, at }];
  });
}

export function listPersonMistakes(model: Model, email: string, roles: readonly string[]): Violation[] {
  const [{ fields }, violations] = [mustGet(model.resources, MEMBER), new Array<Violation>()];
  for (const [name, sent] of Object.entries({ email, roles }))
    readValue(mustGet(fields, name).type, sent, [name], { time: "rfc3339", patch: false, violations });
  return violations;
}

function readPeople(
  model: Model,
  list: z.infer<typeof seedSchema>["people"],
  reporter: Reporter,
): SeedPerson[] {
  const scheme = accountsOf(model.auth);
  if (!list?.length) return [];
  if (scheme === undefined) {
    const message = 'People need a scheme of the type "account", and the spec has none.';
    return reporter.report(["people"], "unsuitable", message, { onKey: true }) ?? [];
  }
  const [resource, seen] = [profilesOf(model), new Set<string>()];
  return list.map(({ email, password, roles = [], profile }, index): SeedPerson => {
    const at = ["people", index];
    for (const violation of listPersonMistakes(model, email, roles))
      reporter.report([...at, ...violation.path], "invalid_value", describeViolation(violation));
    if (seen.has(foldAddress(email)))
      reporter.report([...at, "email"], "duplicate", "An earlier person has this address.");
    seen.add(foldAddress(email));
    if (profile !== undefined && resource === undefined)
      reporter.report(
        [...at, "profile"],
        "unsuitable",
        `A profile needs "members" in the scheme ${scheme.name}.`,
        {
          onKey: true,
        },
      );
    const values = resource && readRecord(model, resource, profile ?? {}, [...at, "profile"], reporter);
    return { email, password, roles, profile: values ?? {}, at };
  });
}

/** Checks a seed's text against a model. Throws a `SpecError` that lists its mistakes. */
export function parseSeed(model: Model, text: string, file = "seed.yaml"): Seed {
  const source = new Source(file, text);
  const reporter = new Reporter(source);
  const fail = (diagnostics: readonly Diagnostic[]): SpecError =>
    new SpecError(diagnostics.toSorted((a, b) => a.line - b.line || a.column - b.column));
  if (source.data === undefined)
    throw fail(rewordFor(source, "A seed", 'Its keys are "tenant", "keys", "people" and "records".'));
  const written = checkShape(seedSchema, source.data, reporter);
  const records = Object.entries(written.records ?? {}).flatMap(([name, list]) =>
    readRecords(model, name, list ?? [], reporter),
  );
  const secrets = new Set<string>();
  const seedKeys = (written.keys ?? []).map(({ expires, ...rest }, index): SeedKey => {
    const key = {
      ...rest,
      expires: expires === undefined ? undefined : toMilliseconds(expires),
      at: ["keys", index],
    };
    if (secrets.has(key.secret)) reporter.report(key.at, "duplicate", "An earlier key has this secret.");
    secrets.add(key.secret);
    try {
      checkKeyRequest(model, { ...key, tenant: "any" });
    } catch (error) {
      reporter.report(key.at, "invalid_value", messageOf(error));
    }
    return key;
  });
  const people = readPeople(model, written.people, reporter);
  if (reporter.failed) throw fail(source.diagnostics);
  const blame: Seed["blame"] = (mistakes) => {
    for (const { at, message } of mistakes) source.report(source.locate(at), "invalid_record", message);
    return fail(source.diagnostics.splice(0));
  };
  return { tenant: written.tenant, records, keys: seedKeys, people, blame };
}

/** Reads a YAML or JSON seed file. */
export function loadSeed(model: Model, file: string): Seed {
  return parseSeed(model, readTextFile(file, LARGEST_SEED), file);
}
