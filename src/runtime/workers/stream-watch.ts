// Other nodes tell nobody of their commits: LISTEN does not pass a pooler, and NOTIFY makes commits wait for each other.
import { listKeySchemes } from "../../core/model/auth.js";
import { Unavailable } from "../../core/model/errors.js";
import { EVENT_RESOURCE, WATCHED_FIELD } from "../../core/model/resource.js";
import { listHoldersOfEndedKeys } from "../../store/ended-keys.js";
import { listLastMarks, type Mark } from "../../store/event-log.js";
import { listStopped } from "../../store/tenants.js";
import { statusesOf } from "../auth/statuses.js";
import type { Engine } from "../engine/engine.js";
import { LogTail } from "./log-tail.js";
import { Loop } from "./loop.js";
import { takeInTurn } from "./rota.js";

export interface News {
  /** The tenant has an event at this position. It may be told more than once. */
  logged(tenant: string, position: number): void;
  /** So has a watched record with this id. What the tail misses is not told. */
  loggedOf(tenant: string, id: string, position: number): void;
  /** One of the subject's keys has just stopped working. It is told for some seconds. */
  keyEnded(tenant: string, subject: string): void;
  /** Likewise, the tenant has just been suspended or deleted. */
  tenantStopped(tenant: string): void;
}

const LOOK_MS = 200;
const ROUND_MS = 1000;
const TENANTS_IN_A_ROUND = 100;
/** Outlasts the commit of a revocation, the keyring's cache, and a small difference between clocks. */
const JUST_ENDED_MS = 5000;

/** Finds what open streams must hear of, with the same few queries however many tenants are watched. */
export class StreamWatch {
  readonly #engine: Engine;
  readonly #news: News;
  readonly #tenants = new Set<string>();
  readonly #unsubscribe: () => void;
  #loop: Loop | undefined;
  #tail: LogTail | undefined;
  #roundAt = 0;

  constructor(engine: Engine, news: News) {
    this.#engine = engine;
    this.#news = news;
    this.#unsubscribe = engine.onCommit(({ tenant }) => {
      if (this.#tenants.has(tenant)) this.#loop?.wake();
    });
  }

  /** Events from before this call may not be told. */
  add(tenant: string): void {
    this.#tenants.add(tenant);
    this.#loop ??= new Loop("event stream", LOOK_MS, this.#engine.observe, () =>
      this.#look().catch((error: unknown) => {
        if (!(error instanceof Unavailable)) throw error;
      }),
    );
  }

  delete(tenant: string): void {
    this.#tenants.delete(tenant);
  }

  async stop(): Promise<void> {
    this.#unsubscribe();
    await this.#loop?.stop();
  }

  async #look(): Promise<void> {
    if (this.#tenants.size === 0) return (this.#tail = undefined);
    const { database, model } = this.#engine;
    this.#tail ??= await LogTail.open(
      database.reader,
      model.resources.get(EVENT_RESOURCE)?.fields.has(WATCHED_FIELD),
    );
    const { marks, hasMore } = await this.#tail.read();
    this.#tell(marks);
    if (hasMore) this.#loop?.wake();
    if (performance.now() < this.#roundAt) return;
    this.#roundAt = performance.now() + ROUND_MS;
    await this.#makeRound();
  }

  async #makeRound(): Promise<void> {
    const { database, model } = this.#engine;
    // Whatever the tail has missed is found here, so that it is only late.
    this.#tell(await listLastMarks(database.reader, takeInTurn(this.#tenants, TENANTS_IN_A_ROUND)));
    const now = Date.now();
    for (const tenant of await listStopped(database.reader, now - JUST_ENDED_MS)) {
      statusesOf(this.#engine).forget(tenant);
      this.#news.tenantStopped(tenant);
    }
    if (listKeySchemes(model.auth).length === 0) return;
    for (const { tenant, subject } of await listHoldersOfEndedKeys(database.reader, now - JUST_ENDED_MS, now))
      this.#news.keyEnded(tenant, subject);
  }

  #tell(marks: readonly Mark[]): void {
    // In order, so each tenant's last one stays.
    const lasts = new Map(marks.map(({ tenant, seq }) => [tenant, seq]));
    for (const [tenant, seq] of lasts) this.#news.logged(tenant, seq);
    for (const { tenant, watched, seq } of marks)
      if (watched !== undefined) this.#news.loggedOf(tenant, watched, seq);
  }
}
