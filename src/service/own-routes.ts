import type { Engine } from "../engine/engine.js";
import type { HandlerParts } from "../http/handler.js";
import type { WireReply } from "../http/message.js";
import type { Json } from "../model/json.js";
import { Health } from "./health.js";

function json(body: Json): WireReply {
  return {
    status: 200,
    headers: { "content-type": "application/json", "cache-control": "no-store" },
    body: JSON.stringify(body),
  };
}

/** Always 200, because restarting the process would bring back neither a database nor a receiver. */
async function reportHealth(health: Health): Promise<WireReply> {
  const ages = await health.readAges().catch(() => undefined);
  if (ages === undefined) return json({ status: "degraded" });
  return json({
    status: "ok",
    backlog_age_seconds: { deliveries: ages.deliveries / 1000, timers: ages.timers / 1000 },
  });
}

/** The routes that every service has, outside its base. */
export function createOwnRoutes(
  engine: Engine,
  health = new Health(engine.database.reader),
): HandlerParts["ownRoutes"] {
  return new Map([
    ["/_health", (): Promise<WireReply> => reportHealth(health)],
    ["/_ready", (): Promise<WireReply> => health.checkReady().then(() => json({ status: "ready" }))],
  ]);
}
