// A typed client for the routes under /_sandbox. It loads nothing of the service.
import { setTimeout as sleep } from "node:timers/promises";
import type { Purpose } from "../../core/model/accounts.js";
import { writeExact } from "../../core/model/exact-json.js";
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

export interface PersonOptions {
  /** Default: a random one. An address that has an account keeps it, and joins this tenant too. */
  readonly email?: string;
  /** Only for a test that logs in with it: hashing takes time. */
  readonly password?: string;
  /** Default: none. */
  readonly roles?: readonly string[];
  /** The fields of the spec's `members` that sign-up takes. */
  readonly profile?: JsonObject;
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

const FEW_MAILS =
  " An address gets at most 10 mails of one purpose an hour; clearThrottles() starts that afresh.";

class Waits {
  /** The events and messages that a wait has given already. */
  readonly #taken = new Set<string | number>();

  async next<T extends { readonly seq: number } | { readonly id: string }>(
    what: string,
    list: () => Promise<T[]>,
    { where = (): boolean => true, timeout = 4000 }: WaitOptions<T>,
    hint = "",
  ): Promise<T> {
    const nameOf = (one: T): string | number => ("seq" in one ? one.seq : one.id);
    for (const deadline = performance.now() + timeout; ; await sleep(POLL_MS)) {
      const all = await list();
      const found = all.find((one) => !this.#taken.has(nameOf(one)) && where(one));
      if (found !== undefined) return (this.#taken.add(nameOf(found)), found);
      if (performance.now() < deadline) continue;
      const others =
        all.length === 0 ? "" : ` The ${all.length} so far did not match, or went to an earlier wait.`;
      throw new SandboxError("timeout", `No ${what} came within ${timeout} ms.${others}${hint}`);
    }
  }
}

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

interface LoggedIn extends Pick<Issued, "headers"> {
  readonly id: string;
  readonly email: string;
  readonly token: string;
}

/** A member who is logged in. Their `headers` name the tenant too. */
export class TestPerson extends TestCaller {
  /** The account's, which is `caller.id`. */
  readonly id: string;
  readonly email: string;
  /** The session's. */
  readonly token: string;

  constructor(url: string, { id, email, token, headers }: LoggedIn) {
    super(url, { key: token, subject: id, headers, query: "" });
    this.id = id;
    this.email = email;
    this.token = token;
  }
}

/** A tenant of its own for one test: its data, clock, inbox and faults touch no other. */
export class TestTenant extends TestCaller {
  readonly id: string;
  /** Webhooks to this URL land in the inbox. */
  readonly inboxUrl: string;
  readonly #control: Control;
  readonly #waits = new Waits();

  constructor(url: string, control: Control, made: Issued & { tenant: string; inbox_url: string }) {
    super(url, made);
    this.id = made.tenant;
    this.inboxUrl = made.inbox_url;
    this.#control = (method, path, body) =>
      control(method, `/tenants/${encodeURIComponent(made.tenant)}${path}`, body);
  }

  /** Another caller in this tenant. */
  async createKey(options: KeyOptions = {}): Promise<TestCaller> {
    return new TestCaller(this.url, await this.#control<Issued>("POST", "/keys", options));
  }

  /** A member of this tenant with a verified address and a session. */
  async createPerson(options: PersonOptions = {}): Promise<TestPerson> {
    return new TestPerson(this.url, await this.#control<LoggedIn>("POST", "/people", options));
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

  /** Back to how it began. Its keys, members and snapshots stay. */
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
    return this.#waits.next(`${type} event`, () => this.events<Data>(type), options);
  }

  /** The same for an attempt at a webhook. */
  waitForWebhook(options: WaitOptions<CaughtWebhook> = {}): Promise<CaughtWebhook> {
    return this.#waits.next(
      "webhook",
      async () => (await this.inbox()).filter((one) => one.kind === "webhook"),
      options,
    );
  }

  /** The same for an email. */
  waitForEmail(options: WaitOptions<CaughtEmail> = {}): Promise<CaughtEmail> {
    return this.#waits.next(
      "email",
      async () => (await this.inbox()).filter((one) => one.kind === "email"),
      options,
    );
  }
}

/** What belongs to no tenant: accounts, their mails and their clock. All tests of a sandbox share it. */
export class TestAccounts {
  readonly #control: Control;
  readonly #waits = new Waits();

  constructor(control: Control) {
    this.#control = control;
  }

  /** Moves the clock by which everybody's sessions, links and throttles expire. */
  async advance(duration: string): Promise<Date> {
    return new Date(
      (await this.#control<{ now: string }>("POST", "/accounts/clock", { advance: duration })).now,
    );
  }

  /** Makes one person's sessions and links expire now. */
  expire(email: string): Promise<void> {
    return this.#control("POST", "/accounts/expire", { email });
  }

  /** Forgets all wrong passwords and codes, and how many mails each address has had. */
  clearThrottles(): Promise<void> {
    return this.#control("DELETE", "/accounts/throttles");
  }

  /** The mails to an address, whichever tenant they came from, oldest first. */
  async inbox(to: string): Promise<CaughtEmail[]> {
    return (await this.#control<{ data: CaughtEmail[] }>("GET", `/inbox?to=${encodeURIComponent(to)}`)).data;
  }

  /** The oldest of those that no earlier wait has given. */
  waitForEmail(to: string, options: WaitOptions<CaughtEmail> = {}): Promise<CaughtEmail> {
    return this.#waits.next(`email to ${to}`, () => this.inbox(to), options, FEW_MAILS);
  }

  /** The token of the next mailed link for this purpose, such as `verify`, `reset` or `accept`. */
  async waitForToken(
    to: string,
    purpose: Purpose,
    { timeout }: { readonly timeout?: number } = {},
  ): Promise<string> {
    const find = ({ text = "", html = "" }: CaughtEmail): string | undefined =>
      /^\w+/.exec(`${text} ${html}`.split(`/${purpose}?token=`)[1] ?? "")?.[0];
    const options = { timeout, where: (mail: CaughtEmail): boolean => find(mail) !== undefined };
    return (
      find(await this.#waits.next(`${purpose} link to ${to}`, () => this.inbox(to), options, FEW_MAILS)) ?? ""
    );
  }
}

export interface SandboxClient {
  /** Such as `http://127.0.0.1:4000`. */
  readonly url: string;
  /** A fresh tenant. The options are for its first key. */
  createTenant(options?: KeyOptions): Promise<TestTenant>;
  /** A tenant that is there already, such as one that a person has made. The options are for a new key in it. */
  openTenant(id: string, options?: KeyOptions): Promise<TestTenant>;
  readonly accounts: TestAccounts;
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
    const sent = body === undefined ? {} : { body: writeExact(body) };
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
    openTenant: async (id: string, options: KeyOptions = {}): Promise<TestTenant> => {
      const path = `/tenants/${encodeURIComponent(id)}`;
      const tenant = await control<{ tenant: string; inbox_url: string }>("GET", path);
      return new TestTenant(url, control, {
        ...tenant,
        ...(await control<Issued>("POST", `${path}/keys`, options)),
      });
    },
    accounts: new TestAccounts(control),
  };
}
