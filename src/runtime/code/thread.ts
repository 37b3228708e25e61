// Actions, handlers and credential checks run in threads, where an endless loop or a crash cannot stop the service.
import type { Worker } from "node:worker_threads";
import { CodeFault, describeThrown, type Compiled, type Thrown } from "../../core/model/code.js";
import { messageOf, Refusal } from "../../core/model/errors.js";
import type { Json } from "../../core/model/json.js";
import type { Observer } from "../../core/model/observation.js";
import { refuseSecrets, type Deployment } from "../../core/model/settings.js";
import { formatDuration } from "../../core/values/units.js";
import { PassedOn, type ActionSetting, type FromThread, type ToThread } from "./messages.js";
import { LONGEST_START, startThread } from "../../compiler/code/start.js";

export interface Call {
  /** For messages, such as `handler`. */
  readonly role: string;
  /** The name of the export. */
  readonly name: string;
  readonly argument: unknown;
  readonly timeout: number;
  /** A time of `performance.now()` at which it ends, even if `timeout` has not passed. */
  readonly deadline?: number;
  readonly attempt?: number;
  readonly action?: ActionSetting;
  readonly run?: (operation: string, options: Json) => Promise<Json>;
}

interface Pending extends Call {
  readonly resolve: (result: Json | undefined) => void;
  readonly reject: (fault: CodeFault | PassedOn) => void;
  timer?: NodeJS.Timeout;
}

/** The user's file, and the settings that it runs with. */
export interface Program {
  readonly file: string;
  readonly compiled?: Compiled;
  readonly deployment?: Deployment;
}

export class TimedOut extends CodeFault {}

/** A thread that has not taken up a call for this long is busy, or stuck. */
const SILENCE_MS = 100;

export class Thread {
  /** It takes no more calls, and ends with the last one that it has. */
  retired = false;
  readonly ended: Promise<void>;
  readonly #program: Program;
  readonly #observe: Observer;
  readonly #worker: Worker;
  readonly #pending = new Map<number, Pending>();
  #starting: NodeJS.Timeout | undefined;
  #lastCall = 0;
  /** When each action's call was sent that it has not taken up. */
  readonly #unanswered: number[] = [];

