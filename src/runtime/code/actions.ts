// The way of an action in code: one commit admits it, its code runs outside any, and another commit concludes it.
import { randomUUID } from "node:crypto";
import { CodeFault } from "../../core/model/code.js";
import { Refusal, type Violation } from "../../core/model/errors.js";
import { roughSize, type Json, type JsonObject } from "../../core/model/json.js";
import { idOf, NO_RECORD, type Operation, type StoredRecord } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import { isAccountId, MEMBER } from "../../core/model/accounts.js";
import { readValue } from "../../core/values/read.js";
import { formatSize } from "../../core/values/units.js";
import { toInput } from "../../core/values/write.js";
import type { Actor, RecordCall, RecordResult, Renderer } from "../engine/call.js";
import type { Engine } from "../engine/engine.js";
import { answer, runKind } from "../engine/execute.js";
import { findNotes } from "../engine/receipts.js";
import { checkRefs, listRefs } from "../engine/refs.js";
import { findRepeat } from "../engine/repeats.js";
import { saveRecord } from "../engine/save.js";
import type { Work } from "../engine/work.js";
import { openJournal, type Journal } from "./journal.js";
import { PassedOn } from "./messages.js";
import { showRecord, showValue } from "./plain.js";
import { codeOf, poolOf } from "./runners.js";
import { Steps } from "./steps.js";
import { TimedOut } from "./thread.js";

/** A claim outlasts its code's time by this much, for a thread to start and for the last commit. */
const GRACE = 5000;

interface Run<T> {
  readonly engine: Engine;
  readonly actor: Actor;
  readonly call: RecordCall;
  readonly renderer: Renderer<RecordResult, T>;
  readonly code: NonNullable<Operation["code"]>;
  readonly journal: Journal | undefined;
}

/** Plain data, as the journal keeps it. */
type Admitted = {
  readonly about?: readonly string[];
  readonly record: Pick<StoredRecord, keyof StoredRecord>;
  /** For its events. */
  readonly input?: Values;
  /** What the code is called with. */
  readonly argument: JsonObject & { readonly caller: JsonObject };
  readonly resumed?: true;
};

/** What the call was answered with, if it has been carried out already. */
async function findEarlier<T>(
  work: Work,
  { call, renderer, journal }: Run<T>,
): Promise<readonly T[] | undefined> {
  const { repeatable, receipt } = call;
  const repeated = repeatable && (await findRepeat(work, call, repeatable, renderer));
  if (repeated !== undefined) return [repeated];
  if (receipt !== undefined && (await findNotes(work.sql, work.tenant, receipt)).some(Boolean))
    return [await answer(work, call, renderer)];
  return (await journal?.check(work)) as readonly T[] | undefined;
}

/** All that comes before any operation's own work: its record, input, rule and conditions. */
async function admit<T>(work: Work, { actor, call, renderer, journal }: Run<T>): Promise<Admitted> {
  const { operation, selection, subject = actor.caller.id } = call;
  const { record, input } = await runKind(work, call, renderer);
  const { tenant, roles, claims } = actor.caller;
  const argument = {
    input: showValue({ kind: "object", fields: operation.input }, input),
    self:
      record === NO_RECORD
        ? undefined
        : await work.records.resolve(() =>
            showRecord(work, operation, selection.resource, record.values, true),
          ),
    caller: { id: subject, tenant, roles, claims },
    now: new Date(work.now).toISOString(),
    version: actor.version,
    key: journal?.key ?? randomUUID(),
  };
  // The caller's claims have their address.
  if (isAccountId(subject)) work.records.met.add(work.model.resources.get(MEMBER), subject);
  return { record, input, argument, about: work.records.met.listMentions() };
}

/**
 * An attempt that follows one which has committed is called as that was. Checking it anew would refuse it for the
 * very changes that it has made.
 */
async function begin<T>(work: Work, run: Run<T>): Promise<Admitted> {
  const { actor, code, journal } = run;
  const earlier = (await journal?.recall(work, journal.start)) as Admitted | undefined;
  if (earlier !== undefined && earlier.argument.caller.id !== actor.caller.id)
    throw new Refusal("forbidden", "Other credentials began this request, and only they can finish it.");
  const admitted = earlier === undefined ? await admit(work, run) : { ...earlier, resumed: true as const };
  const left = (actor.deadline ?? Infinity) - performance.now();
  await journal?.claim(work, Math.min(code.timeout, left) + GRACE);
  return admitted;
}

function blameCode({ engine, code }: Run<unknown>, message: string): CodeFault {
  return new CodeFault(codeOf(engine.model).file, `action ${code.name}`, { message });
}

