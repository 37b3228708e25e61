import { Engine } from "../runtime/engine/engine.js";
import { configure } from "../compiler/configure.js";
import { attach } from "../data/migrate/migrate.js";
import { realClock } from "../core/model/clock.js";
import type { Model } from "../core/model/model.js";
import { openDatabase } from "../store/open.js";
import { encryptionKeys } from "./encryption.js";
import { flowsWith } from "../runtime/accounts/run.js";
import { runAction } from "../runtime/code/actions.js";
import { stopCode } from "../runtime/code/runners.js";

/** Lends an engine that has no workers. A running server, or the next to start, sees to timers and deliveries. */
export async function withEngine<T>(
  spec: Model,
  db: string,
  use: (engine: Engine) => Promise<T>,
): Promise<T> {
  const model = configure(spec, process.env);
  const database = await openDatabase(db, model.service.name, { encryptionKeys: encryptionKeys() });
  try {
    const fence = await attach(database, model);
    const engine = new Engine(model, fence.database, realClock, () => undefined, {
      runCode: runAction,
      runFlow: flowsWith(process.env),
    });
    return await use(engine).finally(() => stopCode(engine));
  } finally {
    await database.close();
  }
}
