// Holds a reply to its limits while it is put together, so that one too large is refused before it is written out.
import { TooCostly } from "../model/errors.js";
import { roughSize, type Json } from "../model/json.js";
import type { Limits } from "../model/limits.js";
import { formatSize } from "../values/units.js";

/** A part of a reply, and what it adds each time that it is shown. */
export interface Part {
  readonly json: Json;
  readonly records: number;
  readonly bytes: number;
}

/** What a reply shows besides the stored fields of its own records, whose size is known when they are loaded. */
export class ReplySize {
  records = 0;
  bytes = 0;
  readonly #limits: Limits;

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  add(records: number, bytes: number): void {
    const limits = this.#limits;
    if ((this.records += records) > limits.records)
      throw new TooCostly(`would show more than ${limits.records} records (limits.records)`);
    if ((this.bytes += bytes) > limits.reply)
      throw new TooCostly(`would get a reply of more than ${formatSize(limits.reply)} (limits.reply)`);
  }

  /** Counts what `render` makes of records that may have been counted already, in place of them. */
  replace<T extends Json | undefined>(render: () => T): T {
    const { bytes } = this;
    const json = render();
    this.bytes = bytes;
    this.add(0, roughSize(json, this.#limits.reply));
    return json;
  }
}
