// Judges replies with Ajv. It gets the document as the importer has parsed and mended it: values of the wrong type
// in an `enum` or `const` are in the right one, and an array's `enum` of single values is that of its items.
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

const HOLDS_SCHEMAS =
  /^(items|prefixItems|allOf|anyOf|oneOf|not|if|then|else|contains|propertyNames|additionalProperties|unevaluated(Items|Properties))$/;
const NAMES_SCHEMAS = /^(properties|patternProperties|dependentSchemas)$/;
/** These judge nothing, and Ajv would look for schemas in them. */
const PASSED_OVER =
  /^(x-.*|\$(id|schema|anchor|defs)|id|definitions|examples?|default|discriminator|xml|externalDocs|nullable)$/;

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

/** A pattern may be written for either mode, and `\p{L}` means something else without Unicode. */
export function toRegExp(pattern) {
  try {
    return new RegExp(pattern, "u");
  } catch {
    return new RegExp(pattern);
  }
}

function matches(range, mediaType = "") {
  const [start, end] = range.split(";")[0].trim().replace("*/*", "*").split("*");
  return end === undefined ? start === mediaType : mediaType.startsWith(start) && mediaType.endsWith(end);
}

/** Gives a function that throws if a reply is not one that the document describes. */
export function replyChecker(root) {
  const isOld = !String(root.openapi).startsWith("3.1");
  const code = { optimize: false, regExp: Object.assign(toRegExp, { code: "toRegExp" }) };
  const ajv = addFormats(
    new Ajv({ strict: false, validateSchema: false, logger: false, inlineRefs: false, code }),
  );
  const at = (ref) =>
    ref
      .split("/")
      .slice(1)
      .reduce(
        (node, step) => node?.[decodeURIComponent(step).replaceAll("~1", "/").replaceAll("~0", "~")],
        root,
      );
  const follow = (node, hops = 32) =>
    typeof node?.$ref === "string" && hops > 0 ? follow(at(node.$ref), hops - 1) : node;
  const names = new Map();

  /** Gives Ajv a schema of the document, once, under a name. */
  function register(node) {
    if (!names.has(node)) {
      const name = `schema${names.size}`;
      names.set(node, name);
      ajv.addSchema(convert(node), name);
    }
    return names.get(node);
  }

  /** Rewrites what Swagger 2.0 and OpenAPI 3.0 say in words of their own. */
  function convert(node) {
    if (Array.isArray(node)) return node.map(convert);
    if (typeof node !== "object" || node === null) return node;
    // One that leads nowhere stays, and fails the routes that depend on it.
    const $ref =
      typeof node.$ref === "string" && node.$ref.startsWith("#") && at(node.$ref) !== undefined
        ? register(at(node.$ref))
        : node.$ref;
    if ($ref !== undefined && isOld) return { $ref };
    const kept = Object.fromEntries(
      Object.entries({ ...node, ...($ref && { $ref }) }).filter(([key]) => !PASSED_OVER.test(key)),
    );
    const schema = mapValues(kept, (value, key) =>
      HOLDS_SCHEMAS.test(key) ? convert(value) : NAMES_SCHEMAS.test(key) ? mapValues(value, convert) : value,
    );
    for (const [flag, bound] of [
      ["exclusiveMinimum", "minimum"],
      ["exclusiveMaximum", "maximum"],
    ]) {
      if (schema[flag] === true) schema[flag] = schema[bound];
      else if (schema[flag] === false) delete schema[flag];
    }
    if (Array.isArray(schema.items)) [schema.prefixItems, schema.items] = [schema.items, true];
    if (schema.type === "file" || schema.format === "binary") schema.type = "string";
    if (typeof schema.required === "boolean") delete schema.required;
    if (Array.isArray(schema.required))
      schema.required = schema.required.filter(
        (name) =>
          node.properties?.[name]?.writeOnly !== true && follow(node.properties?.[name])?.writeOnly !== true,
      );
    if (schema.enum?.length === 0) return false;
    return node.nullable === true || node["x-nullable"] === true
      ? { anyOf: [{ type: "null" }, schema] }
      : schema;
  }

  return ({ method, path }, { status, mediaType, body }) => {
    const replies = follow(root.paths[path])[method.toLowerCase()].responses ?? {};
    const key = [String(status), `${String(status)[0]}XX`, "default"].find((one) => replies[one]);
    const isSilent = !Object.keys(replies).some((one) => one.startsWith("2"));
    if (status >= 400 ? key === undefined : isSilent && body === undefined) return;
    if (key === undefined) throw new Error(`The document has no reply ${status}.`);
    const reply = follow(replies[key]);
    const types = Object.keys(reply.content ?? {});
    const type =
      types.find((one) => one.split(";")[0] === mediaType) ?? types.find((one) => matches(one, mediaType));
    if (status === 204 || (types.length === 0 && reply.schema === undefined)) {
      if (body !== undefined && status < 400) throw new Error("The document gives this reply no body.");
      return;
    }
    if (types.length > 0 && type === undefined)
      throw new Error(`The document has no ${status} in ${mediaType}.`);
    const schema = type === undefined ? reply.schema : reply.content[type]?.schema;
    const validate = schema === undefined ? () => true : ajv.getSchema(register(schema));
    if (!validate(body)) throw new Error(`The ${status} is not valid: ${ajv.errorsText(validate.errors)}`);
  };
}
