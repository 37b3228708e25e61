// Judges replies by the document alone, with a validator that shares no code with the importer.
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

/** Rewrites what Swagger 2.0 and OpenAPI 3.0 say in words of their own. */
function toJsonSchema(node, isOld) {
  if (Array.isArray(node)) return node.map((item) => toJsonSchema(item, isOld));
  if (typeof node !== "object" || node === null) return node;
  if (typeof node.$ref === "string" && isOld) return { $ref: node.$ref };
  const schema = Object.fromEntries(
    Object.entries(node).map(([key, value]) => [key, toJsonSchema(value, isOld)]),
  );
  for (const [flag, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ]) {
    if (schema[flag] === true) schema[flag] = schema[bound];
    else if (schema[flag] === false) delete schema[flag];
  }
  if (typeof schema.id === "string") delete schema.id;
  if (typeof schema.required === "boolean") delete schema.required;
  if (Array.isArray(schema.required))
    schema.required = schema.required.filter((name) => schema.properties?.[name]?.writeOnly !== true);
  if (schema.enum?.length === 0) return false;
  const nullable = schema.nullable === true || schema["x-nullable"] === true;
  if (typeof schema.nullable === "boolean") delete schema.nullable;
  return nullable ? { anyOf: [{ type: "null" }, schema] } : schema;
}

/** Gives a function that throws if a reply is not one that the document describes. */
export function replyChecker(original) {
  const root = toJsonSchema(original, !String(original.openapi).startsWith("3.1"));
  const ajv = addFormats(
    new Ajv({
      strict: false,
      validateSchema: false,
      logger: false,
      unicodeRegExp: false,
      inlineRefs: false,
      code: { optimize: false },
    }),
  );
  ajv.addSchema(root, "document");
  const escape = (step) => encodeURIComponent(step.replaceAll("~", "~0").replaceAll("/", "~1"));
  const at = (pointer) =>
    pointer
      .split("/")
      .slice(1)
      .reduce(
        (node, step) => node?.[decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~")],
        root,
      );
  const follow = (pointer) => (at(pointer)?.$ref === undefined ? pointer : follow(at(pointer).$ref));

  return ({ method, path }, { status, mediaType, body }) => {
    const replies = `${follow(`#/paths/${escape(path)}`)}/${method.toLowerCase()}/responses`;
    const key = [String(status), `${String(status)[0]}XX`, "default"].find((one) => at(replies)?.[one]);
    const isSilent = !Object.keys(at(replies) ?? {}).some((one) => one.startsWith("2"));
    if (status >= 400 ? key === undefined : isSilent && body === undefined) return;
    if (key === undefined) throw new Error(`The document has no reply ${status}.`);
    const reply = follow(`${replies}/${key}`);
    const types = Object.keys(at(reply).content ?? {});
    const type = types.find((one) => one.split(";")[0] === mediaType || one === "*/*");
    if (status === 204 || (types.length === 0 && at(reply).schema === undefined)) {
      if (body !== undefined && status < 400) throw new Error("The document gives this reply no body.");
      return;
    }
    if (types.length > 0 && type === undefined)
      throw new Error(`The document has no ${status} in ${mediaType}.`);
    const schema = type === undefined ? `${reply}/schema` : `${reply}/content/${escape(type)}/schema`;
    const validate = at(schema) === undefined ? () => true : ajv.getSchema(`document${schema}`);
    if (!validate(body)) throw new Error(`The ${status} is not valid: ${ajv.errorsText(validate.errors)}`);
  };
}
