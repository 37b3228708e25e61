// Files in requests: their bytes, and what stands for one that is stored.
import type { JsonObject } from "../../core/model/json.js";
import { prose, type Schema } from "../../core/model/schema.js";
import type { FileType } from "../../core/model/value.js";
import { formatSize } from "../../core/values/units.js";
import type { Transfer } from "../../core/wire/files.js";
import { distinct } from "./schema.js";

export const OCTETS = "application/octet-stream";

/** OpenAPI 3.1 knows bytes by `contentMediaType`, and most generators by `format`. */
export const BYTES: Schema = { type: "string", format: "binary", contentMediaType: OCTETS };

/** The member of a schema of bytes that lists the types that it takes, if it does not take all. */
const ACCEPT = "x-ninefold-accept";

export function uploadSchema({ maxSize, accept }: FileType): Schema {
  const types = accept && `Of the type ${accept.map((one) => `\`${one}\``).join(" or ")}.`;
  return { ...BYTES, description: prose(`At most ${formatSize(maxSize)}.`, types), [ACCEPT]: accept };
}

/** `shown` is the schema of a file in a reply. */
export function keptSchema(shown: Schema): Schema {
  const description = "A file that the field has already, as a reply showed it. It stays.";
  return { ...shown, required: ["name", "sha256"], description };
}

export function holdsBytes(schema: Schema): boolean {
  const { contentMediaType, items, anyOf = [], properties = {} } = schema;
  const parts = [...anyOf, ...Object.values(properties), ...(items ? [items] : [])];
  return contentMediaType !== undefined || parts.some(holdsBytes);
}

/** Of a member of a form that holds bytes. A file inside an object is a part with brackets in its name. */
export function encodeBytes({ items, ...own }: Schema): JsonObject {
  const { anyOf: ways = [items ?? own] } = items ?? own;
  const bytes = ways.find(({ contentMediaType }) => contentMediaType !== undefined);
  if (bytes === undefined) return { style: "deepObject", explode: true };
  const accept = bytes[ACCEPT] as readonly string[] | undefined;
  const kept = ways.length > 1 ? ["application/json"] : [];
  return { contentType: distinct([...(accept ?? [OCTETS]), ...kept]).join(", ") };
}

export function describeUpload({ type }: Transfer): JsonObject {
  const { accept = [OCTETS, "*/*"] } = type;
  const content = accept.map((mediaType) => [mediaType, { schema: uploadSchema(type) }] as const);
  return { required: true, content: Object.fromEntries(content) };
}
