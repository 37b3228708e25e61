// An email. Its recipients are followed over its attempts, so that none of them gets it twice.
import type { EmailMessage } from "../../../core/model/events.js";
import type { Values } from "../../../core/model/value.js";
import { hasFormat } from "../../../core/values/formats.js";
import type { Receipt } from "../../net/mailer.js";
import { skip, type Channel, type Courier, type Result } from "../courier.js";

/** Kept in a delivery's payload from when a server puts a recipient off until none is left. */
interface Progress {
  readonly waiting: readonly string[];
  /** Those refused for good. */
  readonly leftOut: readonly string[];
  /** Whether anyone has it. */
  readonly reached: boolean;
}

type StoredEmail = EmailMessage & { readonly progress?: Progress };

interface Verdict {
  readonly outcome: "delivered" | "retry" | "failed";
  readonly error?: string;
  readonly progress?: Progress;
}

/** `malformed` are the values that were not offered to the server, as they are no addresses. */
function judgeReceipt(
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

async function send(
  { transports: { mail }, work: { model, tenant } }: Courier,
  { id, destination, payload }: Values,
): Promise<Result> {
  if (mail === undefined) return skip("failed", "the service has no mail server");
  const { progress: earlier, ...message } = JSON.parse(payload as string) as StoredEmail;
  const malformed: string[] = [];
  const sift = (addresses: readonly string[]): string[] =>
    addresses.filter((address) => hasFormat("email", address) || void malformed.push(address));
  const [to, cc, bcc] = [sift(message.to), sift(message.cc), sift(message.bcc)];
  if (to.length + cc.length + bcc.length === 0) return skip("failed", "no recipient is an email address");
  const outgoing = { ...message, to, cc, bcc, replyTo: sift(message.replyTo), id: id as string, tenant };
  const { timeout } = model.events.emails.get(destination as string) ?? model.events.webhooks;
  const { progress, ...result } = judgeReceipt(
    await mail(outgoing, timeout, earlier?.waiting),
    earlier,
    malformed,
  );
  return (progress ?? earlier) ? { ...result, payload: JSON.stringify({ ...message, progress }) } : result;
}

export const email: Channel = { retries: ({ events }, name) => events.emails.get(name)?.retries, send };
