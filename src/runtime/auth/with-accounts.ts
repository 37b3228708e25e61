// What accounts add to authentication: cookies, the directory, and the choice of a tenant.
import { DIRECTORY, type AccountScheme } from "../../core/model/accounts.js";
import { admits, ANONYMOUS, isPublic, unnamedCaller, type Auth } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Door, Identity, Presented } from "../../core/model/scheme.js";
import { checkSite, readCookie } from "./cookies.js";
import { findCredential } from "./credentials.js";
import type { People } from "./people.js";
import type { Placement } from "./placement.js";

/** A route, or routes of which the request has yet to choose one. */
export type Way = Door | { readonly entries: readonly Door[] };

export type Authenticate = (presented: Presented, way?: Way) => Promise<Identity>;

export const ANY_ROUTE: Door = {};

const STRANGER: Identity = { caller: { id: ANONYMOUS, tenant: DIRECTORY, roles: [], claims: {} } };

function isSafe({ request: { method } }: Presented, { operation }: Door): boolean {
  return operation === undefined ? method === "GET" || method === "HEAD" : operation.writes !== true;
}

export function withAccounts(
  auth: Auth,
  scheme: AccountScheme,
  people: People,
  placement: Placement,
  identify: Authenticate,
): Authenticate {
  const { cookie } = scheme;
  const readsQuery = auth.schemes.some(({ query }) => query !== undefined);

  /** A cookie counts only where no credential was sent on purpose. */
  async function findByCookie(presented: Presented, doors: readonly Door[]): Promise<Identity | undefined> {
    const credential = cookie && readCookie(cookie, presented);
    if (credential === undefined || !doors.some((door) => admits(door, scheme))) return undefined;
    const { headers } = presented.request;
    const query = readsQuery ? new Map(new URLSearchParams(presented.query)) : undefined;
    if (auth.schemes.some((one) => findCredential(one, headers, query) !== undefined)) return undefined;
    return await people.find(credential.digest);
  }

  /** Someone whose session has ended must be able to log in again, so what does not work is passed over. */
  async function enterOpenly(presented: Presented, door: Door): Promise<Identity> {
    // That is how a browser comes back from a provider.
    if (presented.request.method === "GET") return STRANGER;
    // Or another site could log the browser in to an account of its choosing.
    if (cookie !== undefined) checkSite(auth, presented);
    const sent = findCredential(scheme, presented.request.headers, undefined);
    return (await (sent ? people.find(sent.digest) : findByCookie(presented, [door]))) ?? STRANGER;
  }

  async function enter(presented: Presented, door: Door): Promise<Identity> {
    const browser = cookie && (await findByCookie(presented, [door]));
    if (browser !== undefined && !isSafe(presented, door)) checkSite(auth, presented);
    const identity = browser ?? (await identify(presented, door));
    const placed = await placement.place(presented, door, identity);
    if (!(placed instanceof Refusal)) return placed;
    // A person may do what a stranger may, but what they meant for one tenant must not go to another.
    const caller = unnamedCaller(auth);
    const meansPublic =
      placed.code === "forbidden" && (placement.named(presented, door) ?? caller.tenant) === caller.tenant;
    if (identity.pass?.session !== undefined && isPublic(auth, door) && meansPublic) return { caller };
    throw placed;
  }

  async function enterChoice(
    presented: Presented,
    way: { readonly entries: readonly Door[] },
  ): Promise<Identity> {
    const { entries } = way;
    const [first = ANY_ROUTE] = entries;
    if (entries.every(({ operation }) => operation?.realm === "open"))
      return await enterOpenly(presented, first);
    const identity = (await findByCookie(presented, entries)) ?? (await identify(presented, way));
    return await placement.placeForChoice(presented, entries, identity);
  }

  return (presented, way = presented.route ?? ANY_ROUTE) => {
    if ("entries" in way) return enterChoice(presented, way);
    return way.operation?.realm === "open" ? enterOpenly(presented, way) : enter(presented, way);
  };
}
