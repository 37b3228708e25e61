import { lookup, type LookupAddress, type LookupOptions } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import type { Agent } from "undici";
import { hostOf, type AddressGuard } from "./address-guard.js";

export interface Outgoing {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
  readonly timeout: number;
}

const MOST_REPLY_BYTES = 64 * 1024;

function refusal(address: string): Error {
  return new Error(`${address} is not a public address`);
}

/** Checks the addresses that a connection will really use, so that a name cannot change its mind in between. */
function guardedLookup(guard: AddressGuard): LookupFunction {
  return (host: string, options: LookupOptions, callback: Parameters<LookupFunction>[2]): void => {
    lookup(host, { ...options, all: true }, (error, found: LookupAddress[] | undefined) => {
      const usable = found?.filter(({ address }) => guard.allowsAddress(address)) ?? [];
      const [first] = usable;
      if (error !== null || first === undefined) callback(error ?? refusal(host), "");
      else if (options.all === true) callback(null, usable);
      else callback(null, first.address, first.family);
    });
  };
}

/** Posts to addresses that users chose. It follows no redirect. */
export class GuardedClient {
  readonly #guard: AddressGuard;
  #agent: Promise<Agent> | undefined;

  constructor(guard: AddressGuard) {
    this.#guard = guard;
  }

  /** Gives the reply's status. */
  async post({ url: text, headers, body, timeout }: Outgoing): Promise<number> {
    const url = new URL(text);
    const host = hostOf(url);
    // An address that is written out never reaches the lookup.
    if (isIP(host) !== 0 && !this.#guard.allowsAddress(host)) throw refusal(host);
    this.#agent ??= import("undici").then(
      (undici) => new undici.Agent({ connect: { lookup: guardedLookup(this.#guard) } }),
    );
    const agent = await this.#agent;
    const signal = AbortSignal.timeout(timeout);
    const reply = await agent.request({
      origin: url.origin,
      path: url.pathname + url.search,
      method: "POST",
      headers,
      body,
      signal,
    });
    // The status has decided; a body that never ends changes nothing.
    await reply.body.dump({ limit: MOST_REPLY_BYTES, signal }).catch(() => undefined);
    return reply.statusCode;
  }

  async close(): Promise<void> {
    await (await this.#agent)?.destroy();
  }
}
