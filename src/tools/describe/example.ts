// One request for a route, in the syntax of `.http` files: `{{name}}` stands for a value of the reader's.
import { writeExact } from "../../core/model/exact-json.js";
import { isAccountScheme, TENANT_RESOURCE } from "../../core/model/accounts.js";
import { membersRead } from "../../core/expression/reads.js";
import { hasBody, PATH_PARAMETER, type Parameter, type Route } from "../../core/model/endpoints.js";
import { isPublic, isSignedOnly, isSigning } from "../../core/model/auth.js";
import { getOwn, isList, isObject, setOwn, type Json } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { takesFields } from "../../core/model/operation-kinds.js";
import { tenantHeaderOf, usefulSchemes } from "../../core/model/reach.js";
import { bodyPath, MEDIA_TYPES, queryName, toBodyPath } from "../../core/model/requests.js";
import { memberOf, resourceOf } from "../../core/model/resource.js";
import { isNeeded, STRING, type Field } from "../../core/model/value.js";
import { VERSION_PARAMETER } from "../../core/model/versions.js";
import { sample, type Examples } from "../../core/values/samples.js";
import { inputLensOf } from "../../core/versions/lens.js";
import { operandOf } from "../../core/model/field-paths.js";
import {
  isExampleFile,
  writeExampleFile,
  writeExampleParts,
  type ExampleBody,
} from "../../core/wire/example-bodies.js";
import { hasPlace, isFileIndex, needsUpload, transferOf } from "../../core/wire/files.js";
import { pathsOf } from "../../core/wire/filters.js";
import { fence } from "./markdown.js";
import type { Subject } from "./words.js";

type Pair = [string, string];

export interface Accepted {
  readonly field: Field;
  readonly required: boolean;
  /** It is an input of the operation, and no field of the record. */
  readonly extra: boolean;
}

/** What a request to the route may send, under the version's names. */
export function listAccepted({ model, version }: Omit<Subject, "baseline">, route: Route): Accepted[] {
  const { operation, request, selector } = route;
  if (!operation.writes) return [];
  const lens = inputLensOf(model, version, operation);
  const creates = operation.takes === "fields";
  const supplied = new Set([
    ...route.input.keys(),
    ...route.parameters.map(({ input }) => input),
    ...(creates ? selector.matches.keys() : []),
  ]);
  return [...lens.fields.values()].flatMap((field) => {
    const current = lens.fieldOf(field.name) ?? field.name;
    const extra = operation.input.has(current);
    const whole = creates || route.replace;
    if (field.readOnly === true || supplied.has(current) || request.only?.has(current) === false) return [];
    if (!hasPlace(route, { ...field, name: current })) return [];
    if (
      !extra &&
      !creates &&
      (field.immutable === true || field.role === "id") &&
      route.created === undefined
    )
      return [];
    return {
      field,
      extra,
      required:
        isNeeded(field) &&
        (extra || (whole && !operation.set.has(current) && !selector.matches.has(current))),
    };
  });
}

function placeholder(...names: readonly string[]): string {
  return `{{${names.map((name) => name.replace(/^\$/, "").replace(/\W/g, "_")).join(".")}}}`;
}

function sampleParameter(
  { model, version }: Subject,
  route: Route,
  parameter: Parameter,
  sampling: Examples,
): Json {
  if (parameter.name === VERSION_PARAMETER && model.versions.declared) return version.name;
  if (isFileIndex(route, parameter.name)) return 0;
  if (parameter.equals?.value.kind === "literal") return parameter.equals.value.value;
  if (parameter.input !== undefined && parameter.type.kind !== "string")
    return sample(parameter.type, parameter, sampling);
  let resource = resourceOf(model.resources, route.operation);
  for (const name of parameter.field ?? []) {
    const type = memberOf(resource, name)?.type;
    if (type?.kind !== "ref") return placeholder(resource.name, name);
    resource = mustGet(model.resources, type.to);
  }
  return parameter.field === undefined
    ? placeholder(parameter.name)
    : placeholder(resource.name, resource.id.field);
}

function put(root: Json | undefined, [name, ...rest]: readonly string[], value: Json): Json {
  if (name === undefined) return value;
  const object = isObject(root) ? { ...root } : {};
  setOwn(object, name, put(getOwn(object, name), rest, value));
  return object;
}

function toPairs(value: Json | undefined, name = ""): Pair[] {
  if (isList(value))
    return value.flatMap((item, at) => toPairs(item, typeof item === "object" ? `${name}[${at}]` : name));
  if (!isObject(value)) return value === undefined ? [] : [[name, String(value ?? "")]];
  return Object.entries(value).flatMap(([key, item]) => toPairs(item, name === "" ? key : `${name}[${key}]`));
}

function encode(value: string): string {
  return encodeURIComponent(value.toWellFormed()).replace(/%(5B|5D|7B|7D|40)/g, decodeURIComponent);
}

function joinPairs(pairs: readonly Pair[]): string {
  return pairs.map((pair) => pair.map(encode).join("=")).join("&");
}

function writeBody({ request }: Route, body: Json, numbers: ReadonlySet<string>): ExampleBody {
  const [format = "json"] = toPairs(body).some(([, text]) => isExampleFile(text))
    ? ["multipart"]
    : request.formats;
  if (format === "form") return [MEDIA_TYPES.form, joinPairs(toPairs(body))];
  if (format === "json")
    return [
      MEDIA_TYPES.json,
      writeExact(body, 2).replace(/"(\{\{[\w.]+\}\})"/g, (quoted, bare: string) =>
        numbers.has(bare) ? bare : quoted,
      ),
    ];
  return writeExampleParts(toPairs(body));
}

