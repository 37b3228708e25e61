import { onTestFinished } from "vitest";
import type { Observation } from "../../src/index.js";
import { connectSandbox } from "../../src/testing/sandbox/client.js";
import { Sandbox } from "../../src/testing/sandbox/sandbox.js";
import { listen } from "../../src/server/service/server.js";
import { client } from "./client.js";
import { freshDatabase } from "./database.js";
import { example } from "./files.js";
import { compile } from "./service.js";

/** A sandbox on loopback until the test ends. `db: undefined` makes its data throwaway. */
export async function openSandbox(spec = example("orders"), { file, ...options }: any = {}) {
  const db = "db" in options ? options.db : await freshDatabase();
  const observed: Observation[] = [];
  const sandbox = await Sandbox.open(compile(spec, file), {
    observe: (one) => void observed.push(one),
    ...options,
    db,
  });
  const server = await listen(sandbox.handle);
  let stopping: Promise<void> | undefined;
  const stop = () =>
    (stopping ??= Promise.all([sandbox.interrupt(), server.close()]).then(() => sandbox.close()));
  onTestFinished(stop);
  const { url } = server;

  /** A fresh tenant, with `api` to call as it and `control` for its sandbox routes. */
  async function tenant(key = {}) {
    const made = await connectSandbox(url, options).createTenant(key);
    const api = client(url, made.headers);
    let customer;
    /** For the orders example. */
    async function order(fields = {}) {
      customer ??= await api.create("/v1/customers", { email: "ada@example.com" });
      return api.create("/v1/orders", { customer: customer.id, amount: 1000, ...fields });
    }
    const statusOf = async ({ id }) => (await api.get(`/v1/orders/${id}`)).body.status;
    return Object.assign(made, {
      api,
      order,
      statusOf,
      control: client(`${url}/_sandbox/tenants/${made.id}`),
    });
  }
  const faults = () => observed.flatMap((one) => (one.kind === "fault" ? [String(one.error)] : []));
  return { sandbox, url, db, control: client(`${url}/_sandbox`), tenant, observed, faults, stop };
}
