// Counts large bodies and replies in the node's memory, for as long as it holds them.
import { SMALL, type Engine } from "../../runtime/engine/engine.js";
import { headerOf, type Exchange, type WireReply } from "./message.js";

/** Runs `next` once there is memory for the request's body, which stays in its socket until then. */
export async function withBody(
  { memory, model }: Engine,
  { request, actor }: Exchange,
  next: () => Promise<WireReply>,
): Promise<WireReply> {
  const most = model.limits.body;
  const announced = Number(headerOf(request, "content-length") ?? most);
  const isUnknown = announced === most && most > SMALL;
  if (actor === undefined || announced > most || (isUnknown && (await request.readBody(SMALL)) !== undefined))
    return await next();
  const { caller, deadline } = actor;
  await memory.bodies.take(caller.tenant, announced, deadline);
  try {
    return await next();
  } finally {
    memory.bodies.give(caller.tenant, announced);
  }
}

export function mayHaveLargeBody({ request: { headers } }: Exchange): boolean {
  return headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > SMALL;
}

export function countReply({ memory }: Engine, { request, actor }: Exchange, { body = "" }: WireReply): void {
  const { length } = body;
  if (length <= SMALL || actor === undefined || request.afterReply === undefined) return;
  const { tenant } = actor.caller;
  memory.replies.add(tenant, length);
  request.afterReply(() => memory.replies.give(tenant, length));
}
