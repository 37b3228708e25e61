// Links that give one file to whoever has them, for a short time. The file's own key signs them, so there is no
// secret to set up or to share among nodes, and a link ends with its file.
import { createHmac, timingSafeEqual } from "node:crypto";
import { Refusal } from "../../core/model/errors.js";
import { LINK_PATH, listFiles, type StoredFile } from "../../core/model/files.js";
import type { Resource } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import { statusesOf } from "../auth/statuses.js";
import { parseId, type Scene } from "../engine/call.js";
import type { Engine } from "../engine/engine.js";

function sign({ key }: StoredFile, claim: string): string {
  return createHmac("sha256", key).update(claim).digest("base64url");
}

/** From the service's root. It stays the same for a while, so that browsers can use what they have cached. */
export function createLink(
  { model, variables }: Scene,
  tenant: string,
  { name }: Resource,
  id: Id,
  file: StoredFile,
  outlastsSuspension = false,
): string {
  const [now, { links }] = [variables.now as number, model.limits];
  const until = now - (now % Math.ceil(links / 5)) + links;
  const claim = Buffer.from(
    JSON.stringify([tenant, name, String(id), until, ...(outlastsSuspension ? [true] : [])]),
  ).toString("base64url");
  return `${LINK_PATH}?token=${claim}.${sign(file, claim)}`;
}

type Claim = [tenant: string, resource: string, id: string, until: number, outlastsSuspension?: true];

function readClaim(text: string): Claim | undefined {
  try {
    const claim = JSON.parse(Buffer.from(text, "base64url").toString()) as unknown[];
    const isText = claim
      .slice(0, 3)
      .every((part) => typeof part === "string" && /^[^\0\p{Cs}]{1,255}$/u.test(part));
    return isText && typeof claim[3] === "number" ? (claim as Claim) : undefined;
  } catch {
    return undefined;
  }
}

/** One answer for all that can be wrong, so that a stranger learns nothing of which records exist. */
export async function followLink(engine: Engine, token: string): Promise<StoredFile> {
  const refusal = new Refusal("not_found", "This link has expired, or its file is gone.");
  const [, claim = "", signature = ""] = /^([\w-]+)\.([\w-]{43})$/.exec(token) ?? [];
  const [tenant = "", name = "", text = "", until = 0, outlasts] = readClaim(claim) ?? [];
  const resource = engine.model.resources.get(name);
  if (resource === undefined || until <= engine.clock.now(tenant)) throw refusal;
  const id = parseId(resource, text);
  if (typeof id === "number" && !Number.isSafeInteger(id)) throw refusal;
  const values = await engine.read(engine.system(tenant), ({ records }) =>
    records.resolve(() => records.findPresent(name, id)),
  );
  const file = listFiles(resource, values).find((one) =>
    timingSafeEqual(Buffer.from(sign(one, claim)), Buffer.from(signature)),
  );
  const status = await statusesOf(engine).of(tenant);
  if (file === undefined || (status !== "active" && !(status === "suspended" && outlasts))) throw refusal;
  return file;
}
