// Each of these gives a fault for `runFileTrial`. They wait for proof that the fault was felt.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { fill, limitSize } from "../faults.js";
import { until } from "../node.js";
import type { Scene } from "./trial.js";

function refusals({ load }: Scene, count: number) {
  const goal = load.refused + count;
  return until("writes to be refused", () => load.refused >= goal);
}

/** `disk` is a small file system of the run's own. It is filled again as the sweep makes room. */
export const fillStore = (disk: string, times: number) => async (scene: Scene) => {
  for (let round = 0; round < times; round++) {
    for (let step = 0; step < 4; step++) {
      fill(join(disk, "filler"));
      await refusals(scene, 5);
    }
    rmSync(join(disk, "filler"));
    await scene.progress();
  }
};

/** Like a full disk, it fails large files in the middle. It needs no privileges. */
export const limitUploads = async (scene: Scene) => {
  limitSize(scene.nodes[0], 5_000_000);
  await refusals(scene, 5);
  limitSize(scene.nodes[0], "unlimited");
};

/** Each way of failing in turn, for all that would change the bucket. */
export const failStore = (proxy, times: number) => async (scene: Scene) => {
  const manners = ["fail", "lose", "deny", "reset"];
  for (let round = 0; round < times; round++) {
    proxy.meddle(/^(PUT|POST|DELETE)/, manners[round % manners.length]);
    await refusals(scene, 10);
    proxy.mend();
    await scene.progress();
  }
};
