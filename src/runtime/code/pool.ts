// The threads of actions. An endless loop or an exit takes its thread with it, so a run has one to itself where
// there is room. A thread costs some 12mb, so past that runs share: with the same action, and if possible tenant.
import { setTimeout as sleep } from "node:timers/promises";
import { Expired, Unavailable } from "../../core/model/errors.js";
import type { Json } from "../../core/model/json.js";
import type { Observer } from "../../core/model/observation.js";
import { Shares } from "../../core/model/shares.js";
import { Thread, type Call, type Program } from "./thread.js";

const THREADS = { total: 16, alone: 4, tenant: 8 } as const;
const RUNS = { total: 1024, tenant: 256, spare: 4 } as const;
const IDLE_MS = 60_000;
const RETRY_MS = 25;

/** What a thread that was idle was last given. */
interface Use {
  readonly name: string;
  readonly tenant: string;
  idle?: NodeJS.Timeout;
}

export class ActionPool {
  /** One for each run in progress. */
  readonly places = new Shares(RUNS.total, RUNS.tenant, RUNS.spare);
  readonly #program: Program;
  readonly #observe: Observer;
  readonly #threads = new Map<Thread, Use>();
  #closed = false;

  constructor(program: Program, observe: Observer) {
    this.#program = program;
    this.#observe = observe;
  }

  async call(tenant: string, call: Call): Promise<Json | undefined> {
    for (;;) {
      if (this.#closed) throw new Unavailable("The service is stopping.");
      const thread = this.#pick(call.name, tenant);
      if (thread !== undefined) return await thread.call(call).finally(() => this.#rest(thread));
      if (performance.now() > (call.deadline ?? Infinity)) throw new Expired();
      await sleep(RETRY_MS);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    const threads = [...this.#threads.keys()];
    for (const thread of threads) thread.stop({ message: "the service stopped before it had finished" });
    await Promise.all(threads.map(({ ended }) => ended));
  }

  #pick(name: string, tenant: string): Thread | undefined {
    const all = [...this.#threads];
    const [idle] = all.find(([thread]) => thread.load === 0 && thread.isAnswering) ?? [];
    const held = all.filter(([thread, use]) => thread.load > 0 && use.tenant === tenant);
    const alike = all.filter(([, use]) => use.name === name);
    const open = alike
      .filter(([thread]) => thread.load > 0 && thread.isAnswering)
      .toSorted(([a], [b]) => a.load - b.load);
    const [own] = open.find(([, use]) => use.tenant === tenant) ?? [];
    const isFirst = !held.some(([, use]) => use.name === name);
    const mayTake =
      held.length < THREADS.alone || isFirst || (own === undefined && held.length < THREADS.tenant);
    // An action that has no thread always gets one, so none can be shut out by the others.
    if (mayTake && (idle !== undefined || all.length < THREADS.total || alike.length === 0))
      return this.#assign(idle ?? this.#start(), { name, tenant });
    // A tenant whose own runs are stuck is kept from those of others.
    return own ?? (isFirst ? open[0]?.[0] : undefined);
  }

  #start(): Thread {
    const thread = new Thread(this.#program, this.#observe);
    void thread.ended.then(() => {
      clearTimeout(this.#threads.get(thread)?.idle);
      return this.#threads.delete(thread);
    });
    return thread;
  }

  #assign(thread: Thread, use: Use): Thread {
    clearTimeout(this.#threads.get(thread)?.idle);
    this.#threads.set(thread, use);
    return thread;
  }

  /** The last thread stays, to spare the next run its start. */
  #rest(thread: Thread): void {
    const use = this.#threads.get(thread);
    if (use === undefined || thread.load > 0 || use.idle !== undefined) return;
    use.idle = setTimeout(() => {
      if ([...this.#threads.keys()].some((other) => other !== thread && !other.retired))
        thread.stop({ message: "it was idle" });
    }, IDLE_MS).unref();
  }
}
