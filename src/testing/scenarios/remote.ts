// Another implementation of the spec, at a URL.
import { ANONYMOUS } from "../../core/model/auth.js";
import { messageOf, SetupError } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { formatDuration, formatSize } from "../../core/values/units.js";
import { presentSecret, schemeFor } from "./callers.js";
import { Mismatch } from "./expressions.js";
import type { Setting } from "./format.js";
import { isEventStream, type Presence, type Received, type Sent, type Stage } from "./stage.js";

const LARGEST_REPLY = 64 * 1024 * 1024;
/** Lets the service's own time-out answer first. */
const GRACE_MS = 20_000;

export interface Remote {
  readonly url: string;
  /** The callers' credentials, by name. */
  readonly secrets: ReadonlyMap<string, string>;
  /** For paths, headers and user names that hold it. */
  readonly tenant?: string;
}

/** Routes have the spec's `base` already, so a URL that ends in it counts without it. */
export function toRoot({ endpoints: { base } }: Model, text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.username + url.password + url.search !== "")
    throw new SetupError(
      "--against takes an http or https URL without a user name or a query, such as http://127.0.0.1:8080.",
    );
  const path = url.pathname.replace(/\/+$/, "");
  return url.origin + (base !== "" && path.endsWith(base) ? path.slice(0, -base.length) : path);
}

async function readReply({ body }: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    if ((size += chunk.length) > LARGEST_REPLY)
      throw new Error(`the reply has more than ${formatSize(LARGEST_REPLY)}`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

export class RemoteStage implements Stage {
  readonly callers = new Map<string, Presence>();
  readonly stranger: Presence;
  readonly #root: string;
  readonly #timeout: number;

  constructor(model: Model, { callers }: Setting, { url, secrets, tenant = "" }: Remote) {
    this.#root = toRoot(model, url);
    this.#timeout = model.limits.timeout + GRACE_MS;
    this.stranger = { id: ANONYMOUS, tenant, headers: {}, query: "" };
    for (const [id, spec] of Object.entries(callers)) {
      const [scheme, secret] = [schemeFor(model, spec), secrets.get(id)];
      const who = { id, tenant: spec.tenant ?? tenant };
      if (scheme === undefined) this.callers.set(id, { ...this.stranger, id });
      else if (secret !== undefined && !scheme.kind.signs)
        this.callers.set(id, presentSecret(model, scheme, secret, who));
    }
  }

  now(): number {
    return Date.now();
  }

  async send({ url, ...request }: Sent): Promise<Received> {
    if (!new URL(this.#root + url).href.startsWith(`${this.#root}/`))
      throw new Mismatch([], `This path leads out of ${this.#root}, so it is not sent.`);
    try {
      // A redirect would lead to a URL that nobody gave.
      const signal = AbortSignal.timeout(this.#timeout);
      const reply = await fetch(this.#root + url, { ...request, redirect: "manual", signal });
      const head = { status: reply.status, headers: Object.fromEntries(reply.headers) };
      if (!isEventStream(reply.headers.get("content-type")))
        return { ...head, text: this.#conceal(await readReply(reply)) };
      await reply.body?.cancel();
      return head;
    } catch (error) {
      const { cause = error } = error as Error;
      if ((error as Error).name === "TimeoutError")
        throw new Mismatch([], `No reply came from ${this.#root} within ${formatDuration(this.#timeout)}.`);
      const reason = messageOf(cause) || ((cause as NodeJS.ErrnoException).code ?? "no connection");
      throw new Mismatch([], `No reply came from ${this.#root}: ${reason}.`);
    }
  }

  /** A reply may repeat a credential, and would then be printed. */
  #conceal(text: string): string {
    return [...this.callers.values()].reduce(
      (rest, { secret }) => (secret && secret.length >= 8 ? rest.replaceAll(secret, "***") : rest),
      text,
    );
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}
