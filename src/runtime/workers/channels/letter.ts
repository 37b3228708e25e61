// A mail of the accounts. Each attempt has a new token, so that none is ever stored.
import type { Letter } from "../../../core/model/accounts.js";
import type { Values } from "../../../core/model/value.js";
import { writeLetter } from "../../accounts/letters.js";
import { skip, type Channel, type Courier, type Result } from "../courier.js";
import { email } from "./email.js";

async function send(courier: Courier, delivery: Values): Promise<Result> {
  const written = JSON.parse(delivery.payload as string) as Letter;
  const message = await writeLetter(courier.engine, courier.work.tenant, written);
  if ("error" in message) return skip(message.outcome, message.error);
  const result = await email.send(courier, { ...delivery, payload: JSON.stringify(message) }, undefined);
  return { ...result, payload: undefined };
}

export const letter: Channel = { send };
