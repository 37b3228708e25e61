import { onTestFinished } from "vitest";
import { presentKey } from "../../src/runtime/auth/credentials.js";
import { compileSpec, formatDiagnostics, listen, openService, type Observation } from "../../src/index.js";
import { client } from "./client.js";
import { freshDatabase } from "./database.js";

export function compile(spec: string, file?: string) {
  const { model, diagnostics } = compileSpec(spec, file);
  if (model === undefined) throw new Error(formatDiagnostics(diagnostics));
  return model;
}

/** One clock for all the tenants of a test, which can jump ahead. */
export function testClock(tenants = ["acme", "default"]) {
  let offset = 0;
  return {
    now: () => Date.now() + offset,
    ahead: () => (offset > 0 ? tenants : []),
    advance: (milliseconds) => void (offset += milliseconds),
  };
}

/**
 * Serves a spec on loopback until the test ends. `api` calls it as the tenant acme, with no roles.
 * `options` go to `openService`; `file` is where the spec is said to be.
 */
export async function serve(spec: string, { file, ...options }: any = {}) {
  const model = compile(spec, file);
  const db = options.db ?? (await freshDatabase());
  const clock = options.clock ?? testClock();
  const observed: Observation[] = [];
  const observe = (observation) => void observed.push(observation);
  const service = await openService(model, {
    webhookNetworks: ["127.0.0.0/8"],
    observe,
    ...options,
    db,
    clock,
  });
  const server = await listen(service.handle);
  let stopping: Promise<void> | undefined;
  const stop = () => (stopping ??= server.close().then(() => service.close()));
  onTestFinished(stop);

  const anonymous = client(server.url);
  /** A client with a new key. */
  async function as(request = {}) {
    const key = await service.keys.create({ tenant: "acme", ...request });
    return anonymous.with(presentKey(model.auth, key).headers);
  }
  const api = model.auth.schemes.some(({ type }) => type === "apiKey") ? await as() : anonymous;
  const faults = () => observed.flatMap((entry) => (entry.kind === "fault" ? [String(entry.error)] : []));
  return { url: server.url, api, anonymous, as, service, db, clock, observed, faults, stop };
}

/** Serves resources and whatever else `parts` holds, to anyone. */
export const serveOpen = (parts: string, options = {}) => serve(`ninefold: 1\nauth: none\n${parts}`, options);