  constructor(program: Program, observe: Observer) {
    const { file, compiled, deployment } = program;
    this.#program = program;
    this.#observe = observe;
    this.#worker = startThread(new URL("inside", import.meta.url), {
      file,
      compiled,
      settings: deployment?.plain,
    })
      .on("message", (message: FromThread) => this.#receive(message))
      .on("error", (error) => this.stop(describeThrown(error)));
    this.ended = new Promise((resolve) => {
      this.#worker.once("exit", (code) => resolve(this.stop({ message: `it exited with the code ${code}` })));
    });
    this.#worker.unref();
    this.#starting = setTimeout(
      () => this.stop({ message: "its file did not finish loading" }),
      LONGEST_START,
    );
  }

  get load(): number {
    return this.#pending.size;
  }

  get isAnswering(): boolean {
    return !this.retired && performance.now() - (this.#unanswered[0] ?? Infinity) < SILENCE_MS;
  }

  call(call: Call): Promise<Json | undefined> {
    return new Promise((resolve, reject) => {
      const pending = { ...call, resolve, reject };
      this.#pending.set(++this.#lastCall, pending);
      if (this.#starting === undefined) this.#begin(this.#lastCall, pending);
    });
  }

  /** Fails the calls that it still has. */
  stop(thrown: Thrown): void {
    clearTimeout(this.#starting);
    this.retired = true;
    for (const call of this.#pending.keys()) this.#fail(call, thrown);
    void this.#worker.terminate();
  }

  #send(message: ToThread): void {
    this.#worker.postMessage(message);
  }

  #begin(call: number, pending: Pending): void {
    const { name, argument, attempt, action, deadline = Infinity } = pending;
    const timeout = Math.min(pending.timeout, Math.ceil(deadline - performance.now()));
    // Its time went by while the thread started.
    if (timeout <= 0)
      return this.#take(call)?.reject(
        this.#blame(pending, { message: "it could not start in time" }, TimedOut),
      );
    pending.timer = setTimeout(() => {
      // Only the end of its thread stops code that ignores the signal.
      this.retired = true;
      this.#fail(call, { message: `it did not finish within ${formatDuration(timeout)}` }, TimedOut);
    }, timeout);
    if (action !== undefined) this.#unanswered.push(performance.now());
    this.#send({ kind: "call", call, name, argument, attempt, action });
  }

  #take(call: number): Pending | undefined {
    const pending = this.#pending.get(call);
    clearTimeout(pending?.timer);
    this.#pending.delete(call);
    if (this.retired && this.#pending.size === 0) void this.#worker.terminate();
    return pending;
  }

  #blame({ role, name }: Call, thrown: Thrown, Fault: typeof CodeFault): CodeFault {
    return new Fault(this.#program.file, `${role} ${name}`, thrown, this.#program.deployment);
  }

  #fail(call: number, thrown: Thrown, Fault = CodeFault): void {
    this.#send({ kind: "abort", call });
    const pending = this.#take(call);
    if (pending !== undefined) return pending.reject(this.#blame(pending, thrown, Fault));
    const { file, deployment } = this.#program;
    this.#observe({
      kind: "fault",
      during: "user code",
      error: new CodeFault(file, "code", thrown, deployment),
    });
  }

  async #run({ call, run, operation, json }: FromThread & { kind: "run" }): Promise<void> {
    try {
      const perform = this.#pending.get(call)?.run;
      if (perform === undefined) throw new Error(`This attempt has ended, so it cannot run ${operation}.`);
      refuseSecrets(this.#program.deployment, json);
      this.#send({ kind: "ran", run, result: await perform(operation, JSON.parse(json) as Json) });
    } catch (error) {
      const raised = error instanceof PassedOn ? error.raised : undefined;
      const code = error instanceof Refusal ? error.code : raised?.code;
      this.#send({ kind: "ran", run, failure: { message: messageOf(error), code, raised } });
    }
  }

  /** Fails the call if its outcome, as JSON, holds a secret. */
  #leaks(call: number, json = ""): boolean {
    try {
      refuseSecrets(this.#program.deployment, json);
      return false;
    } catch (error) {
      this.#fail(call, { message: messageOf(error) });
      return true;
    }
  }

  #receive(message: FromThread): void {
    switch (message.kind) {
      case "ready":
        clearTimeout(this.#starting);
        this.#starting = undefined;
        for (const [call, pending] of this.#pending) this.#begin(call, pending);
        return;
      case "began":
        return void this.#unanswered.shift();
      case "refused":
        if (this.#leaks(message.call, JSON.stringify(message.raised))) return;
        this.#send({ kind: "abort", call: message.call });
        return this.#take(message.call)?.reject(new PassedOn(message.raised.message, message.raised));
      case "returned":
        if (this.#leaks(message.call, message.json)) return;
        return this.#take(message.call)?.resolve(message.json && (JSON.parse(message.json) as Json));
      case "threw":
        return this.#fail(message.call ?? 0, message.thrown);
      case "run":
        return void this.#run(message);
    }
  }
}

/** Calls the exports of the user's file in a thread, which starts with the first call and is replaced after a time-out. */
export class CodeRunner {
  readonly #program: Program;
  readonly #observe: Observer;
  readonly #threads = new Set<Thread>();
  #current: Thread | undefined;

  constructor(program: Program, observe: Observer) {
    this.#program = program;
    this.#observe = observe;
  }

  /** Rejects with a `CodeFault`. */
  call(call: Call): Promise<Json | undefined> {
    if (this.#current === undefined || this.#current.retired) {
      const thread = (this.#current = new Thread(this.#program, this.#observe));
      this.#threads.add(thread);
      void thread.ended.then(() => this.#threads.delete(thread));
    }
    return this.#current.call(call);
  }

  async close(): Promise<void> {
    for (const thread of this.#threads)
      thread.stop({ message: "the service stopped before it had finished" });
    await Promise.all([...this.#threads].map(({ ended }) => ended));
  }
}
