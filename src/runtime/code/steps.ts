// The operations that one run of an action's code asks for.
import { randomUUID } from "node:crypto";
import { ANONYMOUS, SYSTEM, systemCaller } from "../../core/model/auth.js";
import { Refusal, Unavailable, type Violation } from "../../core/model/errors.js";
import { isList, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { idOf, resourceOf, type Operation } from "../../core/model/resource.js";
import { isSecret, type Id, type Values } from "../../core/model/value.js";
import { listReportColumns } from "../../core/render/report.js";
import { toInput } from "../../core/values/write.js";
import type { Actor, PageCall, RecordCall, RecordResult, ReportCall, Scene } from "../engine/call.js";
import type { Engine } from "../engine/engine.js";
import { runKind } from "../engine/execute.js";
import { blameEffect, checkRoom } from "../engine/nested.js";
import { findRunnable, listWhole, spellOut, toCall } from "../engine/system.js";
import type { Work } from "../engine/work.js";
import type { Journal } from "./journal.js";
import { PassedOn, toRaised, type Raised } from "./messages.js";
import { showRecord, showValue } from "./plain.js";

const MOST_STEPS = 1000;

const UNAVAILABLE: Raised = {
  code: "unavailable",
  message: "The service cannot finish this request now. Try again shortly.",
  facts: { retryAfter: 1 },
};

interface Step {
  readonly operation: Operation;
  readonly id?: Id;
  readonly input: JsonObject;
  readonly unchanged: boolean;
}

/** What a step gave, or one record of a list. It is plain data, as the journal keeps it. */
type Done = {
  readonly result: Json;
  readonly resource: string;
  readonly id?: Id;
  readonly revision: number;
  /** It was refused, or has committed and yet answers with an error. */
  readonly failure?: { readonly message: string; readonly raised: Raised };
};

function readStep(model: Model, step: Json): Step {
  const { operation: name, id, input = {}, unchanged = false, ...rest } = isObject(step) ? step : { step };
  const isId = id === undefined || typeof id === "string" || typeof id === "number";
  if (
    typeof name !== "string" ||
    !isId ||
    !isObject(input) ||
    typeof unchanged !== "boolean" ||
    Object.keys(rest).length > 0
  )
    throw new Error(
      "An operation takes { id, input, unchanged }: text or a number, an object, and true or false.",
    );
  return { operation: findRunnable(model, { operation: name, id }), id, input, unchanged };
}

function describe(scene: Scene, operation: Operation, outcome: Omit<RecordResult, "created">): Done {
  const { record, value, failure } = outcome;
  const { returns, output } = operation;
  const resource = resourceOf(scene.model.resources, operation);
  const answer = returns === undefined ? null : showValue(returns.type, value);
  return {
    result: output === "value" ? answer : showRecord(scene, operation, resource, record.values),
    resource: resource.name,
    id: idOf(resource, record.values),
    revision: record.revision,
    failure: failure && {
      message: `${operation.id} committed, and failed: ${failure.message}`,
      raised: toRaised(failure),
    },
  };
}

function describeRows(model: Model, operation: Operation, rows: readonly Values[]): Done[] {
  const columns = listReportColumns(model, model.versions.current, operation);
  return rows.map((row) => ({
    result: Object.fromEntries(columns.map(({ name, type }) => [name, showValue(type, row[name])])),
    resource: operation.resource,
    revision: 0,
  }));
}

export interface Setting {
  readonly engine: Engine;
  readonly actor: Actor;
  readonly journal: Journal | undefined;
  /** The moment that its commits run at, if that is not the present. */
  readonly due: number | undefined;
  /** An earlier attempt has committed something. */
  readonly resumed: boolean;
}

export class Steps {
  /** `idOf(N)` is this text followed by N. */
  readonly mark = `${randomUUID()}#`;
  readonly #setting: Setting;
  /** The revision at which the code last saw each record. */
  readonly #seen = new Map<string, number>();
  /** The commits that it has asked for and that were not refused. */
  #writes = 0;

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  get mayHaveWritten(): boolean {
    return this.#writes > 0 || this.#setting.resumed;
  }

  see({ resource, id, revision }: Pick<Done, "resource" | "id" | "revision">): void {
    if (id !== undefined) this.#seen.set(`${resource} ${id}`, revision);
  }

  /** Gives each step's result. `alone` is for `run`, which may also list, or run other code. */
  async perform(asked: Json, alone: boolean): Promise<Json> {
    const { engine, actor: own, journal } = this.#setting;
    const { steps: written, system } = asked as { steps?: Json; system: boolean };
    if (!isList(written) || written.length > MOST_STEPS)
      throw new Error(`commit takes a list of at most ${MOST_STEPS} steps.`);
    const steps = written.map((step) => readStep(engine.model, step));
    const [first] = steps;
    if (first === undefined) return [];
    const apart = steps.find(({ operation }) => operation.target === "many" || operation.code !== undefined);
    if (apart !== undefined && !alone)
      throw new Error(`${apart.operation.id} cannot be a step of a commit. Use run.`);
    const flow = steps.find(({ operation }) => operation.flow === true || operation.realm !== undefined);
    if (flow !== undefined) throw new Error(`${flow.operation.id} cannot be run from an action's code.`);
    // A key that may run the action may run what the action does.
    const actor = { ...own, caller: system ? systemCaller(own.caller.tenant) : own.caller, pass: undefined };
    // The mark differs from one attempt to the next.
    const entry = journal?.nameEntry(JSON.parse(JSON.stringify(asked).replaceAll(this.mark, "#")) as Json);
    // The engine must meet its own obstacles as they are, so the blame is laid out here.
    const progress = { operation: first.operation };
    let done: readonly Done[];
    try {
      for (const step of steps) {
        progress.operation = step.operation;
        this.#admit(actor, step);
      }
      if (alone && !first.operation.writes) done = await this.#read(actor, first, entry);
      else if (apart !== undefined) done = [await this.#runCode(actor, apart, entry)];
      else done = await this.#commit(actor, entry, await this.#plan(steps, progress, alone));
    } catch (error) {
      // That is no fault of the code.
      if (error instanceof Unavailable) throw new PassedOn(error.message, UNAVAILABLE);
      if (!(error instanceof Refusal)) throw error;
      done = [
        { result: null, resource: "", revision: 0, failure: this.#blame(error, actor, progress.operation) },
      ];
      // The code may go another way because of it, and so must its next attempt.
      if (entry !== undefined) journal?.noteRead(entry, done);
    }
    for (const one of done) this.see(one);
    const failure = done.find((one) => one.failure !== undefined)?.failure;
    if (failure !== undefined) throw new PassedOn(failure.message, failure.raised);
    const results = done.map(({ result }) => result);
    return first.operation.target === "many" ? [results] : results;
  }

  #admit(actor: Actor, { operation, input }: Step): void {
    const { engine } = this.#setting;
    // "*" in `allow` is not meant for strangers.
    if (actor.caller.id === ANONYMOUS && engine.model.auth.public?.operations.has(operation.id) !== true)
      throw new Refusal("forbidden", `${operation.id} needs credentials.`);
    engine.checkCaller(actor, operation);
    if (operation.takes !== "filters" || actor.caller.id === SYSTEM) return;
    // A match would confirm a guess.
    for (const field of resourceOf(engine.model.resources, operation).fields.values())
      if (isSecret(field) && Object.hasOwn(input, field.name))
        throw new Refusal("forbidden", `These credentials do not allow filtering by ${field.name}.`);
  }

  /** The code gets a refusal in full. Its caller gets it as that of an effect, and no words that only the system may see. */
  #blame(error: Refusal, { caller }: Actor, operation: Operation): Done["failure"] {
    const isPrivate = caller.id !== this.#setting.actor.caller.id && error.facts.worded === true;
    const told = isPrivate
      ? new Refusal(error.code, `${operation.id} was refused.`)
      : blameEffect(error, operation);
    return { message: (spellOut(error, operation) as Refusal).message, raised: toRaised(told as Refusal) };
  }

  /** With the ids of `earlier` steps in place of their marks. */
  #toCall(
    { operation, id: named, input: sent, unchanged }: Step,
    earlier?: readonly Done[],
  ): RecordCall | PageCall | ReportCall {
    const { model } = this.#setting.engine;
    const fill = (_: string, value: Json): Json => {
      if (earlier === undefined || typeof value !== "string" || !value.includes(this.mark)) return value;
      const made = value.startsWith(this.mark)
        ? earlier[Number(value.slice(this.mark.length))]?.id
        : undefined;
      if (made === undefined)
        throw new Error("idOf stands for a whole value, the id of an earlier step's record.");
      return made;
    };
    const { id, input } = JSON.parse(JSON.stringify({ id: named, input: sent }), fill) as Step;
    const resource = resourceOf(model.resources, operation);
    const fields = new Map([...resource.fields, ...operation.input]);
    const call = toCall(model, operation, id, toInput(fields, input, model.endpoints.time.input));
    if (!unchanged) return call;
    const revision = this.#seen.get(`${resource.name} ${id}`);
    if (revision === undefined || call.output !== "record")
      throw new Error(`${operation.id} cannot be "unchanged": this run has not seen that record.`);
    return { ...call, revisions: [revision] };
  }

  async #read(actor: Actor, step: Step, entry: string | undefined): Promise<readonly Done[]> {
    const { engine, journal, resumed } = this.#setting;
    const earlier =
      resumed && journal && entry && (await engine.read(actor, (work) => journal.recall(work, entry)));
    if (isList(earlier)) return earlier as Done[];
    const { operation } = step;
    const call = this.#toCall(step, []);
    let about: readonly string[] = [];
    const noting = ({ records }: Scene, done: readonly Done[]): readonly Done[] => {
      about = records.met.listMentions();
      return done;
    };
    const done = await (call.output === "report"
      ? engine.execute(actor, call, { render: ({ rows }, { model }) => describeRows(model, operation, rows) })
      : call.output === "page"
        ? engine.execute(actor, call, {
            render: (page, scene) =>
              noting(
                scene,
                scene.records.each(listWhole(page), (record) => describe(scene, operation, { record })),
              ),
          })
        : engine.execute(actor, call, {
            render: (result, scene) => noting(scene, [describe(scene, operation, result)]),
          }));
    if (entry !== undefined) journal?.noteRead(entry, done, about);
    return done;
  }

  /** The other action keeps a journal of its own, under this one's entry. */
  async #runCode(actor: Actor, step: Step, entry: string | undefined): Promise<Done> {
    const { engine, journal, due } = this.#setting;
    // It counts as a write, so what has been read so far is stored first.
    const [refused] = await this.#commit(actor, entry, () => Promise.resolve([]));
    if (refused !== undefined) return refused;
    const occasion = journal && entry !== undefined ? { key: entry, due, shelf: journal.shelf } : undefined;
    const call = { ...(this.#toCall(step, []) as RecordCall), occasion };
    return await engine.execute(actor, call, {
      render: (result, scene) => describe(scene, step.operation, result),
    });
  }

  /** Does what is slow, and gives what is left for the commit. */
  async #plan(
    steps: readonly Step[],
    progress: { operation: Operation },
    alone: boolean,
  ): Promise<(work: Work) => Promise<Done[]>> {
    const refused: (Violation[] | undefined)[] = [];
    for (const step of steps)
      refused.push(await this.#setting.engine.checkAddresses(this.#toCall(step) as RecordCall));
    return async (work) => {
      const done: Done[] = [];
      for (const [index, step] of steps.entries()) {
        progress.operation = step.operation;
        checkRoom(work);
        const call = { ...(this.#toCall(step, done) as RecordCall), violations: refused[index] };
        const result = await runKind(work, call, {});
        // All or none: the other steps must not stand as if this one had succeeded.
        if (!alone && result.failure !== undefined) throw result.failure;
        done.push(await work.records.resolve(() => describe(work, step.operation, result)));
        await work.meter.breathe();
      }
      return done;
    };
  }

  async #commit(
    actor: Actor,
    entry: string | undefined,
    task: (work: Work) => Promise<Done[]>,
  ): Promise<Done[]> {
    const { engine, journal, due } = this.#setting;
    const commit = (whole: typeof task): Promise<Done[]> => engine.commit(actor, whole, due);
    this.#writes++;
    try {
      return await (journal === undefined || entry === undefined
        ? commit(task)
        : journal.commit(commit, entry, task));
    } catch (error) {
      if (error instanceof Refusal) this.#writes--;
      throw error;
    }
  }
}
