// The keys that callers have made for themselves. Each has no more than its maker has now.
import {
  ACCOUNT,
  DIRECTORY,
  KEY,
  matchOperations,
  MEMBER,
  type KeyOrigin,
} from "../../core/model/accounts.js";
import { getOwn, isSame } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Resource } from "../../core/model/resource.js";
import type { Caller, KeyHolder } from "../../core/model/scheme.js";
import type { Values } from "../../core/model/value.js";
import { listEverywhere, peek } from "../../store/directory.js";
import { listKeysOf } from "../../store/keys.js";
import type { Engine } from "../engine/engine.js";
import { rolesOf } from "../engine/members.js";
import { recordUse } from "./last-use.js";
import { claimsOf } from "./people.js";
import { Recent } from "./recent.js";

interface Found {
  readonly holder: KeyHolder;
  readonly endsAt: number;
}

type Standing = Pick<Caller, "roles" | "claims">;

export class OwnKeys {
  readonly #engine: Engine;
  readonly #resource: Resource;
  readonly #recent = new Recent<Found>();

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#resource = mustGet(engine.model.resources, KEY);
    engine.onCommit(({ changes }) => {
      const matters = changes.some(
        ({ resource: { name }, before, changed }) =>
          before !== undefined &&
          (name === KEY || name === MEMBER || (name === ACCOUNT && changed.length > 0)),
      );
      if (matters) this.#recent.clear();
    });
  }

  knows(digest: string): boolean {
    return this.#recent.knows(digest);
  }

  async find(digest: string): Promise<KeyHolder | undefined> {
    const found = await this.#recent.get(digest, () => this.#load(digest));
    return found && found.endsAt > this.#engine.clock.now(found.holder.tenant) ? found.holder : undefined;
  }

  async #locate(field: string, digest: string): Promise<[tenant: string, key: Values] | undefined> {
    const { reader } = this.#engine.database;
    const [place] = await listEverywhere(reader, this.#resource, field, digest, 1);
    const key = place && (await peek(reader, this.#resource, place));
    return place && key && [place.tenant, key];
  }

  async #load(digest: string): Promise<Found | undefined> {
    const { model, clock } = this.#engine;
    const [tenant, key] =
      (await this.#locate("digest", digest)) ?? (await this.#locate("previous_digest", digest)) ?? [];
    if (tenant === undefined || key === undefined) return undefined;
    // It may have been rotated between the two reads.
    const until =
      key.digest === digest ? Infinity : key.previous_digest === digest ? (key.previous_until as number) : 0;
    const endsAt = Math.min(until, (key.expires_at ?? Infinity) as number);
    const [subject, origin] = [key.subject as string, key.origin as KeyOrigin];
    const maker =
      endsAt > clock.now(tenant) ? await this.#findMaker(tenant, subject, origin, rolesOf(key)) : undefined;
    if (maker === undefined) return undefined;
    recordUse(this.#engine, this.#resource, tenant, key);
    const { scheme, version } = origin;
    const operations = key.operations && matchOperations(model.operations.keys(), key.operations as string[]);
    const pass = {
      key: key.id as string,
      outgoing: key.digest !== digest,
      scheme,
      operations: operations || undefined,
    };
    const roles = rolesOf(key).filter((role) => maker.roles.includes(role));
    return { holder: { subject, tenant, roles, claims: maker.claims, scheme, version, pass }, endsAt };
  }

  /** Of someone who came with a token from elsewhere, no more is known than when they made it. */
  async #findMaker(
    tenant: string,
    id: string,
    { era, issued, claims }: KeyOrigin,
    roles: readonly string[],
  ): Promise<Standing | undefined> {
    const {
      database: { reader },
      model,
      clock,
    } = this.#engine;
    if (era !== undefined) {
      const [accounts, members] = [model.resources.get(ACCOUNT), model.resources.get(MEMBER)];
      const account = accounts && (await peek(reader, accounts, { tenant: DIRECTORY, id }));
      const member = members && (await peek(reader, members, { tenant, id }));
      return member && account?.era === era
        ? { roles: rolesOf(member), claims: claimsOf(account) }
        : undefined;
    }
    if (issued !== true) return { roles, claims };
    const working = (await listKeysOf(reader, tenant, id)).filter(
      ({ endsAt = Infinity }) => endsAt > clock.now(tenant),
    );
    if (working.length === 0) return undefined;
    const held = Object.entries(claims).filter(([name, value]) =>
      working.some((key) => isSame(getOwn(key.claims, name), value)),
    );
    return { roles: working.flatMap((key) => key.roles), claims: Object.fromEntries(held) };
  }
}
