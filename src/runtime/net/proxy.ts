import type { Dispatcher } from "undici";
import { getOwn } from "../../core/model/json.js";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Proxies {
  readonly httpProxy: string;
  readonly httpsProxy: string;
  readonly noProxy: string;
}

/** The options of undici's `EnvHttpProxyAgent`. Each is text, or it would read the process's own environment. */
export function readProxies(env: Environment): Proxies {
  const read = (name: string): string => getOwn(env, name.toLowerCase()) || getOwn(env, name) || "";
  const readUrl = (name: string): string => {
    const text = read("NO_PROXY").trim() === "*" ? "" : read(name);
    const url = text === "" || text.includes("://") ? text : `http://${text}`;
    // Only an HTTP tunnel can be told the address that the guard checked. The URL may hold a password.
    if (url === "" || (URL.canParse(url) && /^https?:$/.test(new URL(url).protocol))) return url;
    throw new Error(`${name} must look like http://user:password@host:3128`);
  };
  return { httpProxy: readUrl("HTTP_PROXY"), httpsProxy: readUrl("HTTPS_PROXY"), noProxy: read("NO_PROXY") };
}

/** A `fetch` for addresses that the operator chose. Plain http goes direct, as a proxy could alter it. */
export function fetchByProxy(env: Environment): typeof fetch {
  let dispatcher: Dispatcher | undefined;
  return async (url, init) => {
    if (new Request(url).url.startsWith("http:")) return fetch(url, init);
    const { httpProxy, httpsProxy, noProxy } = readProxies(env);
    if (httpProxy === "" && httpsProxy === "") return fetch(url, init);
    const { EnvHttpProxyAgent } = await import("undici");
    dispatcher ??= new EnvHttpProxyAgent({ httpProxy: "", httpsProxy: httpsProxy || httpProxy, noProxy });
    // Node's types are those of its own copy of undici.
    return fetch(url, { ...init, dispatcher: dispatcher as unknown as RequestInit["dispatcher"] });
  };
}
