// What a quiet tenant notices while another does its worst with valid requests.
import { onBothDatabases } from "../harness/databases.js";
import { judge } from "../harness/load.js";
import { settings } from "../harness/settings.js";
import { backlogs } from "../neighbours/backlogs.js";
import { crowds } from "../neighbours/crowds.js";
import { lock } from "../neighbours/lock.js";
import { openNoisy } from "../neighbours/noisy.js";
import { relations } from "../neighbours/relations.js";
import { sizes } from "../neighbours/sizes.js";
import { openStage, within } from "../neighbours/stage.js";
import { watch } from "../neighbours/watch.js";

/**
 * Each scene has a database of its own, and `cases` that run on it in order. A case has the `noise` to make, and may
 * `prepare` for it before the watch begins. After one that `leavesOpen` connections, the next gets a new server.
 */
const SCENES = { ...sizes, ...backlogs, ...relations, lock, ...crowds };
const PREPARE_PATIENCE_MS = 60_000;

async function runCase(title, stage, { prepare = (_noisy, _stage) => undefined, noise, counts }) {
  if (stage.server === undefined) await stage.restart();
  const noisy = openNoisy(stage.server.url);
  const prepared = await within(
    PREPARE_PATIENCE_MS,
    "it could not be prepared in time",
    prepare(noisy, stage),
  ).finally(noisy.close);
  return watch(title, stage, { noise, prepared, counts });
}

export const neighbours = () =>
  onBothDatabases(Object.keys(SCENES), async (database, newDatabase) => {
    for (const name of settings.pick(Object.keys(SCENES))) {
      const stage = await openStage(await newDatabase(), SCENES[name]);
      for (const [what, one] of Object.entries<any>(SCENES[name].cases)) {
        const title = `${database}, ${name}, ${what}`;
        const fit = await runCase(title, stage, one).catch((error) =>
          judge(
            title,
            error.message.includes("heap out of memory")
              ? "out of memory at the start"
              : error.message.slice(0, 300),
            false,
          ),
        );
        if (!fit || one.leavesOpen) await stage.halt();
      }
      await stage.close();
    }
  });
