// The routes whose body is a file, and those that take files among the parts of a form.
import { PATH_PARAMETER, type Route } from "../../core/model/endpoints.js";
import { DOWNLOAD_HEADERS, FILE_INDEX, holdsFiles, listFileFields } from "../../core/model/files.js";
import type { Path } from "../../core/model/json.js";
import { editorOf, viewingOf } from "../../core/model/operations.js";
import type { RequestFormat } from "../../core/model/requests.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import type { Field } from "../../core/model/value.js";
import { someType } from "../../core/model/walk.js";
import type { Context } from "../language/context.js";
import { inputsOf } from "./requests.js";

export interface FileRoute {
  readonly operation: string;
  readonly file: string;
}

/** The conventional ones, below the path of one record. `offers` says whether an operation has its own route. */
export function listFileRoutes(
  resource: Resource,
  record: string,
  offers: (operation: Operation) => boolean,
): [string, FileRoute][] {
  const [get, update] = [resource.operations.get(viewingOf(resource).name), editorOf(resource)];
  return listFileFields(resource).flatMap(({ name: file, type, hidden, readOnly, immutable }) => {
    const [path, several] = [`${record}/${file}`, type.kind === "array"];
    const routes: [string, FileRoute][] = [];
    if (get !== undefined && hidden !== true)
      routes.push([`GET ${path}${several ? `/{${FILE_INDEX}}` : ""}`, { operation: get.id, file }]);
    if (update !== undefined && offers(update) && readOnly !== true && immutable !== true)
      routes.push([`${several ? "POST" : "PUT"} ${path}`, { operation: update.id, file }]);
    return routes;
  });
}

/** The field or input that a route's `file` names. */
export function findFile(
  { reporter }: Context,
  [resource, operation]: readonly [Resource, Operation],
  path: string,
  name: string,
  at: Path,
): Field | undefined {
  const readsOne = !operation.writes && operation.output === "record";
  const candidates = [...(readsOne ? resource.fields : inputsOf(resource, operation)).values()].filter(
    ({ type, readOnly }) => holdsFiles(type) && (readsOne || readOnly !== true),
  );
  const field = candidates.find((one) => one.name === name);
  const names = candidates.map((one) => one.name);
  if (field === undefined) return reporter.reportUnknown(at, `file of ${operation.id} named`, name, names);
  const isIndexed = [...path.matchAll(PATH_PARAMETER)].some(([, parameter]) => parameter === FILE_INDEX);
  if (readsOne && field.type.kind === "array" && !isIndexed)
    return reporter.report(
      at,
      "invalid_route",
      `"${name}" holds several files, so the path needs {${FILE_INDEX}}.`,
    );
  return field;
}

export function checkDownloadHeaders({ reporter }: Context, names: readonly string[], at: Path): void {
  for (const name of names)
    if (DOWNLOAD_HEADERS.some((own) => own === name.toLowerCase()))
      reporter.report([...at, name], "misplaced_key", `A download sets ${name} itself.`, { onKey: true });
}

/** A route that takes a file takes multipart too, unless it names its own formats. */
export function fitFormats(
  { reporter }: Context,
  resource: Resource,
  { operation, request, file, readsBody, when }: Route,
  isOwn: boolean,
  at: Path,
): RequestFormat {
  const needsBody = readsBody === true || when?.reads.some(({ path }) => path[0] === "body") === true;
  const takesFiles = [...inputsOf(resource, operation).values()].some(
    ({ name, type, readOnly }) =>
      readOnly !== true && request.only?.has(name) !== false && someType(type, ({ kind }) => kind === "file"),
  );
  if (!takesFiles) return request;
  if (needsBody && (file !== undefined || (isOwn && request.formats.includes("multipart"))))
    reporter.report(at, "conflict", "A route that takes a file cannot read request.body: it is streamed.", {
      onKey: true,
    });
  if (file !== undefined) return { ...request, wrap: [], formats: [] };
  if (isOwn || needsBody || request.formats.includes("multipart")) return request;
  return reporter.notePath(
    { ...request, formats: [...request.formats, "multipart"] },
    reporter.pathOf(request) ?? at,
  );
}
