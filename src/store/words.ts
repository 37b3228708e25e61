// The index of words: FTS5 on SQLite, kept by triggers, and GIN on PostgreSQL. It only narrows a search. What matches
// is decided on the rows' own columns of words, in the same way on both.
import { WORD_START } from "../core/values/words.js";
import { quoteName, type Dialect } from "./database.js";
import { SEQ, TENANT, type Table, type WordIndex } from "./layout.js";
import { phrase, type Phrase } from "./search/phrase.js";
import { OFF_LOOP } from "./sqlite/dialect.js";

/** A row with more bytes of words is indexed as one that may match anything. PostgreSQL could not hold them all. */
const MOST_BYTES = 150_000;
/** What follows the tenant's mark: before a word, and for such a row. */
const [WORD, ANYTHING] = ["x", "y"];

/** It starts each entry, so that a prefix stays within the tenant. Two tenants with one mark only slow each other. */
function markOf({ name }: Dialect, tenant: string): string {
  return name === "postgres" ? `left(md5(${tenant}), 8)` : `substr(hex(${tenant}), -16)`;
}

/** What the index holds of a row, whose columns start with `row`. */
function entriesOf(dialect: Dialect, { columns }: WordIndex, row = ""): string {
  const mark = markOf(dialect, row + TENANT);
  const words = Array.from(columns.values(), ({ name }) => `coalesce(${row}${quoteName(name)}, '')`).join(
    " || ",
  );
  const text = `CASE WHEN octet_length(${words}) > ${MOST_BYTES} THEN ${mark} || '${ANYTHING}'
    ELSE substr(replace(${words}, '${WORD_START}', ' ' || ${mark} || '${WORD}'), 2) END`;
  return dialect.name === "postgres" ? `array_to_tsvector(string_to_array(${text}, ' '))` : text;
}

/** The statements that make it, and fill it from the rows that are there. It is dropped as an index of items is. */
export function createWordIndexSql(dialect: Dialect, table: Table, index: WordIndex): string[] {
  const [side, host] = [quoteName(index.name), quoteName(table.name)];
  // Each search reads all that is pending, by default 4 MB.
  if (dialect.name === "postgres")
    return [
      `CREATE INDEX ${side} ON ${host} USING gin ((${entriesOf(dialect, index)})) WITH (gin_pending_list_limit = 128)`,
    ];
  const insert = `INSERT INTO ${side} (rowid, nf_words) VALUES (NEW.${SEQ}, ${entriesOf(dialect, index, "NEW.")});`;
  // Otherwise a row is only marked as deleted, and its words stay until their segment is merged.
  const { erasable } = index;
  const remove = erasable
    ? `INSERT INTO ${side} (${side}, rowid, nf_words) VALUES ('delete', OLD.${SEQ}, ${entriesOf(dialect, index, "OLD.")});`
    : `DELETE FROM ${side} WHERE rowid = OLD.${SEQ};`;
  const watched = [...Array.from(index.columns.values(), ({ name }) => quoteName(name)), TENANT].join(", ");
  const trigger = (name: string, event: string, body: string): string =>
    `CREATE TRIGGER ${quoteName(`${index.name}_${name}`)} AFTER ${event} ON ${host} BEGIN ${body} END`;
  return [
    `CREATE VIRTUAL TABLE ${side} USING fts5(nf_words, tokenize = 'ascii', content = '', contentless_delete = ${Number(!erasable)}, detail = none)`,
    // Each write makes a segment. Smaller leaves and wider merges take a seventh off what that costs.
    `INSERT INTO ${side} (${side}, rank) VALUES ('pgsz', 1000), ('automerge', 6)${erasable ? ", ('secure-delete', 1)" : ""}`,
    trigger("insert", "INSERT", insert),
    trigger("update", `UPDATE OF ${watched}`, `${remove} ${insert}`),
    trigger("delete", "DELETE", remove),
    `INSERT INTO ${side} (rowid, nf_words) SELECT ${SEQ}, ${entriesOf(dialect, index)} FROM ${host}`,
  ];
}

/** Gives `columns` of the tenant's rows that may have words which start with all the terms, in no order. */
export function selectByWords(
  { dialect, tenant }: { readonly dialect: Dialect; readonly tenant: string },
  table: Table,
  terms: readonly string[],
  columns: string,
): Phrase {
  const index = table.wordIndex as WordIndex;
  const host = quoteName(table.name);
  const marked = (query: string): Phrase => ({
    text: `replace(?, '#', ${markOf(dialect, "CAST(? AS TEXT)")})`,
    cells: [query, tenant],
  });
  const own = { text: "?", cells: [tenant] };
  if (dialect.name === "postgres") {
    const query = marked(`${terms.map((term) => `'#${WORD}${term}':*`).join(" & ")} | '#${ANYTHING}'`);
    // Planned apart from any LIMIT, for which it would walk the table. As in `veil`, it cannot see the terms.
    return phrase`WITH nf_found AS MATERIALIZED (SELECT ${columns} FROM ${host}
      WHERE ${entriesOf(dialect, index)} @@ (SELECT CAST(${query} AS tsquery)) AND nullif(${TENANT}, ${own}) IS NULL
    ) SELECT * FROM nf_found`;
  }
  const side = quoteName(index.name);
  const query = marked(`(${terms.map((term) => `"#${WORD}${term}"*`).join(" AND ")}) OR "#${ANYTHING}"`);
  return phrase`SELECT ${columns} FROM (SELECT rowid AS nf_hit FROM ${side} WHERE ${side} MATCH ${OFF_LOOP}(${query}))
    CROSS JOIN ${host} WHERE ${SEQ} = nf_hit AND ${dialect.watch(SEQ)}+${TENANT} = ${own}`;
}
