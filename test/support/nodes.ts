import { client } from "./client.js";
import { onPostgres } from "./database.js";
import { serve } from "./service.js";

export const times = <T>(count, task: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => task(index)));

/** How many replies had each status. */
export const tally = (replies) =>
  replies.reduce((counts, { status }) => ({ ...counts, [status]: (counts[status] ?? 0) + 1 }), {});

/** Serves a spec on two nodes of one PostgreSQL, or on SQLite's one. `api` sends each call to the next in turn. */
export async function serveNodes(spec: string, options = {}) {
  const first = await serve(spec, options);
  const nodes = onPostgres
    ? [first, await serve(spec, { ...options, db: first.db, clock: first.clock })]
    : [first];
  const keyed = first.api !== first.anonymous;
  const key = keyed ? await first.service.keys.create({ tenant: "acme" }) : undefined;
  const clients = nodes.map(({ url }) => client(url, key ? { authorization: `Bearer ${key.secret}` } : {}));
  let turn = 0;
  const api = new Proxy(clients[0], { get: (_, name) => clients[turn++ % clients.length][name] });
  return {
    nodes,
    clients,
    api,
    key,
    clock: first.clock,
    db: first.db,
    faults: () => nodes.flatMap(({ faults }) => faults()),
  };
}
