// Reads a list to its end, a page at a time, as it stood at one moment.
import { Expired, Refusal } from "../../core/model/errors.js";
import type { Limits } from "../../core/model/limits.js";
import { Shares } from "../../core/model/shares.js";
import { MOST_SNAPSHOTS, type Database, type Sql } from "../../store/database.js";
import type { Actor, Call, PageResult, Renderer } from "./call.js";
import { answer, shorten } from "./execute.js";
import type { Work } from "./work.js";

const MOST_OF_A_TENANT = 2;
/** An open snapshot keeps the database from tidying up. */
const LONGEST_MS = 3_600_000;
/** To show a page holds the event loop. */
const PAGE = 250;

type Read = <T>(actor: Actor, sql: Sql, task: (work: Work) => Promise<T>) => Promise<T>;

export class Exports {
  readonly #database: Database;
  readonly #limits: Limits;
  readonly #places = new Shares(MOST_SNAPSHOTS, MOST_OF_A_TENANT);

  constructor(database: Database, limits: Limits) {
    this.#database = database;
    this.#limits = limits;
  }

  /** Each page has the limits of a request to itself. */
  async run<T>(
    actor: Actor,
    first: Call<"page">,
    renderer: Renderer<PageResult, T>,
    take: (rendered: T) => Promise<void>,
    read: Read,
  ): Promise<void> {
    const { tenant } = actor.caller;
    const { timeout } = this.#limits;
    const end = performance.now() + LONGEST_MS;
    const walk = async (sql: Sql): Promise<void> => {
      let call: Call<"page"> = { ...first, limit: PAGE, start: undefined, counted: false, elastic: true };
      for (let more = true; more;) {
        if (performance.now() > end) throw new Expired();
        const task = (work: Work): Promise<[PageResult, T]> =>
          answer(work, call, {
            render: (page, scene): [PageResult, T] => [page, renderer.render(page, scene)],
          });
        const found = await read({ ...actor, deadline: performance.now() + timeout }, sql, task).catch(
          (error: unknown) => void (call = shorten(call, error)),
        );
        if (found === undefined) continue;
        const [{ records, hasMore }, rendered] = found;
        const { seq = 0, rank, values } = records.at(-1) ?? {};
        const after = { seq, value: rank ?? values?.[call.order.field] };
        [call, more] = [{ ...call, limit: Math.min(PAGE, 2 * call.limit), start: { after } }, hasMore];
        await take(rendered);
      }
    };
    // It gives up in time to say why.
    await this.#places.take(tenant, 1, performance.now() + timeout / 2).catch(() => {
      const message = `A tenant may have ${MOST_OF_A_TENANT} exports under way, and a server ${MOST_SNAPSHOTS}. Try again shortly.`;
      throw new Refusal("unavailable", message, { retryAfter: 5 });
    });
    try {
      await this.#database.snapshot(walk, timeout);
    } finally {
      this.#places.give(tenant);
    }
  }
}
