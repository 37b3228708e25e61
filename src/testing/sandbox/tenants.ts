// The tenants that a sandbox or its people have made, and what can be done to one as a whole.
import { fireTimer } from "../../runtime/engine/fire.js";
import { checkKeyRequest, issueKey, type IssuedKey, type KeyRequest } from "../../runtime/auth/keyring.js";
import { statusesOf } from "../../runtime/auth/statuses.js";
import { addMissingProfiles } from "../../data/seed/profiles.js";
import { forgetTenantName, listMadeTenants, rewriteMembers } from "../../data/people/members.js";
import {
  accountsOf,
  DIRECTORY,
  INVITATION,
  isOfAccounts,
  KEY,
  MEMBER,
  TENANT_RESOURCE,
  THROTTLE,
} from "../../core/model/accounts.js";
import type { Model } from "../../core/model/model.js";
import { tableName } from "../../store/layout.js";
import { DEFAULT_TENANT } from "../../core/model/auth.js";
import { Refusal, refuseInput } from "../../core/model/errors.js";
import type { Service } from "../../server/service/service.js";
import { KEY_TABLE, listTenantTables, RATE_TABLE, type CatalogueTable } from "../../store/catalogue.js";
import type { Sql } from "../../store/database.js";
import { recountUses } from "../../store/files/ledger.js";
import { deleteMeta, listMeta, writeMeta } from "../../store/format.js";
import { deleteTenantRows, insertTenantRows } from "../../store/tenant-rows.js";
import { addTenant } from "../../store/tenants.js";
import { listDueTimers } from "../../store/timers.js";
import { createId } from "../../core/values/random.js";
import { quote } from "../../core/values/text.js";
import type { Clocks } from "./clocks.js";
import { checkFits, copyRows, type Copy } from "./rows.js";

/** In `nf_meta`, before a tenant's name. The value is its clock's offset. */
const MARK = "sandbox ";
const FURTHEST_MS = 1000 * 365 * 86_400_000;
const MOST_SNAPSHOTS = 20;
const MOST_REMEMBERED_GONE = 10_000;

interface State {
  /** The end of its queue of changes. */
  busy: Promise<unknown>;
  sparesFiles?: true;
  readonly snapshots: Map<string, Copy & { readonly offset: number }>;
}

export interface TenantParts {
  /** The service of the moment, which a reload replaces. */
  readonly service: () => Service;
  readonly clocks: Clocks;
  /** Drops what the sandbox holds of a tenant in memory. */
  readonly forget: (tenant: string) => void;
  readonly mostTimers: number;
}

function dropFirst(entries: Set<string> | Map<string, unknown>): void {
  for (const key of entries.keys()) return void entries.delete(key);
}

/** The tenant of the sandbox's own key. */
export function homeOf({ auth }: Model): string {
  return accountsOf(auth)?.tenant ?? DEFAULT_TENANT;
}

/** Those that the spec counts on, and the sandbox itself. */
function listLasting(model: Model): string[] {
  return [DEFAULT_TENANT, homeOf(model), ...(model.auth.operator ? [model.auth.operator.tenant] : [])];
}

function pick(tables: readonly CatalogueTable[], resources: readonly string[]): CatalogueTable[] {
  return tables.filter(({ name }) => resources.some((resource) => tableName(resource) === name));
}

export class Tenants {
  readonly #parts: TenantParts;
  readonly #states = new Map<string, State>();
  readonly #gone = new Set<string>();
  readonly #tables = new WeakMap<Service, CatalogueTable[]>();
  #stopping = false;

  constructor(parts: TenantParts) {
    this.#parts = parts;
    this.#add(DEFAULT_TENANT);
    // It is no tenant, but it has a clock like one.
    this.#add(DIRECTORY);
  }

  has(tenant: string): boolean {
    return this.#states.has(tenant);
  }

  /** A snapshot has no copy of a file's bytes, so they must stay. */
  sparesFiles(tenant: string): boolean {
    return this.#states.get(tenant)?.sparesFiles === true;
  }

  wasDeleted(tenant: string): boolean {
    return this.#gone.has(tenant);
  }

