// A mail of the accounts. Each attempt has a new token, so that none is ever stored.
import type { Letter } from "../../../core/model/accounts.js";
import type { Values } from "../../../core/model/value.js";
import { randomText } from "../../../core/values/random.js";
import { writeLetter } from "../../accounts/letters.js";
import type { Channel, Courier, Result } from "../courier.js";
import { email } from "./email.js";

/** Close together at first, since someone is waiting and a link may last only minutes. */
const GAPS = [1, 10, 30, 60, 120, 300, 600, 1800, 3600, 14_400, 43_200].map((seconds) => seconds * 1000);

async function send(courier: Courier, delivery: Values): Promise<Result> {
  const written = JSON.parse(delivery.payload as string) as Letter;
  // A replay of one that arrived is one more mail. Another try at one that did not is the same.
  const hasFailed = (delivery.attempts as Values[]).at(-1)?.error !== undefined;
  const message = await writeLetter(courier.engine, courier.work.tenant, written, hasFailed);
  if ("error" in message) return { ...message, skipped: true };
  // A mailbox drops a repeated Message-ID, and with it the only link that works.
  const id = written.record === undefined ? delivery.id : `${delivery.id as string}.${randomText(8)}`;
  const result = await email.send(courier, { ...delivery, id, payload: JSON.stringify(message) }, undefined);
  return { ...result, payload: undefined };
}

export const letter: Channel = { retries: () => GAPS, send };
