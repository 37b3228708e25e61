// What the tools tell of files on the wire.
import type { PlainRoute, Route } from "../model/endpoints.js";
import { FILE_INDEX, holdsFiles } from "../model/files.js";
import type { Model } from "../model/model.js";
import { editorOf } from "../model/operations.js";
import { resourceOf } from "../model/resource.js";
import { isNeeded, type Field, type FileType, type ValueType } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { itemOf, someType } from "../model/walk.js";
import { inputLensOf, lensOf } from "../versions/lens.js";
import { layoutOf } from "./layout.js";

/** A route whose request or reply is one file. */
export interface Transfer {
  readonly way: "upload" | "download";
  /** What it is called by, before the file's name. The operation's own name is left to the record's route. */
  readonly verbs: readonly [string, ...string[]];
  /** The version's name for the field or input. */
  readonly name: string;
  readonly type: FileType;
  /** The field holds several. */
  readonly several: boolean;
}

export function transferOf(model: Model, route: Route | PlainRoute, version: Version): Transfer | undefined {
  if (route.operation === undefined || route.file === undefined) return undefined;
  const { file, operation } = route;
  const { writes, resource } = operation;
  const lens = writes ? inputLensOf(model, version, operation) : lensOf(model, version, resource);
  const way = writes ? "upload" : "download";
  return {
    way,
    verbs:
      !writes || operation === editorOf(resourceOf(model.resources, operation))
        ? [way]
        : [operation.name, "with"],
    name: lens.nameOf(file.name) ?? file.name,
    type: itemOf(file.type) as FileType,
    several: file.type.kind === "array",
  };
}

/** Whether this parameter picks one of an array's files. */
export function isFileIndex(route: Route | PlainRoute, parameter: string): boolean {
  if (route.operation === undefined || route.operation.writes) return false;
  return route.file?.type.kind === "array" && parameter === FILE_INDEX;
}

/** Whether parts of a form may be files. */
export function takesParts(model: Model, route: Route, version: Version): boolean {
  if (!route.operation.writes || !route.request.formats.includes("multipart")) return false;
  return someType(layoutOf(model, route, version).bodyType, holdsFiles);
}

/** Whether no new value of it can be sent without a file. */
export function needsUpload(type: ValueType): boolean {
  const item = itemOf(type);
  if (item.kind !== "object") return item.kind === "file";
  return [...item.fields.values()].some((field) => isNeeded(field) && needsUpload(field.type));
}

/** Beside a body that is a file, only the query has room for an input. `name` is its current one. */
export function hasPlace(
  { file, request: { query } }: Route,
  { name, type }: Pick<Field, "name" | "type">,
): boolean {
  if (file === undefined) return true;
  return !needsUpload(type) && (typeof query === "boolean" ? query : query.has(name));
}
