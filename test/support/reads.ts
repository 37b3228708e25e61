import { vi } from "vitest";

/** Notes each statement that a service reads for a tenant outside a write, from now on. */
export function watchReads({ engine: { database } }) {
  const noted = vi.fn();
  const { readerFor } = database;
  vi.spyOn(database, "readerFor").mockImplementation((errand) => {
    const sql = readerFor(errand);
    return { ...sql, rows: (...asked) => (noted(...asked), sql.rows(...asked)) };
  });
  return noted;
}
