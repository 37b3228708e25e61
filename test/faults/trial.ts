import { seeded } from "../support/random.js";
import { startLoad } from "./load.js";
import { call, createNode, listAll, until, type Node } from "./node.js";
import { startReceiver } from "./receiver.js";

export const NO_HARM = {
  lost: 0,
  doubled: 0,
  wrongBalances: 0,
  wrongEvents: 0,
  undelivered: 0,
  unexpected: [],
  crashes: [],
};

export interface Scene {
  nodes: Node[];
  load: ReturnType<typeof startLoad>;
  receiver: Awaited<ReturnType<typeof startReceiver>>;
  random: ReturnType<typeof seeded>;
  /** Waits until so many more writes are acknowledged. */
  progress(writes?: number): Promise<void>;
}

function tally(keys: unknown[]) {
  const counts = new Map<unknown, number>();
  for (const key of keys) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

async function audit({ nodes, load, receiver }: Scene) {
  const [node] = nodes;
  // What is still missing when patience ends is counted below.
  const allow = (holds) => until("", holds, 180_000).catch(() => undefined);
  await allow(async () => (await call(node, "/transfers?status=pending&limit=1")).body.data?.length === 0);
  const [accounts, transfers, events] = await Promise.all(
    ["/accounts", "/transfers", "/events"].map((path) => listAll(node, path)),
  );
  const undelivered = () => events.filter(({ id }) => !receiver.accepted.has(id)).length;
  await allow(() => undelivered() === 0);

  const serials = new Map(transfers.map(({ id, serial }) => [id, serial]));
  const announced = tally(events.map(({ type, data }) => `${type} ${data.id}`));
  const due = new Set(transfers.flatMap(({ id }) => [`transfer.created ${id}`, `transfer.settled ${id}`]));
  const balanceOf = (id) =>
    transfers.reduce(
      (sum, { from, to, amount }) => sum + (to === id ? amount : 0) - (from === id ? amount : 0),
      0,
    );
  return {
    acknowledged: load.acknowledged.size,
    failed: load.failed,
    events: events.length,
    longestPause: load.longestPause,
    harm: {
      lost: [...load.acknowledged].filter(([serial, id]) => serials.get(id) !== serial).length,
      doubled: transfers.length - new Set(serials.values()).size,
      wrongBalances: accounts.filter(({ id, balance }) => balance !== balanceOf(id)).length,
      wrongEvents: [...new Set([...due, ...announced.keys()])].filter(
        (key) => announced.get(key as string) !== 1 || !due.has(key as string),
      ).length,
      undelivered: undelivered(),
      unexpected: [...new Set(load.unexpected)],
      crashes: nodes.flatMap(({ crashes }) => crashes),
    },
  };
}

/** Serves `db` under load while `fault` happens, then compares what is stored and delivered with what was acknowledged. */
export async function runTrial(db: string, fault: (scene: Scene) => Promise<void>, seed = 1) {
  const nodes = Array.from({ length: db.startsWith("postgres://") ? 2 : 1 }, () => createNode(db));
  const receiver = await startReceiver();
  let load: Scene["load"] | undefined;
  try {
    await Promise.all(nodes.map((node) => node.start()));
    const create = async (path, fields) => {
      const { status, body } = await call(nodes[0], path, fields);
      if (status !== 201) throw new Error(`POST ${path} answered ${status}: ${JSON.stringify(body)}`);
      return body.id;
    };
    await create("/webhooks", { url: receiver.url, events: ["*"] });
    const accounts = await Promise.all([1, 2, 3, 4].map(() => create("/accounts", {})));
    const { acknowledged } = (load = startLoad(nodes, accounts, seed));
    const progress = (writes = 20) => {
      const goal = acknowledged.size + writes;
      return until("writes to be acknowledged", () => acknowledged.size >= goal);
    };
    const scene = { nodes, load, receiver, random: seeded(`fault ${seed}`), progress };
    await progress();
    await fault(scene);
    await progress();
    await load.stop();
    return await audit(scene);
  } finally {
    await Promise.all([load?.stop(), ...nodes.map((node) => node.kill())]);
    receiver.close();
  }
}
