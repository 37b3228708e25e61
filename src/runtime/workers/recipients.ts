// Follows an email's recipients over its attempts, so that none of them gets it twice.
import type { EmailMessage } from "../../core/model/events.js";
import type { Receipt } from "../net/mailer.js";

/** Kept in a delivery's payload from when a server puts a recipient off until none is left. */
export interface Progress {
  readonly waiting: readonly string[];
  /** Those refused for good. */
  readonly leftOut: readonly string[];
  /** Whether anyone has it. */
  readonly reached: boolean;
}

export type StoredEmail = EmailMessage & { readonly progress?: Progress };

export interface Verdict {
  readonly outcome: "delivered" | "retry" | "failed";
  readonly error?: string;
  readonly progress?: Progress;
}

/** `malformed` are the values that were not offered to the server, as they are no addresses. */
export function judgeReceipt(
  { taken, refused }: Receipt,
  earlier: Progress | undefined,
  malformed: readonly string[],
): Verdict {
  const deferred = refused.filter(({ lasting }) => !lasting);
  const leftOut = [
    ...(earlier?.leftOut ?? []),
    ...refused.flatMap((one) => (one.lasting ? one.address : [])),
  ];
  const reached = taken || earlier?.reached === true;
  const replies = (some: Receipt["refused"]): string =>
    some.map(({ address, reply }) => `${address}: ${reply}`).join("; ");
  if (deferred.length > 0) {
    const progress = { waiting: deferred.map(({ address }) => address), leftOut, reached };
    return { outcome: "retry", error: `not yet taken for ${replies(deferred)}`, progress };
  }
  if (!reached) return { outcome: "failed", error: `refused for ${replies(refused)}` };
  const missed = [...malformed, ...leftOut];
  return { outcome: "delivered", error: missed.length > 0 ? `left out: ${missed.join(", ")}` : undefined };
}
