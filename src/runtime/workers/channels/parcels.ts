// Sends the events that are due together for one receiver as one webhook.
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Courier, Known, Receiver, Result } from "../courier.js";
import { renderBody, toBundle } from "../signed-request.js";
import { render, send } from "./request.js";

/** An event that its receiver may not see, or that cannot be rendered, stays out, and the others go. */
async function sendTogether(
  courier: Courier,
  members: readonly Required<Known>[],
  receiver: Receiver,
): Promise<Promise<Result>[]> {
  const endpoint = { ...receiver, origin: courier.transports.origin };
  const rendering = members.map((member) =>
    render(courier, member, receiver, (own) => renderBody(own, member.event, endpoint)),
  );
  const going = (await Promise.allSettled(rendering)).flatMap((one, at) =>
    one.status === "fulfilled" && "built" in one.value
      ? [{ ...(members[at] as Required<Known>), body: one.value.built }]
      : [],
  );
  let sending: Promise<Result> | undefined;
  return rendering.map(async (own) => {
    const rendered = await own;
    if ("outcome" in rendered) return rendered;
    return await (sending ??= send(courier, going[0] as Required<Known>, receiver, toBundle(going)));
  });
}

/** Those that are taken from the lane together meet here before the next turn of the loop. */
export async function join(courier: Courier, member: Required<Known>, receiver: Receiver): Promise<Result> {
  const { parcels, work } = courier;
  let parcel = parcels.get(receiver);
  if (parcel === undefined || parcel.members.length >= work.model.events.webhooks.batch) {
    const members: Required<Known>[] = [];
    const results = nextTurn().then(() => {
      if (parcels.get(receiver)?.members === members) parcels.delete(receiver);
      return sendTogether(courier, members, receiver);
    });
    parcels.set(receiver, (parcel = { members, results }));
  }
  const at = parcel.members.push(member) - 1;
  return await ((
    await parcel.results
  )[at] as Promise<Result>);
}
