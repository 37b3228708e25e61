// The keys that `ninefold keys` makes too.
import { z } from "zod";
import { Refusal } from "../../core/model/errors.js";
import { DURATION, parseDuration } from "../../core/values/units.js";
import { presentKey } from "../../runtime/auth/credentials.js";
import type { StoredKey } from "../../runtime/auth/keyring.js";
import { object, parse, readOffset, text, type Call } from "./call.js";
import { PAGE, type KeyView, type Listed, type Presented } from "./types.js";
import { showTime } from "./values.js";

const KEY = z.strictObject({
  subject: text.optional(),
  roles: z.array(text).optional(),
  scheme: text.optional(),
  claims: object.optional(),
  expires: z.string().regex(DURATION, "must be a duration such as 2h or 30d").optional(),
});

function showKey(
  { id, subject, roles, hint, createdAt, endsAt, expiresAt }: StoredKey,
  now: number,
): KeyView {
  const status =
    endsAt === undefined || endsAt > now ? "active" : endsAt === expiresAt ? "expired" : "revoked";
  const times = {
    createdAt: showTime(createdAt),
    endsAt: endsAt === undefined ? undefined : showTime(endsAt),
  };
  return { id, subject, roles, hint, status, ...times };
}

export async function listKeys({ service, engine, tenant, query }: Call): Promise<Listed<KeyView>> {
  const keys = (await service.keys.list(tenant)).toReversed().slice(readOffset(query));
  const data = keys.slice(0, PAGE).map((key) => showKey(key, engine.clock.now(tenant)));
  return { data, hasMore: keys.length > PAGE };
}

export async function createKey({
  service,
  tenant,
  actor,
  body,
}: Call): Promise<Presented & { id: string; secret: string }> {
  if (actor.operator !== undefined)
    throw new Refusal("forbidden", "An operator cannot make a key, as that would outlast their role.");
  const { expires, ...request } = parse(KEY, body);
  const key = await service.keys.create({ ...request, tenant, expires: parseDuration(expires ?? "") });
  return { id: key.id, secret: key.secret, ...presentKey(service.model.auth, key) };
}

export async function revokeKey({ service, tenant, body }: Call): Promise<{ id: string }> {
  const { id } = parse(z.strictObject({ id: text }), body);
  if (!(await service.keys.list(tenant)).some((key) => key.id === id))
    throw new Refusal("not_found", "The tenant has no such key.");
  await service.keys.revoke(id);
  return { id };
}
