import { importOpenApi } from "../../../src/tools/import/import.js";
import { serve } from "../../support/service.js";

export const [string, integer] = [{ type: "string" }, { type: "integer" }];
export const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
export const list = (items) => ({ type: "array", items });
export const object = (properties, required: string[] = [], more = {}) => ({
  type: "object",
  properties,
  required,
  ...more,
});
export const query = (name, schema, more = {}) => ({ name, in: "query", schema, ...more });
export const content = (schema) => ({ content: { "application/json": { schema } } });

/** An operation that answers `status` with `reply`, and takes `body`. */
export const op = (status, reply?, body?, more = {}) => ({
  requestBody: body && content(body),
  responses: { [status]: { description: "", ...(reply && content(reply)) } },
  ...more,
});

export const openapi = (paths, schemas = {}, more = {}) =>
  JSON.stringify({
    openapi: "3.0.3",
    info: { title: "Test", version: "1" },
    paths,
    components: { schemas },
    ...more,
  });

/** `/things`, with the four usual operations. */
export const things = (reply, body = reply) => ({
  "/things": { post: op(201, reply, body), get: op(200, list(reply)) },
  "/things/{id}": { get: op(200, reply), patch: op(200, reply, body) },
});

export async function serveImported(text) {
  const imported = importOpenApi(text);
  return { ...imported, ...(await serve(imported.spec)) };
}
