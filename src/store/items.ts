// The index of the items in a JSON column: a table beside the resource's, which triggers keep in step with it.
// On PostgreSQL too, as a GIN index knows no tenant and no order, and gives no match before it has found them all.
import { LONGEST_ID } from "../core/model/resource.js";
import { quoteName, type Dialect } from "./database.js";
import { SEQ, TENANT, type ItemIndex, type Table, type Trail } from "./layout.js";

/** The tenant. Under its usual name, exports and the sandbox would copy these rows, which the triggers make. */
export const OWNER = "nf_owner";
/** The item as text, cut to the length of an id. */
export const ITEM = "nf_item";

const EVENTS = ["insert", "update", "delete"] as const;
/** Quotes a function's body. It is longer than a field's name can be, so none can end the quote. */
const BODY = `$${"nf".repeat(26)}$`;

function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** The parts of a statement that gives the items at the end of a trail. */
export function follow(
  { name }: Dialect,
  json: string,
  trail: Trail,
): { item: string; from: string; where: string } {
  if (name === "postgres") {
    const hop = (outer: string, step: string | null): string =>
      step === null
        ? `jsonb_path_query(${outer}, CAST(CASE jsonb_typeof(${outer}) WHEN 'array' THEN '$[*]' ELSE '$.*' END AS jsonpath))`
        : `jsonb_extract_path(${outer}, ${quoteText(step)})`;
    const from = trail.map(
      (step, at) => `${hop(at === 0 ? `CAST(${json} AS jsonb)` : `nf_step${at - 1}`, step)} nf_step${at}`,
    );
    const last = `nf_step${trail.length - 1}`;
    return {
      item: `left(${last} #>> '{}', ${LONGEST_ID})`,
      from: from.join(", "),
      where: `jsonb_typeof(${last}) IN ('string', 'number')`,
    };
  }
  const inside = (at: number): string =>
    `CASE WHEN nf_step${at}.type IN ('array', 'object') THEN nf_step${at}.value END`;
  const last = `nf_step${trail.length - 1}`;
  const named = trail.flatMap((step, at) => (step === null ? [] : `nf_step${at}.key = ${quoteText(step)}`));
  return {
    item: `substr(CAST(${last}.value AS TEXT), 1, ${LONGEST_ID})`,
    from: trail.map((_, at) => `json_each(${at === 0 ? json : inside(at - 1)}) nf_step${at}`).join(", "),
    where: [...named, `${last}.type IN ('text', 'integer')`].join(" AND "),
  };
}

/** Gives the items of one JSON value in the column `ITEM`. */
export function selectItems(dialect: Dialect, json: string, trails: readonly Trail[]): string {
  return trails
    .map((trail) => follow(dialect, json, trail))
    .map(({ item, from, where }) => `SELECT ${item} AS ${ITEM} FROM ${from} WHERE ${where}`)
    .join(" UNION ALL ");
}

/** What the triggers run. A row of the index is in the order of a list: by creation time, then by `SEQ`. */
function listUpkeep(
  dialect: Dialect,
  table: Table,
  index: ItemIndex,
): Record<(typeof EVENTS)[number], string> {
  const [side, json, created] = [index, index.column, table.created].map(({ name }) => quoteName(name));
  const place = (row: string): string => `${row}.${TENANT}, ${row}.${created}, ${row}.${SEQ}`;
  const held = (row: string): string =>
    `FROM (${selectItems(dialect, `${row}.${json}`, index.trails)}) nf_held`;
  const insert = `INSERT INTO ${side} (${ITEM}, ${OWNER}, ${created}, ${SEQ})
    SELECT ${ITEM}, ${place("NEW")} ${held("NEW")} WHERE 1 = 1 ON CONFLICT DO NOTHING;`;
  const remove = (items: string): string => `DELETE FROM ${side}
    WHERE ${OWNER} = OLD.${TENANT} AND ${created} = OLD.${created} AND ${SEQ} = OLD.${SEQ}
    AND ${ITEM} ${dialect.name === "postgres" ? `= ANY (ARRAY(${items}))` : `IN (${items})`};`;
  const old = `SELECT ${ITEM} ${held("OLD")}`;
  const staying = `SELECT ${ITEM} ${held("NEW")} WHERE (${place("NEW")}) = (${place("OLD")})`;
  return { insert, update: `${remove(`${old} EXCEPT ${staying}`)} ${insert}`, delete: remove(old) };
}

function createTriggers(dialect: Dialect, table: Table, index: ItemIndex): string[] {
  const upkeep = listUpkeep(dialect, table, index);
  const [side, host] = [quoteName(index.name), quoteName(table.name)];
  const json = quoteName(index.column.name);
  const heads = {
    insert: `AFTER INSERT ON ${host} FOR EACH ROW WHEN (NEW.${json} IS NOT NULL)`,
    update: `AFTER UPDATE OF ${json}, ${quoteName(table.created.name)}, ${TENANT} ON ${host} FOR EACH ROW`,
    delete: `AFTER DELETE ON ${host} FOR EACH ROW WHEN (OLD.${json} IS NOT NULL)`,
  };
  const create = (event: (typeof EVENTS)[number], action: string): string =>
    `CREATE TRIGGER ${quoteName(`${index.name}_${event}`)} ${heads[event]} ${action}`;
  if (dialect.name === "sqlite") return EVENTS.map((event) => create(event, `BEGIN ${upkeep[event]} END`));
  const cases = EVENTS.map((event) => `WHEN '${event.toUpperCase()}' THEN ${upkeep[event]}`).join(" ");
  // Its plans are kept, and one that was made while the table was small would go on reading all of it.
  return [
    `CREATE FUNCTION ${side}() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off
      AS ${BODY} BEGIN CASE TG_OP ${cases} END CASE; RETURN NULL; END ${BODY}`,
    ...EVENTS.map((event) => create(event, `EXECUTE FUNCTION ${side}()`)),
  ];
}

/** The statements that make it, and fill it from the rows that are there. */
export function createItemIndexSql(dialect: Dialect, table: Table, index: ItemIndex): string[] {
  const { types, tableOptions } = dialect;
  const [side, created] = [quoteName(index.name), quoteName(table.created.name)];
  const fill = index.trails
    .map((trail) => follow(dialect, `nf_row.${quoteName(index.column.name)}`, trail))
    .map(
      ({
        item,
        from,
        where,
      }) => `INSERT INTO ${side} SELECT nf_row.${TENANT}, ${item}, nf_row.${created}, nf_row.${SEQ}
        FROM ${quoteName(table.name)} nf_row, ${from} WHERE ${where} ON CONFLICT DO NOTHING`,
    );
  return [
    `CREATE TABLE ${side} (
      ${OWNER} ${types.text} NOT NULL, ${ITEM} ${types.text} NOT NULL, ${created} ${types.integer} NOT NULL, ${SEQ} ${types.integer} NOT NULL,
      PRIMARY KEY (${OWNER}, ${ITEM}, ${created}, ${SEQ})
    )${tableOptions}${dialect.name === "sqlite" ? ", WITHOUT ROWID" : ""}`,
    ...createTriggers(dialect, table, index),
    ...fill,
  ];
}

export function dropItemIndexSql(dialect: Dialect, name: string): string[] {
  const triggers =
    dialect.name === "postgres"
      ? [`DROP FUNCTION ${quoteName(name)}() CASCADE`]
      : EVENTS.map((event) => `DROP TRIGGER ${quoteName(`${name}_${event}`)}`);
  return [...triggers, `DROP TABLE ${quoteName(name)}`];
}
