// YAML by the line, so that a diagnostic leads back to what wrote the line.
import { Document, Scalar, visit } from "yaml";
import { isObject, type Json } from "../../core/model/json.js";

const WIDTH = 110;
const ON_ONE_LINE = {
  lineWidth: 0,
  blockQuote: false,
  doubleQuotedAsJSON: true,
  singleQuote: false,
} as const;
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\ufeff\ufffe\uffff]+/gu;

function entriesOf(value: Json): [string, Json][] {
  return Object.entries(isObject(value) ? value : {}).filter(
    (entry): entry is [string, Json] => entry[1] !== undefined,
  );
}

/** A value as one line of YAML, which readers of YAML 1.1 take the same way. */
export function flow(value: Json): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Collection(_, node) {
      node.flow = true;
    },
    Scalar(_, node) {
      if (String(node.value).search(UNPRINTABLE) >= 0) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  // The library escapes only what JSON must.
  const escape = (signs: string): string =>
    signs.replace(/./gs, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return document.toString(ON_ONE_LINE).slice(0, -1).replace(UNPRINTABLE, escape);
}

/** Text that cannot leave the line that it is put on. */
export const oneLine = (text: string): string => text.replace(UNPRINTABLE, " ");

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
    const key = flow(name);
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
