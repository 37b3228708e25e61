import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import { unescape } from "node:querystring";
import type { Dispatcher } from "undici";
import { hostOf, refuseAddress, type AddressGuard } from "./address-guard.js";
import { readProxies, type Environment } from "./proxy.js";

export interface Outgoing {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
  readonly timeout: number;
}

/** What a receiver said. */
export interface Answer {
  readonly status: number;
  /** The Retry-After header, as sent. */
  readonly retryAfter?: string;
}

/** The status has decided. The body is read only so that the connection can be used again. */
const BODY_PATIENCE_MS = 1000;
const MOST_REPLY_BYTES = 64 * 1024;

/** Only the operator's URLs can hold a login: a request that gives one is refused. */
function loginOf({ username, password }: URL): Record<string, string> {
  if (username === "" && password === "") return {};
  return { authorization: `Basic ${Buffer.from(unescape(`${username}:${password}`)).toString("base64")}` };
}

/** Posts to addresses that users chose. It follows no redirect. */
export class GuardedClient {
  readonly #guard: AddressGuard;
  readonly #env: Environment;
  readonly #ownUrls: readonly string[];
  #agent: Promise<Dispatcher> | undefined;
  #closed = false;

  /** `env` names the proxies. `ownUrls` are those that the operator chose. */
  constructor(guard: AddressGuard, env: Environment, ownUrls: readonly string[]) {
    this.#guard = guard;
    this.#env = env;
    this.#ownUrls = ownUrls;
  }

  /** Loading takes a tenth of a second. This spares the first post that wait, and leaves any failure to it. */
  prepare(): void {
    if (!this.#closed) this.#load().catch(() => undefined);
  }

  #load(): Promise<Dispatcher> {
    return (this.#agent ??= import("./guarded-agent.js").then(({ createAgent }) =>
      createAgent(this.#guard, readProxies(this.#env), this.#ownUrls),
    ));
  }

  async post({ url: text, headers, body, timeout }: Outgoing): Promise<Answer> {
    const url = new URL(text);
    const host = hostOf(url);
    // An address that is written out never reaches the lookup.
    if (isIP(host) !== 0 && !this.#guard.allowsAddress(host)) throw refuseAddress(host);
    const agent = await this.#load();
    if (this.#closed) throw new Error("the service is stopping");
    return new Promise((resolve, reject) => {
      let answer: Answer | undefined;
      let controller: Dispatcher.DispatchController | undefined;
      let received = 0;
      let over = false;
      const end = (error?: Error): void => {
        over = true;
        clearTimeout(timer);
        if (answer === undefined) reject(error);
        else resolve(answer);
      };
      const cut = (): void => {
        const error = new Error(`no answer within ${timeout} ms`);
        end(error);
        controller?.abort(error);
      };
      let timer = setTimeout(cut, timeout);
      agent.dispatch(
        {
          origin: url.origin,
          path: url.pathname + url.search,
          method: "POST",
          headers: { ...loginOf(url), ...headers },
          body,
        },
        {
          onRequestStart: (started: Dispatcher.DispatchController): void => {
            controller = started;
            if (over) cut();
          },
          onResponseStart: (_: unknown, status: number, replied: IncomingHttpHeaders): void => {
            if (status < 200) return;
            answer = { status, retryAfter: [replied["retry-after"]].flat()[0] };
            clearTimeout(timer);
            timer = setTimeout(cut, Math.min(timeout, BODY_PATIENCE_MS));
          },
          onResponseData: (_: unknown, chunk: Buffer): void => {
            if ((received += chunk.length) > MOST_REPLY_BYTES) cut();
          },
          onResponseEnd: (): void => end(),
          onResponseError: (_: unknown, error: Error): void => end(error),
        },
      );
    });
  }

  /** Cuts off what is under way. */
  async close(): Promise<void> {
    this.#closed = true;
    await (await this.#agent?.catch(() => undefined))?.destroy();
  }
}
