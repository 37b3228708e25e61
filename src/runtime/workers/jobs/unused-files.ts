import { isHeld } from "../../../store/files/holds.js";
import { listUnused, type Entry } from "../../../store/files/ledger.js";
import { REMOVED_AT_ONCE, removeUnused } from "../../../store/files/sweep.js";
import type { Lane } from "../../../store/outbox.js";
import type { Engine } from "../../engine/engine.js";
import type { JobKind, Turn } from "../job.js";

const FOUND_AT_ONCE = 1000;

interface Unused extends Lane {
  readonly entries: readonly Entry[];
}

async function untilCut(turn: Turn): Promise<void> {
  while (!turn.cut) await turn.rest();
}

/** Removes the bytes that nothing points to. */
export function unusedFiles({ database, files, sparesFiles }: Engine): JobKind<Unused> | undefined {
  if (files === undefined) return undefined;
  return {
    name: "removal of files",
    pause: 500,
    width: 4,
    inRounds: true,
    async *findDue(now, only): AsyncGenerator<Unused> {
      const due = only === undefined ? await listUnused(database.reader, now, FOUND_AT_ONCE) : [];
      if (due.length === 0 || (await isHeld(database.reader))) return;
      for (const tenant of new Set(due.map((entry) => entry.tenant)))
        yield { tenant, name: "", entries: due.filter((entry) => entry.tenant === tenant) };
    },
    async run(lane, turn): Promise<Unused | undefined> {
      const { tenant, entries } = lane;
      const [some, rest] = [entries.slice(0, REMOVED_AT_ONCE), entries.slice(REMOVED_AT_ONCE)];
      const removing = removeUnused(database, files, tenant, some, () => sparesFiles?.(tenant) === true);
      // A store that hangs must not hold up a stop. The ledger keeps what is left.
      await Promise.race([removing, untilCut(turn)]);
      return rest.length === 0 ? undefined : { ...lane, entries: rest };
    },
  };
}
