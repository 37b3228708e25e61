// Large replies and large records.
import { ALLOWED, REFUSED } from "./noisy.js";

const listIds = (prefix, count) =>
  `'${JSON.stringify(Array.from({ length: count }, (_, at) => prefix + at))}'`;
const depth = (levels) => `expand=${Array.from({ length: levels }, () => "related").join(".")}`;

const expand = {
  spec: `
resources:
  item:
    id: { kind: client }
    fields: { related: { type: array, items: { type: ref, to: item } } }
endpoints: { routes: { GET /items: item.list, "GET /items/{id}": item.get } }
limits: { timeout: 2s }`,
  async fill({ insert }) {
    await insert("item", 35, "b", { related: listIds("b", 35) });
    await insert("item", 100, "a", { related: listIds("a", 100) });
  },
  cases: {
    "100 records that list each other, four deep": {
      noise: (noisy) =>
        noisy.repeat(2, (at) =>
          noisy.send("GET", at % 2 ? `/items?limit=100&${depth(3)}` : `/items/a0?${depth(4)}`, {
            expect: REFUSED,
          }),
        ),
    },
    "the most that is allowed, 44,000 records in 14 MB": {
      noise: (noisy) => noisy.repeat(2, () => noisy.send("GET", `/items/b0?${depth(3)}`)),
    },
  },
};

/** Sets one of an order's pieces of 250 kB. Sixteen fit in a record. */
export const setPiece = (noisy, order, piece, letter = "x") =>
  noisy.send("PATCH", `/orders/${order}`, {
    body: { metadata: { [`piece${piece}`]: letter.repeat(250_000) } },
    expect: piece < 16 ? ALLOWED : REFUSED,
  });

export async function createOrder(noisy) {
  const { id: customer } = await noisy.ask("POST", "/customers", {
    email: `${crypto.randomUUID()}@example.com`,
  });
  return (await noisy.ask("POST", "/orders", { customer, amount: 1 })).id;
}

const records = {
  cases: {
    "30 patches of 250 kB and 10 slow webhooks, then 10 patches at the limit": {
      prepare: createOrder,
      async noise(noisy, { receiver }, order) {
        for (let at = 0; at < 20; at++) await setPiece(noisy, order, at);
        for (let at = 0; at < 10; at++)
          await noisy.send("POST", "/webhooks", {
            body: { url: `${receiver.url}/slow/${at}`, events: ["*"] },
          });
        for (let at = 20; at < 30; at++) await setPiece(noisy, order, at);
        for (let at = 0; at < 10; at++) await setPiece(noisy, order, at, "y");
      },
    },
    "a restart with that backlog, and pages of those events": {
      prepare: (_, stage) => stage.restart({ warm: false }),
      async noise(noisy, { receiver }) {
        const before = receiver.taken;
        await noisy.repeat(2, () => noisy.send("GET", "/events?limit=100"));
        noisy.notes.push(`${receiver.taken - before} webhooks`);
        noisy.check(receiver.taken > 0, "its webhooks never came");
      },
    },
  },
};

export const sizes = { expand, records };
