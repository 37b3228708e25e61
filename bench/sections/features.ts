// What an older API version and an idempotency key cost.
import { compare, judge } from "../harness/load.js";
import { fill, requestsFor } from "../harness/orders.js";
import { newFile, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

export async function features() {
  const server = await fill(await startNinefold(newFile()));
  // The older version has no tags, so neither side sends them.
  const details = { note: "Leave it at the door", metadata: { cart: "c_1" } };
  const [current, older] = [
    requestsFor(server, { details }),
    requestsFor(server, { details, amount: "total" }),
  ];
  const headers = { "orders-version": "2026-06-01" };
  for (const name of Object.keys(current).filter(settings.wants)) {
    const sides = [
      { name: "plain", server, request: current[name] },
      { name: "older version", server, request: { ...older[name], headers } },
    ];
    if (name === "create")
      sides.push({ name: "idempotency key", server, request: { ...current[name], idempotent: true } });
    const [, ...others] = await compare(name, sides);
    for (const [index, { ratio }] of others.entries()) {
      const cost = 100 * (1 - 1 / ratio);
      judge(`${sides[index + 1].name} costs ${name} at most 25%`, `${cost.toFixed(0)}%`, cost <= 25);
    }
  }
}
