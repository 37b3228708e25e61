// Each of these gives a fault for `runTrial`. They wait for proof that the fault was felt.
import { execFileSync } from "node:child_process";
import { closeSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { until, type Node } from "./node.js";
import { MANNERS } from "./receiver.js";
import type { Scene } from "./trial.js";

function refusals({ load }: Scene, count = 20) {
  const goal = load.failed + count;
  return until("writes to fail", () => load.failed >= goal);
}

export const killNodes = (times: number) => async (scene: Pick<Scene, "nodes" | "random" | "progress">) => {
  for (let round = 0; round < times; round++) {
    const node = scene.random.pick(scene.nodes);
    await node.kill();
    await node.start();
    await scene.progress(10 + scene.random.below(40));
    await sleep(scene.random.below(20));
  }
};

/** Longer than PostgreSQL lets a transaction idle. */
export const freezeNodes = (times: number) => async (scene: Scene) => {
  for (let round = 0; round < times; round++) {
    const node = scene.random.pick(scene.nodes);
    node.signal("SIGSTOP");
    await Promise.all([sleep(7000), scene.progress()]);
    node.signal("SIGCONT");
    await scene.progress(100);
  }
};

/** A crash and a clean stop by turns. */
export const restartPostgres = (server, times: number) => async (scene: Scene) => {
  for (let round = 0; round < times; round++) {
    await server.stop(round % 2 === 0 ? "QUIT" : "INT");
    await refusals(scene);
    await server.start();
    await scene.progress(50);
  }
};

export const cutConnections = (proxy, times: number) => async (scene: Scene) => {
  const lose = async (word) => {
    const goal = proxy.lostAnswers() + 3;
    proxy.loseAnswer(word, 3);
    await until(`answers with ${word}`, () => proxy.lostAnswers() >= goal);
  };
  const outage = async () => {
    proxy.setDown(true);
    await refusals(scene);
    proxy.setDown(false);
  };
  const ways = [proxy.cut, () => lose("COMMIT"), () => lose("INSERT"), outage];
  for (let round = 0; round < times; round++) {
    await ways[round % ways.length]();
    await scene.progress();
  }
};

export const misbehave =
  (calls: number) =>
  async ({ receiver }: Scene) => {
    for (const manner of Object.keys(MANNERS).toReversed()) {
      receiver.manner = manner;
      const goal = receiver.calls + calls;
      await until(`webhooks to ${manner}`, () => receiver.calls >= goal);
    }
  };

export const limitSize = (node: Node, size) =>
  execFileSync("prlimit", [`--pid=${node.pid()}`, `--fsize=${size}:`]);

/** To SQLite, a limit on the size of the process's files is a full disk. It needs no privileges. */
export const limitFileSize =
  (times: number, meanwhile?: (scene: Scene) => Promise<void>) => async (scene: Scene) => {
    for (let round = 0; round < times; round++) {
      limitSize(scene.nodes[0], 4096);
      await refusals(scene);
      await meanwhile?.(scene);
      limitSize(scene.nodes[0], "unlimited");
      await scene.progress();
    }
  };

export function fill(file: string) {
  const [descriptor, block] = [openSync(file, "a"), Buffer.alloc(1 << 20)];
  try {
    for (;;) writeSync(descriptor, block);
  } catch (error: any) {
    if (error.code !== "ENOSPC") throw error;
  } finally {
    closeSync(descriptor);
  }
}

/** `disk` is a small file system of the run's own. PostgreSQL may stop when it fills, and `revive` is its supervisor. */
export const fillDisk =
  (disk: string, times: number, revive = async () => {}) =>
  async (scene: Scene) => {
    for (let round = 0; round < times; round++) {
      scene.load.note = "x".repeat(1000);
      fill(join(disk, "filler"));
      await refusals(scene, 200);
      rmSync(join(disk, "filler"));
      scene.load.note = "";
      const goal = scene.load.acknowledged.size + 50;
      await until("writes to resume", async () => (await revive(), scene.load.acknowledged.size >= goal));
    }
  };
