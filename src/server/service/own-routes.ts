import type { Engine } from "../../runtime/engine/engine.js";
import type { HandlerParts } from "../http/handler.js";
import { headerOf, type Exchange, type WireReply } from "../http/message.js";
import { json } from "../http/own.js";
import { Refusal } from "../../core/model/errors.js";
import type { JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { quote } from "../../core/values/text.js";
import { readPairs } from "../../core/wire/pairs.js";
import { Health } from "./health.js";

/** Always 200, because restarting the process would bring back neither a database nor a receiver. */
async function reportHealth(health: Health): Promise<WireReply> {
  const ages = await health.readAges().catch(() => undefined);
  if (ages === undefined) return json(200, { status: "degraded" });
  return json(200, {
    status: "ok",
    backlog_age_seconds: { deliveries: ages.deliveries / 1000, timers: ages.timers / 1000 },
  });
}

/** Each version's document is made when it is first asked for. */
function createOpenApiRoute(model: Model): (exchange: Exchange) => Promise<WireReply> {
  const { all, current, header } = model.versions;
  const documents = new Map<string, JsonObject>();
  return async ({ query, request }) => {
    const name =
      readPairs(query).find(([key]) => key === "version")?.[1] ??
      (header && headerOf(request, header)) ??
      current.name;
    if (!all.has(name)) {
      const choices = model.versions.declared
        ? `It can be: ${[...all.keys()].join(", ")}.`
        : "The service has only one.";
      throw new Refusal("unknown_version", `There is no version ${quote(name)}. ${choices}`);
    }
    const { createOpenApi } = await import("../../tools/openapi/document.js");
    const document = documents.get(name) ?? createOpenApi(model, name);
    documents.set(name, document);
    return json(200, { ...document, servers: [{ url: request.prefix ?? "/" }] });
  };
}

/** The routes that every service has, outside its base. */
export function createOwnRoutes(
  engine: Engine,
  health = new Health(engine.database.reader),
): HandlerParts["ownRoutes"] {
  return new Map([
    ["/_health", (): Promise<WireReply> => reportHealth(health)],
    ["/_ready", (): Promise<WireReply> => health.checkReady().then(() => json(200, { status: "ready" }))],
    ["/_openapi.json", createOpenApiRoute(engine.model)],
  ]);
}
