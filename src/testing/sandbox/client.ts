// A typed client for the routes under /_sandbox. It loads nothing of the service.
import { setTimeout as sleep } from "node:timers/promises";
import type { Json, JsonObject } from "../../core/model/json.js";
import type { LoggedEvent } from "./events.js";
import type { Fault, FaultRequest } from "./faults.js";
import type { CaughtEmail, CaughtWebhook, Message } from "./inbox.js";
import type { LoggedRequest } from "./requests.js";

export interface KeyOptions {
  /** Becomes `caller.id`. */
  readonly subject?: string;
  /** Default: none. */
  readonly roles?: readonly string[];
  readonly claims?: JsonObject;
  /** The name of an `apiKey` scheme. Default: the spec's first. */
  readonly scheme?: string;
  /** How long it works, on the tenant's clock. Such as `1h`. */
  readonly expires?: string;
}

export interface WaitOptions<T> {
  readonly where?: (candidate: T) => boolean;
  /** In milliseconds. Default 4000, so that it fails before a test runner's usual limit does. */
  readonly timeout?: number;
}

/** `json` is sent as the body, with POST unless `method` says otherwise. */
export type CallOptions = RequestInit & { readonly json?: unknown };

/** A sandbox route refused, or a wait timed out. */
export class SandboxError extends Error {
  override readonly name = "SandboxError";
  /** An error's name, such as `validation_failed`; `timeout` after a wait. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

interface Issued {
  readonly key: string;
  readonly subject: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly query: string;
}

type Control = <T>(method: string, path: string, body?: unknown) => Promise<T>;

const POLL_MS = 15;

/** Someone with a key. */
export class TestCaller {
  /** The service's, without its base path. */
  readonly url: string;
  readonly key: string;
  readonly subject: string;
  /** The key, as the spec wants it sent. */
  readonly headers: Readonly<Record<string, string>>;
  readonly #query: string;

  constructor(url: string, { key, subject, headers, query }: Issued) {
    this.url = url;
    this.key = key;
    this.subject = subject;
    this.headers = headers;
    this.#query = query;
  }

  /** Calls the service with this key. */
  async fetch(path: string, { json, ...init }: CallOptions = {}): Promise<Response> {
    const url = new URL(path, this.url);
    if (url.origin !== new URL(this.url).origin)
      throw new SandboxError("forbidden", `${url.origin} is not the service, so the key is not sent there.`);
    if (this.#query !== "") url.search += `${url.search === "" ? "" : "&"}${this.#query}`;
    const headers = new Headers(this.headers);
    if (json !== undefined) headers.set("content-type", "application/json");
    for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
    return fetch(url, {
      ...(json !== undefined && { method: "POST", body: JSON.stringify(json) }),
      ...init,
      headers,
    });
  }
}

/** A tenant of its own for one test: its data, clock, inbox and faults touch no other. */
export class TestTenant extends TestCaller {
  readonly id: string;
  /** Webhooks to this URL land in the inbox. */
  readonly inboxUrl: string;
  readonly #control: Control;
  /** The events and messages that a wait has given already. */
  readonly #taken = new Set<string | number>();

  constructor(url: string, control: Control, made: Issued & { tenant: string; inbox_url: string }) {
    super(url, made);
    this.id = made.tenant;
    this.inboxUrl = made.inbox_url;
    this.#control = (method, path, body) => control(method, `/tenants/${made.tenant}${path}`, body);
  }

