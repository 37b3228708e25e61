// The way of a call through its transaction.
import { Refusal, TooCostly } from "../../core/model/errors.js";
import type { Call, Calls, Output, RecordCall, RecordResult, Renderer, Repeatable, Results } from "./call.js";
import { mayLinger } from "./family.js";
import { RUNNERS } from "./kinds/index.js";
import { isRepeat } from "./receipts.js";
import { afterShownOnce, findRepeat, keepForRepeat } from "./repeats.js";
import type { Work } from "./work.js";

export type Run<O extends Output> = (
  work: Work,
  call: Call<O>,
  renderer: Pick<Renderer<never, unknown>, "echo">,
) => Promise<Results[O]>;

export function runKind<O extends Output>(
  work: Work,
  call: Call<O>,
  { echo }: Pick<Renderer<never, unknown>, "echo">,
): Promise<Results[O]> {
  const { operation, output } = call;
  const runner = RUNNERS[operation.kind][output];
  if (runner === undefined) throw new Error(`${operation.id} gives no ${output}.`);
  const { finds } = operation;
  if (finds === undefined || !("selection" in call)) return runner(work, call, echo);
  work.records.seesTrash = true;
  return runner(work, { ...call, selection: { ...call.selection, finds } }, echo);
}

async function answerOnce<T>(
  work: Work,
  call: RecordCall,
  repeatable: Repeatable,
  renderer: Renderer<RecordResult, T>,
  run: Run<"record">,
): Promise<T> {
  const repeated = await findRepeat(work, call, repeatable, renderer);
  if (repeated !== undefined) return repeated;
  const result = await run(work, call, renderer);
  const reply = await work.records.resolve(() => renderer.render(result, work));
  // A flow's secret is a credential, so it is not stored even for this.
  const kept = call.operation.flow
    ? await work.records.resolve(() =>
        renderer.render({ ...result, record: afterShownOnce(call.selection.resource, result.record) }, work),
      )
    : reply;
  await keepForRepeat(work, call, repeatable, result, kept, renderer.repeats?.showsRecord(kept) !== false);
  return reply;
}

/** Runs a call and renders its result, or gives again what its idempotency key got before. */
export async function answer<O extends Output, T>(
  work: Work,
  call: Call<O>,
  renderer: Renderer<Results[O], T>,
  run: Run<O> = runKind,
): Promise<T> {
  const asked: Calls[Output] = call;
  if (asked.output === "record" && asked.repeatable !== undefined)
    return await answerOnce(
      work,
      asked,
      asked.repeatable,
      renderer as Renderer<RecordResult, T>,
      run as unknown as Run<"record">,
    );
  if (asked.output === "record" && asked.receipt !== undefined) {
    if (renderer.acknowledge === undefined)
      throw new Error("A signed message needs a way to acknowledge it.");
    if (await isRepeat(work, asked.receipt)) return renderer.acknowledge();
  }
  // Beside a read of one record, so that it costs no round trip of its own.
  const early =
    asked.output === "record" &&
    !asked.operation.writes &&
    mayLinger(work.model.resources, asked.selection.resource);
  if (early) work.records.loadRemovals().catch(() => undefined);
  const result = await run(work, call, renderer);
  return await work.records.resolve(() => renderer.render(result, work));
}

/** A call for fewer records, in place of a read that was too costly. It throws where there is none. */
export function shorten<O extends Output>(call: Call<O>, error: unknown): Call<O> {
  if (!(error instanceof TooCostly)) throw error;
  const asked: Calls[Output] = call;
  const limit = "limit" in asked ? asked.limit : 1;
  if (limit > 1 && (asked.output !== "page" || asked.elastic === true))
    return Object.assign({}, call, { limit: Math.ceil(limit / 4) });
  throw new Refusal(
    "malformed_request",
    `The request ${error.detail}.${limit > 1 ? " Ask for a smaller page." : ""}`,
  );
}
