import { allOf } from "../model/query.js";
import type { Resource } from "../model/resource.js";
import type { Counter, Field, Values } from "../model/value.js";
import { toSql } from "./conditions.js";
import { quoteName, type Cell, type Dialect, type Sql } from "./database.js";
import { tableOf, TENANT } from "./layout.js";

export function counterTables({ types: { text, integer }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_counter (
      nf_tenant ${text} NOT NULL, resource ${text} NOT NULL, field ${text} NOT NULL, scope ${text} NOT NULL, value ${integer} NOT NULL,
      PRIMARY KEY (nf_tenant, resource, field, scope)
    )${tableOptions}`,
  ];
}

/** Records that were seeded or migrated have numbers that the counter never gave out. */
async function findHighest(
  sql: Sql,
  tenant: string,
  resource: Resource,
  field: Field,
  per: Values,
): Promise<number | undefined> {
  if (field.type.kind !== "integer") return undefined;
  const table = tableOf(resource);
  const parameters: Cell[] = [tenant];
  const where = allOf(
    Object.entries(per).map(([name, value]) =>
      value === undefined ? { op: "unset", field: name } : { op: "eq", field: name, value },
    ),
  );
  const text = `SELECT MAX(${quoteName(field.name)}) FROM ${quoteName(table.name)} WHERE ${TENANT} = ? AND ${toSql(where, table, sql.dialect, parameters)}`;
  return ((await sql.rows(text, parameters))[0]?.[0] ?? undefined) as number | undefined;
}

/** The next number for a new record with these values. It is part of the commit, so there are no gaps, and none is used twice. */
export async function drawNumber(
  sql: Sql,
  tenant: string,
  resource: Resource,
  field: Field,
  { per, start }: Counter,
  values: Values,
): Promise<number> {
  const scope = Object.fromEntries(per.map((name) => [name, values[name]]));
  const least = Math.max(start, ((await findHighest(sql, tenant, resource, field, scope)) ?? -1) + 1);
  const [row] = await sql.rows(
    `INSERT INTO nf_counter (nf_tenant, resource, field, scope, value) VALUES (?, ?, ?, ?, ?)
     ON CONFLICT (nf_tenant, resource, field, scope)
     DO UPDATE SET value = CASE WHEN excluded.value > nf_counter.value THEN excluded.value ELSE nf_counter.value + 1 END
     RETURNING value`,
    [tenant, resource.name, field.name, JSON.stringify(per.map((name) => values[name] ?? null)), least],
    { area: "nf_counter" },
  );
  return row?.[0] as number;
}
