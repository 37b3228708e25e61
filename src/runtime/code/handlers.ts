import type { Engine } from "../engine/engine.js";
import { isObject, type Json } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Values } from "../../core/model/value.js";
import { runAsSystem, showValues } from "../engine/system.js";
import { codeOf, runnerOf } from "./runners.js";
import type { HandledEvent } from "./types.js";

function describeEvent(model: Model, tenant: string, stored: Values): HandledEvent {
  const resource = model.resources.get(stored.resource as string);
  const show = (values: Values): Values =>
    resource === undefined ? values : showValues(model, resource, values);
  const { data, previous } = stored;
  const shown = isObject(previous) ? show(previous) : {};
  return {
    id: stored.id as string,
    type: stored.type as string,
    timestamp: new Date(stored.created_at as number).toISOString(),
    tenant,
    operation: stored.operation as string,
    actor: stored.actor as string,
    data: show(data as Values),
    previous: isObject(previous)
      ? Object.fromEntries(Object.keys(previous).map((name) => [name, shown[name] ?? null]))
      : undefined,
  };
}

/** Makes one attempt at a handler, given the event's row in the log. A failure is observed, and rejects. */
export async function runHandler(
  engine: Engine,
  name: string,
  tenant: string,
  event: Values,
  attempt: number,
): Promise<void> {
  const { model } = engine;
  const { timeout } = mustGet(codeOf(model).handlers, name);
  const run = async (operation: string, options: Json): Promise<Json> => {
    const { id, input, ...rest } = isObject(options) ? options : { rest: options };
    if (
      Object.keys(rest).length > 0 ||
      (id !== undefined && typeof id !== "string" && typeof id !== "number")
    )
      throw new Error(`Write run("${operation}", { id, input }), where id is text or a number.`);
    return runAsSystem(engine, { tenant, operation, id, input, secrets: true });
  };
  const argument = describeEvent(model, tenant, event);
  try {
    await runnerOf(engine, "handlers").call({ role: "handler", name, argument, timeout, attempt, run });
  } catch (error) {
    engine.observe({ kind: "fault", during: `handler ${name} for ${argument.id}`, error });
    throw error;
  }
}
