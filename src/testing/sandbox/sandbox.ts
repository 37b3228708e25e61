import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { issueKey, type IssuedKey } from "../../runtime/auth/keyring.js";
import type { Admitted, Handler, WireReply } from "../../server/http/message.js";
import { listKeySchemes } from "../../core/model/auth.js";
import { messageOf, Refusal, SetupError } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import { LOOPBACK } from "../../runtime/net/address-guard.js";
import { openService, type Service, type ServiceOptions } from "../../server/service/service.js";
import { configure } from "../../compiler/configure.js";
import { SpecError, type Diagnostic } from "../../compiler/language/diagnostic.js";
import { deleteKey } from "../../store/keys.js";
import { Loop } from "../../runtime/workers/loop.js";
import { Clocks } from "./clocks.js";
import { Faults } from "./faults.js";
import { guardSandbox, type Visitor } from "./guard.js";
import { Inbox } from "./inbox.js";
import { RequestLog } from "./requests.js";
import { answerRoute, isSandboxUrl } from "./routes.js";
import { homeOf, Tenants } from "./tenants.js";
import { refuse } from "./wire.js";

export interface SandboxOptions extends Partial<Omit<ServiceOptions, "sandbox" | "durable" | "clock">> {
  /** What the sandbox's own routes ask for. Without one, they answer only on loopback. */
  readonly token?: string;
  /** One advance of a clock fires no more timers than this, as a cycle has no end. Default 100,000. */
  readonly mostTimers?: number;
}

/** Why the spec that was last saved does not run. */
export interface Problem {
  readonly message: string;
  readonly diagnostics: readonly Diagnostic[];
}

interface Running {
  readonly service: Service;
  readonly key: IssuedKey;
  /** The replies that it still owes. */
  readonly answering: Set<Promise<WireReply>>;
}

const REVIEW_MS = 250;
/** How long a replaced service gets to answer the requests that it has begun. */
const HANDOVER_MS = 2000;

async function retire({ service, answering }: Running): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([
    Promise.all(answering),
    new Promise((resolve) => (timer = setTimeout(resolve, HANDOVER_MS))),
  ]);
  clearTimeout(timer);
  await service.close();
}

