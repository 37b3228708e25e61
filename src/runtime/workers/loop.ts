import type { Observer } from "../../core/model/observation.js";

export interface Worker {
  /** Settles once nothing of it is running. */
  stop(): Promise<void>;
}

/** Repeats a step: after a pause, or at once when woken. It outlives any error. */
export class Loop implements Worker {
  readonly #running: Promise<void>;
  #stopped = false;
  #woken = false;
  #interrupt: (() => void) | undefined;

  constructor(name: string, pause: number, observe: Observer, step: () => Promise<void>) {
    this.#running = this.#run(name, pause, observe, step);
  }

  wake(): void {
    this.#woken = true;
    this.#interrupt?.();
  }

  stop(): Promise<void> {
    this.#stopped = true;
    this.wake();
    return this.#running;
  }

  async #run(name: string, pause: number, observe: Observer, step: () => Promise<void>): Promise<void> {
    for (;;) {
      // SQLite answers without yielding, so requests get their turn here.
      await new Promise((resolve) => setImmediate(resolve));
      if (this.#stopped) return;
      this.#woken = false;
      await step().catch((error: unknown) => observe({ kind: "fault", during: name, error }));
      if (!this.#woken) await this.#rest(pause);
    }
  }

  #rest(pause: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, pause);
      this.#interrupt = (): void => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
