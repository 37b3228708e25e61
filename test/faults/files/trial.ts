import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { seeded } from "../../support/random.js";
import { createNode, listAll, until, type Node } from "../node.js";
import { ABSENT, readHash, startLoad } from "./load.js";

const SPEC = fileURLToPath(new URL("service.yaml", import.meta.url));

export const NO_HARM = { lost: [], orphans: 0, unexpected: [], crashes: [] };

export interface Scene {
  nodes: Node[];
  load: ReturnType<typeof startLoad>;
  random: ReturnType<typeof seeded>;
  /** Waits until so many more writes are acknowledged. */
  progress(writes?: number): Promise<void>;
}

export interface Stage {
  db: string;
  files: string;
  env?: object;
  /** All that the store holds, unfinished uploads too. It asks the store itself. */
  list(): unknown[] | Promise<unknown[]>;
  /** Called once the load has stopped. It may put the nodes' clock past the leases of the dead. */
  hurry?(): void;
}

export const folderAt = (files: string) => ({
  files,
  list: () => readdirSync(files, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()),
});

async function audit({ nodes, load }: Scene, stage: Stage) {
  const [node] = nodes;
  const records = await listAll(node, "/docs");
  const countOrphans = async () => (await stage.list()).length - 2 * records.length;
  stage.hurry?.();
  // What is still there when patience ends is counted below.
  await until("", async () => (await countOrphans()) <= 0, 45_000).catch(() => undefined);

  // After the sweep, which must have spared all of these.
  const lost = [...load.lost];
  const bySerial = new Map(records.map((record) => [record.serial, record]));
  for (const { serial, cover, bodies } of load.docs) {
    const record = bySerial.get(serial);
    const body = record === undefined ? ABSENT : await readHash(node, record.id, "body");
    const isWhole =
      record === undefined ||
      (body === record.body.sha256 && (await readHash(node, record.id, "cover")) === cover);
    if (!isWhole || !bodies.has(body as string)) lost.push(`serial ${serial}: ${body}`);
  }
  const { acknowledged, refused, unanswered } = load;
  return {
    acknowledged,
    refused,
    unanswered,
    read: load.read + 2 * records.length,
    harm: {
      lost,
      orphans: await countOrphans(),
      unexpected: [...new Set(load.unexpected)],
      crashes: nodes.flatMap(({ crashes }) => crashes),
    },
  };
}

/** Serves files under load while `fault` happens, then compares what is stored with what was acknowledged. */
export async function runFileTrial(stage: Stage, fault: (scene: Scene) => Promise<void>, seed = 1) {
  const { db, files, env } = stage;
  const nodes = Array.from({ length: db.startsWith("postgres://") ? 2 : 1 }, () =>
    createNode(db, { spec: SPEC, more: ["--files", files], env }),
  );
  let started: Scene["load"] | undefined;
  try {
    await Promise.all(nodes.map((node) => node.start()));
    const load = (started = startLoad(nodes, seed));
    const progress = (writes = 20) => {
      const goal = load.acknowledged + writes;
      return until("writes to be acknowledged", () => load.acknowledged >= goal);
    };
    const scene = { nodes, load, random: seeded(`fault ${seed}`), progress };
    await progress();
    await fault(scene);
    await progress();
    await load.stop();
    return await audit(scene, stage);
  } finally {
    await Promise.all([started?.stop(), ...nodes.map((node) => node.kill())]);
  }
}
