// A service that lives for one scenario. It has no socket, and its clock moves only when a step moves it.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import type { Lookup } from "../../core/expression/lookup.js";
import { accountsOf, DIRECTORY } from "../../core/model/accounts.js";
import { ANONYMOUS } from "../../core/model/auth.js";
import type { Route } from "../../core/model/endpoints.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import type { Caller } from "../../core/model/scheme.js";
import { isTrashed } from "../../core/model/trash.js";
import type { Values } from "../../core/model/value.js";
import { renewSession } from "../../data/people/log-in.js";
import { fireTimer } from "../../runtime/engine/fire.js";
import { LOOPBACK } from "../../runtime/net/address-guard.js";
import type { Interceptor } from "../../server/http/message.js";
import { openService, type Service } from "../../server/service/service.js";
import { findNextRun } from "../../store/backlog.js";
import { findEvery, UNMETERED } from "../../store/find.js";
import { listDueTimers } from "../../store/timers.js";
import { admitCaller, homeTenantOf, presentSecret } from "./callers.js";
import { listOwnResources, Mismatch } from "./expressions.js";
import type { CallerSpec, Setting } from "./format.js";
import { isEventStream, type Presence, type Received, type Sent, type Stage } from "./stage.js";
import { castFor, type Cast } from "./stand-ins.js";
import { ORIGIN, Watch, type Activity } from "./watch.js";

/** How long deliveries, and so handlers, may take after a step. */
const PATIENCE_MS = 60_000;

const impatient = once((route: Route): Route => ({
  ...route,
  wait: route.wait && { ...route.wait, timeout: 0 },
}));

/** The clock stands still, so a held reply can wait only for what is due already, such as a handler. */
function holdUntil(settled: () => Promise<void>): Interceptor {
  return async (exchange, next) => {
    if (exchange.route.wait !== undefined) Object.assign(exchange, { route: impatient(exchange.route) });
    const reply = await next();
    const { later } = reply;
    return later === undefined ? reply : { ...reply, later: () => settled().then(later, later) };
  };
}

/** What follows from a step has no end, or takes too long. */
export class Unfinished extends Mismatch {}

export class LocalStage implements Stage {
  readonly callers = new Map<string, Presence>();
  readonly stranger: Presence;
  readonly tenant: string;
  readonly watch = new Watch();
  /** For each step. A cycle of timers has no end. */
  mostTimers = 10_000;
  readonly #folder = mkdtempSync(join(tmpdir(), "ninefold-"));
  readonly #file = join(this.#folder, "data.db");
  readonly #tenants: Set<string>;
  readonly #standIns: Map<string, Caller>;
  #service: Service | undefined;
  #time: number;
  #fired = 0;
  /** The tenants in which workers look for retries. */
  #retrying: string[] = [];

  private constructor(model: Model, now: number, standIns: Map<string, Caller>) {
    this.tenant = homeTenantOf(model);
    this.stranger = { id: ANONYMOUS, tenant: this.tenant, headers: {}, query: "" };
    this.#tenants = new Set([this.tenant]);
    this.#standIns = standIns;
    this.#time = now;
  }

