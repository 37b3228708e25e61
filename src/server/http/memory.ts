// Counts large bodies and replies in the node's memory, for as long as it holds them.
import { excessOf } from "../../core/model/bulk.js";
import type { Shares } from "../../core/model/shares.js";
import { networkOf } from "../../runtime/auth/failures.js";
import { SMALL, type Engine } from "../../runtime/engine/engine.js";
import { headerOf, type Exchange, type WireReply } from "./message.js";

/** All who have yet to prove themselves count as one tenant, so that they cannot crowd out the others. */
export const UNVERIFIED = "$unverified";

/** A body as short as this takes little memory, whatever it holds. */
const TINY = 256;
/** Nor does one that counts as no more than this. */
const SLIGHT = 2048;

/** The memory that a request's body takes, from when it is first needed until the request is answered. */
export class BodyHold {
  readonly #engine: Engine;
  readonly #exchange: Exchange;
  readonly #held: [shares: Shares, holder: string, bytes: number][] = [];
  #taking: Promise<void> | undefined;

  constructor(engine: Engine, exchange: Exchange) {
    this.#engine = engine;
    this.#exchange = exchange;
  }

  /** Waits until there is memory for the body, which stays in its socket until then. The first holder pays. */
  take(holder: string): Promise<void> {
    return (this.#taking ??= this.#take(holder));
  }

  /** Nothing is taken after this. */
  release(): void {
    this.#taking ??= Promise.resolve();
    for (const [shares, holder, bytes] of this.#held.splice(0)) shares.give(holder, bytes);
  }

  async #take(holder: string): Promise<void> {
    const { memory, model } = this.#engine;
    const { request } = this.#exchange;
    const most = model.limits.body;
    const announced = Number(headerOf(request, "content-length") ?? most);
    if (announced > most) return;
    const short = announced === most && most > SMALL ? await request.readBody(SMALL) : undefined;
    const isShort = short !== undefined || announced <= SMALL;
    // Apart by address, so that slow strangers do not keep a true sender waiting.
    if (!isShort && holder === UNVERIFIED)
      await this.#hold(memory.unverified, networkOf(request.address), announced);
    else if (!isShort) await this.#hold(memory.bodies, holder, announced);
    const body = await request.readBody(most);
    // A short one is counted only now, so that it never waits for a slow upload.
    const bytes = body === undefined ? 0 : excessOf(body.toString("latin1")) + (isShort ? body.length : 0);
    if (bytes > SLIGHT) await this.#hold(memory.parsed, holder, bytes);
  }

  async #hold(shares: Shares, holder: string, bytes: number): Promise<void> {
    await shares.take(holder, bytes, this.#exchange.started + this.#engine.model.limits.timeout);
    this.#held.push([shares, holder, bytes]);
  }
}

export function mayHaveLargeBody({ request: { headers } }: Exchange): boolean {
  return headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > TINY;
}

export function countReply({ memory }: Engine, { request, actor }: Exchange, { body = "" }: WireReply): void {
  const { length } = body;
  if (length <= SMALL || actor === undefined || request.afterReply === undefined) return;
  const { tenant } = actor.caller;
  memory.replies.add(tenant, length);
  request.afterReply(() => memory.replies.give(tenant, length));
}
