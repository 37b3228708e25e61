import Sqlite from "better-sqlite3";
import { ORDER_COLUMNS, tables } from "./tables.js";

export function openStore(file) {
  const db = new Sqlite(file);
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  db.exec(tables("INTEGER PRIMARY KEY"));

  const statements = new Map();
  const sql = (text) => statements.get(text) ?? statements.set(text, db.prepare(text)).get(text);
  const insertOrder = sql(
    `INSERT INTO orders (${ORDER_COLUMNS.join()}) VALUES (${ORDER_COLUMNS.map(() => "?").join()})`,
  );
  const insertEvent = sql("INSERT INTO events (id, tenant, type, data, created_at) VALUES (?, ?, ?, ?, ?)");
  const findOrder = sql("SELECT * FROM orders WHERE tenant = ? AND id = ?");

  // Group commit: the writes of one turn of the event loop share a sync, and are answered after it.
  let waiting = [];
  const runAll = db.transaction((jobs) => jobs.map(({ work }) => work()));
  function commit() {
    const jobs = waiting;
    waiting = [];
    try {
      runAll.immediate(jobs).forEach((result, index) => jobs[index].resolve(result));
    } catch (error) {
      for (const { reject } of jobs) reject(error);
    }
  }
  const write = (work) =>
    new Promise((resolve, reject) => {
      if (waiting.push({ work, resolve, reject }) === 1) setImmediate(commit);
    });

  return {
    addKey: (...values) => write(() => sql("INSERT INTO keys VALUES (?, ?)").run(values)),
    findKey: async (digest) => sql("SELECT tenant FROM keys WHERE hash = ?").get(digest),
    findOrder: (tenant, id) => findOrder.get(tenant, id),
    // With a bare parameter as its limit, SQLite would prepare the statement anew each time.
    listOrders: (tenant, before, limit) =>
      sql("SELECT * FROM orders WHERE tenant = ? AND seq < ? ORDER BY seq DESC LIMIT CAST(? AS INTEGER)").all(
        tenant,
        before,
        limit,
      ),
    addCustomer: (customer) =>
      write(() => sql("INSERT INTO customers VALUES (@id, @tenant, @email)").run(customer)),
    addOrder: (order, event) =>
      write(() => {
        if (!sql("SELECT 1 FROM customers WHERE tenant = ? AND id = ?").get(order.tenant, order.customer))
          return false;
        insertOrder.run(ORDER_COLUMNS.map((name) => order[name]));
        insertEvent.run(event);
        return true;
      }),
    changePending: (tenant, id, changes, toEvent) =>
      write(() => {
        const order = findOrder.get(tenant, id);
        if (order?.status !== "pending") return undefined;
        const assignments = Object.keys(changes).map((name) => `${name} = ?`);
        sql(`UPDATE orders SET ${assignments.join()} WHERE seq = ?`).run(Object.values(changes), order.seq);
        insertEvent.run(toEvent(Object.assign(order, changes)));
        return order;
      }),
  };
}
