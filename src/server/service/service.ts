import { completeSingles } from "../../data/seed/singles.js";
import { checkAuthSettings, openAuthenticator, type Authenticate } from "../../runtime/auth/authenticator.js";
import { Keyring } from "../../runtime/auth/keyring.js";
import { WatchLinks } from "../../runtime/auth/watch-links.js";
import { stopCode } from "../../runtime/code/runners.js";
import { Engine } from "../../runtime/engine/engine.js";
import { runAsSystem, type SystemRun } from "../../runtime/engine/system.js";
import { withCors } from "../http/cors.js";
import { EventStreams } from "../http/event-stream.js";
import { createHandler } from "../http/handler.js";
import { HeldReplies } from "../http/held.js";
import type { Handler, Interceptor } from "../http/message.js";
import { configure, environmentOf } from "../../compiler/configure.js";
import { migrate } from "../../data/migrate/migrate.js";
import { accountsOf } from "../../core/model/accounts.js";
import { DEFAULT_TENANT } from "../../core/model/auth.js";
import { listCrons } from "../../core/model/schedule.js";
import { realClock, type Clock } from "../../core/model/clock.js";
import { SetupError } from "../../core/model/errors.js";
import type { Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import { AddressGuard } from "../../runtime/net/address-guard.js";
import type { Database } from "../../store/database.js";
import type { FileStore } from "../../store/files/store.js";
import { openDatabase } from "../../store/open.js";
import { SharedRates } from "../../store/shared-rates.js";
import { addTenant, hasTenant } from "../../store/tenants.js";
import { prepareFiles } from "./files.js";
import { Gate } from "./gate.js";
import { Health } from "./health.js";
import { checkEventOptions, startWorkers, type EventOptions } from "./events.js";
import { createOwnRoutes } from "./own-routes.js";
import { withSpans } from "./tracing.js";
import { flowsWith } from "../../runtime/accounts/run.js";
import { runAction } from "../../runtime/code/actions.js";

export interface ServiceOptions extends EventOptions {
  /** The path of a SQLite file, or a `postgres://` URL. */
  readonly db: string;
  /** Where files are kept: a folder, or an `s3://` URL. On SQLite, by default the folder `DB.files`. */
  readonly files?: string;
  /** Whether all of a tenant's files are to stay for now, even those that nothing points to. */
  readonly sparesFiles?: (tenant: string) => boolean;
  /** Networks that webhooks may reach besides public addresses, such as `10.1.0.0/16`. */
  readonly webhookNetworks?: readonly string[];
  /** In place of DNS, for the check of a webhook's URL when it is written. */
  readonly resolveHost?: (host: string) => Promise<string[]>;
  /** Hears of each request, delivery, timer and fault. */
  readonly observe?: Observer;
  readonly clock?: Clock;
  /** Keys for stored secrets, of 32 characters or more. The first seals; the others only open. */
  readonly encryptionKeys?: readonly string[];
  /** Requests in progress past which more get 503. Default 4096. */
  readonly maxRequests?: number;
  /** The event streams that one tenant may have open. Default 2000. */
  readonly maxStreams?: number;
  /** The environment variables that the spec may name, those of its settings among them. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Hears of a migration's progress, a line at a time. */
  readonly report?: (line: string) => void;
  /** Stand around each operation that a request runs. */
  readonly interceptors?: readonly Interceptor[];
  /** Runs a spec whose `auth` is open, admitting anyone. */
  readonly sandbox?: boolean;
  /** False skips syncing the disk, for data that is thrown away. */
  readonly durable?: boolean;
}

/** A running service without a socket. */
export interface Service {
  readonly model: Model;
  readonly engine: Engine;
  readonly keys: Keyring;
  readonly authenticate: Authenticate;
  readonly rates: SharedRates;
  readonly handle: Handler;
  readonly gate: Gate;
  readonly health: Health;
  /**
   * Runs any operation as the system, whether it has a route or not. It skips `allow` and nothing else. Gives the
   * record, an action's result, or for `list` the records, oldest first. A refusal rejects, with the error's name as its `code`.
   *
   * @example
   * await service.run({ tenant: "acme", operation: "order.ship", id, input: { carrier: "post" } });
   */
  run(request: SystemRun): Promise<Json>;
  /** Stops its workers and closes its database. */
  close(): Promise<void>;
}

function checkAuthIsDecided(model: Model): void {
  if (model.auth.mode !== "open") return;
  throw new SetupError(
    `${model.file} leaves "auth" open, so it runs only under dev. Name a scheme:\n\n` +
      '  auth:\n    schemes:\n      key: { type: apiKey }\n    allow:\n      "*": true\n\n' +
      'or write "auth: none" to admit anyone.',
  );
}

/** Without auth there is one tenant, whose schedules need not wait for its first write. */
async function addSoleTenant(database: Database, model: Model, clock: Clock): Promise<void> {
  if (model.auth.mode !== "none" || listCrons(model).length === 0) return;
  if (await hasTenant(database.reader, DEFAULT_TENANT)) return;
  await database.write(
    (sql) => addTenant(sql, model, DEFAULT_TENANT, clock.now(DEFAULT_TENANT)),
    DEFAULT_TENANT,
  );
}

async function startOn(
  opened: Database,
  model: Model,
  guard: AddressGuard,
  files: FileStore | undefined,
  options: ServiceOptions,
): Promise<Service> {
  const { clock = realClock, sandbox = false, env, report } = options;
  const fence = await migrate(opened, model, { report, revert: sandbox, clock });
  const { database } = fence;
  await addSoleTenant(database, model, clock);
  const engine = new Engine(model, database, clock, withSpans(options.observe), {
    runCode: runAction,
    runFlow: flowsWith(env ?? {}),
    addresses: guard,
    trustsSenders: sandbox,
    files,
    sparesFiles: options.sparesFiles,
  });
  // Late, since most services have no accounts.
  if (accountsOf(model.auth) !== undefined)
    await (await import("../../data/seed/profiles.js")).completeProfiles(engine, report);
  await completeSingles(engine);
  const keys = new Keyring(model, database, clock);
  const authenticate = await openAuthenticator(engine, keys, { sandbox, env });
  const rates = new SharedRates(database, clock);
  const gate = new Gate(options.maxRequests);
  const health = new Health(database.reader, () => Promise.all([fence.check(), database.checkWrites?.()]));
  const streams = new EventStreams(engine, authenticate, options.maxStreams);
  const held = new HeldReplies(engine, authenticate, options.maxStreams);
  const handle = createHandler({
    engine,
    streams,
    held,
    links: await WatchLinks.open(engine),
    authenticate,
    interceptors: options.interceptors ?? [],
    rates,
    ownRoutes: createOwnRoutes(engine, health),
    gate: (exchange, next) => gate.pass(exchange, next),
  });
  const workers = startWorkers(engine, guard, options);
  const close = async (): Promise<void> => {
    await Promise.all([streams.close(), held.close()]);
    await workers.stop();
    await stopCode(engine);
    await rates.close();
    await files?.close();
    await database.close();
  };
  const run = (request: SystemRun): Promise<Json> => runAsSystem(engine, request);
  return {
    model,
    engine,
    keys,
    authenticate,
    rates,
    handle: withCors(model.auth.cors, handle),
    gate,
    health,
    run,
    close,
  };
}

/**
 * Opens the database, brings it in line with the model, and starts timers and deliveries.
 *
 * @example
 * const service = await openService(loadSpec("service.yaml"), { db: "data.db" });
 */
export async function openService(spec: Model, given: ServiceOptions): Promise<Service> {
  if (spec.code?.ran === false)
    throw new SetupError(`${spec.file} was compiled without running its code, so it cannot be served.`);
  if (given.sandbox !== true) checkAuthIsDecided(spec);
  // A wrong setting is found before the database is touched.
  const model = configure(spec, given.env, (_, problem) => {
    if (given.sandbox === true) given.report?.(`Warning: ${problem} What reads it will fail.`);
    return given.sandbox === true;
  });
  const options = { ...given, env: environmentOf(model, given.env) };
  checkEventOptions(model, options);
  await checkAuthSettings(model, { sandbox: options.sandbox ?? false, env: options.env });
  const guard = new AddressGuard(options.webhookNetworks, options.resolveHost);
  const { db, durable, encryptionKeys } = options;
  const database = await openDatabase(db, model.service.name, { durable, encryptionKeys });
  let files: FileStore | undefined;
  try {
    files = await prepareFiles(model, database.reader, given);
    return await startOn(database, model, guard, files, options);
  } catch (error) {
    await files?.close();
    await database.close();
    throw error;
  }
}
