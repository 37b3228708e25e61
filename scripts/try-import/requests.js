// Makes up a route's requests from the document's schemas.
import { formatOf } from "../../dist/tools/import/bodies.js";
import { findList, findRecord } from "../../dist/tools/import/envelopes.js";
import { successOf, toSentType } from "../../dist/tools/import/operations.js";
import { variantOf } from "../../dist/tools/import/placeholders.js";
import { placeOf } from "../../dist/tools/import/places.js";
import { placeInBody } from "../../dist/tools/import/routes.js";
import { fresh, sample, upload } from "./samples.js";

export const resourceOf = (route) => route.operation.split(".")[0];
export const makes = (route) => route.operation?.endsWith(".create") || route.replace === true;
export const waysOf = (route) =>
  Object.entries(route.params ?? {}).map(([name, way]) => [name, (way.field ?? way).split(".")]);
const stepsOf = (pointer = "") =>
  pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));

/** The body that the document gives for the first of a route's formats. */
export function bodyOf({ source, request }) {
  return source.bodies.find((one) => formatOf(one) === (request?.formats?.[0] ?? "json"))?.shape;
}

export class Requests {
  constructor(routes, records) {
    Object.assign(this, { routes, records });
  }

  routesOf(name) {
    return this.routes.filter((route) => route.operation?.startsWith(`${name}.`));
  }

  /** All that the document says of a resource's records, replies first. */
  schemasOf(name) {
    const find = (route, shape, finder) =>
      (shape && finder(shape, placeOf(route.source.path).noun)?.record) ?? [];
    const routes = this.routesOf(name).toSorted((a, b) => makes(b) - makes(a));
    return [
      ...routes.flatMap((route) =>
        find(
          route,
          successOf(route.source).content?.shape,
          route.operation.endsWith(".list") ? findList : findRecord,
        ),
      ),
      ...routes.flatMap((route) => find(route, bodyOf(route), findRecord)),
    ];
  }

  twinsOf(name, member) {
    return this.schemasOf(name).flatMap((shape) => shape.properties.get(member) ?? []);
  }

  /** The type to upload a resource's files as: the one that its downloads promise. */
  fileType(name) {
    const download = this.routesOf(name).find(
      (route) => route.file !== undefined && route.source.method === "GET",
    );
    const promised = download && successOf(download.source).content.mediaType;
    return promised === undefined || promised.startsWith("*")
      ? "application/octet-stream"
      : toSentType(promised.replace("/*", "/x-any"));
  }

  /** A request from the document's schemas, and the value that it sends for each field. */
  async compose(route, full, isNew, findRef) {
    const [name, { source, request = {} }] = [resourceOf(route), route];
    const [{ fields }, whole, at] = [this.records.resource(name), bodyOf(route), stepsOf(request.wrap)];
    const [sent, query] = [new Map(), {}];
    for (const field of request.query ?? []) {
      const { name: parameter, shape } = source.parameters.find(
        (one) => one.in === "query" && one.name === (request.names?.[field] ?? field),
      );
      sent.set(field, (query[parameter] = fresh(shape, this.twinsOf(name, parameter))));
    }
    const file =
      request.formats?.[0] === "multipart" || route.file !== undefined ? this.fileType(name) : undefined;
    const [bare] = Object.entries(request.names ?? {}).find(([, place]) => place === "") ?? [route.file];
    if (bare !== undefined) {
      const body =
        route.file === undefined
          ? sample(whole, { full: true, twins: this.twinsOf(name, bare) })
          : upload(file);
      return { body, query, sent: sent.set(bare, body) };
    }
    if (whole === undefined) return { query, sent };
    const inner = at.reduce((shape, step) => variantOf(shape).properties.get(step), whole);
    const [body, inputs] = [
      sample(whole, { full, file }),
      sample(variantOf(inner), { full, file, twins: this.schemasOf(name) }),
    ];
    for (const [field, { type, required, readOnly, default: given }] of fields) {
      const place = request.names?.[field] ?? field;
      const member = [...variantOf(inner).properties.keys()].find(
        (one) => placeInBody(one, at, request.formats ?? []) === place,
      );
      const shape = variantOf(inner).properties.get(member);
      const isInput =
        request.only?.includes(field) ?? (!readOnly && !waysOf(route).some(([, way]) => way[0] === field));
      if (!isInput || shape === undefined) continue;
      // A record needs its key, even where the document lets a request leave it out.
      if (isNew && required && given === undefined)
        inputs[member] ??= sample(shape, { file, twins: this.twinsOf(name, member) });
      if (!Object.hasOwn(inputs, member)) continue;
      if (type.kind === "ref") inputs[member] = await findRef(type.to);
      sent.set(field, inputs[member]);
    }
    if (at.length > 0) at.slice(0, -1).reduce((node, step) => (node[step] ??= {}), body)[at.at(-1)] = inputs;
    return { body: at.length > 0 ? body : inputs, query, sent };
  }
}
