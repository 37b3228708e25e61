import pg from "pg";
import { ORDER_COLUMNS, tables } from "./tables.js";

pg.types.setTypeParser(pg.types.builtins.INT8, Number);

const INSERT_ORDER = `INSERT INTO orders (${ORDER_COLUMNS.join()}) SELECT ${ORDER_COLUMNS.map((_, at) => `$${at + 1}`).join()}
  WHERE EXISTS (SELECT 1 FROM customers WHERE tenant = $2 AND id = $3)`;
const INSERT_EVENT = "INSERT INTO events (id, tenant, type, data, created_at) VALUES ($1, $2, $3, $4, $5)";

export async function openStore(url) {
  const pool = new pg.Pool({ connectionString: url });
  await pool.query(tables("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"));

  // Named statements are planned once for each connection.
  const names = new Map();
  const run = (client, text, values) =>
    client.query({ name: names.get(text) ?? names.set(text, `s${names.size}`).get(text), text, values });

  async function write(work) {
    const client = await pool.connect();
    try {
      await client.query("BEGIN");
      const result = await work(client);
      await client.query("COMMIT");
      return result;
    } catch (error) {
      await client.query("ROLLBACK");
      throw error;
    } finally {
      client.release();
    }
  }

  return {
    addKey: (...values) => run(pool, "INSERT INTO keys VALUES ($1, $2)", values),
    findKey: async (digest) => (await run(pool, "SELECT tenant FROM keys WHERE hash = $1", [digest])).rows[0],
    findOrder: async (...values) =>
      (await run(pool, "SELECT * FROM orders WHERE tenant = $1 AND id = $2", values)).rows[0],
    listOrders: async (...values) =>
      (
        await run(
          pool,
          "SELECT * FROM orders WHERE tenant = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3",
          values,
        )
      ).rows,
    addCustomer: ({ id, tenant, email }) =>
      run(pool, "INSERT INTO customers VALUES ($1, $2, $3)", [id, tenant, email]),
    addOrder: (order, event) =>
      write(async (client) => {
        const { rowCount } = await run(
          client,
          INSERT_ORDER,
          ORDER_COLUMNS.map((name) => order[name]),
        );
        if (rowCount === 1) await run(client, INSERT_EVENT, event);
        return rowCount === 1;
      }),
    changePending: (tenant, id, changes, toEvent) =>
      write(async (client) => {
        const assignments = Object.keys(changes).map((name, at) => `${name} = $${at + 3}`);
        const text = `UPDATE orders SET ${assignments.join()} WHERE tenant = $1 AND id = $2 AND status = 'pending' RETURNING *`;
        const [order] = (await run(client, text, [tenant, id, ...Object.values(changes)])).rows;
        if (order !== undefined) await run(client, INSERT_EVENT, toEvent(order));
        return order;
      }),
  };
}
