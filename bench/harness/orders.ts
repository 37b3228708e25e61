// The data and the requests, the same for every server.
import assert from "node:assert/strict";
import { settings } from "./settings.js";

export const ORDERS = settings.orders;
const CUSTOMERS = 100;
const DETAILS = { note: "Leave it at the door", tags: ["gift", "web"], metadata: { cart: "c_1" } };

/** A `flat` server takes lists and maps as JSON text, and updates with PUT. */
const detailsFor = ({ flat }) =>
  flat
    ? { ...DETAILS, tags: JSON.stringify(DETAILS.tags), metadata: JSON.stringify(DETAILS.metadata) }
    : DETAILS;

export async function inParallel(count, task) {
  const results = [];
  let next = 0;
  const work = async () => {
    for (let index = next++; index < count; index = next++) results[index] = await task(index);
  };
  await Promise.all(Array.from({ length: 64 }, work));
  return results;
}

/** Adds customers and orders through the API, and checks that they read back. */
export async function fill(server, count = ORDERS) {
  const create = async (path, body) => String((await server.call("POST", path, body)).id);
  const customers = await inParallel(CUSTOMERS, (at) =>
    create("/v1/customers", { email: `c${at}@example.com` }),
  );
  const order = (at) => ({ customer: customers[at % CUSTOMERS], amount: at + 1, ...detailsFor(server) });
  const orders = await inParallel(count, (at) => create("/v1/orders", order(at)));

  const read = await server.call("GET", `/v1/orders/${orders[7]}`);
  read.customer = String(read.customer);
  assert.deepEqual(read, { ...read, ...order(7), status: "pending", currency: "usd", refunded: 0 });
  assert.equal(Object.keys(read).length, 13);
  const page = await server.call("GET", "/v1/orders?limit=20");
  assert.equal((page.data ?? page).length, 20);
  return { ...server, customers, orders };
}

/** Creating comes last, so that the others see the table as it was filled. */
export function requestsFor(server, { amount = "amount", details = detailsFor(server) as object } = {}) {
  const expected = `"${amount}":`;
  return {
    get: { path: "/v1/orders/@value", values: server.orders, expected },
    list: { path: "/v1/orders?limit=20", expected },
    update: {
      method: server.flat ? "PUT" : "PATCH",
      path: "/v1/orders/@value",
      body: '{"note":"Ring @amount times"}',
      values: server.orders,
      expected: '"note":"Ring ',
    },
    create: {
      method: "POST",
      path: "/v1/orders",
      body: `{"customer":${server.flat ? "@value" : '"@value"'},"${amount}":@amount,${JSON.stringify(details).slice(1)}`,
      values: server.customers,
      expected,
    },
  };
}
