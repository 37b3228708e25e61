// Puts a person or an operator in the tenant that their request names.
import { DIRECTORY } from "../../core/model/accounts.js";
import { ANONYMOUS, isCallerName, type Auth } from "../../core/model/auth.js";
import { namesTenant } from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import type { Door, Identity, Presented } from "../../core/model/scheme.js";
import { isDeleted, OPERATOR } from "../../core/model/tenants.js";
import { readStatus } from "../../store/tenants.js";
import type { Engine } from "../engine/engine.js";
import type { People } from "./people.js";
import { Recent } from "./recent.js";
import { statusesOf, type Statuses } from "./statuses.js";

function readHeader({ tenantHeader }: Auth, { request }: Presented): string | undefined {
  const value = tenantHeader && request.headers[tenantHeader.toLowerCase()];
  return typeof value === "string" && value !== "" ? value : undefined;
}

function readPath({ parameters }: Presented, door: Door): string | undefined {
  const parameter = door.parameters?.find((one) => one.in === "path" && namesTenant(one));
  return parameter && parameters?.get(parameter.name);
}

function notTheirs(): Refusal {
  return new Refusal("forbidden", "These credentials are not for this tenant.");
}

export class Placement {
  readonly #engine: Engine;
  readonly #auth: Auth;
  readonly #people: People | undefined;
  readonly #statuses: Statuses;
  readonly #existing = new Recent<true>();

  constructor(engine: Engine, people: People | undefined) {
    this.#engine = engine;
    this.#auth = engine.model.auth;
    this.#people = people;
    this.#statuses = statusesOf(engine);
  }

  /** Gives the refusal where they have no place. */
  async place(presented: Presented, door: Door, identity: Identity): Promise<Identity | Refusal> {
    const realm = door.operation?.realm;
    // A signature covers neither path nor header, so a signed message stays where its scheme put it.
    if (identity.receipt !== undefined || identity.caller.id === ANONYMOUS) return identity;
    if (realm !== undefined)
      return (realm === "operator" && (await this.#asOperator(identity, DIRECTORY))) || identity;
    const { operator, tenantHeader } = this.#auth;
    const [named, inHeader] = [this.named(presented, door), readHeader(this.#auth, presented)];
    const isPerson = identity.pass?.session !== undefined;
    // Someone whose credentials fix their tenant may name it too, but no other.
    const own = isPerson
      ? await this.#placePerson(identity, named)
      : (inHeader ?? identity.caller.tenant) === identity.caller.tenant
        ? identity
        : notTheirs();
    const visitor =
      operator !== undefined && named !== undefined && (await this.#isAway(own, named))
        ? await this.#asOperator(identity, named)
        : undefined;
    if ((isPerson || visitor !== undefined) && (inHeader ?? named) !== named)
      return new Refusal("malformed_request", `${tenantHeader} and the path name different tenants.`);
    if (visitor === undefined) return own;
    return (await this.#exists(visitor.caller.tenant))
      ? visitor
      : new Refusal("not_found", "There is no such tenant.", { parameter: tenantHeader });
  }

  /** The tenant that a request asks for, if it does. */
  named(presented: Presented, door: Door): string | undefined {
    return readPath(presented, door) ?? readHeader(this.#auth, presented);
  }

  /** Without its `scheme`, the identity is worked out again for the entry that is chosen. */
  async placeForChoice(
    presented: Presented,
    [first = {}]: readonly Door[],
    identity: Identity,
  ): Promise<Identity> {
    if (identity.receipt !== undefined) return identity;
    const placed = await this.place(presented, { ...first, operation: undefined }, identity);
    return { ...(placed instanceof Refusal ? identity : placed), scheme: undefined };
  }

  /** Whether they have no standing of their own there. An operator who is a member acts as one, while members can. */
  async #isAway(own: Identity | Refusal, named: string): Promise<boolean> {
    if (own instanceof Refusal || own.caller.tenant !== named) return true;
    return (await this.#statuses.of(named)) === "suspended";
  }

  async #exists(tenant: string): Promise<boolean> {
    const find = async (): Promise<true | undefined> =>
      (await readStatus(this.#engine.database.reader, tenant)) === undefined ? undefined : true;
    return (
      isCallerName(tenant) &&
      (await this.#existing.get(tenant, find)) === true &&
      !isDeleted(await this.#statuses.of(tenant))
    );
  }

  /** They keep their claims, and in a tenant the roles that they may bring. Of their pass, only its limits go with them. */
  async #asOperator({ caller, pass, version }: Identity, tenant: string): Promise<Identity | undefined> {
    const { operator } = this.#auth;
    if (operator === undefined) return undefined;
    const roles =
      pass?.session === undefined
        ? caller.tenant === operator.tenant && caller.roles
        : await this.#people?.rolesIn(operator.tenant, caller.id);
    if (!roles || !roles.includes(operator.role)) return undefined;
    if ((await this.#statuses.of(operator.tenant)) !== "active") return undefined;
    const brings = tenant === DIRECTORY ? undefined : operator.brings;
    const brought = roles.filter((role) => role === operator.role || (brings?.includes(role) ?? true));
    return {
      caller: { id: OPERATOR + caller.id, tenant, roles: brought, claims: caller.claims },
      version,
      pass: { operations: pass?.operations },
    };
  }

  async #placePerson(
    { caller: { id, claims }, pass }: Identity,
    named: string | undefined,
  ): Promise<Identity | Refusal> {
    const { tenantHeader } = this.#auth;
    const [tenant, another] = named === undefined ? ((await this.#people?.someTenantsOf(id)) ?? []) : [named];
    if (tenant === undefined) return new Refusal("forbidden", "This account is not a member of any tenant.");
    if (another !== undefined)
      return new Refusal(
        "malformed_request",
        `This account has several tenants. Name one in the header ${tenantHeader}.`,
        { parameter: tenantHeader },
      );
    const roles = isCallerName(tenant) ? await this.#people?.rolesIn(tenant, id) : undefined;
    return roles === undefined ? notTheirs() : { caller: { id, tenant, roles, claims }, pass };
  }
}
