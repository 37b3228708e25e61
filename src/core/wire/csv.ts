// Records as a table that a spreadsheet opens rightly.
import { writeExact } from "../model/exact-json.js";
import { getOwn, isList, isObject, type Json } from "../model/json.js";
import type { WireColumn } from "./columns.js";

/** Without it, Excel takes the file for the local code page. */
const BYTE_ORDER_MARK = "\uFEFF";
// oxlint-disable-next-line no-control-regex -- these are what a spreadsheet skips
const FORMULA = /^[\t\r\n\0]|^\s*[=+\-@＝＋－＠]/;
const DECIMAL = /^-?\d+(\.\d+)?$/;
/** In some countries a spreadsheet splits at semicolons, and a formula could start after one. */
const NEEDS_QUOTES = /[",;\t\r\n]|^\s|\s$/;

function writeCell(value: Json | undefined, decimal = false): string {
  if (value === undefined || value === null) return "";
  if (typeof value !== "string" && typeof value !== "object") return String(value);
  const text = typeof value === "string" ? value : writeExact(value);
  const inert = FORMULA.test(text) && !(decimal && DECIMAL.test(text)) ? `'${text}` : text;
  return NEEDS_QUOTES.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function cellAt(record: Json | undefined, path: readonly string[], from = 0): Json | undefined {
  const name = path[from];
  if (name === undefined) return record;
  if (isList(record)) return record.map((item) => cellAt(item, path, from) ?? null);
  return isObject(record) ? cellAt(getOwn(record, name), path, from + 1) : undefined;
}

export function writeHeading(columns: readonly WireColumn[]): string {
  return `${BYTE_ORDER_MARK}${columns.map(({ path }) => writeCell(path.join("."))).join(",")}\r\n`;
}

export function writeRows(columns: readonly WireColumn[], records: readonly Json[]): string {
  let text = "";
  // Readers pass over a blank line.
  for (const record of records)
    text += `${columns.map(({ path, decimal }) => writeCell(cellAt(record, path), decimal)).join(",") || '""'}\r\n`;
  return text;
}
