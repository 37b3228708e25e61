import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import ipaddr from "ipaddr.js";
import { SetupError } from "../../core/model/errors.js";

type Network = [ipaddr.IPv4 | ipaddr.IPv6, number];

export const LOOPBACK: readonly string[] = ["127.0.0.0/8", "::1/128"];

const GLOBAL_UNICAST = ipaddr.parseCIDR("2000::/3");
const LOOKUP_PATIENCE_MS = 2000;

function parseNetwork(text: string): Network {
  const [address = "", bits = isIP(address) === 4 ? "32" : "128"] = text.split("/");
  if (isIP(address) !== 0 && ipaddr.isValidCIDR(`${address}/${bits}`))
    return ipaddr.parseCIDR(`${address}/${bits}`);
  throw new SetupError(`"${text}" is not a network. Write it like 10.1.0.0/16.`);
}

/** A URL's host, without the brackets of an IPv6 address. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function refuseAddress(host: string): Error {
  return new Error(`${host} is not a public address`);
}

function readAddresses(host: string): string[] | undefined {
  if (isIP(host) !== 0) return [host];
  return /(^|\.)localhost\.?$/.test(host) ? ["127.0.0.1"] : undefined;
}

/** Decides which addresses the service may call on a user's word: public ones, and the networks it is given. */
export class AddressGuard {
  readonly #allowed: readonly Network[];

  /** For the check of a URL when it is written. */
  readonly resolve: typeof resolveQuickly;

  constructor(networks: readonly string[] = [], resolve = resolveQuickly) {
    this.resolve = resolve;
    this.#allowed = networks.map(parseNetwork);
  }

  allowsAddress(text: string): boolean {
    if (!ipaddr.isValid(text)) return false;
    // `process` unwraps an IPv4 address that is written as IPv6.
    const address = ipaddr.process(text);
    const isIn = ([base, bits]: Network): boolean =>
      base.kind() === address.kind() && address.match(base, bits);
    if (this.#allowed.some(isIn)) return true;
    return address.range() === "unicast" && (address.kind() === "ipv4" || isIn(GLOBAL_UNICAST));
  }

  /** Whether the operator has allowed 0.0.0.0/0 and ::/0, and so leaves the decision to something else. */
  allowsEverything(): boolean {
    return new Set(this.#allowed.flatMap(([base, bits]) => (bits === 0 ? base.kind() : []))).size === 2;
  }

  /** Why a URL is refused, if it is. A name that does not resolve yet passes: every connection is checked again. */
  async findProblem(text: string, resolve = this.resolve): Promise<string | undefined> {
    const url = new URL(text);
    if (url.username !== "" || url.password !== "") return "must not hold a user name or password";
    const host = hostOf(url);
    return this.#judge(readAddresses(host) ?? (await resolve(host)));
  }

  /** The same for the host alone, as far as that can be told without resolving a name. */
  findPlainProblem(text: string): string | undefined {
    return this.#judge(readAddresses(hostOf(new URL(text))) ?? []);
  }

  #judge(addresses: readonly string[]): string | undefined {
    return addresses.every((address) => this.allowsAddress(address))
      ? undefined
      : "must lead to a public address";
  }
}

const resolving = new Map<string, Promise<LookupAddress[]>>();

/** Lookups share a few threads, so those for one name share one answer: a slow name must not take them all. */
export function resolveHost(host: string): Promise<LookupAddress[]> {
  const found = resolving.get(host) ?? lookup(host, { all: true }).finally(() => resolving.delete(host));
  resolving.set(host, found);
  return found;
}

/** Gives no addresses for a name that does not resolve soon. */
export async function resolveQuickly(host: string): Promise<string[]> {
  const found = resolveHost(host).catch(() => []);
  return (await Promise.race([found, sleep(LOOKUP_PATIENCE_MS, [], { ref: false })])).map(
    ({ address }) => address,
  );
}
