// Calls the routes of an imported spec, and looks at the stored records for their effects.
import assert from "node:assert/strict";
import { parameterName } from "../../dist/tools/import/routes.js";
import { runAsSystem } from "../../dist/index.js";
import { fresh, sample } from "./samples.js";

const resourceOf = (route) => route.operation.split(".")[0];
const makes = (route) => route.operation?.endsWith(".create") || route.replace === true;
const waysOf = (route) =>
  Object.entries(route.params ?? {}).map(([name, way]) => [name, (way.field ?? way).split(".")]);

export class Driver {
  constructor(parts) {
    Object.assign(this, parts);
  }

  system(operation, more = {}) {
    return runAsSystem(this.service.engine, { tenant: "default", operation, secrets: true, ...more });
  }

  idOf(name, record) {
    return record[this.model.resources.get(name).id.field];
  }

  async stored(name, record) {
    const all = await this.system(`${name}.list`);
    return all.find((one) => this.idOf(name, one) === this.idOf(name, record));
  }

  async call(route, params, { body, query = {} } = {}) {
    const url = new URL(
      this.url + route.path.replace(/\{(.*?)\}/g, (_, name) => encodeURIComponent(params[name] ?? "1")),
    );
    url.search = this.key.query ?? "";
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    const [format = "json"] = route.request?.formats ?? [];
    const request = { method: route.source.method, headers: { ...this.key.headers } };
    if (body !== undefined && format === "json") {
      request.headers["content-type"] = "application/json";
      request.body = JSON.stringify(body);
    } else if (body !== undefined) {
      request.body = format === "form" ? new URLSearchParams() : new FormData();
      for (const [name, value] of Object.entries(body))
        for (const item of [value].flat())
          request.body.append(name, typeof item === "object" ? JSON.stringify(item) : item);
    }
    const response = await fetch(url, request);
    const text = await response.text();
    const mediaType = response.headers.get("content-type")?.split(";")[0];
    return { status: response.status, mediaType, text, body: text === "" ? undefined : JSON.parse(text) };
  }

  async succeed(route, params, request) {
    const reply = await this.call(route, params, request);
    assert.ok(
      reply.status < 300,
      `${route.source.method} ${route.path} answered ${reply.status} ${reply.text}`,
    );
    this.check(route.source, reply);
    return reply;
  }

  async expectUnbound(route) {
    assert.equal((await this.call(route, {})).status, 501);
  }

  /** A value for a field that the path gives: a new parent, or else any that fits. */
  async scopeValue(name, field, route, parameter) {
    const { type } = this.model.resources.get(name).fields.get(field);
    if (type.kind === "ref") return this.idOf(type.to, await this.provide(type.to));
    const { shape } = route.source.parameters.find(
      (one) => one.in === "path" && parameterName(one.name) === parameter,
    );
    const value = JSON.stringify(fresh(shape)).replaceAll('"', "");
    return type.kind === "integer" ? Number(value.replace(/\D/g, "")) : value;
  }

  async follow(name, record, [field, ...rest]) {
    if (rest.length === 0) return record[field];
    const { to } = this.model.resources.get(name).fields.get(field).type;
    return this.follow(to, await this.system(`${to}.get`, { id: record[field] }), rest);
  }

  async paramsFor(route, record) {
    const params = {};
    for (const [name, way] of waysOf(route)) params[name] = await this.follow(resourceOf(route), record, way);
    return params;
  }

  /** The fields that a route's path gives and a record lacks. */
  async scopesFor(route, record = {}) {
    const [name, values] = [resourceOf(route), {}];
    const { fields } = this.model.resources.get(name);
    for (const [parameter, [field]] of waysOf(route)) {
      if ((record[field] ?? values[field] ?? null) === null && fields.get(field).readOnly !== true)
        values[field] = await this.scopeValue(name, field, route, parameter);
    }
    return values;
  }

