// Reading a spec's files, and finding those that a pattern stands for.
import { readdirSync, readFileSync, statSync, type Dirent } from "node:fs";
import { join } from "node:path";
import { messageOf, SetupError } from "../../core/model/errors.js";
import { decodeFile } from "../../core/values/file-text.js";
import { formatSize } from "../../core/values/units.js";

/** How many names one pattern may look at. */
const MOST_NAMES = 100_000;
const SPEC_ENDING = /\.(ya?ml|json|md|markdown)$/i;

export function readTextFile(file: string, mostBytes: number): string {
  let bytes: Buffer;
  try {
    const { size } = statSync(file);
    if (size > mostBytes) throw new Error(`it has ${size} bytes, and the limit is ${formatSize(mostBytes)}`);
    bytes = readFileSync(file);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new SetupError(`Cannot read ${file}: ${missing ? "there is no such file" : messageOf(error)}.`);
  }
  return decodeFile(bytes, file);
}

export function isPattern(path: string): boolean {
  return /\*|\{.*,.*\}/.test(path);
}

function toRegExp(step: string): RegExp {
  const literal = (text: string): string =>
    text.replace(/[^\w*]/gu, (sign) => `\\u{${sign.codePointAt(0)?.toString(16)}}`);
  const source = step
    .normalize()
    .split(/\{([^{}]*)\}/)
    .map((part, index) => (index % 2 === 0 ? literal(part) : `(${part.split(/, ?/).map(literal).join("|")})`))
    .join("");
  return new RegExp(`^${source.replace(/\*+/g, ".*")}$`, "su");
}

/** What is in a folder, without the hidden files that editors and file systems leave there. */
export function listFolder(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).filter(({ name }) => !name.startsWith("."));
  } catch (error) {
    if (/^ENO(ENT|TDIR)$/.test((error as NodeJS.ErrnoException).code ?? "")) return [];
    throw new SetupError(`Cannot read the folder ${folder}: ${messageOf(error)}.`);
  }
}

/** The spec files that the steps of a pattern lead to from a folder, in the same order on every system. */
export function findFiles(start: string, steps: readonly string[]): string[] {
  const found = new Set<string>();
  const tests = steps.map(toRegExp);
  let seen = 0;
  const visit = (path: string, index: number, known?: Dirent[]): void => {
    const step = steps[index];
    if (step === undefined) {
      if (SPEC_ENDING.test(path)) found.add(path);
      return;
    }
    const entries = step === ".." ? [] : (known ?? listFolder(path));
    if (known === undefined && (seen += entries.length) > MOST_NAMES)
      throw new RangeError(`A pattern may look at no more than ${MOST_NAMES} names.`);
    if (step === ".." || step === ".") return visit(join(path, step), index + 1);
    if (step === "**" && index < steps.length - 1) visit(path, index + 1, entries);
    for (const entry of entries) {
      const inner = join(path, entry.name);
      // Links are not entered on the way down, as they may lead in a circle.
      if (step === "**" && entry.isDirectory()) {
        if (entry.name !== "node_modules") visit(inner, index);
      } else if (step === "**" ? index === steps.length - 1 : tests[index]?.test(entry.name.normalize())) {
        if (index < steps.length - 1 || !entry.isDirectory()) visit(inner, index + 1);
      }
    }
  };
  visit(start, 0);
  const sortable = (path: string): string => path.replaceAll("\\", "/");
  return [...found].toSorted((a, b) => (sortable(a) < sortable(b) ? -1 : 1));
}
