import type { Command } from "commander";
import { TENANT_RESOURCE } from "../core/model/accounts.js";
import { Refusal, SetupError } from "../core/model/errors.js";
import type { ListedTenant, Tenancy } from "../runtime/accounts/tenancy.js";
import { encryptionKeys } from "./encryption.js";
import { dbOption, loadModel, specArgument } from "./options.js";
import { printTable } from "./table.js";

interface TenantFlags {
  readonly db: string;
  readonly json?: boolean;
  readonly empty?: boolean;
  readonly confirm?: string;
}

async function withTenancy(
  spec: string,
  db: string,
  use: (tenancy: Tenancy) => Promise<void>,
): Promise<void> {
  const model = await loadModel(spec);
  const [{ Tenancy }, { openDatabase }, { withEngine }] = await Promise.all([
    import("../runtime/accounts/tenancy.js"),
    import("../store/open.js"),
    import("./offline.js"),
  ]);
  // It also refuses a database that does not exist, which an engine would create.
  const options = { create: false, encryptionKeys: encryptionKeys() };
  const database = await openDatabase(db, model.service.name, options);
  try {
    await (model.resources.has(TENANT_RESOURCE)
      ? withEngine(model, db, (engine) => use(new Tenancy(engine.model, engine.database, engine)))
      : use(new Tenancy(model, database)));
  } catch (error) {
    throw error instanceof Refusal ? new SetupError(error.message) : error;
  } finally {
    await database.close();
  }
}

function describeTenant({ id, name = "", status, createdAt }: ListedTenant): Record<string, string> {
  // A name is its owner's text, which must not steer the terminal.
  const [shownId = "", shownName = ""] = [id, name].map((text) => text.replace(/\p{Cc}/gu, "\uFFFD"));
  return { id: shownId, name: shownName, status, created: new Date(createdAt).toISOString() };
}

function list(spec: string, { db, json }: TenantFlags): Promise<void> {
  return withTenancy(spec, db, async (tenancy) => {
    const tenants: ListedTenant[] = [];
    for await (const tenant of tenancy.list()) tenants.push(tenant);
    if (json === true) console.log(JSON.stringify(tenants, null, 2));
    else if (tenants.length === 0) console.error("There are no tenants.");
    else printTable(tenants.map(describeTenant));
  });
}

async function suspend(spec: string, tenant: string, { db }: TenantFlags): Promise<void> {
  await withTenancy(spec, db, (tenancy) => tenancy.move(tenant, "suspend"));
  console.log(`Suspended ${tenant}. Running servers refuse its credentials within two seconds.`);
}

async function resume(spec: string, tenant: string, { db, empty }: TenantFlags): Promise<void> {
  await withTenancy(spec, db, (tenancy) =>
    empty === true ? tenancy.reopen(tenant) : tenancy.move(tenant, "resume"),
  );
  console.log(`Resumed ${tenant}. Running servers take its credentials within two seconds.`);
}

async function remove(spec: string, tenant: string, flags: TenantFlags, command: Command): Promise<void> {
  if (flags.confirm !== tenant) command.error("error: --confirm must repeat the tenant's id");
  await withTenancy(spec, flags.db, async (tenancy) => {
    await tenancy.move(tenant, "delete");
    console.error(`Removing the rows of ${tenant}. If this is cut short, a server finishes it.`);
    await tenancy.purge(tenant);
  });
  console.log(`Deleted ${tenant}.`);
}

export function addTenants(program: Command): void {
  const tenants = program
    .command("tenants")
    .description("list, suspend, resume and delete tenants, also while a server runs");
  const add = (name: string, description: string): Command =>
    tenants.command(name).description(description).addOption(dbOption().makeOptionMandatory());
  const addForOne = (name: string, description: string): Command =>
    add(name, description).argument("<spec>", "the spec's file").argument("<tenant>", "the tenant's id");
  add("list", "show every tenant and its status")
    .addArgument(specArgument())
    .option("--json", "print them as JSON")
    .action(list);
  addForOne("suspend", "refuse a tenant's credentials, and keep its data").action(suspend);
  addForOne("resume", "take a tenant's credentials again")
    .option("--empty", "start a deleted tenant anew, without its data")
    .action(resume);
  addForOne("delete", "delete a tenant with all that it owns, for good")
    .requiredOption("--confirm <tenant>", "the tenant's id once more")
    .action(remove);
}
