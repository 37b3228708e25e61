import type { Resource } from "../core/model/resource.js";
import type { Id } from "../core/model/value.js";
import { quoteName, type Sql } from "./database.js";
import { REVISION, tableOf, TENANT } from "./layout.js";

/** In one statement, the revision of each of these records, whatever their tenants. Null where there is none. */
export async function listRevisions(
  sql: Sql,
  resource: Resource,
  records: readonly (readonly [tenant: string, id: Id])[],
): Promise<(number | null)[]> {
  const each =
    sql.dialect.name === "postgres"
      ? "json_array_elements(CAST(? AS json)) WITH ORDINALITY AS nf_asked (value, key)"
      : "json_each(?) AS nf_asked";
  const id = `CAST(nf_asked.value ->> 1 AS ${typeof records[0]?.[1] === "number" ? "bigint" : "text"})`;
  const rows = await sql.rows(
    `SELECT (
      SELECT ${REVISION} FROM ${quoteName(tableOf(resource).name)} AS nf_row
      WHERE ${TENANT} = nf_asked.value ->> 0 AND nf_row.${quoteName(resource.id.field)} = ${id}
    ) FROM ${each} ORDER BY nf_asked.key`,
    [JSON.stringify(records)],
  );
  return rows.flat() as (number | null)[];
}
