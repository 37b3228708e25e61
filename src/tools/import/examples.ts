// The schema of a body that the document shows only by an example.
import { isList, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import { objectOf, type Document } from "./document.js";
import { isFree, Shape } from "./shape.js";

/** Every member is optional, and the first item stands for all. */
function describe(document: Document, value: Json | undefined, origin: object): JsonObject {
  const inner = (one: Json | undefined): JsonObject => describe(document, one, origin);
  const schema: JsonObject = isList(value)
    ? { type: "array", items: inner(value[0]) }
    : isObject(value)
      ? {
          type: "object",
          properties: Object.fromEntries(Object.entries(value).map(([name, one]) => [name, inner(one)])),
        }
      : value === null || value === undefined
        ? {}
        : { type: Number.isInteger(value) ? "integer" : typeof value };
  return document.warnings.standIn(schema, origin);
}

/** The shape of a media type's body. Its example counts only where its schema says nothing that could disagree. */
export function shapeOf(document: Document, media: JsonObject): Shape {
  const shape = new Shape(document, [media.schema ?? {}]);
  const [named] = Object.values(objectOf(media.examples));
  const example = media.example ?? document.resolve(named).value ?? shape.all("example")[0];
  const isVague =
    isFree(shape) ||
    (shape.kind === "object" &&
      isObject(example) &&
      shape.properties.size === 0 &&
      !shape.closed &&
      shape.values === undefined);
  if (!isVague || typeof example !== "object" || example === null) return shape;
  const schema = describe(document, example, example);
  document.warnings.add("suggestion", "The members of this body are taken from its example.", example);
  return new Shape(document, [schema, media.schema ?? {}]);
}
