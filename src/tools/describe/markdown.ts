// Whatever a spec says reaches the document through `text`, `code` or `fence`, so it never becomes markup.

/** A block that is false, empty or absent is left out. */
export type Block = string | false | undefined;

function toOneLine(value: string): string {
  return value.replace(/[\p{Cc}\u2028\u2029]+ */gu, " ");
}

/** A name in backticks stays code, as its writer meant it. */
const MARKUP = /(?<!`)`([\w.-]+)`(?!`)|[\\`*[\]<>~$#]|&(?=#?\w+;)|(?<![\p{L}\d])_|_(?![\p{L}\d])/gu;

export function text(value: string): string {
  return toOneLine(value)
    .trim()
    .replace(MARKUP, (found, name?: string) => (name === undefined ? `\\${found}` : found))
    .replace(/^[-+=]/, "\\$&")
    .replace(/^(\d+)([.)])(?= |$)/, "$1\\$2");
}

/** Text that ends as a sentence does, so that another can follow it. */
export function sentence(value: string | undefined): Block {
  return value && text(value).replace(/[\p{L}\d)]$/u, "$&.");
}

export function paragraphs(value: string | undefined): Block {
  return value && blocks(...value.split(/\n\s*\n/).map(text));
}

function ticksAround(value: string, least: number): string {
  return "`".repeat((value.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));
}

export function code(value: string | number | boolean): string {
  const line = toOneLine(String(value)) || '""';
  const ticks = ticksAround(line, 1);
  return ticks.length > 1 ? `${ticks} ${line} ${ticks}` : `\`${line}\``;
}

export function fence(language: string, content: string): string {
  const ticks = ticksAround(content, 3);
  return `${ticks}${language}\n${content}\n${ticks}`;
}

export function blocks(...parts: readonly Block[]): string {
  return parts.filter(Boolean).join("\n\n");
}

export function sentences(...parts: readonly Block[]): string {
  return parts.filter(Boolean).join(" ");
}

export function bullets(...items: readonly Block[]): string {
  return items.flatMap((item) => (item ? `- ${item}` : [])).join("\n");
}

/** Columns that no row fills are left out, and so is a table without rows. */
export function table(head: readonly string[], rows: readonly (readonly Block[])[]): string {
  const used = [...head.keys()].filter((at) => rows.some((row) => row[at]));
  const line = (cells: readonly Block[]): string =>
    `| ${used.map((at) => (cells[at] || "").replaceAll("|", "\\|")).join(" | ")} |`;
  return rows.length === 0 ? "" : [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

/** "a, b and c". */
export function series(items: readonly string[], last: "and" | "or" = "and"): string {
  return items.length < 2 ? items.join("") : `${items.slice(0, -1).join(", ")} ${last} ${items.at(-1)}`;
}

export function codes(items: Iterable<string | number | boolean>, last: "and" | "or" = "and"): string {
  return series([...new Set(items)].map(code), last);
}

/** A label in a Mermaid diagram. Its entities stand for all that its grammar could take for syntax. */
export function label(value: string): string {
  const unsafe = /[^\p{L}\d ,._-]|(?<![\p{L}\d])_|_(?![\p{L}\d])|(?<=direction) |(?<=-)-|^ /giu;
  return (toOneLine(value) || '""').replace(unsafe, (sign) => `#${sign.codePointAt(0)};`);
}
