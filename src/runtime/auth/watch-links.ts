// Links that open one record's stream for whoever has them, for a short time, as the caller whom they were shown to.
// They are encrypted, as they hold that caller's claims.
import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import { ANONYMOUS, type Caller } from "../../core/model/auth.js";
import { hasWatchLinks, WATCH_PATH } from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import { keepMeta } from "../../store/format.js";
import type { Actor } from "../engine/call.js";
import type { Engine } from "../engine/engine.js";
import { statusesOf } from "./statuses.js";

export interface Watching {
  readonly caller: Caller;
  readonly version: string;
  readonly operation: Operation;
  readonly id: Id;
}

type Claim = [caller: Caller, version: string, resource: string, id: Id, until: number];

const CIPHER = "aes-256-gcm";
const [NONCE, TAG] = [12, 16];

export class WatchLinks {
  readonly #engine: Engine;
  readonly #keys: readonly [cipher: Buffer, nonces: Buffer];

  private constructor(engine: Engine, secret: Buffer) {
    this.#engine = engine;
    this.#keys = [secret.subarray(0, 32), secret.subarray(32)];
  }

  /** The database has the key, so that nodes share it. Nothing, for a spec without links. */
  static async open(engine: Engine): Promise<WatchLinks | undefined> {
    if (!hasWatchLinks(engine.model)) return undefined;
    const secret = await keepMeta(engine.database, "link key", randomBytes(64).toString("base64"));
    return new WatchLinks(engine, Buffer.from(secret, "base64"));
  }

  /** From the service's root. It stays the same for a while, as its record's ETag should. */
  create({ caller, version, pass }: Actor, { name }: Resource, id: Id, now: number): string | undefined {
    const {
      auth,
      endpoints,
      limits: { links },
    } = this.#engine.model;
    const watch = `${name}.watch`;
    const isOpen = (): boolean =>
      auth.public?.operations.has(watch) === true ||
      endpoints.routes.some((route) => route.operation.id === watch && route.public);
    // What `allow` says is asked when the link is used.
    if (pass?.operations?.has(watch) === false || (caller.id === ANONYMOUS && !isOpen())) return undefined;
    const claim = JSON.stringify([
      caller,
      version,
      name,
      id,
      now - (now % Math.ceil(links / 5)) + links,
    ] satisfies Claim);
    const nonce = createHmac("sha256", this.#keys[1]).update(claim).digest().subarray(0, NONCE);
    const cipher = createCipheriv(CIPHER, this.#keys[0], nonce);
    const sealed = [nonce, cipher.update(claim), cipher.final(), cipher.getAuthTag()];
    return `${WATCH_PATH}?token=${Buffer.concat(sealed).toString("base64url")}`;
  }

  #read(token: string): Claim | undefined {
    try {
      const bytes = Buffer.from(token, "base64url");
      const decipher = createDecipheriv(CIPHER, this.#keys[0], bytes.subarray(0, NONCE), {
        authTagLength: TAG,
      });
      decipher.setAuthTag(bytes.subarray(-TAG));
      return JSON.parse(
        Buffer.concat([decipher.update(bytes.subarray(NONCE, -TAG)), decipher.final()]).toString(),
      ) as Claim;
    } catch {
      return undefined;
    }
  }

  /** One answer for all that can be wrong. */
  async follow(token: string): Promise<Watching> {
    const { model, clock } = this.#engine;
    const claim = this.#read(token);
    const operation = claim && model.operations.get(`${claim[2]}.watch`);
    if (claim !== undefined && operation?.kind === "watch") {
      const [caller, version, , id, until] = claim;
      const isLive =
        until > clock.now(caller.tenant) && (await statusesOf(this.#engine).of(caller.tenant)) === "active";
      if (isLive) return { caller, version, operation, id };
    }
    throw new Refusal("not_found", "This link has expired.");
  }
}
