import type { Connection, FieldDef, Submittable } from "pg";
import type { Cell, Row } from "../database.js";
import { toPostgres } from "./dialect.js";

export interface Result {
  readonly rows: Row[];
  /** How many rows it changed. */
  readonly count: number;
  /** Whether its rows were dropped, for want of room. */
  readonly dropped: boolean;
}

export interface Statement {
  readonly text: string;
  readonly parameters: readonly Cell[];
  /** Whether it can be asked again, if the answers before it have filled the round trip. */
  readonly optional?: boolean;
  /** Absent if nobody waits for it. */
  readonly waiter?: { resolve(result: Result): void; reject(error: unknown): void };
}

type Decoder = (text: string) => Cell;

/** A statement that one connection has prepared. One without a name lasts until the next such. */
export interface Prepared {
  readonly name: string;
  decoders: readonly Decoder[];
}

const ROOM_BYTES = 8 * 2 ** 20;
const BOOLEAN = 16;
// int8, int2, int4, float4, float8 and numeric. Stored integers are within ±(2^53−1), so Number is exact.
const NUMBERS = new Set([20, 21, 23, 700, 701, 1700]);

function decoderOf({ dataTypeID }: FieldDef): Decoder {
  if (dataTypeID === BOOLEAN) return (text) => (text === "t" ? 1 : 0);
  return NUMBERS.has(dataTypeID) ? Number : String;
}

// PostgreSQL's text cannot hold NUL. Input with one is refused long before; this is for the likes of error texts.
function encode(cell: Cell): string | null {
  if (typeof cell !== "string") return cell === null ? null : String(cell);
  return cell.includes("\0") ? cell.replaceAll("\0", "\uFFFD") : cell;
}

/**
 * Several statements in one round trip. `pg` calls the `handle` methods with the server's answers. Its own
 * queries cost a flush and a description of the columns each, even in a pipeline.
 */
export class Burst implements Submittable {
  readonly results: Result[] = [];
  readonly #statements: readonly Statement[];
  readonly #prepared: Map<string, Prepared> | undefined;
  readonly #done: (error?: unknown) => void;
  readonly #plans: Prepared[] = [];
  #rows: Row[] = [];
  #bytes = 0;
  #dropping = false;

  /** Without `prepared`, it leaves nothing on the connection and counts on nothing there. */
  constructor(
    statements: readonly Statement[],
    prepared: Map<string, Prepared> | undefined,
    done: (error?: unknown) => void,
  ) {
    this.#statements = statements;
    this.#prepared = prepared;
    this.#done = done;
  }

  submit(connection: Connection): void {
    connection.stream.cork();
    const prepared = this.#prepared;
    let previous: string | undefined;
    for (const { text, parameters } of this.#statements) {
      let plan = text === previous ? this.#plans.at(-1) : prepared?.get(text);
      previous = text;
      if (plan === undefined) {
        plan = { name: prepared ? `s${prepared.size}` : "", decoders: [] };
        prepared?.set(text, plan);
        connection.parse({ name: plan.name, text: toPostgres(text), types: [] }, true);
        connection.describe({ type: "S", name: plan.name }, true);
      }
      this.#plans.push(plan);
      connection.bind({ statement: plan.name, values: parameters.map(encode) }, true);
      connection.execute({}, true);
    }
    connection.sync();
    connection.stream.uncork();
  }

  get #current(): Prepared {
    return this.#plans[this.results.length] as Prepared;
  }

  handleRowDescription({ fields }: { fields: FieldDef[] }): void {
    this.#current.decoders = fields.map(decoderOf);
  }

  handleDataRow({ fields, length }: { fields: (string | null)[]; length: number }): void {
    if (this.#dropping) return;
    this.#bytes += length;
    const { decoders } = this.#current;
    this.#rows.push(fields.map((text, index) => (text === null ? null : (decoders[index] as Decoder)(text))));
  }

  /** `text` is like `UPDATE 3`. */
  handleCommandComplete({ text }: { text: string }): void {
    const count = Number(text.slice(text.lastIndexOf(" ") + 1)) || 0;
    this.results.push({ rows: this.#rows, count, dropped: this.#dropping });
    this.#rows = [];
    this.#dropping = this.#bytes > ROOM_BYTES && this.#statements[this.results.length]?.optional === true;
  }

  handleEmptyQuery(): void {
    this.handleCommandComplete({ text: "" });
  }

  handleError(error: unknown): void {
    this.#done(error);
  }

  handleReadyForQuery(): void {
    this.#done();
  }
}
