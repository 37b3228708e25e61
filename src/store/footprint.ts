import type { Extent } from "./database.js";

/** The rows that some statements may have changed. No extent stands for all rows. */
export class Footprint {
  readonly #tables = new Map<string, Set<Extent["key"]>>();
  #everywhere = false;

  add(extent: Extent | undefined): void {
    if (extent === undefined) return void (this.#everywhere = true);
    const keys = this.#tables.get(extent.table);
    if (keys === undefined) this.#tables.set(extent.table, new Set([extent.key]));
    else keys.add(extent.key);
  }

  overlaps(extents: readonly Extent[] | undefined): boolean {
    if (this.#everywhere) return true;
    if (extents === undefined) return this.#tables.size > 0;
    return extents.some(({ table, key }) => {
      const keys = this.#tables.get(table);
      return keys !== undefined && (key === undefined || keys.has(key) || keys.has(undefined));
    });
  }
}
