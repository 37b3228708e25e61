import { LRUCache } from "lru-cache";
import type { Cell, Row, Sql } from "../database.js";
import type { Vault } from "../vault.js";
import { dialect } from "./dialect.js";
import type { Pool } from "./pool.js";

interface Read {
  readonly parameters: readonly Cell[];
  readonly resolve: (rows: Row[]) => void;
  readonly reject: (error: unknown) => void;
}

const MOST_ATTEMPTS = 3;
const LARGEST_GROUP = 16;
/** A statement that last took longer than this travels alone, so that no read waits behind it. */
const QUICK_MS = 5;
const MOST_KNOWN = 1000;

/** Reads what is committed. Reads of one quick statement that arrive together share a round trip. */
export function createReader(pool: Pool, vault: Vault): Sql {
  const quick = new LRUCache<string, true>({ max: MOST_KNOWN });
  const gathering = new Map<string, Read[]>();

  async function ask(text: string, reads: readonly Read[], attempt = 1): Promise<void> {
    const session = await pool.acquire();
    const start = performance.now();
    try {
      session.patient = false;
      const results = await session.each(
        text,
        reads.map(({ parameters }) => parameters),
      );
      results.forEach(({ rows }, index) => reads[index]?.resolve(rows));
      if (performance.now() - start < QUICK_MS * reads.length) quick.set(text, true);
      else quick.delete(text);
    } catch (error) {
      const kind = session.failure?.kind;
      quick.delete(text);
      if (kind === "passing" && attempt < MOST_ATTEMPTS) dispatch(text, reads, attempt + 1);
      // One read's parameters must not fail the others.
      else if (kind === "statement" && reads.length > 1) for (const read of reads) dispatch(text, [read]);
      else throw error;
    } finally {
      pool.release(session);
    }
  }

  function dispatch(text: string, reads: readonly Read[], attempt?: number): void {
    ask(text, reads, attempt).catch((error: unknown) => reads.forEach(({ reject }) => reject(error)));
  }

  function dispatchGathered(): void {
    for (const [text, reads] of gathering)
      while (reads.length > 0) dispatch(text, reads.splice(0, LARGEST_GROUP));
    gathering.clear();
  }

  const rows = (text: string, parameters: readonly Cell[] = []): Promise<Row[]> =>
    new Promise((resolve, reject) => {
      const read = { parameters, resolve, reject };
      if (!quick.has(text)) return dispatch(text, [read]);
      if (gathering.size === 0) setImmediate(dispatchGathered);
      const reads = gathering.get(text);
      if (reads === undefined) gathering.set(text, [read]);
      else reads.push(read);
    });
  const refuse = (): Promise<never> => Promise.reject(new Error("The reader cannot write."));
  return { dialect, vault, rows, returning: refuse, run: refuse, send: refuse };
}
