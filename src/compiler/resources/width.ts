// Warns of a resource that SQLite can store and PostgreSQL may not.
import { listFacets } from "../../core/model/facets.js";
import type { Field } from "../../core/model/value.js";
import { columnFormOf } from "../../core/values/types/table.js";
import type { Context } from "../language/context.js";

const MOST_COLUMNS = { PostgreSQL: 1600, SQLite: 2000 };
const LARGEST_ROW = 8160;
/** PostgreSQL moves longer text out of a row that is too large. */
const TEXT_BYTES = 24;
const NUMBER_BYTES = 8;
const ROW_HEADER = 24;
/** The tenant, the row's number and its revision. */
const OWN_COLUMNS = [TEXT_BYTES, NUMBER_BYTES, NUMBER_BYTES];

/** The most bytes that each of a field's columns needs in a row. */
function sizesOf(field: Field): number[] {
  const { type, orderKey } = columnFormOf(field.type);
  const further = [orderKey ?? field.compare, field.search, field.type.kind === "map" && field.filter];
  return [type === "text" ? TEXT_BYTES : NUMBER_BYTES, ...further.filter(Boolean).map(() => TEXT_BYTES)];
}

export function checkWidths({ resources, reporter }: Context): void {
  for (const { name, fields } of resources.values()) {
    const sizes = [...OWN_COLUMNS, ...[...fields.values()].flatMap(listFacets).flatMap(sizesOf)];
    const nullMarks = Math.ceil(sizes.length / 64) * 8;
    const bytes = sizes.reduce((sum, size) => sum + size, ROW_HEADER + nullMarks);
    if (bytes <= LARGEST_ROW) continue;
    const message =
      sizes.length > MOST_COLUMNS.PostgreSQL
        ? `${name} needs ${sizes.length} columns. PostgreSQL allows ${MOST_COLUMNS.PostgreSQL}, and SQLite ${MOST_COLUMNS.SQLite}.`
        : `A record of ${name} may not fit PostgreSQL: with all fields set it can take ${bytes} bytes of a row, which holds ${LARGEST_ROW}.`;
    const hint = 'Group fields in an "object", which takes one column however large it is.';
    reporter.report(["resources", name], "too_large", message, { hint, onKey: true, warning: true });
  }
}