async function readResult(
  work: Work,
  run: Run<unknown>,
  returned: Json | undefined,
): Promise<Value | undefined> {
  const { returns } = run.call.operation;
  if (returns === undefined || (!returns.required && (returned ?? null) === null)) return undefined;
  const { name, type, time = "rfc3339" } = returns;
  const violations: Violation[] = [];
  const sent = toInput(new Map([[name, returns]]), { [name]: returned ?? null }, time)[name] ?? null;
  const value = readValue(type, sent, [], { time, patch: false, violations });
  if (violations.length === 0) await checkRefs(work, listRefs(type, value, []), false, violations);
  const [wrong] = violations;
  if (wrong === undefined) return value;
  throw blameCode(run, `${["its result", ...wrong.path].join(".")} ${wrong.detail}`);
}

/** Notes that the action has run, with its events, on its record as that is now. */
async function conclude<T>(
  work: Work,
  run: Run<T>,
  { record: first, input = {} }: Admitted,
  returned: Json | undefined,
): Promise<T> {
  const { call, renderer, journal } = run;
  const { operation, selection, occasion } = call;
  const { resource } = selection;
  work.records.met.addMentions(journal?.seen ?? []);
  const reply = await answer(work, call, renderer, async (): Promise<RecordResult> => {
    const value = await readResult(work, run, returned);
    const record =
      operation.target === "none"
        ? undefined
        : await work.records.get(resource, idOf(resource, first.values));
    const { records } = work;
    if (record === undefined || (await records.resolve(() => records.isOutOfReach(resource, record.values))))
      return { record: first, created: false, value };
    await saveRecord(work, resource, operation, record, record.values, { input });
    // It may have passed to another owner meanwhile.
    const isSeen = await records.resolve(() => work.guard.sees(resource, record.values));
    return { record: isSeen ? record : first, created: false, value };
  });
  await (occasion === undefined ? journal?.release(work, false) : journal?.conclude(work, reply));
  return reply;
}

/** What the caller gets for the way in which the code failed. */
function toFailure(run: Run<unknown>, error: unknown): unknown {
  const { engine, actor, call } = run;
  if (error instanceof TimedOut) {
    engine.observe({
      kind: "fault",
      during: `action ${call.operation.id}`,
      error,
      requestId: actor.requestId,
    });
    return new Refusal("timeout", "The action ran out of time. It may have done a part of its work.");
  }
  if (!(error instanceof PassedOn)) return error;
  const { code, message, facts } = error.raised;
  return engine.model.errors.codes.has(code)
    ? new Refusal(code, message, facts)
    : blameCode(run, `it refused with "${code}", which is no error of the spec`);
}

async function carryOut<T>(run: Run<T>): Promise<T> {
  const { engine, actor, call, code, journal } = run;
  const { operation, selection, occasion: { due } = {} } = call;
  const begun = await engine.commit(
    actor,
    async (work) => (await findEarlier(work, run)) ?? (await begin(work, run)),
    due,
  );
  if (!("argument" in begun)) return begun[0] as T;
  const { record, argument, resumed = false } = begun;
  if (!resumed) journal?.noteRead(journal.start, begun, begun.about);
  const deadline = Math.min(actor.deadline ?? Infinity, performance.now() + code.timeout + GRACE);
  const steps = new Steps({ engine, actor: { ...actor, deadline }, journal, due, resumed });
  const { resource } = selection;
  steps.see({ resource: resource.name, id: idOf(resource, record.values), revision: record.revision });
  // What the code has done must be noted, also when its request has given up.
  const patient = { ...actor, deadline: undefined };
  try {
    const returned = await poolOf(engine).call(actor.caller.tenant, {
      role: "action",
      ...code,
      argument,
      deadline,
      action: { mark: steps.mark, returns: operation.returns !== undefined },
      run: (verb, asked) => steps.perform(asked, verb === "run"),
    });
    const { reply } = engine.model.limits;
    if (returned !== undefined && roughSize(returned) > reply)
      throw blameCode(run, `its result is larger than ${formatSize(reply)} (limits.reply)`);
    return await engine.commit(patient, (work) => conclude(work, run, begun, returned), due);
  } catch (error) {
    const unfinished = !(error instanceof PassedOn) || steps.mayHaveWritten;
    // If this fails too, the claim lapses by itself.
    if (journal)
      await engine.commit(patient, (work) => journal.release(work, unfinished)).catch(() => undefined);
    throw toFailure(run, error);
  }
}

/** The engine's `RunCode`. */
export async function runAction<T>(
  engine: Engine,
  actor: Actor,
  call: RecordCall,
  renderer: Renderer<RecordResult, T>,
): Promise<T> {
  const { code } = call.operation;
  if (code === undefined) throw new Error(`${call.operation.id} has no code.`);
  const { places } = poolOf(engine);
  const { tenant } = actor.caller;
  // Only work that no request waits for can wait for a place.
  if (actor.deadline === undefined) await places.take(tenant);
  else if (!places.tryTake(tenant))
    throw new Refusal("unavailable", "Too many actions are running. Try again shortly.", { retryAfter: 1 });
  try {
    return await carryOut({ engine, actor, call, renderer, code, journal: openJournal(engine, actor, call) });
  } finally {
    places.give(tenant);
  }
}