function presentCredentials(
  { model: { auth } }: Subject,
  route: Route,
  headers: Pair[],
  query: Pair[],
): void {
  const scheme = usefulSchemes(auth, route).find((one) => !isSigning(one));
  if (scheme === undefined || isPublic(auth, route)) return;
  const secret = placeholder(scheme.kind.issuesKeys === true ? "key" : "token");
  if (scheme.header !== undefined)
    headers.push([scheme.header, [...scheme.scheme.slice(0, 1), secret].join(" ")]);
  else if (scheme.basic !== undefined)
    headers.push(["Authorization", `Basic ${placeholder("base64_credentials")}`]);
  else if (scheme.query !== undefined) query.push([scheme.query, secret]);
  const header = isAccountScheme(scheme) && scheme.tenant === undefined && tenantHeaderOf(auth, route);
  if (header) headers.push([header, placeholder(TENANT_RESOURCE, "id")]);
}

export function writeExample(subject: Subject, route: Route): string {
  const { model, version } = subject;
  // No example could be sent as it is: only its sender can sign one, and expressions do not say what they would take.
  if (isSignedOnly(model.auth, route) || route.when !== undefined || route.readsBody === true) return "";
  const { request, operation } = route;
  const numbers = new Set<string>();
  const refer = (name: string): string => {
    const { id, fields } = mustGet(model.resources, name);
    if (fields.get(id.field)?.type.kind === "integer") numbers.add(placeholder(name, id.field));
    return placeholder(name, id.field);
  };
  const sampling: Examples = { format: request, time: model.endpoints.time.input, refer, step: 0 };
  const [headers, query]: [Pair[], Pair[]] = [[], []];
  const inPath = new Map<string, string>();
  let body: Json | undefined;
  presentCredentials(subject, route, headers, query);
  if (model.versions.declared && model.versions.header !== undefined)
    headers.push([model.versions.header, version.name]);

  for (const parameter of route.parameters) {
    const value = sampleParameter(subject, route, parameter, sampling);
    if (parameter.in === "path") inPath.set(parameter.name, encode(toPairs(value)[0]?.[1] ?? ""));
    else if (parameter.in === "body" && hasBody(route.method))
      body = put(body, toBodyPath(request, parameter.name), value);
    else query.push(...toPairs(value, parameter.name));
  }
  const transfer = transferOf(model, route, version);
  const accepted = listAccepted(subject, route).filter(
    ({ field }) => request.formats.includes("multipart") || !needsUpload(field.type),
  );
  // What a rule asks about is likely to be needed too.
  const rules = operation.takes === "patch" ? [] : operation.require.map(({ that }) => that);
  const shown = accepted.filter(
    ({ field, required, extra }) =>
      required || (field.type.kind !== "ref" && membersRead(rules, extra ? "input" : "self").has(field.name)),
  );
  if (shown.length === 0 && takesFields(operation) && transfer === undefined) {
    const plain = accepted.filter(({ field }) => field.role === "data" && field.type.kind !== "ref");
    shown.push(
      ...plain
        .toSorted((a, b) => Number(a.field.unique === true) - Number(b.field.unique === true))
        .slice(0, 1),
    );
  }
  for (const { field } of shown) {
    const value = sample(field.type, field, sampling);
    if (hasBody(route.method) && transfer === undefined) body = put(body, bodyPath(request, field), value);
    else query.push(...toPairs(value, queryName(request, field)));
  }
  for (const filter of operation.takes === "filters" ? route.list.filters.values() : []) {
    if (!filter.required) continue;
    const [path] = pathsOf(model, route, filter);
    const type = path === undefined ? STRING : operandOf(path).type;
    const [word] = filter.values?.keys() ?? [];
    query.push(
      ...toPairs(
        word ?? (path?.hops.length ? placeholder(filter.name) : sample(type, filter, sampling)),
        filter.name,
      ),
    );
  }
  const { idempotency } = model.limits;
  if (idempotency.required.has(operation.id)) {
    const key = placeholder("idempotency_key");
    if (idempotency.header !== undefined) headers.push([idempotency.header, key]);
    else if (idempotency.query !== undefined) query.push([idempotency.query, key]);
    else body = put(body, toBodyPath(request, idempotency.field ?? ""), key);
  }
  if (request.wrap.length > 0 && operation.writes && accepted.length > 0) body ??= put({}, request.wrap, {});

  const file = transfer?.way === "upload" && (sample(transfer.type, transfer, sampling) as string);
  const [type, content] = file
    ? writeExampleFile(file)
    : body === undefined
      ? []
      : writeBody(route, body, numbers);
  if (type !== undefined) headers.push(["Content-Type", type]);
  const path = route.path.replace(
    PATH_PARAMETER,
    (_, name: string) =>
      inPath.get(name) ?? (name === VERSION_PARAMETER ? encode(version.name) : placeholder(name)),
  );
  const lines = [
    `${route.method} ${path}${query.length > 0 ? `?${joinPairs(query)}` : ""}`,
    ...headers.map((pair) => pair.join(": ")),
  ];
  return fence("http", [...lines, ...(content === undefined ? [] : ["", content])].join("\n"));
}
