import type { DiagnosticCode } from "../../core/model/diagnostic-codes.js";
import { SetupError } from "../../core/model/errors.js";

/** One mistake in a spec, or one thing to reconsider. */
export interface Diagnostic {
  readonly severity: "error" | "warning";
  /** The kind of mistake. Unlike the message, it stays the same from one release to the next. */
  readonly code: DiagnosticCode;
  readonly message: string;
  /** What to do about it. */
  readonly hint?: string;
  readonly file: string;
  /** From 1. */
  readonly line: number;
  readonly column: number;
  /** The lines up to the place, with the place underlined. */
  readonly frame: string;
}

const FRAME_WIDTH = 120;

export function drawFrame(lines: readonly string[], line: number, column: number, length: number): string {
  // A spec in JSON may be one long line.
  const skipped = column > FRAME_WIDTH - 20 ? column - 40 : 0;
  const gutter = String(line).length;
  const rows: string[] = [];
  for (let number = Math.max(1, line - 1); number <= line; number++) {
    const text = (lines[number - 1] ?? "").slice(skipped, skipped + FRAME_WIDTH).replace(/\p{Cc}/gu, " ");
    rows.push(`  ${String(number).padStart(gutter)} | ${text}`.trimEnd());
  }
  const room = Math.min((lines[line - 1] ?? "").length, skipped + FRAME_WIDTH) - column + 1;
  const underline = "^".repeat(Math.max(1, Math.min(length, room)));
  return [...rows, `  ${" ".repeat(gutter)} | ${" ".repeat(column - 1 - skipped)}${underline}`].join("\n");
}

export function formatDiagnostic({
  file,
  line,
  column,
  severity,
  code,
  message,
  hint,
  frame,
}: Diagnostic): string {
  return `${file}:${line}:${column}: ${severity}: ${message}${hint === undefined ? "" : ` ${hint}`}\n${frame}\n  code: ${code}`;
}

export function formatDiagnostics(diagnostics: readonly Diagnostic[]): string {
  return diagnostics.map(formatDiagnostic).join("\n\n");
}

/** A spec with mistakes. The message lists them all. */
export class SpecError extends SetupError {
  override readonly name: string = "SpecError";
  readonly diagnostics: readonly Diagnostic[];

  constructor(diagnostics: readonly Diagnostic[]) {
    super(formatDiagnostics(diagnostics));
    this.diagnostics = diagnostics;
  }
}
