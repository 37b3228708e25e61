import { traitsOf, type Sql } from "../../store/database.js";
import {
  findLastPosition,
  listMarksAfter,
  listMarksWithin,
  type Mark,
  type Stretch,
} from "../../store/event-log.js";

/** Positions that were passed over. Their transactions are still open, or were undone. */
interface Gap extends Stretch {
  readonly until: number;
}

const MOST_AT_ONCE = 2000;
const GAP_MS = 60_000;
const MOST_GAPS = 1000;
/** It starts this far before the end, for the transactions that are open then or have just committed. */
const HEAD_START = 2000;

/** What is left of `gaps` without the positions of `marks`. Both are in order. */
function subtract(gaps: readonly Gap[], marks: readonly Mark[]): Gap[] {
  const left: Gap[] = [];
  let at = 0;
  for (const { first, last, until } of gaps) {
    let from = first;
    for (let mark = marks[at]; mark !== undefined && mark.seq <= last; mark = marks[++at]) {
      if (mark.seq > from) left.push({ first: from, last: mark.seq - 1, until });
      from = mark.seq + 1;
    }
    if (from <= last) left.push({ first: from, last, until });
  }
  return left;
}

/**
 * Follows the end of the log for all tenants at once. Where tenants write side by side, an event may be committed
 * after a later one, so the gaps are read again. It gives a gap up in the end, and then misses what fills it.
 */
export class LogTail {
  readonly #sql: Sql;
  readonly #watched: boolean;
  readonly #fillsLate: boolean;
  #position: number;
  #gaps: Gap[] = [];

  private constructor(sql: Sql, end: number, watched: boolean) {
    this.#sql = sql;
    this.#watched = watched;
    this.#fillsLate = traitsOf(sql).severalNodes;
    this.#position = Math.max(0, end - HEAD_START);
  }

  /** With `watched`, the log says which record an event is about. */
  static async open(sql: Sql, watched = false): Promise<LogTail> {
    return new LogTail(sql, await findLastPosition(sql), watched);
  }

  /** The events that have been committed since the last call. */
  async read(): Promise<{ readonly marks: readonly Mark[]; readonly hasMore: boolean }> {
    const [late, fresh] = await Promise.all([
      this.#gaps.length === 0 ? [] : listMarksWithin(this.#sql, this.#gaps, MOST_AT_ONCE, this.#watched),
      listMarksAfter(this.#sql, this.#position, MOST_AT_ONCE, this.#watched),
    ]);
    const marks = [...late, ...fresh];
    const now = performance.now();
    const passed = {
      first: this.#position + 1,
      last: fresh.at(-1)?.seq ?? this.#position,
      until: now + GAP_MS,
    };
    this.#position = passed.last;
    if (this.#fillsLate)
      this.#gaps = subtract([...this.#gaps, passed], marks)
        .filter(({ until }) => until > now)
        .slice(-MOST_GAPS);
    return { marks, hasMore: marks.length >= MOST_AT_ONCE };
  }
}
