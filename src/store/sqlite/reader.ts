import { areArriving, endOfTurn } from "../../core/model/arrivals.js";
import { Expired } from "../../core/model/errors.js";
import { Rota } from "../../core/model/shares.js";
import type { Cell, Errand, Row } from "../database.js";
import { MOST_ROWS_IN_GROUP, type Read } from "../read-only.js";
import { GLANCE_MS, type Glance } from "./glance.js";
import type { LongReads } from "./long-reads.js";

// A group holds the event loop, and its rows are in memory together.
const LARGEST_GROUP = 64;
const SMALL_GROUP = 2;
const LONGEST_GROUP_MS = 5;

function nameOf({ errand, text }: Read): string {
  return `${errand?.tenant ?? ""}\0${text}`;
}

/**
 * Reads what is committed. The reads of one turn of the event loop run together, so they lock the file once,
 * and their replies leave together. Each was asked for before the group began, so none gets older data.
 */
export class Reader {
  readonly #glance: Glance;
  readonly #longReads: LongReads;
  /** The runtime's own, which go first. */
  readonly #own: Read[] = [];
  readonly #tenants = new Rota<Read>();
  /** By tenant and text, the latest read that went to a thread. Until that ends, the likes of it follow untried. */
  readonly #long = new Map<string, Read>();

  constructor(glance: Glance, longReads: LongReads) {
    this.#glance = glance;
    this.#longReads = longReads;
  }

  rows(text: string, parameters: readonly Cell[], errand: Errand | undefined): Promise<Row[]> {
    return new Promise((resolve, reject) => {
      const read = { text, parameters, errand, resolve, reject };
      if (errand === undefined) this.#own.push(read);
      else this.#tenants.push(errand.tenant, read);
      if (this.#waiting === 1) void endOfTurn().then(this.#answerGroup);
    });
  }

  close(): Promise<void> {
    while (this.#waiting > 0) this.#answerGroup();
    return this.#longReads.close();
  }

  get #waiting(): number {
    return this.#own.length + this.#tenants.size;
  }

  readonly #answerGroup = (): void => {
    const start = performance.now();
    const several = this.#waiting > 1;
    const most = areArriving(start) ? SMALL_GROUP : LARGEST_GROUP;
    for (let taken = 0, rows = 0, now = start; taken < most; taken++) {
      const read = this.#own.shift() ?? this.#tenants.take();
      if (read === undefined) break;
      if (read.errand !== undefined && read.errand.deadline < now) read.reject(new Expired());
      else rows += this.#answer(read, several);
      now = performance.now();
      if (now - start > LONGEST_GROUP_MS || rows > MOST_ROWS_IN_GROUP) break;
    }
    this.#glance.letGo();
    if (this.#waiting > 0) setImmediate(this.#answerGroup);
  };

  /** Gives the number of rows that it found at once. */
  #answer(read: Read, several: boolean): number {
    try {
      const long = this.#long.size > 0 && this.#long.has(nameOf(read));
      const rows = long ? undefined : this.#glance.rows(read.text, read.parameters, several);
      if (rows === undefined) this.#handOver(read).then(read.resolve, read.reject);
      else read.resolve(rows);
      return rows?.length ?? 0;
    } catch (error) {
      read.reject(error);
      return 0;
    }
  }

  async #handOver(read: Read): Promise<Row[]> {
    const name = nameOf(read);
    this.#long.set(name, read);
    try {
      const { rows, milliseconds } = await this.#longReads.read(read.text, read.parameters, read.errand);
      if (milliseconds < GLANCE_MS) this.#long.delete(name);
      return rows;
    } finally {
      if (this.#long.get(name) === read) this.#long.delete(name);
    }
  }
}
