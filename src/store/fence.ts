// Keeps a node from writing to a database that has moved on from its spec.
import { Expired, Unavailable } from "../core/model/errors.js";
import {
  quoteName,
  type Cell,
  type Database,
  type Extent,
  type Foresight,
  type Row,
  type Sql,
  type Task,
} from "./database.js";
import { listMeta, readMeta, STANDING, writeMeta } from "./format.js";

const UNFIT =
  "The database has been migrated to a spec that this server's does not fit. Restart it with the new spec.";

const RETIRED = "retired";

/** A schema that still fits has the tables that its nodes may not delete from. One never applied has no standing. */
export type Standing = readonly string[] | typeof RETIRED | undefined;

export async function readStanding(sql: Sql, fingerprint: string): Promise<Standing> {
  const text = await readMeta(sql, STANDING + fingerprint);
  return text === undefined || text === RETIRED ? text : (JSON.parse(text) as string[]);
}

/** Makes a schema the current one. Those that fitted so far are retired, or go on without deleting from `undeletable`. */
export async function promote(
  sql: Sql,
  fingerprint: string,
  undeletable: readonly string[] | typeof RETIRED,
): Promise<void> {
  for (const [earlier, value] of await listMeta(sql, STANDING)) {
    if (value === RETIRED) continue;
    const tables =
      undeletable === RETIRED ? undefined : new Set([...(JSON.parse(value) as string[]), ...undeletable]);
    await writeMeta(sql, STANDING + earlier, tables === undefined ? RETIRED : JSON.stringify([...tables]));
  }
  await writeMeta(sql, STANDING + fingerprint, "[]");
}

function withoutDeletes(sql: Sql, tables: readonly string[]): Sql {
  const refused = tables.map((table) => `DELETE FROM ${quoteName(table)} `);
  const vet = (text: string): string => {
    if (!refused.some((start) => text.startsWith(start))) return text;
    throw new Unavailable(
      "A newer spec has refs to this resource, so only its servers can delete these records.",
    );
  };
  return {
    dialect: sql.dialect,
    vault: sql.vault,
    rows: sql.rows.bind(sql),
    returning: async (text: string, parameters?: readonly Cell[], extent?: Extent): Promise<Row[]> =>
      sql.returning(vet(text), parameters, extent),
    run: async (text: string, parameters?: readonly Cell[]): Promise<number> =>
      sql.run(vet(text), parameters),
    send: async (text: string, parameters?: readonly Cell[], extent?: Extent): Promise<void> =>
      sql.send(vet(text), parameters, extent),
  };
}

export class Fence {
  /** The database to serve from. */
  readonly database: Database;
  readonly #reader: Sql;
  readonly #fingerprint: string;
  #fits = true;
  #undeletable: readonly string[] = [];

  constructor(database: Database, fingerprint: string) {
    const { reader } = database;
    this.#reader = reader;
    this.#fingerprint = fingerprint;
    // A migration excludes every other write, so what a transaction reads here holds until it commits.
    database.fence(async (sql) => void (this.#undeletable = await this.#admit(sql)));
    const explain = async (error: unknown): Promise<never> => {
      // A column that another node has taken away is no fault of this one.
      if (!(error instanceof Unavailable || error instanceof Expired)) await this.check();
      throw error;
    };
    const explained = (sql: Sql): Sql => ({
      ...sql,
      rows: (text, parameters) => sql.rows(text, parameters).catch(explain),
    });
    const restrict = (sql: Sql): Sql =>
      this.#undeletable.length === 0 ? sql : withoutDeletes(sql, this.#undeletable);
    this.database = {
      ...database,
      reader: explained(reader),
      readerFor: (errand): Sql => explained(database.readerFor(errand)),
      write: <T>(
        work: Task<T>,
        scope?: string,
        foresee?: Foresight,
        deadline?: number,
        joins?: boolean,
      ): Promise<T> => database.write((sql) => work(restrict(sql)), scope, foresee, deadline, joins),
    };
  }

  /** Throws `Unavailable` unless the spec still fits. */
  async check(): Promise<void> {
    await this.#admit(this.#reader);
  }

  /** Why the spec did not fit when that was last checked. */
  reason(): string | undefined {
    return this.#fits ? undefined : UNFIT;
  }

  async #admit(sql: Sql): Promise<readonly string[]> {
    const standing = await readStanding(sql, this.#fingerprint);
    this.#fits = typeof standing === "object";
    if (typeof standing === "object") return standing;
    throw new Unavailable(UNFIT);
  }
}
