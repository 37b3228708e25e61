import { isObject } from "../../../core/model/json.js";
import type { Values } from "../../../core/model/value.js";
import type { Engine } from "../../../runtime/engine/engine.js";
import type { Admitted, WireReply } from "../message.js";
import { decodeWrite } from "../perform.js";
import { AtomicBatch } from "./atomic.js";
import { runOneByOne } from "./one-by-one.js";
import type { AdmitPart } from "./part.js";
import { checkParts, type Asked } from "./requests.js";

/** Stops a batch that has passed its own checks, before anything is stored. */
class Checked extends Error {
  readonly input: Values;

  constructor(input: Values) {
    super("The batch has been checked.");
    this.input = input;
  }
}

export async function runBatch(engine: Engine, exchange: Admitted, admit: AdmitPart): Promise<WireReply> {
  const task = await decodeWrite(engine, exchange);
  const { body, repeatable } = task.call;
  const alone = isObject(body) && body.atomic === false;
  const parts = (_: unknown, input: Values): Promise<never> => Promise.reject(new Checked(input));
  try {
    // A stored reply is given before the requests count against any limit.
    return await engine.execute(
      exchange.actor,
      { ...task.call, repeatable: alone ? undefined : repeatable, parts },
      task.renderer,
    );
  } catch (error) {
    if (!(error instanceof Checked)) throw error;
    const requests = error.input.requests as unknown as Asked[];
    checkParts(engine.model, requests);
    const batch = { ...task, engine, exchange, admit, requests };
    return await (error.input.atomic === false ? runOneByOne(batch) : new AtomicBatch(batch).run());
  }
}