  static async open(spec: Model, setting: Setting): Promise<LocalStage> {
    const cast = castFor(spec, setting);
    if (cast.blank === undefined) {
      const first = await LocalStage.#start(cast, setting.now);
      await first.service.close();
      cast.blank = readFileSync(first.#file);
      rmSync(first.#folder, { recursive: true, force: true });
    }
    return await LocalStage.#start(cast, setting.now);
  }

  static async #start({ model, env, callers, blank }: Cast, now: number): Promise<LocalStage> {
    const stage = new LocalStage(model, now, callers);
    const { watch } = stage;
    callers.clear();
    try {
      if (blank !== undefined) writeFileSync(stage.#file, blank);
      stage.#service = await openService(model, {
        db: stage.#file,
        durable: false,
        sandbox: true,
        env,
        // Workers find no timer by themselves, so that each fires in its step.
        clock: { now: () => stage.#time, ahead: () => stage.#retrying, earliest: 0 },
        webhookNetworks: LOOPBACK,
        resolveHost: () => Promise.resolve([]),
        publicUrl: ORIGIN,
        interceptors: [holdUntil(() => stage.#finishDue())],
        observe: watch.observe,
        sendWebhook: watch.takeWebhook,
        sendEmail: watch.takeEmail,
      });
    } catch (error) {
      await stage.close();
      throw error;
    }
    stage.service.engine.onCommit((commit) => (stage.#tenants.add(commit.tenant), watch.takeCommit(commit)));
    return stage;
  }

  get service(): Service {
    if (this.#service === undefined) throw new Error("The stage is not open.");
    return this.#service;
  }

  now(): number {
    return this.#time;
  }

  async admit(name: string, spec: CallerSpec): Promise<void> {
    const presence = await admitCaller(this.service, name, spec, this.#standIns);
    this.callers.set(name, presence);
    this.#tenants.add(presence.tenant);
  }

  async send({ method, url, headers, body = Buffer.alloc(0) }: Sent): Promise<Received> {
    const reply = await this.service.handle({
      method,
      url,
      headers: { host: "localhost", ...headers, "content-length": String(body.length) },
      address: "127.0.0.1",
      origin: ORIGIN,
      readBody: (limit) => Promise.resolve(body.length > limit ? undefined : body),
      streamBody: () => Readable.from([body]),
    });
    const { status, refusal, stream, bytes } = reply;
    const head = { status, headers: reply.headers, refusal };
    if (isEventStream(reply.headers["content-type"])) return (stream?.destroy(), head);
    const text = stream ? await readText(stream) : bytes ? Buffer.from(bytes).toString() : reply.body;
    return { ...head, text: method === "HEAD" ? "" : (text ?? "") };
  }

  /** When the next timer or retry is due. */
  async findNextRun(): Promise<number | undefined> {
    const { reader } = this.service.engine.database;
    const times = await Promise.all([...this.#tenants].map((tenant) => findNextRun(reader, tenant)));
    const first = Math.min(...times.map((time) => time ?? Infinity));
    return first === Infinity ? undefined : first;
  }

  /** Goes from each timer or retry to the next. It stops at a fault, which may come again without end. */
  async advance(target: number): Promise<void> {
    for (
      let next = await this.findNextRun();
      next !== undefined && next <= target;
      next = await this.findNextRun()
    ) {
      this.#time = Math.max(this.#time, next);
      await this.#finishDue();
      if (this.watch.hasFaults) return;
    }
    this.#time = target;
    const { model, engine } = this.service;
    const scheme = accountsOf(model.auth);
    for (const [name, who] of this.callers) {
      const token = scheme && who.email && (await renewSession(engine, who.secret ?? ""));
      if (token) this.callers.set(name, presentSecret(model, scheme, token, who));
    }
  }

  /** Lets all happen that follows from a step, and tells what did. */
  async settle(): Promise<Activity> {
    try {
      if (!this.watch.isQuiet) await this.#finishDue();
    } finally {
      this.#fired = 0;
    }
    return await this.watch.collect(this.service.engine);
  }

  /** Runs `compute` over the tenant's records, by resource and oldest first. Those in the trash are left out, unless `all`. */
  withStored<T>(compute: (stored: Record<string, Values[]>, lookup: Lookup) => T, all = false): Promise<T> {
    const { model, engine } = this.service;
    return engine.read(engine.system(this.tenant), async ({ sql, tenant, records }) => {
      const stored: Record<string, Values[]> = {};
      for (const resource of all ? model.resources.values() : listOwnResources(model)) {
        if (resource.holds === "events" || resource.inDirectory) continue;
        const found = await findEvery({ sql, tenant, meter: UNMETERED }, resource);
        records.adopt(resource, found);
        stored[resource.name] = found
          .toSorted((a, b) => a.seq - b.seq)
          .flatMap(({ values }) => (!all && isTrashed(resource, values) ? [] : [values]));
      }
      return await records.resolve(() => compute(stored, records));
    });
  }

  async close(): Promise<void> {
    await this.#service?.close();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async #fireDue(tenant: string): Promise<void> {
    const { engine } = this.service;
    while (!this.watch.hasFaults) {
      const [timer] = await listDueTimers(engine.database.reader, this.#time, 1, tenant);
      if (timer === undefined) return;
      if (++this.#fired > this.mostTimers)
        throw new Unfinished([], `This step fires more than ${this.mostTimers} timers.`);
      await fireTimer(engine, timer);
    }
  }

  async #finishDue(): Promise<void> {
    const started = performance.now();
    for (let turns = 0; !this.watch.hasFaults; turns++) {
      for (const tenant of this.#tenants) if (tenant !== DIRECTORY) await this.#fireDue(tenant);
      if (((await this.findNextRun()) ?? Infinity) > this.#time) break;
      if (performance.now() - started > PATIENCE_MS)
        throw new Unfinished(
          [],
          `The deliveries of this step had not ended after ${PATIENCE_MS / 1000} seconds.`,
        );
      // A commit wakes the workers for a first attempt.
      if (this.watch.hasRetries) this.#retrying = [...this.#tenants];
      await (turns < 20 ? nextTick() : sleep(1));
    }
    this.#retrying = [];
    // What came of an attempt is announced just after its commit.
    await nextTick();
  }
}
