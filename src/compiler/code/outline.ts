// Finds what the user's file exports without running it, with the parser that would load it.
import { readFileSync } from "node:fs";
import { extname } from "node:path";
import { compileFunction } from "node:vm";
import { createLoader, type LoadedModule } from "./load.js";

/** The little that is needed of Babel's tree. */
interface Syntax {
  readonly type: string;
  readonly name?: string;
  readonly value?: string;
  readonly kind?: string;
  readonly exportKind?: string;
  readonly id?: Syntax;
  readonly init?: Syntax | null;
  readonly source?: Syntax | null;
  readonly exported?: Syntax;
  readonly declaration?: Syntax | null;
  readonly declarations?: readonly Syntax[];
  readonly specifiers?: readonly Syntax[];
  readonly loc?: { readonly start: { readonly line: number; readonly column: number } };
}

interface Program {
  readonly node: { readonly body: readonly Syntax[] };
  readonly scope: { hasGlobal(name: string): boolean };
}

interface Outline {
  /** The exports that may be functions. */
  readonly names: Set<string>;
  /** It may have others, which only running it would show. */
  open: boolean;
}

const SCRIPT = /^\.[cm]?[jt]sx?$/;
const NO_FUNCTION = /Literal$|^(Object|Array)Expression$/;

function fail(message: string, file: string, line: number, column: number): never {
  throw Object.assign(new Error(`${message}\n${file}:${line}:${column}`), { stack: "" });
}

/** Node loads CommonJS by itself, and allows there what a module may not have. Compiling runs nothing. */
function isPlainScript(source: string): boolean {
  try {
    compileFunction(source);
    return true;
  } catch {
    return false;
  }
}

/** The statements of a file, without the imports that are only of types. `assigns` is for CommonJS. */
function parse(file: string): { statements: readonly Syntax[]; assigns: boolean } {
  let parsed = { statements: [] as readonly Syntax[], assigns: true };
  const note = ({ node, scope }: Program): void => {
    // Later steps rewrite the nodes, so what is needed of them is copied.
    const statements = node.body.map((one) => ({ ...one, declaration: summarise(one.declaration) }));
    parsed = { statements, assigns: scope.hasGlobal("module") || scope.hasGlobal("exports") };
  };
  const source = readFileSync(file, "utf8");
  const output = createLoader(file).transform({
    source,
    filename: file,
    ts: /\.[cm]?tsx?$/.test(file),
    async: true,
    babel: { plugins: [{ visitor: { Program: note } }] },
  });
  const failure = /^exports\.__JITI_ERROR__ = (.*)$/s.exec(output)?.[1];
  if (failure === undefined) return parsed;
  if (isPlainScript(source)) return { statements: [], assigns: true };
  const { message, line, column } = JSON.parse(failure) as { message: string; line: number; column: number };
  return fail(message, file, line, column);
}

function summarise(declaration: Syntax | null | undefined): Syntax | undefined {
  if (!declaration) return undefined;
  return { ...declaration, declarations: declaration.declarations?.map((one) => ({ ...one })) };
}

function noteNamed(outline: Outline, { declaration, specifiers = [] }: Syntax): void {
  for (const { id, init } of declaration?.declarations ?? (declaration ? [declaration] : [])) {
    if (id?.name === undefined) outline.open = true;
    else if (declaration?.kind !== "const" || !NO_FUNCTION.test(init?.type ?? "")) outline.names.add(id.name);
  }
  for (const { exported, exportKind } of specifiers) {
    const name = exported?.name ?? exported?.value ?? "";
    if (name === "default") outline.open = true;
    else if (exportKind !== "type") outline.names.add(name);
  }
}

function outlineFile(file: string, known: Map<string, Outline>): Outline {
  const earlier = known.get(file);
  if (earlier !== undefined) return earlier;
  const outline: Outline = { names: new Set(), open: true };
  known.set(file, outline);
  if (!SCRIPT.test(extname(file))) return outline;
  const { statements, assigns } = parse(file);
  // Until the end it stays open, to the files in a cycle that lead back to it.
  const own: Outline = { names: outline.names, open: assigns };
  for (const statement of statements.filter(({ exportKind }) => exportKind !== "type")) {
    const { type, source } = statement;
    const imported = source ? follow(file, source, known) : undefined;
    if (type === "ExportNamedDeclaration") noteNamed(own, statement);
    // The members of a default export count as exports.
    own.open ||= type === "ExportDefaultDeclaration" || type === "TSExportAssignment";
    if (type !== "ExportAllDeclaration") continue;
    own.open ||= imported?.open ?? true;
    for (const name of imported?.names ?? []) outline.names.add(name);
  }
  outline.open = own.open;
  return outline;
}

/** Packages are left alone, so that they need not be installed. */
function follow(file: string, { value = "", loc }: Syntax, known: Map<string, Outline>): Outline | undefined {
  if (!value.startsWith(".")) return undefined;
  let target: string;
  try {
    target = createLoader(file).resolve(value);
  } catch {
    return fail(`Cannot find module '${value}'`, file, loc?.start.line ?? 1, (loc?.start.column ?? 0) + 1);
  }
  return outlineFile(target, known);
}

export function refuseCall(): never {
  throw new Error("the code was not run, as the spec was only checked");
}

/** Stands in for the loaded file. Throws if it, or a file of the user's that it imports, is missing or does not parse. */
export function outlineModule(file: string): LoadedModule {
  const known = new Map<string, Outline>();
  const { names, open } = outlineFile(file, known);
  const exports = Object.fromEntries([...names].map((name) => [name, refuseCall]));
  return { exports, sources: [...known.keys()], unseen: open ? refuseCall : undefined };
}
