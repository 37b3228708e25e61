// What the commands do to tenants. A service with `$tenant` runs its operations, and so emits their events.
import { DIRECTORY, TENANT_RESOURCE } from "../../core/model/accounts.js";
import { SetupError } from "../../core/model/errors.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { isDeleted, type TenantStatus } from "../../core/model/tenants.js";
import type { Database, Sql } from "../../store/database.js";
import { peek } from "../../store/directory.js";
import { purgeSome, type Purge } from "../../store/purge.js";
import { addTenant, pageTenants, readStatus, setStatus, type StoredTenant } from "../../store/tenants.js";
import type { Engine } from "../engine/engine.js";
import { runAsSystem } from "../engine/system.js";

const PAGE = 1000;

const OUTCOMES = { suspend: "suspended", resume: "active", delete: "deleting" } as const;

export interface ListedTenant extends StoredTenant {
  /** Where it has a `$tenant` record. */
  readonly name?: string;
}

async function findStatus(sql: Sql, tenant: string): Promise<TenantStatus> {
  const status = await readStatus(sql, tenant);
  if (status !== undefined) return status;
  throw new SetupError(`There is no tenant "${tenant}". "ninefold tenants list" shows them.`);
}

export class Tenancy {
  readonly #model: Model;
  readonly #database: Database;
  readonly #engine: Engine | undefined;

  /** The `engine` is for a model that has `$tenant`. */
  constructor(model: Model, database: Database, engine?: Engine) {
    this.#model = model;
    this.#database = database;
    this.#engine = engine;
  }

  /** By id, the deleted ones too. */
  async *list(): AsyncGenerator<ListedTenant> {
    const { reader } = this.#database;
    const records = this.#engine && mustGet(this.#model.resources, TENANT_RESOURCE);
    for (let after: string | undefined = ""; after !== undefined;) {
      const page: StoredTenant[] = await pageTenants(reader, PAGE, after);
      for (const tenant of page) {
        const record = records && (await peek(reader, records, { tenant: DIRECTORY, id: tenant.id }));
        yield { ...tenant, name: record?.name as string | undefined };
      }
      after = page[PAGE - 1]?.id;
    }
  }

  async move(tenant: string, move: keyof typeof OUTCOMES): Promise<void> {
    const isDone = async (sql: Sql): Promise<boolean> => {
      if (!isDeleted(await findStatus(sql, tenant))) return false;
      if (move === "delete") return true;
      throw new SetupError(`The tenant "${tenant}" has been deleted. "resume --empty" starts it anew.`);
    };
    if (this.#engine === undefined)
      await this.#database.write(async (sql) => {
        if (!(await isDone(sql))) await setStatus(sql, tenant, OUTCOMES[move]);
      }, tenant);
    else if (!(await isDone(this.#database.reader)))
      await runAsSystem(this.#engine, { tenant, operation: `${TENANT_RESOURCE}.${move}`, id: tenant });
  }

  /** Does what a server's job would, beside it or in its place. */
  async purge(tenant: string): Promise<void> {
    for (let rest: Purge | undefined = { tenant }; rest !== undefined;) {
      const started = performance.now();
      rest = await purgeSome(this.#database, rest);
      // SQLite has no queue of writers, so a server in another process needs a gap to get its turn.
      await new Promise((resolve) => setTimeout(resolve, performance.now() - started));
    }
  }

  /** Lets a deleted tenant's name be used again. */
  async reopen(tenant: string): Promise<void> {
    await this.purge(tenant);
    await this.#database.write(async (sql) => {
      if ((await findStatus(sql, tenant)) !== "deleted")
        throw new SetupError(`The tenant "${tenant}" has not been deleted. Nothing was changed.`);
      await setStatus(sql, tenant, "active");
      await addTenant(sql, this.#model, tenant, Date.now());
    }, tenant);
  }
}
