// Large tables: lists over them, and the children and referrers of one record.
import { runSql } from "../harness/databases.js";
import { inParallel } from "../harness/orders.js";
import { ALLOWED_IN_TIME, REFUSED } from "./noisy.js";

const LISTS = [
  { path: "/transfers?to=a7&kind=a&sort=-amount" },
  { path: "/transfers?amount[gte]=10" },
  { path: "/transfers", caller: "owner" },
];

const list = (noisy, at) => {
  const { path, caller } = LISTS[at % LISTS.length];
  return noisy.send("GET", path, { caller, expect: ALLOWED_IN_TIME });
};
const scan = (noisy) => noisy.send("GET", "/transfers?memo[contains]=nowhere", { expect: ALLOWED_IN_TIME });

const lists = {
  spec: `
resources:
  firm: { id: { kind: client }, fields: { owner: { type: string, required: true, filter: true } } }
  account: { id: { kind: client }, fields: { firm: { type: ref, to: firm, required: true } } }
  transfer:
    id: { kind: client }
    fields:
      to: { type: ref, to: account, required: true, filter: true }
      kind: { type: string, enum: [a, b], required: true, filter: true }
      amount: { type: integer, required: true, filter: true, sort: true }
      memo: { type: string, filter: true }
endpoints: { routes: { GET /transfers: transfer.list } }
auth: { allow: { transfer.list: "=caller.id == 'key_noisy' || self.to.firm.owner == caller.id" } }
limits: { timeout: 5s }`,
  async fill({ insert, addCallers }) {
    await addCallers(["owner"]);
    await insert("firm", 1000, "f", { owner: "CASE WHEN n = 7 THEN 'key_owner' ELSE 'other' || n END" });
    await insert("account", 1000, "a", { firm: "'f' || n" });
    // The account a7, which is the owner's, has three old transfers.
    await insert("transfer", 200_000, "t", {
      to: "'a' || CASE WHEN n < 3 THEN 7 ELSE 8 + n % 991 END",
      kind: "CASE WHEN n < 3 OR n % 2 = 0 THEN 'a' ELSE 'b' END",
      amount: "n * 7919 % 100000",
      memo: "'Invoice ' || n",
    });
  },
  cases: {
    "20 at once over 200,000 rows, with mixed filters, a range and a row rule": {
      noise: (noisy) => noisy.repeat(20, (at) => list(noisy, at)),
    },
    "300 of those at once": { noise: (noisy) => noisy.repeat(300, (at) => list(noisy, at)) },
    "300 at once that no index helps": { noise: (noisy) => noisy.repeat(300, () => scan(noisy)) },
  },
};

const family = {
  spec: `
resources:
  cart:
    id: { kind: client }
    fields:
      total: { type: integer, computed: "=self.lines.sum(line, line.amount * line.qty)" }
    children: { lines: { resource: line } }
  line:
    id: { kind: client }
    fields:
      cart: { type: ref, to: cart, required: true, onDelete: cascade, filter: true }
      amount: { type: integer, required: true }
      qty: { type: integer, required: true }
  pin: { id: { kind: client }, fields: { line: { type: ref, to: line, required: true } } }
  raise:
    fields: { cart: { type: ref, to: cart, required: true } }
    operations: { create: { effects: [{ update: =self.cart.lines, set: { amount: =item.amount + 1 } }] } }
  survey:
    fields: { cart: { type: ref, to: cart, required: true }, seen: { type: integer, readOnly: true } }
    operations: { create: { set: { seen: "=size(self.cart.lines.map(line, line.amount % 2))" } } }
endpoints:
  routes:
    GET /carts/{id}: cart.get
    DELETE /carts/{id}: cart.delete
    POST /raises: raise.create
    POST /surveys: survey.create`,
  async fill({ insert }) {
    await insert("cart", 3, "c");
    for (const [cart, count] of [100_000, 49_000, 9990].entries())
      await insert("line", count, `l${cart}_`, { cart: `'c${cart}'`, amount: "n", qty: 2 });
    await insert("pin", 1, "p", { line: "'l0_99999'" });
  },
  cases: {
    "a sum of products, an effect and a refused cascade over 100,000 children": {
      noise: (noisy) =>
        noisy.repeat(1, async () => {
          await noisy.send("GET", "/carts/c0");
          await noisy.send("POST", "/raises", { body: { cart: "c0" }, expect: REFUSED });
          await noisy.send("DELETE", "/carts/c0", { expect: REFUSED });
        }),
    },
    "the most that is allowed, writes that load 49,000 and change 9,990": {
      noise: (noisy) =>
        noisy.repeat(1, async () => {
          await noisy.send("POST", "/surveys", { body: { cart: "c1" } });
          await noisy.send("POST", "/raises", { body: { cart: "c2" } });
        }),
    },
  },
};

const cascade = {
  spec: `
resources:
  folder: { id: { kind: client }, children: { files: { resource: file } } }
  file:
    id: { kind: client }
    fields: { folder: { type: ref, to: folder, required: true, onDelete: cascade, filter: true } }
endpoints:
  routes:
    GET /folders/{id}: folder.get
    DELETE /folders/{id}: folder.delete
    GET /files: file.list
    GET /files/{id}: file.get`,
  async fill({ insert }) {
    await insert("folder", 2, "d");
    await insert("file", 1, "kept", { folder: "'d1'" });
    await insert("file", 100_000, "f", { folder: "'d0'" });
  },
  cases: {
    "a parent with 100,000 children is deleted": {
      async noise(noisy, { db }) {
        if ((await noisy.send("DELETE", "/folders/d0")) > 299) return;
        for (const path of ["/folders/d0", "/files/f0", "/files/f50000", "/files/f99999"])
          await noisy.send("GET", path, { expect: /404/ });
        const listsOnlyKept = async () =>
          (await noisy.ask("GET", "/files")).data.map(({ id }) => id).join() === "kept0";
        noisy.check(await listsOnlyKept(), "its children were still listed");
        await noisy.until(async () => (await runSql(db, "SELECT id FROM file LIMIT 2")).length < 2);
        noisy.check(await listsOnlyKept(), "another parent's child is gone");
        noisy.notes.push("all rows removed");
      },
    },
  },
};

const GROUPS = 60;

const arrays = {
  spec: `
resources:
  topic: { id: { kind: client } }
  label:
    id: { kind: client }
    fields: { topic: { type: ref, to: topic, required: true, onDelete: cascade } }
  post:
    id: { kind: client }
    fields: { labels: { type: array, items: { type: ref, to: label } } }
endpoints: { routes: { "DELETE /topics/{id}": topic.delete, "DELETE /labels/{id}": label.delete } }`,
  async fill({ insert }) {
    await insert("topic", GROUPS + 1, "t");
    await insert("label", GROUPS * 500, "l", { topic: "'t' || (n / 500)" });
    await insert("label", 100, "used", { topic: `'t${GROUPS}'` });
    await insert("post", 50_000, "p", {
      labels: `'["used' || (n % 50) || '","used' || (50 + n % 47) || '"]'`,
    });
  },
  cases: {
    "500 deletes beside 50,000 arrays of refs, by cascade and singly": {
      noise: (noisy) =>
        noisy.repeat(1, async (group) => {
          if (group % 2 === 0) await noisy.send("DELETE", `/topics/t${group}`);
          else await inParallel(500, (at) => noisy.send("DELETE", `/labels/l${group * 500 + at}`));
          return group + 1 < GROUPS;
        }),
    },
  },
};

export const relations = { lists, family, cascade, arrays };
