import type { Readable } from "node:stream";
import { addServiceRoutes, type FastifyInstance, type FastifyPluginAsync } from "../http/fastify.js";
import type { Handler } from "../http/message.js";
import { SetupError } from "../../core/model/errors.js";
import { underPrefix } from "./prefix.js";

/**
 * A Fastify plugin that gives a service every request for which the app has no route. It does not close the service.
 *
 * @example
 * await app.register(fastifyPlugin(service), { prefix: "/api" });
 */
export function fastifyPlugin(service: { readonly handle: Handler }): FastifyPluginAsync {
  return async (app: FastifyInstance): Promise<void> => {
    if (/[:*]|\/$/.test(app.prefix))
      throw new SetupError(
        `The prefix "${app.prefix}" must be a fixed path that does not end in "/", such as /api.`,
      );
    const handle = underPrefix(service.handle, app.prefix);
    const streams = new Set<Readable>();
    addServiceRoutes(app, async (request) => {
      const reply = await handle(request);
      const { stream } = reply;
      if (stream !== undefined) streams.add(stream.once("close", () => streams.delete(stream)));
      return reply;
    });
    // Fastify waits for every reply to end, and an event stream never would.
    app.addHook("preClose", async () => {
      for (const stream of streams) stream.destroy();
    });
  };
}
