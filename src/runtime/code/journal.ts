// What is stored of an action in code that may be asked for again: that it is running, what it has committed, and
// what it had read by then. It stands among the idempotency records, under a name that no caller can have.
import { hash, randomUUID } from "node:crypto";
import { Refusal } from "../../core/model/errors.js";
import { roughSize, toCanonicalJson, type Json } from "../../core/model/json.js";
import { deleteReplay, ERASED, findReplay, putReplay, type ReplayKey } from "../../store/replays.js";
import type { Actor, RecordCall, Shelf } from "../engine/call.js";
import type { Engine } from "../engine/engine.js";
import { refuseErased, toReplayKey } from "../engine/replay.js";
import type { Work } from "../engine/work.js";

const REQUESTS = "$action";
/** The sender of a signed message may come back much later. */
const FOR_MESSAGES: Shelf = { name: REQUESTS, keep: 7 * 86_400_000 };

type Claim = {
  readonly key: string;
  readonly owner?: string;
  /** On the real clock, as the code's time limit is. */
  readonly until?: number;
  /** The answer of a run that has succeeded, where nothing else keeps it. */
  readonly done?: readonly Json[];
};

interface Identity {
  /** The run goes by each of these. */
  readonly names: readonly Json[];
  /** Tells it from another request under the same name. */
  readonly fingerprint: string;
  readonly shelf: Shelf;
}

function digest(...parts: Json[]): string {
  return hash("sha256", toCanonicalJson(parts), "base64url");
}

function identify({ model }: Engine, actor: Actor, call: RecordCall): Identity | undefined {
  const { operation, repeatable, receipt, occasion } = call;
  if (repeatable !== undefined) {
    const { caller, key } = toReplayKey({ model, actor }, repeatable);
    const { mismatch, keep } = model.limits.idempotency;
    const [address = ""] = repeatable.fingerprint.split(".");
    const fingerprint = mismatch === "replay" ? address : repeatable.fingerprint;
    return { names: [["key", caller, key]], fingerprint, shelf: { name: REQUESTS, keep } };
  }
  const names = receipt
    ? [receipt.id, receipt.text].map((name) => ["message", operation.id, receipt.scheme, name])
    : occasion && [["occasion", operation.id, occasion.key]];
  return names && { names, fingerprint: "", shelf: occasion?.shelf ?? FOR_MESSAGES };
}

/** Nothing for a call that cannot be told from a new one. */
export function openJournal(engine: Engine, actor: Actor, call: RecordCall): Journal | undefined {
  const identity = identify(engine, actor, call);
  return identity && new Journal(engine, actor.caller.tenant, identity);
}

export class Journal {
  /** The same in every attempt at one request. */
  key: string;
  readonly #engine: Engine;
  readonly #tenant: string;
  readonly #identity: Identity;
  readonly #claims: readonly string[];
  readonly #owner = randomUUID();
  /** How often this attempt has asked for each thing. */
  readonly #asked = new Map<string, number>();
  /** What the code has read since its last commit. */
  readonly #unsaved = new Map<string, [content: Json, about: readonly string[]]>();
  /** The mentions of all that the code has seen, any of which its answer may hold. */
  readonly seen = new Set<string>();
  #readBytes = 0;

  constructor(engine: Engine, tenant: string, identity: Identity) {
    this.#engine = engine;
    this.#tenant = tenant;
    this.#identity = identity;
    this.#claims = identity.names.map((name) => digest(name));
    this.key = digest(engine.model.service.name, tenant, identity.names, identity.fingerprint);
  }

  get shelf(): Shelf {
    return this.#identity.shelf;
  }

