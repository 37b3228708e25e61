import type { Engine } from "../../runtime/engine/engine.js";
import { accountsOf } from "../../core/model/accounts.js";
import { SetupError } from "../../core/model/errors.js";
import { DELIVERY_RESOURCE, type Destination, type Webhooks } from "../../core/model/events.js";
import { getOwn } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { AddressGuard } from "../../runtime/net/address-guard.js";
import { GuardedClient, type Answer } from "../../runtime/net/client.js";
import { Mailer, type OutgoingEmail } from "../../runtime/net/mailer.js";
import { hasRecords } from "../../store/find.js";
import { hasFormat, WEBHOOK_URL } from "../../core/values/formats.js";
import { ownUrlOf, type OutgoingWebhook, type Transports } from "../../runtime/workers/courier.js";
import { startJobs } from "../../runtime/workers/jobs/index.js";
import type { Worker } from "../../runtime/workers/loop.js";
import { findSecretProblem } from "../../runtime/net/signing.js";

export interface EventOptions {
  /** The environment variables that the spec names, and those that name a proxy. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Where clients reach the service, for links in the webhooks of timers and handlers, which have no request. */
  readonly publicUrl?: string;
  /** The mail server, such as `smtp://user:password@host:587`. */
  readonly smtp?: string;
  /** Takes each email in place of a mail server. If it throws, the email is tried again. */
  readonly sendEmail?: (email: OutgoingEmail) => void | Promise<void>;
  /** Stands around each attempt at a webhook. It may answer without calling `send`. */
  readonly sendWebhook?: (webhook: OutgoingWebhook, send: () => Promise<Answer>) => Promise<Answer>;
}

function checkDestination({ name, url, secret }: Destination, env: Transports["env"]): void {
  const refuse = (variable: string, problem: string): SetupError =>
    new SetupError(
      `The webhook destination "${name}" reads the environment variable ${variable}, which ${problem}.`,
    );
  if (url.from === "env") {
    const text = getOwn(env, url.name);
    if (!text && url.optional) return;
    if (!text) throw refuse(url.name, "is not set");
    if (!hasFormat(WEBHOOK_URL, text)) throw refuse(url.name, "is not an http or https URL");
  }
  if (secret?.from === "env" && !getOwn(env, secret.name)) throw refuse(secret.name, "is not set");
}

/** A secret that does not fit the recipe still signs, so it is only warned of. */
function listSecretWarnings({ destinations, signature }: Webhooks, env: Transports["env"]): string[] {
  const names = [...destinations.values()].flatMap(({ secret }) =>
    secret?.from === "env" ? [secret.name, `${secret.name}_PREVIOUS`] : [],
  );
  return [...new Set(names)].flatMap((name) => {
    const secret = getOwn(env, name);
    const problem = secret && findSecretProblem(signature, secret);
    return problem
      ? `Warning: the webhook secret in ${name} ${problem}. See "Signatures" in docs/reference/events.md.`
      : [];
  });
}

/** Refuses to start without what deliveries need. A sandbox starts anyway, and its delivery log says what is missing. */
export function checkEventOptions(
  { events, auth }: Model,
  options: EventOptions & { readonly sandbox?: boolean; readonly report?: (line: string) => void },
): void {
  if (options.smtp !== undefined) void new Mailer(options.smtp).close();
  for (const warning of listSecretWarnings(events.webhooks, options.env ?? {})) options.report?.(warning);
  if (options.sandbox === true) return;
  for (const destination of events.webhooks.destinations.values())
    checkDestination(destination, options.env ?? {});
  const mails = events.emails.size > 0 || accountsOf(auth)?.mail !== undefined;
  if (mails && options.smtp === undefined && options.sendEmail === undefined)
    throw new SetupError(
      "The spec sends email, so it needs a mail server. Give --smtp URL, or set NINEFOLD_SMTP_URL.",
    );
}

/** Prepares the client once there is anyone to post to. */
function prepareOnDemand(engine: Engine, client: GuardedClient): Worker {
  const { events, resources } = engine.model;
  const { destinations, subscriptions } = events.webhooks;
  const resource = subscriptions && mustGet(resources, subscriptions.resource);
  const looking = (async (): Promise<void> => {
    if (destinations.size > 0 || (resource && (await hasRecords(engine.database.reader, resource))))
      client.prepare();
  })().catch(() => undefined);
  const unsubscribe = engine.onCommit(({ changes }) => {
    if (changes.some((change) => change.resource === resource)) client.prepare();
  });
  return { stop: (): Promise<void> => looking.then(unsubscribe) };
}

/** Starts the durable jobs, with the ways out that deliveries need. */
export function startWorkers(engine: Engine, guard: AddressGuard, options: EventOptions): Worker {
  if (!engine.model.resources.has(DELIVERY_RESOURCE)) return startJobs(engine);
  const { env = {}, smtp, sendEmail, sendWebhook } = options;
  const ownUrls = [...engine.model.events.webhooks.destinations.values()].flatMap(
    (one) => ownUrlOf(one, env) ?? [],
  );
  const client = new GuardedClient(guard, env, ownUrls);
  const mailer = smtp === undefined ? undefined : new Mailer(smtp);
  const transports: Transports = {
    env,
    origin: options.publicUrl?.replace(/\/$/, ""),
    post: (webhook) =>
      sendWebhook ? sendWebhook(webhook, () => client.post(webhook)) : client.post(webhook),
    mail: sendEmail
      ? (email) => Promise.resolve(sendEmail(email)).then(() => ({ taken: true, refused: [] }))
      : mailer && ((email, timeout, only) => mailer.send(email, timeout, only)),
  };
  const workers = [startJobs(engine, transports), prepareOnDemand(engine, client)];
  return {
    async stop(): Promise<void> {
      await Promise.all(workers.map((worker) => worker.stop()));
      await mailer?.close();
      await client.close();
    },
  };
}