/** A service for development and tests: tenants on demand, each with its own clock, and a model that can be swapped. */
export class Sandbox {
  readonly #clocks = new Clocks();
  readonly inbox = new Inbox(this.#clocks);
  readonly requests = new RequestLog(this.#clocks);
  readonly faults = new Faults(() => this.service.model);
  readonly tenants: Tenants;
  readonly token: string | undefined;
  readonly #options: SandboxOptions;
  readonly #folder: string | undefined;
  #generation = 0;
  #running: Running | undefined;
  #reviewer: Loop | undefined;
  #revision = 0;
  #problem: Problem | undefined;
  #closing: Promise<void> | undefined;

  private constructor(options: SandboxOptions) {
    if (options.token !== undefined && !/^[!-~]{16,}$/.test(options.token))
      throw new SetupError("The sandbox's token needs at least 16 visible ASCII characters, and no spaces.");
    this.#options = options;
    this.token = options.token;
    this.#folder = options.db === undefined ? mkdtempSync(join(tmpdir(), "ninefold-")) : undefined;
    this.tenants = new Tenants({
      service: (): Service => this.service,
      clocks: this.#clocks,
      forget: (tenant: string): void => {
        for (const part of [this.faults, this.inbox, this.requests]) part.clear(tenant);
      },
      mostTimers: options.mostTimers ?? 100_000,
    });
  }

  static async open(model: Model, options: SandboxOptions = {}): Promise<Sandbox> {
    const sandbox = new Sandbox(options);
    try {
      await sandbox.#swap(model);
      sandbox.#reviewer = new Loop("clocks", REVIEW_MS, sandbox.#observe, () =>
        sandbox.#clocks.review(sandbox.service.engine.database.reader),
      );
      return sandbox;
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  /** A reload replaces it. */
  get service(): Service {
    return this.#current().service;
  }

  /** A key with every role, in the default tenant or the accounts' only one. Its secret stays the same across reloads. */
  get key(): IssuedKey {
    return this.#current().key;
  }

  /** Counts the reloads, failed ones too. */
  get revision(): number {
    return this.#revision;
  }

  get problem(): Problem | undefined {
    return this.#problem;
  }

  /** Why a request may not use the sandbox's own routes, if it may not. */
  guard(visitor: Visitor): Refusal | undefined {
    return guardSandbox(this.token, visitor);
  }

  /** The service's routes, and the sandbox's own. */
  readonly handle: Handler = (request) => {
    const { service, answering } = this.#current();
    const fail = (error: unknown): WireReply => refuse(service.model, error, this.#observe);
    const own = isSandboxUrl(request.url);
    const refusal = own ? this.guard(request) : undefined;
    if (refusal !== undefined) return Promise.resolve(fail(refusal));
    const reply = own
      ? answerRoute(this, request).catch(fail)
      : this.requests.record(service.model, service.handle, request);
    answering.add(reply);
    return reply.finally(() => answering.delete(reply));
  };

  /** Runs another model. Throwaway data that does not fit it is dropped; if it throws, the last model runs on. */
  async reload(model: Model): Promise<{ readonly keptData: boolean }> {
    let keptData = true;
    try {
      await this.#swap(model);
    } catch (error) {
      if (!(error instanceof SetupError) || this.#folder === undefined) throw error;
      await this.#swap(model, this.#generation + 1);
      keptData = false;
    }
    this.#revision++;
    this.#problem = undefined;
    return { keptData };
  }

  /** Keeps why a reload failed, until one succeeds. */
  noteProblem(error: unknown): void {
    this.#revision++;
    this.#problem = {
      message: messageOf(error),
      diagnostics: error instanceof SpecError ? error.diagnostics : [],
    };
  }

  /** Ends injected delays and long advances, so that a server can finish its requests. Call it before closing one. */
  interrupt(): Promise<void> {
    this.faults.clearAll();
    return this.tenants.stop();
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #close(): Promise<void> {
    await Promise.all([this.interrupt(), this.#reviewer?.stop()]);
    try {
      // A database that outlives the sandbox must not keep a key that was printed to a terminal.
      if (this.#folder === undefined) await this.#running?.service.keys.remove(this.key.id);
    } finally {
      if (this.#running !== undefined) await retire(this.#running);
      this.#clocks.close();
      if (this.#folder !== undefined) rmSync(this.#folder, { recursive: true, force: true });
    }
  }

  #current(): Running {
    if (this.#running === undefined) throw new Error("The sandbox is not open.");
    return this.#running;
  }

  readonly #observe: Observer = (observation) => {
    if (observation.kind === "request") {
      this.requests.observe(observation);
      this.#tidyAfter(observation.tenant);
    }
    this.#options.observe?.(observation);
  };

  /** Work that was under way when its tenant was deleted may have stored something since. */
  #tidyAfter(tenant: string | undefined): void {
    if (tenant === undefined || !this.tenants.wasDeleted(tenant)) return;
    this.tenants.purge(tenant).catch((error: unknown) => {
      if (this.#closing === undefined) this.#observe({ kind: "fault", during: "deleting a tenant", error });
    });
  }

  #intercept(exchange: Admitted, next: () => Promise<WireReply>): Promise<WireReply> {
    this.requests.admit(exchange);
    return this.faults.intercept(exchange, async () => {
      if (!this.tenants.wasDeleted(exchange.actor.caller.tenant)) return next();
      throw new Refusal("unauthenticated", "The tenant has been deleted.");
    });
  }

  async #openService(model: Model, generation: number): Promise<Service> {
    const options = this.#options;
    const { db = join(this.#folder ?? "", `${generation}.db`), smtp, sendEmail, sendWebhook } = options;
    const { webhookNetworks = [], interceptors = [] } = options;
    // A delivery that is due may start before the service is returned, so the secrets must be known by then.
    const deployment = configure(model, options.env, () => true).settings?.deployment;
    return await openService(model, {
      ...options,
      db,
      webhookNetworks: [...LOOPBACK, ...webhookNetworks],
      sandbox: true,
      durable: this.#folder === undefined,
      clock: this.#clocks,
      sparesFiles: (tenant) => this.tenants.sparesFiles(tenant),
      observe: this.#observe,
      interceptors: [(exchange, next) => this.#intercept(exchange, next), ...interceptors],
      sendWebhook: (webhook, send) =>
        this.inbox.takeWebhook(
          webhook,
          sendWebhook === undefined ? send : () => sendWebhook(webhook, send),
          deployment,
        ),
      sendEmail:
        smtp !== undefined && sendEmail === undefined
          ? undefined
          : (email) => (this.inbox.takeEmail(email), sendEmail?.(email)),
    });
  }

  /** In one commit, so that there is no moment at which the secret does not work. */
  #renewKey({ model, engine }: Service, old: IssuedKey | undefined): Promise<IssuedKey> {
    const tenant = homeOf(model);
    const request = { tenant, subject: "dev", roles: model.auth.roles, secret: old?.secret };
    // It must outlast any advance of the clock, whatever the scheme's `expires` is.
    const expires = 2000 * 365 * 86_400_000;
    const lasting = listKeySchemes(model.auth).some((scheme) => scheme.expires !== undefined);
    return engine.database.write(async (sql) => {
      if (old !== undefined) await deleteKey(sql, old.id);
      return issueKey(sql, model, lasting ? { ...request, expires } : request, Date.now());
    }, tenant);
  }

  async #swap(model: Model, generation = this.#generation): Promise<void> {
    const previous = this.#running;
    const service = await this.#openService(model, generation);
    try {
      if (previous === undefined) await this.tenants.load(service);
      else if (generation !== this.#generation)
        await this.tenants.carryCredentials(previous.service, service);
      this.#running = { service, key: await this.#renewKey(service, previous?.key), answering: new Set() };
    } catch (error) {
      await service.close();
      throw error;
    }
    this.#generation = generation;
    this.tenants.follow(service);
    service.engine.onCommit(({ tenant }) => {
      this.#clocks.wake(tenant);
      this.#tidyAfter(tenant);
    });
    if (previous !== undefined) await retire(previous);
    // A migration may have moved timers.
    this.#clocks.wakeAll();
  }
}