  /** Sends a body from the document's schema, and checks that its single values were stored. */
  async write(route, params, full, existing) {
    const [name, { source, request = {} }] = [resourceOf(route), route];
    const { fields } = this.model.resources.get(name);
    const body = source.bodies.length === 0 ? undefined : sample(source.bodies[0].shape, full);
    const inputs =
      (request.wrap ?? "")
        .split("/")
        .slice(1)
        .reduce((node, step) => (node[step] ??= {}), body) ?? {};
    for (const [parameter, way] of Object.entries(route.params ?? {}))
      if (way.in === "body") inputs[way.field] = params[parameter];
    const asked = source.parameters.filter((one) => one.in === "query" && request.query?.includes(one.name));
    const query = Object.fromEntries(asked.map((one) => [one.name, fresh(one.shape)]));
    // A record needs its key, even where the document lets a request leave it out.
    for (const field of request.only ?? []) {
      const { required, default: given } = fields.get(field);
      if (
        existing === undefined &&
        required &&
        given === undefined &&
        !(field in query) &&
        !request.names?.[field]
      )
        inputs[field] ??= fresh(source.bodies[0].shape.first.properties.get(field));
    }
    const sent = Object.entries({ ...inputs, ...query }).filter(
      ([field]) =>
        request.only?.includes(field) ??
        (fields.has(field) &&
          !fields.get(field).readOnly &&
          !waysOf(route).some(([, way]) => way[0] === field)),
    );
    for (const [field] of sent) {
      const { type } = fields.get(field);
      // A field takes only the words that replies may show, even where the request's schema is wider.
      const words = (type.items ?? type).enum;
      const holder = field in query ? query : inputs;
      if (words !== undefined && ![holder[field]].flat().every((word) => words.includes(word)))
        holder[field] = type.items ? [words[0]] : words[0];
      if (type.kind === "ref") holder[field] = this.idOf(type.to, await this.provide(type.to));
    }
    const renamed = Object.entries(request.names ?? {}).filter(([, sentAs]) => inputs[sentAs] !== undefined);
    const before = new Set((await this.system(`${name}.list`)).map((one) => this.idOf(name, one)));
    await this.succeed(route, params, { body, query });
    const all = await this.system(`${name}.list`);
    const record =
      existing === undefined
        ? all.find((one) => !before.has(this.idOf(name, one)))
        : await this.stored(name, existing);
    assert.ok(record, "No record was stored.");
    for (const [field] of renamed) assert.notEqual(record[field], null, `"${field}" was not stored.`);
    for (const [field] of sent) {
      const value = query[field] ?? inputs[field];
      if (typeof value !== "object" && fields.get(field).type.kind !== "timestamp")
        assert.equal(record[field], value, `"${field}" was not stored.`);
    }
    return record;
  }

  async create(route, full) {
    return this.write(route, await this.paramsFor(route, await this.scopesFor(route)), full);
  }

  /** A record, made through a route if there is one, and else as a seed file would. */
  async provide(name, wanted, full = false) {
    const maker = this.routes.find((route) => makes(route) && resourceOf(route) === name);
    if (maker === undefined) {
      this.seeded = true;
      const [input, { id }] = [{}, this.model.resources.get(name)];
      for (const route of [wanted, ...this.routes.filter((one) => one.operation?.startsWith(`${name}.`))])
        Object.assign(input, await this.scopesFor(route, input));
      if (id.kind === "client")
        input[id.field] ??= Object.values(await this.paramsFor(wanted, input)).join("/");
      return this.system(`${name}.create`, { input });
    }
    const record = await this.create(maker, full);
    const input = wanted === undefined ? {} : await this.scopesFor(wanted, record);
    this.seeded ||= Object.keys(input).length > 0;
    return Object.keys(input).length === 0
      ? record
      : this.system(`${name}.update`, { id: this.idOf(name, record), input });
  }

  /** Runs a bound route on a record with the fewest fields, and on one with many. Tells whether it had to seed. */
  async exercise(route) {
    const [name, verb] = route.operation.split(".");
    this.seeded = false;
    for (const full of [false, true]) {
      if (makes(route)) {
        const record = await this.create(route, full);
        if (route.replace) await this.write(route, await this.paramsFor(route, record), !full, record);
        continue;
      }
      const record = await this.provide(name, route, full);
      const params = await this.paramsFor(route, record);
      if (verb === "update") await this.write(route, params, !full, record);
      else if (verb === "list") await this.list(route, params, record);
      else await this.succeed(route, params);
      if (verb === "list") continue;
      if (verb !== "delete") await this.system(`${name}.delete`, { id: this.idOf(name, record) });
      assert.equal(await this.stored(name, record), undefined, "The record is still stored.");
      if (verb === "update") continue;
      const missing = await this.call(route, params);
      assert.equal(missing.status, 404, "It still finds the record.");
      this.check(route.source, missing);
    }
    return this.seeded;
  }

  /** A list must change when its record goes. */
  async list(route, params, record) {
    const name = resourceOf(route);
    const filters = Object.entries(route.list?.filters ?? {}).filter(
      ([, one]) => one.required || one.default !== undefined,
    );
    const [query, input, { fields }] = [{}, {}, this.model.resources.get(name)];
    for (const [parameter, { field }] of filters) {
      const { shape } = route.source.parameters.find((one) => one.in === "query" && one.name === parameter);
      if (record[field] === null)
        input[field] = sample(
          fields.get(field).type.kind === "array" || shape.kind !== "array" ? shape : shape.items,
          true,
        );
      query[parameter] = [record[field] ?? input[field]].flat()[0];
    }
    if (Object.keys(input).length > 0)
      await this.system(`${name}.update`, { id: this.idOf(name, record), input });
    const { text } = await this.succeed(route, params, { query });
    await this.system(`${name}.delete`, { id: this.idOf(name, record) });
    assert.notEqual(
      (await this.succeed(route, params, { query })).text,
      text,
      "The list does not show the record.",
    );
  }
}
