// What both kinds of batch do with one request. Each is admitted as any other is: credentials, limits and interceptors.
import { TooCostly } from "../../../core/model/errors.js";
import { BATCH } from "../../../core/model/operations.js";
import { idOf } from "../../../core/model/resource.js";
import type { Id } from "../../../core/model/value.js";
import { formatSize } from "../../../core/values/units.js";
import type { Execute, Renderer, Results } from "../../../runtime/engine/call.js";
import type { Engine } from "../../../runtime/engine/engine.js";
import {
  malformed,
  type Admitted,
  type Exchange,
  type Part,
  type WireReply,
  type WireRequest,
} from "../message.js";
import type { Task } from "../perform.js";
import type { Asked } from "./requests.js";

/** Sends a request through the checks. Unlike a handler, it rejects where one fails. */
export type AdmitPart = (request: WireRequest, part: Part) => [Exchange, Promise<WireReply>];

export interface Batch extends Task<"record"> {
  readonly engine: Engine;
  readonly exchange: Admitted;
  readonly admit: AdmitPart;
  readonly requests: readonly Asked[];
}

/** With the id of its record, which a stored reply keeps too. */
export type Outcome = WireReply & { readonly id?: Id };

/** Also passes on its headers of rate limits, which are newer than the batch's own. */
export function takeIn({ exchange }: Batch, { route: { operation, file, wait }, headers }: Admitted): void {
  const { id, flow, realm, output } = operation;
  Object.assign(exchange.headers, headers);
  if (id === BATCH || flow === true || realm !== undefined || output === "stream")
    throw malformed(`${id} cannot be part of a batch.`);
  if (wait?.else !== undefined) throw malformed("A reply that must be held cannot be part of a batch.");
  if (file !== undefined) throw malformed("The bytes of a file cannot be part of a batch.");
}

export function checkLength({ engine: { model } }: Batch, bytes: number): void {
  const { reply } = model.limits;
  if (bytes > reply)
    throw new TooCostly(`would bring the batch's reply to more than ${formatSize(reply)} (limits.reply)`);
}

/** With `strict`, an operation that would commit and yet answer with an error is refused. */
export function runPart(
  execute: Execute,
  { actor }: Admitted,
  { call, renderer }: Task,
  strict: boolean,
): Promise<Outcome> {
  const { repeats } = renderer;
  const own: Renderer<Results[keyof Results], Outcome> = {
    ...renderer,
    render(result, scene) {
      const { record, failure } = result !== undefined && "record" in result ? result : {};
      if (strict && failure !== undefined) throw failure;
      const id = record && "selection" in call ? idOf(call.selection.resource, record.values) : undefined;
      return { ...renderer.render(result, scene), id };
    },
    repeats: repeats && {
      ...repeats,
      repeat: (first, ...rest) => ({ ...repeats.repeat(first, ...rest), id: first.id }),
    },
  };
  return execute(actor, call, own);
}
