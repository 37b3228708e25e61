import { InvalidArgumentError, type Command } from "commander";
import type { Keyring, StoredKey } from "../runtime/auth/keyring.js";
import { listKeySchemes } from "../core/model/auth.js";
import { realClock } from "../core/model/clock.js";
import { SetupError } from "../core/model/errors.js";
import type { Json, JsonObject } from "../core/model/json.js";
import type { Model } from "../core/model/model.js";
import { encryptionKeys } from "./encryption.js";
import { collect, dbOption, loadModel, parseDurationOption, specArgument } from "./options.js";
import { printTable } from "./table.js";

interface KeyFlags {
  readonly db: string;
  readonly tenant?: string;
  readonly subject?: string;
  readonly role?: string[];
  readonly scheme?: string;
  readonly claim?: JsonObject;
  readonly expires?: number;
  readonly overlap?: number;
  readonly json?: boolean;
}

async function withKeys<T>(
  model: Model,
  db: string,
  create: boolean,
  use: (keys: Keyring) => Promise<T>,
): Promise<T> {
  const [{ Keyring }, { openDatabase }] = await Promise.all([
    import("../runtime/auth/keyring.js"),
    import("../store/open.js"),
  ]);
  const database = await openDatabase(db, model.service.name, { create, encryptionKeys: encryptionKeys() });
  try {
    return await use(new Keyring(model, database, realClock));
  } finally {
    await database.close();
  }
}

function collectClaim(text: string, earlier: JsonObject = {}): JsonObject {
  const [, name, typed, value = ""] = /^([^=:]+)(:?)=(.*)$/s.exec(text) ?? [];
  try {
    if (name !== undefined) return { ...earlier, [name]: typed === "" ? value : (JSON.parse(value) as Json) };
  } catch {
    throw new InvalidArgumentError('What follows ":=" must be JSON.');
  }
  throw new InvalidArgumentError("Write NAME=TEXT or NAME:=JSON.");
}

async function create(
  spec: string,
  { db, tenant = "", subject, role: roles, scheme, claim: claims, expires }: KeyFlags,
): Promise<void> {
  const model = await loadModel(spec);
  if (listKeySchemes(model.auth).length === 0)
    throw new SetupError(
      `${model.file} names no scheme of the type apiKey under "auth", so it has no use for keys.`,
    );
  const request = { tenant, subject, roles, scheme, claims, expires };
  (await import("../runtime/auth/keyring.js")).checkKeyRequest(model, request);
  const key = await withKeys(model, db, true, (keys) => keys.create(request));
  console.error(`Created ${key.id} for the tenant ${tenant}. Its secret is shown only now.`);
  console.log(key.secret);
}

function describeKey({
  id,
  tenant,
  subject,
  roles,
  version,
  hint,
  createdAt,
  endsAt,
  expiresAt,
}: StoredKey): Record<string, string> {
  const status =
    endsAt === undefined
      ? "active"
      : endsAt <= Date.now()
        ? endsAt === expiresAt
          ? "expired"
          : "revoked"
        : `until ${new Date(endsAt).toISOString()}`;
  return {
    id,
    tenant,
    subject,
    roles: roles.join(","),
    version,
    secret: `…${hint}`,
    created: new Date(createdAt).toISOString(),
    status,
  };
}

async function list(spec: string, { db, tenant, json }: KeyFlags): Promise<void> {
  const keys = await withKeys(await loadModel(spec), db, false, (ring) => ring.list(tenant));
  if (json === true) return console.log(JSON.stringify(keys, null, 2));
  if (keys.length === 0) return console.error("There are no keys.");
  printTable(keys.map(describeKey));
}

async function revoke(spec: string, reference: string, { db }: KeyFlags): Promise<void> {
  const key = await withKeys(await loadModel(spec), db, false, (keys) => keys.revoke(reference));
  console.log(`Revoked ${key.id}. Running servers refuse it within two seconds.`);
}

async function rotate(spec: string, reference: string, { db, overlap }: KeyFlags): Promise<void> {
  const key = await withKeys(await loadModel(spec), db, false, (keys) => keys.rotate(reference, overlap));
  console.error(`Created ${key.id} in its place. Its secret is shown only now.`);
  console.log(key.secret);
}

export function addKeys(program: Command): void {
  const keys = program
    .command("keys")
    .description("create, list, revoke and rotate API keys, also while a server runs");
  const add = (name: string, description: string): Command =>
    keys.command(name).description(description).addOption(dbOption().makeOptionMandatory());
  const addForOneKey = (name: string, description: string): Command =>
    add(name, description)
      .argument("<spec>", "the spec's file")
      .argument("<key>", "the key's id, or its secret");
  add("create", "make a key and print its secret, alone, on standard output")
    .addArgument(specArgument())
    .requiredOption("--tenant <tenant>", "whose records the key reaches")
    .option("--subject <subject>", "caller.id in expressions (default: the key's id)")
    .option("--role <role>", "a role from auth.roles (repeatable)", collect)
    .option("--scheme <scheme>", "a scheme from auth.schemes (default: the first)")
    .option("--claim <name=text>", "an entry of caller.claims, or name:=JSON (repeatable)", collectClaim)
    .option(
      "--expires <duration>",
      "how long it works (default: the scheme's expires, else for ever)",
      parseDurationOption,
    )
    .action(create);
  add("list", "show keys, without their secrets")
    .addArgument(specArgument())
    .option("--tenant <tenant>", "only this tenant's")
    .option("--json", "print them as JSON")
    .action(list);
  addForOneKey("revoke", "stop a key from working").action(revoke);
  addForOneKey("rotate", "replace a key's secret, keeping its subject, roles, claims and API version")
    .option(
      "--overlap <duration>",
      "how long the old secret still works (default: not at all)",
      parseDurationOption,
    )
    .action(rotate);
}
