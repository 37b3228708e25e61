// The hand-written server's tables. The index on status also serves a sweep for expired orders, so it needs no timers.
export const tables = (sequence) => `
  CREATE TABLE IF NOT EXISTS keys (hash TEXT PRIMARY KEY, tenant TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS customers (id TEXT PRIMARY KEY, tenant TEXT NOT NULL, email TEXT NOT NULL, UNIQUE (tenant, email));
  CREATE TABLE IF NOT EXISTS orders (
    seq ${sequence}, id TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, customer TEXT NOT NULL, amount BIGINT NOT NULL,
    currency TEXT NOT NULL, note TEXT, tags TEXT, metadata TEXT, refunded BIGINT NOT NULL, tracking TEXT, paid_at BIGINT,
    status TEXT NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL
  );
  CREATE INDEX IF NOT EXISTS orders_seq ON orders (tenant, seq);
  CREATE INDEX IF NOT EXISTS orders_customer ON orders (tenant, customer, created_at);
  CREATE INDEX IF NOT EXISTS orders_amount ON orders (tenant, amount);
  CREATE INDEX IF NOT EXISTS orders_status ON orders (tenant, status, created_at);
  CREATE TABLE IF NOT EXISTS events (
    seq ${sequence}, id TEXT NOT NULL UNIQUE, tenant TEXT NOT NULL, type TEXT NOT NULL, data TEXT NOT NULL, created_at BIGINT NOT NULL
  );
  CREATE INDEX IF NOT EXISTS events_seq ON events (tenant, seq);
`;

export const ORDER_COLUMNS =
  "id tenant customer amount currency note tags metadata refunded tracking paid_at status created_at updated_at".split(
    " ",
  );
