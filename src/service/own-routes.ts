import type { Engine } from "../engine/engine.js";
import type { HandlerParts } from "../http/handler.js";
import type { WireReply } from "../http/message.js";
import type { Json } from "../model/json.js";
import { readMeta } from "../store/format.js";

function json(body: Json): WireReply {
  return {
    status: 200,
    headers: { "content-type": "application/json", "cache-control": "no-store" },
    body: JSON.stringify(body),
  };
}

/** The routes that every service has, outside its base. */
export function createOwnRoutes(engine: Engine): HandlerParts["ownRoutes"] {
  return new Map([
    ["/_health", (): Promise<WireReply> => Promise.resolve(json({ status: "ok" }))],
    [
      "/_ready",
      (): Promise<WireReply> =>
        readMeta(engine.database.reader, "format").then(() => json({ status: "ready" })),
    ],
  ]);
}