  /** Another caller in this tenant. */
  async createKey(options: KeyOptions = {}): Promise<TestCaller> {
    return new TestCaller(this.url, await this.#control<Issued>("POST", "/keys", options));
  }

  async now(): Promise<Date> {
    return new Date((await this.#control<{ now: string }>("GET", "")).now);
  }

  /** Moves the clock on, such as by `31m`, and settles once every timer that fell due has run. */
  async advance(duration: string): Promise<Date> {
    return new Date((await this.#control<{ now: string }>("POST", "/clock", { advance: duration })).now);
  }

  /** Runs any operation as the system, which skips `allow` and nothing else. */
  run<T = JsonObject>(operation: string, options: { id?: string | number; input?: Json } = {}): Promise<T> {
    return this.#control("POST", "/run", { operation, ...options });
  }

  /** Adds records in any state, by resource, without events. */
  async seed(records: Readonly<Record<string, readonly JsonObject[]>>): Promise<void> {
    await this.#control("POST", "/seed", { records });
  }

  /** Gives a name for `restore`. */
  async snapshot(): Promise<string> {
    return (await this.#control<{ snapshot: string }>("POST", "/snapshots")).snapshot;
  }

  restore(snapshot: string): Promise<void> {
    return this.#control("POST", "/restore", { snapshot });
  }

  /** Back to how it began. Its keys and snapshots stay. */
  reset(): Promise<void> {
    return this.#control("POST", "/reset");
  }

  delete(): Promise<void> {
    return this.#control("DELETE", "");
  }

  /** Makes the next requests for an operation fail. */
  addFault(fault: FaultRequest): Promise<Fault> {
    return this.#control("POST", "/faults", fault);
  }

  clearFaults(): Promise<void> {
    return this.#control("DELETE", "/faults");
  }

  async requests(): Promise<LoggedRequest[]> {
    return (await this.#control<{ data: LoggedRequest[] }>("GET", "/requests")).data;
  }

  async inbox(): Promise<Message[]> {
    return (await this.#control<{ data: Message[] }>("GET", "/inbox")).data;
  }

  /** Oldest first; of one type, or of all. */
  async events<Data = JsonObject>(type?: string): Promise<LoggedEvent<Data>[]> {
    const events: LoggedEvent<Data>[] = [];
    for (const query = new URLSearchParams(type === undefined ? {} : { type }); ;) {
      const path = `/events?${query.toString()}`;
      const page = await this.#control<{ data: LoggedEvent<Data>[]; has_more: boolean }>("GET", path);
      events.push(...page.data);
      if (!page.has_more) return events;
      query.set("after", events.at(-1)?.id ?? "");
    }
  }

  /** The oldest such event that no earlier wait has given, whether it has happened already or is yet to. */
  waitForEvent<Data = JsonObject>(
    type: string,
    options: WaitOptions<LoggedEvent<Data>> = {},
  ): Promise<LoggedEvent<Data>> {
    return this.#wait(`${type} event`, () => this.events<Data>(type), options);
  }

  /** The same for an attempt at a webhook. */
  waitForWebhook(options: WaitOptions<CaughtWebhook> = {}): Promise<CaughtWebhook> {
    return this.#wait(
      "webhook",
      async () => (await this.inbox()).filter((one) => one.kind === "webhook"),
      options,
    );
  }

  /** The same for an email. */
  waitForEmail(options: WaitOptions<CaughtEmail> = {}): Promise<CaughtEmail> {
    return this.#wait(
      "email",
      async () => (await this.inbox()).filter((one) => one.kind === "email"),
      options,
    );
  }

  async #wait<T extends { readonly seq: number } | { readonly id: string }>(
    what: string,
    list: () => Promise<T[]>,
    { where = (): boolean => true, timeout = 4000 }: WaitOptions<T>,
  ): Promise<T> {
    const nameOf = (one: T): string | number => ("seq" in one ? one.seq : one.id);
    for (const deadline = performance.now() + timeout; ; await sleep(POLL_MS)) {
      const all = await list();
      const found = all.find((one) => !this.#taken.has(nameOf(one)) && where(one));
      if (found !== undefined) return (this.#taken.add(nameOf(found)), found);
      if (performance.now() < deadline) continue;
      const others =
        all.length === 0 ? "" : ` The ${all.length} so far did not match, or went to an earlier wait.`;
      throw new SandboxError("timeout", `No ${what} came within ${timeout} ms.${others}`);
    }
  }
}

export interface SandboxClient {
  /** Such as `http://127.0.0.1:4000`. */
  readonly url: string;
  /** A fresh tenant. The options are for its first key. */
  createTenant(options?: KeyOptions): Promise<TestTenant>;
}

/**
 * Uses a sandbox that runs elsewhere, such as `ninefold dev`.
 *
 * @example
 * const tenant = await connectSandbox("http://127.0.0.1:4000").createTenant();
 */
export function connectSandbox(address: string, { token }: { readonly token?: string } = {}): SandboxClient {
  const url = new URL(address).origin;
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const control: Control = async <T>(method: string, path: string, body?: unknown): Promise<T> => {
    const sent = body === undefined ? {} : { body: JSON.stringify(body) };
    const reply = await fetch(`${url}/_sandbox${path}`, { method, headers, ...sent });
    const text = await reply.text();
    if (reply.ok) return (text === "" ? undefined : JSON.parse(text)) as T;
    // Only the sandbox's own routes send this header with a problem; the spec decides how the service refuses.
    if (reply.headers.get("ninefold-sandbox") === null)
      throw new SandboxError(
        "not_found",
        `${url} answered ${reply.status}, and is no sandbox. Start it with "ninefold dev".`,
      );
    const { code, detail } = JSON.parse(text) as { code: string; detail: string };
    throw new SandboxError(code, detail);
  };
  return {
    url,
    createTenant: async (options: KeyOptions = {}): Promise<TestTenant> =>
      new TestTenant(url, control, await control("POST", "/tenants", options)),
  };
}
