// Makes the connections of webhooks, directly or through a proxy, and only to addresses that the guard allows.
import type { LookupAddress, LookupOptions } from "node:dns";
import type { LookupFunction } from "node:net";
import { EnvHttpProxyAgent, Pool, type Dispatcher, type ProxyAgent } from "undici";
import { hostOf, refuseAddress, resolveHost, resolveQuickly, type AddressGuard } from "./address-guard.js";
import type { Proxies } from "./proxy.js";

function keepUsable(guard: AddressGuard, host: string, found: readonly LookupAddress[]): LookupAddress[] {
  const usable = found.filter(({ address }) => guard.allowsAddress(address));
  if (usable.length === 0) throw refuseAddress(host);
  return usable;
}

/** Checks the addresses that a connection will really use, so that a name cannot change its mind in between. */
function guardedLookup(guard: AddressGuard): LookupFunction {
  return (host: string, options: LookupOptions, callback: Parameters<LookupFunction>[2]): void => {
    resolveHost(host)
      .then((found) => keepUsable(guard, host, found))
      .then(
        (usable) =>
          options.all === true
            ? callback(null, usable)
            : callback(null, usable[0]?.address ?? "", usable[0]?.family),
        (error: Error) => callback(error, ""),
      );
  };
}

function targetOf({ protocol, hostname, port }: URL): string {
  return `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
}

/** What to ask a proxy for in place of `host:port`, in order. It could resolve a name to any address. */
async function listTargets(
  guard: AddressGuard,
  ownTargets: ReadonlySet<string>,
  target: string,
): Promise<string[]> {
  if (guard.allowsEverything()) return [target];
  const host = hostOf(new URL(`http://${target}`));
  if (ownTargets.has(target)) {
    // Behind a proxy, outside names often do not resolve.
    if ((await resolveQuickly(host)).every((address) => guard.allowsAddress(address))) return [target];
  }
  const port = target.slice(target.lastIndexOf(":"));
  return keepUsable(guard, host, await resolveHost(host)).map(
    ({ address, family }) => (family === 6 ? `[${address}]` : address) + port,
  );
}

/** `ownUrls` are those that the operator chose, whose names a proxy may resolve by itself. */
export function createAgent(guard: AddressGuard, proxies: Proxies, ownUrls: readonly string[]): Dispatcher {
  const ownTargets = new Set(ownUrls.filter((url) => URL.canParse(url)).map((url) => targetOf(new URL(url))));
  const clientFactory: ProxyAgent.Options["clientFactory"] = (origin, settings) => {
    const pool = new Pool(origin, settings);
    const open = pool.connect.bind(pool);
    const connect = async (options: Dispatcher.ConnectOptions): Promise<Dispatcher.ConnectData> => {
      let status = 0;
      for (const path of await listTargets(guard, ownTargets, options.path)) {
        const tunnel = await open({
          ...options,
          path,
          headers: { ...(options.headers as object), host: path },
        });
        if ((status = tunnel.statusCode) === 200) return tunnel;
        tunnel.socket.on("error", () => undefined).destroy();
      }
      throw new Error(`the proxy answered ${status}`);
    };
    return Object.assign(pool, { connect });
  };
  return new EnvHttpProxyAgent({
    ...proxies,
    clientFactory,
    connect: { lookup: guardedLookup(guard) },
    headersTimeout: 0,
  });
}
