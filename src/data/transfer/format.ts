// An export is JSON Lines: a header; for each file a line that opens it, and lines of its bytes; for each table a line
// that opens it, and one for each row; then an end line.
import { createHash, type Hash } from "node:crypto";
import { z } from "zod";
import { encodeSchema, SCHEMA } from "../migrate/schema.js";
import { SetupError } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import type { Sql } from "../../store/database.js";
import { readMeta } from "../../store/format.js";

export const EXPORT_FORMAT = 1;

export const Header = z.object({
  ninefold_export: z.number(),
  storage_format: z.number(),
  service: z.string(),
  /** The fingerprint of all in the spec that stored data depends on. */
  schema: z.string(),
  tenant: z.string().optional(),
  exported_at: z.string(),
  /** The ids of the keys that sealed its secrets. */
  keys: z.array(z.string()),
  /** Resources that a migration dropped, whose events are still in the log. */
  dropped: z.array(z.string()),
  /** What migrations have done to its values, so that none does it again. */
  conversions: z.string().optional(),
});

export const FileStart = z.strictObject({
  file: z.string(),
  tenant: z.string(),
  size: z.int().nonnegative(),
});

export const TableStart = z.strictObject({
  table: z.string(),
  columns: z.array(z.string()),
  /** The highest row number given out, so that none is given again. */
  sequence: z.int().nonnegative().optional(),
});

export const End = z.strictObject({
  end: z.strictObject({
    rows: z.int(),
    /** Of the rows' lines, so that a load knows an edited file. Release 0.1.0 wrote none. */
    digest: z.string().optional(),
  }),
});

export function startDigest(): Hash {
  return createHash("sha256");
}

/** Hears of the rows done so far, over all tables. */
export type Progress = (table: string, rows: number) => void;

/** Starts the `nf_meta` key of each dropped resource. */
export const DROPPED = "dropped ";

/** Rows go in and out as they are stored, so they must be in the very shape that the spec describes. */
export async function checkMigrated(sql: Sql, database: string, model: Model): Promise<void> {
  const stored = await readMeta(sql, SCHEMA);
  if (stored === undefined || stored === encodeSchema(model)) return;
  throw new SetupError(
    `${database} was last migrated to another spec. Use that one, or first run: ninefold migrate ${model.file} --db DB\nNothing was changed.`,
  );
}
