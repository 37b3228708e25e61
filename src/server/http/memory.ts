// Counts large bodies and replies in the node's memory, for as long as it holds them.
import { excessOf } from "../../core/model/bulk.js";
import type { Shares } from "../../core/model/shares.js";
import type { Actor } from "../../runtime/engine/call.js";
import { SMALL, type Engine } from "../../runtime/engine/engine.js";
import { headerOf, type Exchange, type WireReply } from "./message.js";

/** A body as short as this takes little memory, whatever it holds. */
const TINY = 256;
/** Nor does one that counts as no more than this. */
const SLIGHT = 2048;

type Next = () => Promise<WireReply>;

async function holding(
  shares: Shares,
  { caller, deadline }: Actor,
  bytes: number,
  next: Next,
): Promise<WireReply> {
  if (bytes <= SLIGHT) return await next();
  await shares.take(caller.tenant, bytes, deadline);
  try {
    return await next();
  } finally {
    shares.give(caller.tenant, bytes);
  }
}

/** Runs `next` once there is memory for the request's body, which stays in its socket until then. */
export async function withBody(
  { memory, model }: Engine,
  { request, actor }: Exchange,
  next: Next,
): Promise<WireReply> {
  const most = model.limits.body;
  const announced = Number(headerOf(request, "content-length") ?? most);
  if (actor === undefined || announced > most) return await next();
  const short = announced === most && most > SMALL ? await request.readBody(SMALL) : undefined;
  const isShort = short !== undefined || announced <= SMALL;
  return await holding(memory.bodies, actor, isShort ? 0 : announced, async () => {
    const body = await request.readBody(most);
    // A short one is counted only now, so that it never waits for a slow upload.
    const bytes = body === undefined ? 0 : excessOf(body.toString("latin1")) + (isShort ? body.length : 0);
    return await holding(memory.parsed, actor, bytes, next);
  });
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
