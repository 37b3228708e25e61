import { formatCount } from "../migrate/rows.js";
import { BadLine } from "./lines.js";

const WAY_OUT = "Correct the line, or add --allow-invalid to store such rows as they are.";

/** A row that can be read, but is against a rule of the spec. */
export interface Breach {
  /** The same for all that break one rule. */
  readonly rule: string;
  readonly message: string;
  /** A service may have stored it so, and what it stored must load. */
  readonly excused: boolean;
}

/** Ends a load at the first breach, or else counts it for a warning. */
export class Verdict {
  readonly #allowInvalid: boolean;
  readonly #allowed = new Map<string, { line: number; message: string; more: number }>();

  constructor(allowInvalid: boolean) {
    this.#allowInvalid = allowInvalid;
  }

  note(line: number, { rule, message, excused }: Breach): void {
    if (!excused && !this.#allowInvalid) throw new BadLine(line, `${message}. ${WAY_OUT}`);
    const earlier = this.#allowed.get(rule);
    if (earlier === undefined) this.#allowed.set(rule, { line, message, more: 0 });
    else earlier.more++;
  }

  listWarnings(): string[] {
    return Array.from(
      this.#allowed.values(),
      ({ line, message, more }) =>
        `line ${line}${more > 0 ? ` and ${formatCount(more)} more` : ""}: ${message}.`,
    );
  }
}
