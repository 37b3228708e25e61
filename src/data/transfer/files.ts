// The files in an export. They come before the rows, so that a load has stored them before its transaction begins.
import { createHash, randomBytes } from "node:crypto";
import { SetupError } from "../../core/model/errors.js";
import { filesIn, holdsFiles, type StoredFile } from "../../core/model/files.js";
import { isList } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import { isDeleted } from "../../core/model/tenants.js";
import type { Value } from "../../core/model/value.js";
import { isStoredFile } from "../../core/values/types/file.js";
import type { CatalogueTable } from "../../store/catalogue.js";
import type { Cell, Database, Sql } from "../../store/database.js";
import { readWhole } from "../../store/files/copy.js";
import { Intake } from "../../store/files/intake.js";
import { addToTotal, changeUses, hasLedger, walkUsed } from "../../store/files/ledger.js";
import type { FileStore } from "../../store/files/store.js";
import { REMOVED_AT_ONCE, removeUnused } from "../../store/files/sweep.js";
import { TENANT } from "../../store/layout.js";
import { readStatus } from "../../store/tenants.js";
import { FileStart } from "./format.js";
import { BadLine, type Line } from "./lines.js";

/** Long, as nothing can renew it during the load's transaction. */
const LEASE_MS = 3_600_000;
const SCOPE = "load";

export async function* writeFiles(
  sql: Sql,
  store: FileStore,
  only: string | undefined,
): AsyncGenerator<string> {
  if (!(await hasLedger(sql))) return;
  for await (const entry of walkUsed(sql, only)) {
    const { key: file, tenant, size } = entry;
    if (isDeleted(await readStatus(sql, tenant))) continue;
    yield `${JSON.stringify({ file, tenant, size })}\n`;
    for await (const chunk of readWhole(store, entry)) yield `{"bytes":"${chunk.toString("base64")}"}\n`;
  }
}

interface Loaded extends Pick<StoredFile, "key" | "size" | "sha256"> {
  readonly tenant: string;
}

/** Each file gets a new key, so that a load can never harm the files of another database in the same store. */
export class FileLoad {
  readonly #database: Database;
  readonly #store: FileStore;
  readonly #intake: Intake;
  /** By their keys in the export. */
  readonly #loaded = new Map<string, Loaded>();
  readonly #uses = new Map<Loaded, number>();

  constructor(database: Database, store: FileStore) {
    this.#database = database;
    this.#store = store;
    this.#intake = new Intake(database, store, SCOPE, LEASE_MS);
  }

  /** Stores the files that `lines` start with, and gives the lines that are left. */
  async read(lines: AsyncGenerator<Line>): Promise<AsyncIterable<Line>> {
    let next = await lines.next();
    for (; next.done !== true && "file" in next.value.content; next = await lines.next())
      await this.#readOne(next.value, lines);
    const first = next.done === true ? [] : [next.value];
    return (async function* (): AsyncGenerator<Line> {
      yield* first;
      yield* lines;
    })();
  }

  /** Gives the files in a row their new keys. */
  relabel({ name: table, columns }: CatalogueTable, resource: Resource, cells: Cell[], line: number): void {
    const tenant = cells[columns.findIndex(({ name }) => name === TENANT)];
    for (const [at, { name }] of columns.entries()) {
      const type = resource.fields.get(name)?.type;
      if (type === undefined || !holdsFiles(type) || cells[at] === null) continue;
      const value = JSON.parse(cells[at] as string) as Value;
      const files = filesIn(value).map((file) => {
        const loaded = isStoredFile(file) ? this.#loaded.get(file.key) : undefined;
        if (loaded === undefined || loaded.tenant !== tenant)
          throw new BadLine(line, `${table}.${name} has a file that the export lacks.`);
        if (loaded.size !== file.size || loaded.sha256 !== file.sha256)
          throw new BadLine(
            line,
            `${table}.${name} has the file ${file.key}, whose bytes do not match its hash.`,
          );
        this.#uses.set(loaded, (this.#uses.get(loaded) ?? 0) + 1);
        return { ...file, key: loaded.key };
      });
      cells[at] = JSON.stringify(isList(value) ? files : files[0]);
    }
  }

  /** In the load's transaction, once the rows are in. */
  async attach(sql: Sql): Promise<void> {
    for (const [{ tenant, ...file }, uses] of this.#uses) {
      if ((await changeUses(sql, tenant, file, uses)) === undefined)
        throw new SetupError("The load took so long that its files were removed. Nothing was changed.");
      await addToTotal(sql, tenant, file.size);
    }
  }

  /** Removes those that have not come into use, as no server may ever run on this database. */
  async close(): Promise<void> {
    await this.#intake.close();
    const entries = [...this.#loaded.values()].map(({ key, tenant }) => ({ key, tenant, size: null }));
    for (let start = 0; start < entries.length; start += REMOVED_AT_ONCE)
      await removeUnused(
        this.#database,
        this.#store,
        SCOPE,
        entries.slice(start, start + REMOVED_AT_ONCE),
      ).catch(() => undefined);
  }

  async #readOne({ number, content }: Line, lines: AsyncGenerator<Line>): Promise<void> {
    const start = FileStart.safeParse(content).data;
    if (start === undefined || this.#loaded.has(start.file) || start.tenant.includes("\0"))
      throw new BadLine(number, "it is not the start of a new file.");
    const { file, tenant, size } = start;
    const [key, digest] = [randomBytes(16).toString("hex"), createHash("sha256")];
    async function* chunks(): AsyncGenerator<Buffer> {
      for (let read = 0; read < size;) {
        const next = await lines.next();
        const text = next.done === true ? undefined : next.value.content.bytes;
        const chunk = typeof text === "string" ? Buffer.from(text, "base64") : undefined;
        if (chunk === undefined || (read += chunk.length) > size)
          throw new BadLine(
            number,
            `the lines after it do not hold the file's ${size} bytes. The export may be cut short.`,
          );
        digest.update(chunk);
        yield chunk;
      }
    }
    this.#loaded.set(file, { key, tenant, size, sha256: "" });
    await this.#intake.add(tenant, key, chunks());
    this.#loaded.set(file, { key, tenant, size, sha256: digest.digest("hex") });
  }
}
