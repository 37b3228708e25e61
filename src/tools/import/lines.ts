// YAML by the line, so that a diagnostic leads back to what wrote the line.
import { isList, isObject, type Json } from "../../core/model/json.js";

const WIDTH = 110;
const PLAIN = /^[A-Za-z_=/][\w./=+-]*( [\w./=+-]+)*$/;
const KEYWORD = /^(true|false|null|yes|no|on|off|y|n|=)$/i;

function quote(text: string): string {
  if (PLAIN.test(text) && !KEYWORD.test(text)) return text;
  return JSON.stringify(text).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function entriesOf(value: Json): [string, Json][] {
  return Object.entries(isObject(value) ? value : {}).filter(
    (entry): entry is [string, Json] => entry[1] !== undefined,
  );
}

export function flow(value: Json): string {
  if (typeof value === "string") return quote(value);
  if (isList(value)) return `[${value.map(flow).join(", ")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const entries = entriesOf(value).map(([key, one]) => `${quote(key)}: ${flow(one)}`);
  return entries.length === 0 ? "{}" : `{ ${entries.join(", ")} }`;
}

/** Text that cannot leave the line that it is put on. */
export const oneLine = (text: string): string =>
  text.replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\ufeff\ufffe\uffff]+/gu, " ");

export class Lines<Owner> {
  /** Whoever is writing now. */
  owner: Owner | undefined;
  private readonly lines: { readonly text: string; readonly owner: Owner | undefined }[] = [];

  add(depth: number, text: string, note?: string): void {
    const comment = note === undefined ? "" : ` # ${oneLine(note)}`;
    this.lines.push({ text: "  ".repeat(depth) + text + comment, owner: this.owner });
  }

  comment(depth: number, text: string): void {
    this.add(depth, `# ${oneLine(text)}`.trimEnd());
  }

  /** Starts a mapping, or writes a whole entry: on one line if it fits. */
  entry(depth: number, name: string, value?: Json, note?: string): void {
    const key = /^[A-Z]+ \/[\w./{}@~-]*$/.test(name) ? name : quote(name);
    if (value === undefined) return this.add(depth, `${key}:`, note);
    const [text, entries] = [`${key}: ${flow(value)}`, entriesOf(value)];
    if (entries.length === 0 || (depth > 0 && depth * 2 + text.length <= WIDTH))
      return this.add(depth, text, note);
    this.add(depth, `${key}:`, note);
    for (const [inner, one] of entries) this.entry(depth + 1, inner, one);
  }

  /** Counts from 1. */
  ownerOf(line: number): Owner | undefined {
    return this.lines[line - 1]?.owner;
  }

  toString(): string {
    return `${this.lines.map(({ text }) => text).join("\n")}\n`;
  }
}