  list(): string[] {
    return [...this.#states.keys()].filter((tenant) => tenant !== DIRECTORY);
  }

  check(tenant: string): State {
    const state = this.#states.get(tenant);
    if (state !== undefined) return state;
    throw new Refusal(
      "not_found",
      `The sandbox has no tenant ${quote(tenant)}. POST /_sandbox/tenants makes one.`,
    );
  }

  /** Takes up the tenants and clocks that an earlier run left in the database. */
  async load({ engine }: Service): Promise<void> {
    for (const tenant of await listMadeTenants(engine)) this.#add(tenant);
    for (const [tenant, offset] of await listMeta(engine.database.reader, MARK)) {
      this.#add(tenant);
      this.#parts.clocks.set(tenant, Number(offset));
    }
  }

  /** Takes up the tenants that the spec names, and those that people make from now on. */
  follow({ model, engine }: Service): void {
    for (const tenant of listLasting(model)) this.#add(tenant);
    engine.onCommit(({ changes }) => {
      for (const { resource, before, after } of changes)
        if (resource.name === TENANT_RESOURCE && before === undefined) this.#add(after?.id as string);
    });
  }

  /** Gives the tenants their keys and their people in a database that replaces the one they were in. */
  async carryCredentials(from: Service, to: Service): Promise<void> {
    const [had, has] = [await this.#tablesOf(from), await this.#tablesOf(to)];
    const lasting = [...to.model.resources.keys()].filter(
      (name) => isOfAccounts(name) && name !== INVITATION && name !== THROTTLE,
    );
    const fits = ({ name, columns }: CatalogueTable): boolean => {
      const old = had.find((table) => table.name === name)?.columns;
      return columns.every((column) => old?.some((one) => one.name === column.name));
    };
    const tables = [...has.filter(({ name }) => name === KEY_TABLE), ...pick(has, lasting).filter(fits)];
    const copies: Copy[] = [];
    for (const tenant of this.#states.keys())
      copies.push(await copyRows(from.engine.database.reader, tables, tenant));
    await to.engine.database.write(async (sql) => {
      for (const copy of copies) await insertTenantRows(sql, copy.rows);
      for (const tenant of this.list())
        await addTenant(sql, to.model, tenant, this.#parts.clocks.now(tenant));
    });
    for (const tenant of to.model.resources.has(MEMBER) ? this.list() : []) {
      await rewriteMembers(to.engine, tenant, () => Promise.resolve());
      // The spec may now ask more of a profile than its account has kept.
      await addMissingProfiles(to.engine, tenant).catch((error: unknown) =>
        to.engine.observe({ kind: "fault", during: "giving members their profiles", error }),
      );
    }
  }

  /** A fresh tenant, given as its first key. */
  async create(request: Omit<KeyRequest, "tenant"> = {}): Promise<IssuedKey> {
    const { model, engine } = this.#parts.service();
    const tenant = createId("sbx_");
    checkKeyRequest(model, { ...request, tenant });
    const key = await engine.database.write(async (sql) => {
      await writeMeta(sql, MARK + tenant, "0");
      return issueKey(sql, model, { ...request, tenant }, Date.now());
    }, tenant);
    this.#add(tenant);
    return key;
  }

  /** Moves the clock from timer to timer, firing each, and then the rest of the way. Gives the new time. */
  advance(tenant: string, milliseconds: number): Promise<number> {
    const { clocks } = this.#parts;
    return this.#change(tenant, async () => {
      const target = clocks.offsetOf(tenant) + milliseconds;
      if (target > FURTHEST_MS) {
        const detail = "would put the clock more than 1000 years ahead";
        throw refuseInput([{ path: ["advance"], code: "maximum", detail }]);
      }
      // First, so that after a crash the clock is not behind what was stored.
      await this.#saveOffset(tenant, target);
      try {
        await this.#fireUpTo(tenant, target);
      } catch (error) {
        await this.#saveOffset(tenant, clocks.offsetOf(tenant));
        throw error;
      }
      clocks.set(tenant, target);
      return clocks.now(tenant);
    });
  }

  /** Back to how it began. Only its keys, members and snapshots stay. */
  reset(tenant: string): Promise<void> {
    return this.#change(tenant, async () => {
      const service = this.#parts.service();
      const tables = pick(await this.#tablesOf(service), [MEMBER, KEY]);
      await this.#replace(tenant, 0, (sql) => copyRows(sql, tables, tenant));
      await addMissingProfiles(service.engine, tenant);
      this.#parts.forget(tenant);
    });
  }

  /** Keeps the tenant's data and clock in memory, and gives the name to restore them by. */
  snapshot(tenant: string): Promise<string> {
    return this.#inTurn(tenant, async (state) => {
      const { snapshots } = state;
      state.sparesFiles = true;
      const service = this.#parts.service();
      const tables = await this.#dataTablesOf(service);
      const copy = await service.engine.database.snapshot((sql) => copyRows(sql, tables, tenant));
      const name = createId("snap_");
      if (snapshots.size === MOST_SNAPSHOTS) dropFirst(snapshots);
      snapshots.set(name, { ...copy, offset: this.#parts.clocks.offsetOf(tenant) });
      return name;
    });
  }

  restore(tenant: string, name: string): Promise<void> {
    return this.#change(tenant, async ({ snapshots }) => {
      const copy = snapshots.get(name);
      if (copy === undefined) {
        const reason = `The tenant has no snapshot ${quote(name)}. It keeps its last ${MOST_SNAPSHOTS}, until the sandbox stops.`;
        throw new Refusal("not_found", reason);
      }
      await this.#replace(tenant, copy.offset, () => Promise.resolve(copy));
    });
  }

  async delete(tenant: string): Promise<void> {
    if (listLasting(this.#parts.service().model).includes(tenant))
      throw new Refusal("invalid_state", `The ${tenant} tenant is the sandbox's own. Reset it instead.`);
    await this.#change(tenant, async () => {
      const { keys, engine } = this.#parts.service();
      const [key] = await keys.list(tenant);
      this.#gone.add(tenant);
      await rewriteMembers(engine, tenant, () => this.purge(tenant)).catch((error: unknown) => {
        this.#gone.delete(tenant);
        throw error;
      });
      await forgetTenantName(engine, tenant);
      if (this.#gone.size > MOST_REMEMBERED_GONE) dropFirst(this.#gone);
      this.#states.delete(tenant);
      this.#parts.clocks.set(tenant, 0);
      // Empties the keyring's cache.
      if (key !== undefined) await keys.remove(key.id);
    });
  }

  /** Removes all that a deleted tenant has. It runs again after work that was under way at the deletion. */
  async purge(tenant: string): Promise<void> {
    const service = this.#parts.service();
    const tables = await this.#tablesOf(service);
    await service.engine.database.write(async (sql) => {
      await deleteTenantRows(sql, tables, tenant);
      await recountUses(sql, service.model, tenant);
      await deleteMeta(sql, MARK + tenant);
    }, tenant);
    service.rates.forget(tenant);
    this.#parts.forget(tenant);
  }

  /** Cuts advances short, and waits for the changes that have begun. */
  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all([...this.#states.values()].map(({ busy }) => busy));
  }

  #add(tenant: string): void {
    if (!this.has(tenant)) this.#states.set(tenant, { busy: Promise.resolve(), snapshots: new Map() });
  }

  async #inTurn<T>(tenant: string, task: (state: State) => Promise<T>): Promise<T> {
    const state = this.check(tenant);
    const done = state.busy.then(() => task(this.check(tenant)));
    state.busy = done.catch(() => undefined);
    return done;
  }

  #change<T>(tenant: string, task: (state: State) => Promise<T>): Promise<T> {
    return this.#inTurn(tenant, (state) => this.#parts.clocks.hold(tenant, () => task(state)));
  }

  async #fireUpTo(tenant: string, target: number): Promise<void> {
    const { clocks, service, mostTimers } = this.#parts;
    // Fixed now, or a timer that repeats faster than it fires would be chased for ever.
    const end = Date.now() + target;
    for (let fired = 0; ; fired++) {
      if (this.#stopping) throw new Refusal("unavailable", "The sandbox is stopping.");
      const { engine } = service();
      const [timer] = await listDueTimers(engine.database.reader, end, 1, tenant);
      if (timer === undefined) return;
      if (fired === mostTimers) {
        const now = new Date(clocks.now(tenant)).toISOString();
        const detail = `fires more than ${mostTimers} timers. The clock has stopped short, at ${now}`;
        throw refuseInput([{ path: ["advance"], code: "timers", detail }]);
      }
      clocks.set(tenant, Math.max(clocks.offsetOf(tenant), (timer.runAt ?? 0) - Date.now()));
      await fireTimer(engine, timer);
    }
  }

  async #replace(tenant: string, offset: number, readCopy: (sql: Sql) => Promise<Copy>): Promise<void> {
    const service = this.#parts.service();
    const tables = await this.#dataTablesOf(service);
    // A window's row counts what was granted, not what was used, so it is not brought back.
    const windows = (await this.#tablesOf(service)).filter(({ name }) => name === RATE_TABLE);
    const replace = async (sql: Sql): Promise<void> => {
      const copy = await readCopy(sql);
      await checkFits(sql, copy);
      await deleteTenantRows(sql, [...tables, ...windows], tenant);
      await insertTenantRows(sql, copy.rows);
      await recountUses(sql, service.model, tenant);
      await addTenant(sql, service.model, tenant, Date.now() + offset);
      await writeMeta(sql, MARK + tenant, String(offset));
    };
    await rewriteMembers(service.engine, tenant, () => service.engine.database.write(replace, tenant));
    this.#parts.clocks.set(tenant, offset);
    statusesOf(service.engine).forget(tenant);
    service.rates.forget(tenant);
  }

  #saveOffset(tenant: string, offset: number): Promise<void> {
    const { database } = this.#parts.service().engine;
    return database.write((sql) => writeMeta(sql, MARK + tenant, String(offset)), tenant);
  }

  async #tablesOf(service: Service): Promise<CatalogueTable[]> {
    const tables = this.#tables.get(service) ?? (await listTenantTables(service.engine.database.reader));
    this.#tables.set(service, tables);
    return tables;
  }

  async #dataTablesOf(service: Service): Promise<CatalogueTable[]> {
    return (await this.#tablesOf(service)).filter(({ name }) => name !== KEY_TABLE && name !== RATE_TABLE);
  }
}