  /** Refuses while another attempt runs, or if the key is bound to another request. Gives what `conclude` has kept. */
  async check(work: Work): Promise<readonly Json[] | undefined> {
    for (const name of this.#claims) {
      const found = await this.#find(work, name);
      if (found === undefined) continue;
      const { key, until = 0, done } = found.content as Claim;
      if (found.fingerprint !== this.#identity.fingerprint)
        throw new Refusal("idempotency_mismatch", "This idempotency key was used for a different request.");
      if (until > Date.now())
        throw new Refusal("idempotency_in_progress", "This request is still running. Repeat it shortly.", {
          retryAfter: 1,
        });
      if (done !== undefined) return done;
      this.key = key;
    }
    return undefined;
  }

  /** If the process dies, the claim lapses after so many milliseconds. */
  async claim(work: Work, milliseconds: number): Promise<void> {
    const claim: Claim = { key: this.key, owner: this.#owner, until: Date.now() + milliseconds };
    for (const name of this.#claims) await this.#put(work, name, claim);
  }

  /** Ends this attempt's claim. That of an `unfinished` run leaves a mark, so that its key serves no other request. */
  async release(work: Work, unfinished: boolean): Promise<void> {
    for (const name of this.#claims) {
      if (((await this.#find(work, name))?.content as Claim | undefined)?.owner !== this.#owner) continue;
      await (unfinished
        ? this.#put(work, name, { key: this.key })
        : deleteReplay(work.sql, this.#keyOf(name)));
    }
  }

  /** In place of `release`, for a run whose answer nothing else keeps. */
  async conclude(work: Work, answer: unknown): Promise<void> {
    for (const name of this.#claims)
      await this.#put(work, name, { key: this.key, done: [answer as Json] }, work.records.met.listMentions());
  }

  /** Names an entry by what was asked for. Code that asks for the same twice means it twice. */
  nameEntry(asked: Json): string {
    const content = digest(asked);
    const count = (this.#asked.get(content) ?? 0) + 1;
    this.#asked.set(content, count);
    return digest(this.key, content, count);
  }

  /** The entry for what the code was called with. */
  get start(): string {
    return digest(this.key);
  }

  async recall(work: Work, entry: string): Promise<Json | undefined> {
    return (await this.#find(work, entry))?.content;
  }

  /** A read is stored only with the next commit, which may rest on it. Until then, a new attempt can read afresh. */
  noteRead(entry: string, content: Json, about: readonly string[] = []): void {
    for (const mention of about) this.seen.add(mention);
    if (this.#readBytes > this.#engine.model.limits.reply) return;
    this.#readBytes += roughSize(content);
    this.#unsaved.set(entry, [content, about]);
  }

  /** Runs `task` in a commit that also stores its result and the reads before it, unless an earlier attempt has. */
  async commit<T extends Json>(
    commit: (task: (work: Work) => Promise<T>) => Promise<T>,
    entry: string,
    task: (work: Work) => Promise<T>,
  ): Promise<T> {
    const reads = [...this.#unsaved];
    const result = await commit(async (work) => {
      const earlier = await this.recall(work, entry);
      if (earlier !== undefined) return earlier as T;
      const done = await task(work);
      const about = work.records.met.listMentions();
      for (const mention of about) this.seen.add(mention);
      for (const [name, read] of reads) await this.#put(work, name, ...read);
      await this.#put(work, entry, done, about);
      return done;
    });
    for (const [name] of reads) this.#unsaved.delete(name);
    return result;
  }

  #put({ sql }: Work, entry: string, content: Json, about?: readonly string[]): Promise<void> {
    const { fingerprint, shelf } = this.#identity;
    const replay = { fingerprint, record: "", reply: JSON.stringify(content) };
    return putReplay(
      sql,
      this.#keyOf(entry),
      replay,
      this.#engine.clock.now(this.#tenant) + shelf.keep,
      about,
    );
  }

  #keyOf(key: string): ReplayKey {
    return { tenant: this.#tenant, caller: this.shelf.name, key };
  }

  async #find({ sql }: Work, entry: string): Promise<{ fingerprint: string; content: Json } | undefined> {
    const found = await findReplay(sql, this.#keyOf(entry), this.#engine.clock.now(this.#tenant));
    if (found?.reply === ERASED) throw refuseErased();
    return found && { fingerprint: found.fingerprint, content: JSON.parse(found.reply) as Json };
  }
}
