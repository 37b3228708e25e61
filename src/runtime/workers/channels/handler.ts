// A call of one of the spec's handlers.
import { runHandler } from "../../code/handlers.js";
import { SpecFault } from "../../../core/model/errors.js";
import type { Values } from "../../../core/model/value.js";
import { NO_EVENT, skip, type Channel, type Result } from "../courier.js";

export const handler: Channel = {
  retries: ({ code }, name) => code?.handlers.get(name)?.retries,
  async send({ engine, work }, { destination, attempts }, event): Promise<Result> {
    const name = destination as string;
    if (event === undefined) return NO_EVENT;
    if (work.model.code?.handlers.has(name) !== true) return skip("failed", "the spec has no such handler");
    try {
      await runHandler(engine, name, work.tenant, event, (attempts as Values[]).length + 1);
      return { outcome: "delivered" };
    } catch (error) {
      // Tenants read the delivery log, so the code's stack goes only to the operator's.
      if (error instanceof SpecFault) return { outcome: "retry", error: "the handler failed" };
      throw error;
    }
  },
};
