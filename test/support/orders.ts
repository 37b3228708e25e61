import { example } from "./files.js";
import { serve } from "./service.js";

/** The orders example with one customer, and a way to order. */
export async function serveOrders(options = {}) {
  const served = await serve(example("orders"), options);
  const customer = await served.api.create("/v1/customers", { email: "ada@example.com", name: "Ada" });
  const order = (fields = {}) =>
    served.api.create("/v1/orders", { customer: customer.id, amount: 1000, ...fields });
  return { ...served, customer, order };
}
