// The orders routes as one would write them with Fastify: `node by-hand.js DATABASE PORT KEY`.
// It has the same duties as the spec: keys, tenants, a rate limit, validation, an event per write and a log.
import { hash, randomUUID } from "node:crypto";
import Fastify from "fastify";
import pino from "pino";

const [database, port, secret] = process.argv.slice(2);
const driver = database.startsWith("postgres://") ? "./by-hand-postgres.js" : "./by-hand-sqlite.js";
const store = await (await import(driver)).openStore(database);

const RATE = { requests: 6_000_000, per: 60_000 };
// Keys are stored, and trusted for a second, so that revoking one takes effect as soon as it does in Ninefold.
const TRUSTED_MS = 1000;
const keys = new Map();
await store.addKey(hash("sha256", secret), "bench");
const log = pino(pino.destination({ dest: 2, sync: false, minLength: 8192 }));
const app = Fastify({ genReqId: () => randomUUID(), ajv: { customOptions: { removeAdditional: false } } });

const createId = (prefix) => prefix + Date.now().toString(36) + randomUUID().slice(-17).replace("-", "");
const refuse = (reply, status, code) => reply.code(status).send({ status, code });
const toTime = (time) => (time === null ? null : new Date(time).toISOString());
const show = (row) => ({
  id: row.id,
  customer: row.customer,
  amount: row.amount,
  currency: row.currency,
  note: row.note,
  tags: JSON.parse(row.tags),
  metadata: JSON.parse(row.metadata),
  refunded: row.refunded,
  tracking: row.tracking,
  paid_at: toTime(row.paid_at),
  status: row.status,
  created_at: toTime(row.created_at),
  updated_at: toTime(row.updated_at),
});
const toText = (value) => (value === undefined ? null : JSON.stringify(value));
const toEvent = (type, order) => [
  createId("evt_"),
  order.tenant,
  type,
  JSON.stringify(order),
  order.updated_at,
];

async function loadKey(digest) {
  const stored = await store.findKey(digest);
  if (stored === undefined) return undefined;
  const key = keys.get(digest) ?? { tenant: stored.tenant, used: 0, endsAt: 0, trustedUntil: 0 };
  key.trustedUntil = Date.now() + TRUSTED_MS;
  keys.set(digest, key);
  return key;
}

function admit(key, request, reply, done) {
  if (key === undefined) return void refuse(reply, 401, "unauthenticated");
  const now = Date.now();
  if (now >= key.endsAt) Object.assign(key, { used: 0, endsAt: now + RATE.per });
  if (++key.used > RATE.requests) return void refuse(reply, 429, "rate_limited");
  reply.header(
    "ratelimit",
    `"overall";r=${RATE.requests - key.used};t=${Math.ceil((key.endsAt - now) / 1000)}`,
  );
  request.tenant = key.tenant;
  done();
}

app.decorateRequest("tenant", "");
app.addHook("onRequest", (request, reply, done) => {
  reply.header("request-id", request.id);
  const digest = hash("sha256", request.headers.authorization?.slice("Bearer ".length) ?? "");
  const key = keys.get(digest);
  if (key?.trustedUntil > Date.now()) admit(key, request, reply, done);
  else loadKey(digest).then((loaded) => admit(loaded, request, reply, done), done);
});
app.addHook("onResponse", ({ id, method, url, tenant }, { statusCode, elapsedTime }, done) => {
  log.info({ id, method, url, tenant, status: statusCode, milliseconds: elapsedTime }, "request");
  done();
});

const object = (properties, required = []) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});
const text = { type: "string" };
const writable = {
  amount: { type: "integer", minimum: 1 },
  currency: { enum: ["usd", "eur", "gbp"] },
  note: { type: "string", maxLength: 500 },
  tags: { type: "array", items: text, maxItems: 50 },
  metadata: { type: "object", additionalProperties: text },
};

app.post(
  "/v1/customers",
  { schema: { body: object({ email: { ...text, format: "email" } }, ["email"]) } },
  async (request, reply) => {
    const customer = { id: createId("cus_"), tenant: request.tenant, email: request.body.email };
    await store.addCustomer(customer);
    return reply.code(201).send(customer);
  },
);

app.post(
  "/v1/orders",
  { schema: { body: object({ customer: text, ...writable }, ["customer", "amount"]) } },
  async ({ body, tenant }, reply) => {
    const now = Date.now();
    const order = {
      id: createId("ord_"),
      tenant,
      customer: body.customer,
      amount: body.amount,
      currency: body.currency ?? "usd",
      note: body.note ?? null,
      tags: toText(body.tags),
      metadata: toText(body.metadata),
      refunded: 0,
      tracking: null,
      paid_at: null,
      status: "pending",
      created_at: now,
      updated_at: now,
    };
    if (!(await store.addOrder(order, toEvent("order.created", order))))
      return refuse(reply, 422, "validation_failed");
    reply.code(201).header("location", `/v1/orders/${order.id}`);
    return show(order);
  },
);

app.get("/v1/orders/:id", async ({ tenant, params }, reply) => {
  const order = await store.findOrder(tenant, params.id);
  return order === undefined ? refuse(reply, 404, "not_found") : show(order);
});

const page = object({
  limit: { type: "integer", minimum: 1, maximum: 100, default: 20 },
  cursor: { type: "integer", default: Number.MAX_SAFE_INTEGER },
});
app.get("/v1/orders", { schema: { querystring: page } }, async ({ tenant, query: { cursor, limit } }) => {
  const rows = await store.listOrders(tenant, cursor, limit + 1);
  const more = rows.length > limit;
  return {
    data: rows.slice(0, limit).map(show),
    has_more: more,
    next_cursor: more ? String(rows[limit - 1].seq) : null,
  };
});

app.patch(
  "/v1/orders/:id",
  { schema: { body: object(writable) } },
  async ({ tenant, params, body }, reply) => {
    const changes = { ...body, updated_at: Date.now() };
    for (const name of ["tags", "metadata"]) if (name in body) changes[name] = toText(body[name]);
    const order = await store.changePending(tenant, params.id, changes, (next) =>
      toEvent("order.updated", next),
    );
    if (order !== undefined) return show(order);
    const exists = await store.findOrder(tenant, params.id);
    return exists ? refuse(reply, 409, "invalid_state") : refuse(reply, 404, "not_found");
  },
);

await app.listen({ host: "127.0.0.1", port: Number(port) });
