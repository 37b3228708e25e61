import { SpecFault } from "./errors.js";
import { conceal, type Deployment } from "./settings.js";

/** The user's own TypeScript file, as far as the spec makes use of it. */
/** The JavaScript that the user's files were compiled to, by path. */
export type Compiled = ReadonlyMap<string, string>;

export interface Code {
  /** An absolute path. */
  readonly file: string;
  /** That file, and the user's other files that it imports. */
  readonly sources: readonly string[];
  /** A thread starts from it, which spares it the compiler: two thirds of its time and memory. */
  readonly compiled?: Compiled;
  /** False in a model that was only checked. */
  readonly ran: boolean;
  readonly handlers: ReadonlyMap<string, CodeHandler>;
}

/** An exported function that runs after the commit of each event that it is for. */
export interface CodeHandler {
  readonly name: string;
  /** Event types. */
  readonly on: ReadonlySet<string>;
  /** Milliseconds. */
  readonly timeout: number;
  /** The gaps between attempts, in milliseconds. Absent where those of webhooks serve. */
  readonly retries?: readonly number[];
}

/** What the user's code threw, in a form that can pass between threads. */
export interface Thrown {
  readonly message: string;
  readonly stack?: string;
}

export function describeThrown(error: unknown): Thrown {
  if (error instanceof Error) return { message: error.message, stack: error.stack };
  try {
    return { message: typeof error === "string" ? error : (JSON.stringify(error) ?? String(error)) };
  } catch {
    return { message: "a value that is not an Error" };
  }
}

const RUNTIME_FOLDER = new URL("../..", import.meta.url).pathname;

/** The lines of a stack that are neither Node's nor ours. */
export function listUserFrames(stack = ""): string[] {
  const foreign =
    /[( ]node:|[\\/]node_modules[\\/](jiti|@marcbachmann)[\\/]|evalmachine|\(<anonymous>\)|\(index \d+\)/;
  return stack
    .split("\n")
    .filter((line) => /^\s+at /.test(line) && !foreign.test(line) && !line.includes(RUNTIME_FOLDER));
}

/** The user's code failed. The message ends with their part of the stack. */
export class CodeFault extends SpecFault {
  constructor(file: string, what: string, { message, stack }: Thrown, deployment?: Deployment) {
    super(
      file,
      conceal(deployment, [`Your ${what} failed: ${message}`, ...listUserFrames(stack)].join("\n")),
    );
    this.stack = this.message;
  }
}
