import type { Dialect } from "./database.js";

export function counterTables({ types: { text, integer }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_counter (
      nf_tenant ${text} NOT NULL, resource ${text} NOT NULL, field ${text} NOT NULL, scope ${text} NOT NULL, value ${integer} NOT NULL,
      PRIMARY KEY (nf_tenant, resource, field, scope)
    )${tableOptions}`,
  ];
}
