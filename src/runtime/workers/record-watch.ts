// Tells those who wait on records of their changes: at once for this node's commits, and for others' by one
// statement for each resource, however many wait.
import { Unavailable } from "../../core/model/errors.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { listRevisions } from "../../store/revisions.js";
import type { Engine } from "../engine/engine.js";
import { Loop } from "./loop.js";

/** Gets the record as it is now, or nothing if it is gone. It may be told of one state twice, or not at all. */
export type Listener = (values: Values | undefined) => void;

interface Watched {
  readonly tenant: string;
  readonly id: Id;
  readonly listeners: Set<Listener>;
  /** The last that all of its listeners know of. */
  revision: number | null;
}

const LOOK_MS = 250;
/** So many of the largest records are within what one read may load. */
const READ_AT_ONCE = 16;

export class RecordWatch {
  readonly #engine: Engine;
  readonly #watched = new Map<Resource, Map<string, Watched>>();
  #unsubscribe: (() => void) | undefined;
  #loop: Loop | undefined;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** `revision` is the one that the listener has seen. Gives a function that ends its listening. */
  add(tenant: string, resource: Resource, id: Id, revision: number, listener: Listener): () => void {
    this.#start();
    const all = this.#watched.get(resource) ?? new Map<string, Watched>();
    const key = JSON.stringify([tenant, id]);
    const one = all.get(key) ?? { tenant, id, listeners: new Set(), revision };
    if (one.revision !== revision) one.revision = 0;
    one.listeners.add(listener);
    this.#watched.set(resource, all.set(key, one));
    return () => {
      if (one.listeners.delete(listener) && one.listeners.size === 0) all.delete(key);
    };
  }

  async stop(): Promise<void> {
    this.#unsubscribe?.();
    await this.#loop?.stop();
  }

  #start(): void {
    this.#unsubscribe ??= this.#engine.onCommit(({ tenant, changes }) => {
      for (const { resource, before, after } of changes) {
        const all = this.#watched.get(resource);
        const one = all?.size
          ? all.get(JSON.stringify([tenant, idOf(resource, after ?? before ?? {})]))
          : undefined;
        for (const listener of one?.listeners ?? []) listener(after);
      }
    });
    this.#loop ??= new Loop("held replies", LOOK_MS, this.#engine.observe, async () => {
      for (const [resource, all] of this.#watched)
        await this.#look(resource, [...all.values()]).catch((error: unknown) => {
          if (!(error instanceof Unavailable)) throw error;
        });
    });
  }

  async #look(resource: Resource, all: readonly Watched[]): Promise<void> {
    if (all.length === 0) return;
    const engine = this.#engine;
    const revisions = await listRevisions(
      engine.database.reader,
      resource,
      all.map(({ tenant, id }) => [tenant, id]),
    );
    const changed = new Map<string, [Watched, number | null][]>();
    for (const [at, one] of all.entries()) {
      const revision = revisions[at] ?? null;
      if (revision !== one.revision)
        (changed.get(one.tenant) ?? changed.set(one.tenant, []).get(one.tenant))?.push([one, revision]);
    }
    for (const [tenant, own] of changed)
      for (let from = 0; from < own.length; from += READ_AT_ONCE)
        await this.#tell(resource, tenant, own.slice(from, from + READ_AT_ONCE));
  }

  async #tell(
    resource: Resource,
    tenant: string,
    changed: readonly [Watched, number | null][],
  ): Promise<void> {
    const engine = this.#engine;
    const found = await engine.read(engine.system(tenant), ({ records }) =>
      records.resolveEach(changed, ([{ id }]) => records.find(resource.name, id)),
    );
    for (const [at, [one, revision]] of changed.entries()) {
      one.revision = revision;
      for (const listener of one.listeners) listener(found[at]);
    }
  }
}
