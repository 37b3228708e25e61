// Calls the routes of an imported spec, and looks at the stored records for their effects.
import assert from "node:assert/strict";
import { fits } from "../../dist/tools/import/placeholders.js";
import { parameterName } from "../../dist/tools/import/routes.js";
import { bodyOf, makes, resourceOf, waysOf } from "./requests.js";
import { fresh, sample } from "./samples.js";
import { expectShown, findEvidence } from "./shown.js";

export class Driver {
  constructor(parts) {
    Object.assign(this, parts);
  }

  async expectUnbound(route) {
    const { status } = await this.client.call(route, {});
    assert.equal(status, 501, `It is unbound, and answered ${status}.`);
  }

  /** A value for a field that the path gives: a new parent, or else any that fits. */
  async scopeValue(name, field, route, parameter) {
    const { type } = this.records.resource(name).fields.get(field);
    if (type.kind === "ref") {
      // The parent needs the values that the path takes from it.
      const params = waysOf(route).flatMap(([one, [first, ...rest]]) =>
        first === field && rest.length > 0 ? [[one, rest.join(".")]] : [],
      );
      return this.records.idOf(
        type.to,
        await this.provide(type.to, {
          ...route,
          operation: `${type.to}.get`,
          params: Object.fromEntries(params),
        }),
      );
    }
    const given = route.source.parameters.find(
      (one) => one.in !== "header" && parameterName(one.name) === parameter,
    )?.shape;
    const [twin, ...twins] = this.requests.twinsOf(name, field);
    const value = JSON.stringify(fresh(given ?? twin, [twin ?? [], twins].flat())).replaceAll('"', "");
    return type.kind === "integer" || type.kind === "number" ? Number(value.replace(/\D/g, "")) : value;
  }

  async paramsFor(route, record) {
    const params = {};
    for (const [name, way] of waysOf(route))
      params[name] = await this.records.follow(resourceOf(route), record, way);
    return params;
  }

  /** The fields that a route's path gives and a record lacks. */
  async scopesFor(route, record = {}) {
    const [name, values] = [resourceOf(route), {}];
    const { fields } = this.records.resource(name);
    for (const [parameter, [field]] of waysOf(route)) {
      if ((record[field] ?? values[field] ?? null) === null && fields.get(field).readOnly !== true)
        values[field] = await this.scopeValue(name, field, route, parameter);
    }
    return values;
  }

  /** Sends a request, and checks that its values were stored, and that a reply which names any shows them. */
  async write(route, params, full, existing) {
    const [name, { records }] = [resourceOf(route), this];
    const findRef = async (to) => records.idOf(to, await this.provide(to));
    const { sent, ...request } = await this.requests.compose(route, full, existing === undefined, findRef);
    const before = new Set((await records.all(name)).map((one) => records.idOf(name, one)));
    const reply = await this.client.succeed(route, params, request);
    const record =
      existing === undefined
        ? (await records.all(name)).find((one) => !before.has(records.idOf(name, one)))
        : await records.find(name, existing);
    assert.ok(record, "No record was stored.");
    for (const [field, value] of sent) {
      const { kind } = records.resource(name).fields.get(field).type;
      if (value instanceof Blob) assert.equal(record[field]?.size, value.size, `"${field}" was not stored.`);
      else if (kind === "int64") assert.equal(record[field], String(value), `"${field}" was not stored.`);
      else if (typeof value !== "object" && kind !== "timestamp")
        assert.equal(record[field], value, `"${field}" was not stored.`);
      else if (Object.keys(value ?? {}).length > 0)
        assert.notEqual(record[field], null, `"${field}" was not stored.`);
    }
    const evidence = findEvidence(route, records.resource(name), record);
    if (evidence.length > 0) expectShown(evidence, reply);
    return record;
  }

  async create(route, full) {
    return this.write(route, await this.paramsFor(route, await this.scopesFor(route)), full);
  }

  async seed(name, wanted) {
    this.seeded = true;
    const [input, { id, fields }] = [{}, this.records.resource(name)];
    for (const route of [wanted, ...this.requests.routesOf(name)])
      Object.assign(input, await this.scopesFor(route, input));
    if (id.kind === "client" && fields.has(id.field))
      input[id.field] ??= Object.values(await this.paramsFor(wanted, input)).join("/");
    return this.records.run(`${name}.create`, { input });
  }

  /** A record, made through a route if there is one, and else as a seed file would. */
  async provide(name, wanted, full = false) {
    if (this.records.isSingle(name)) return this.provideSingle(name);
    const lacks = (route) =>
      waysOf(wanted ?? {}).filter(([, [field]]) => !waysOf(route).some(([, [own]]) => own === field)).length;
    const [maker] = this.requests
      .routesOf(name)
      .filter(makes)
      .toSorted((a, b) => lacks(a) - lacks(b));
    if (maker === undefined) return (await this.provideWithParent(name, wanted)) ?? this.seed(name, wanted);
    const record = await this.create(maker, full);
    const input = wanted === undefined ? {} : await this.scopesFor(wanted, record);
    this.seeded ||= Object.keys(input).length > 0;
    return this.records.amend(name, record, input);
  }

  /** The record that comes with a new parent, if the spec has one do so. */
  async provideWithParent(name, wanted) {
    const effect = Object.values(this.resources)
      .flatMap(({ operations }) => operations?.create?.effects ?? [])
      .find(({ create }) => create === name);
    if (effect === undefined) return undefined;
    const [field] = Object.keys(effect.set);
    const parent = await this.scopeValue(name, field, wanted);
    const record = (await this.records.all(name)).find((one) => one[field] === parent);
    assert.ok(record, "No record came with its parent.");
    return record;
  }

  /** Runs a bound route on a record with the fewest fields, and on one with many. Tells whether it had to seed. */
  async exercise(route) {
    const [name, verb] = route.operation.split(".");
    this.seeded = false;
    for (const full of [false, true]) {
      if (makes(route)) {
        const record = await this.create(route, full);
        const params = await this.paramsFor(route, record);
        if (route.replace) await this.write(route, params, !full, record);
        await this.provoke(route, params);
        continue;
      }
      const record = await this.provide(name, route, full);
      const params = await this.paramsFor(route, record);
      await this.provoke(route, params);
      if (verb === "list") await this.list(route, params, record);
      else await this.use(route, params, record, full);
    }
    return this.seeded;
  }

  /** Errors must have the document's shapes too. */
  async provoke(route, params) {
    if (this.client.key !== undefined && !route.source.isPublic)
      await this.client.fail(401, route, params, { key: {} });
    if (route.request?.only?.length > 0 && route.request.formats === undefined)
      await this.client.fail(400, route, params, { raw: "{" });
  }

  async use(route, params, record, full) {
    const [[name, verb], { records, client }] = [route.operation.split("."), this];
    if (verb === "update") await this.write(route, params, !full, record);
    else if (verb === "get" && route.file !== undefined) await this.download(route, params, record);
    else if (verb === "get") await this.read(route, record, full);
    else if (verb === "delete") await client.succeed(route, params);
    else await this.act(route, params, record);
    if (records.isSingle(name)) return;
    if (verb !== "delete") await records.remove(name, record);
    assert.equal(await records.find(name, record), undefined, "The record is still stored.");
    if (verb !== "update") await client.fail(404, route, params);
  }

  /** An action must change what it says it sets. */
  async act(route, params, record) {
    const [name, verb] = route.operation.split(".");
    const [[field, value]] = Object.entries(this.resources[name].actions[verb].set);
    const { type } = this.records.resource(name).fields.get(field);
    const other = type.kind === "boolean" ? !value : type.enum?.find((word) => word !== value);
    const [undo] =
      Object.entries(this.resources[name].actions).find(
        ([, { set }]) => set[field] === other && other !== undefined,
      ) ?? [];
    const reset = () =>
      undo === undefined
        ? this.records.amend(name, record, { [field]: other })
        : this.records.run(`${name}.${undo}`, { id: this.records.idOf(name, record) });
    const before = record[field] === value ? await reset() : record;
    const whole = bodyOf(route);
    await this.client.succeed(route, params, { body: whole && sample(whole) });
    const after = await this.records.find(name, record);
    assert.notEqual(after[field], before[field], `"${field}" did not change.`);
    if (type.kind !== "timestamp") assert.equal(after[field], value);
  }

  async download(route, params, record) {
    const name = resourceOf(route);
    const writer = this.requests
      .routesOf(name)
      .find(
        (one) =>
          one.operation.endsWith(".update") &&
          (one.file === route.file || one.request?.only?.includes(route.file)),
      );
    const filled =
      writer === undefined
        ? record
        : await this.write(writer, await this.paramsFor(writer, record), true, record);
    if (filled[route.file] === null) return this.client.fail(404, route, params);
    const { text } = await this.client.succeed(route, params);
    assert.match(text, /^bytes\d+$/, "It does not give the file.");
  }

  /** Such a record is there once it is read, so one that no route writes is seeded before that. */
  async provideSingle(name) {
    const writer = this.requests.routesOf(name).find((one) => one.operation.endsWith(".update"));
    if (writer !== undefined) return this.write(writer, {}, true, (await this.records.all(name))[0]);
    this.seeded = true;
    await this.records.seed(name, {
      ...this.makeUp(name),
      [this.records.resource(name).id.field]: "current",
    });
    return (await this.records.all(name))[0];
  }

  /** Values for the fields that only a seed can fill. */
  makeUp(name) {
    const values = {};
    for (const [field, { wireName = field, readOnly, computed }] of this.records.resource(name).fields) {
      // The runtime gives its own times.
      const [shape, ...twins] = Object.hasOwn(this.resources[name].fields, field)
        ? this.requests.twinsOf(name, wireName)
        : [];
      const value = shape && readOnly && sample(shape, { full: true, twins, isReply: true });
      if (readOnly && !computed && shape && fits(shape, value)) values[field] = value;
    }
    return values;
  }

  /** A record with the fewest fields may have nothing to show. The other is given values until it has. */
  async read(route, made, full) {
    const name = resourceOf(route);
    const evidenceIn = (record) => findEvidence(route, this.records.resource(name), record);
    const isTelling = (record) => evidenceIn(record).some(([member]) => member !== undefined);
    let record = made;
    if (full && !isTelling(record) && !this.records.isSingle(name)) {
      for (const writer of this.requests.routesOf(name).filter((one) => one.operation.endsWith(".update")))
        if (waysOf(writer).every(([, [field]]) => record[field] !== null))
          record = await this.write(writer, await this.paramsFor(writer, record), true, record);
      const input = isTelling(record) ? {} : this.makeUp(name);
      this.seeded ||= Object.keys(input).length > 0;
      record = await this.records.amend(name, record, input);
    }
    const reply = await this.client.succeed(route, await this.paramsFor(route, record));
    if (full || isTelling(record)) expectShown(evidenceIn(record), reply);
  }

  /** A list must change when its record goes. */
  async list(route, params, made) {
    const name = resourceOf(route);
    const filters = Object.entries(route.list?.filters ?? {}).filter(
      ([, one]) => one.required || one.default !== undefined,
    );
    const [query, input, { fields }] = [{}, {}, this.records.resource(name)];
    for (const [parameter, { field, operator }] of filters) {
      const { type } = fields.get(field);
      const given =
        route.source.parameters.find((one) => one.in === "query" && one.name === parameter)?.shape ??
        bodyOf(route).first.properties.get(parameter);
      const twins = this.requests.twinsOf(name, field).map((one) => (one.kind === "array" ? one.items : one));
      if ([made[field] ?? input[field] ?? []].flat().length === 0) {
        const value =
          type.kind === "ref"
            ? await this.scopeValue(name, field, route)
            : fresh(/^[gl]t/.test(operator) ? twins[0] : given.kind === "array" ? given.items : given, twins);
        const typed = /^(int|number)/.test((type.items ?? type).kind)
          ? Number(String(value).replace(/\D/g, ""))
          : type.kind === "string"
            ? String(value)
            : value;
        input[field] = type.kind === "array" ? [typed] : typed;
      }
      const [value] = [input[field] ?? made[field]].flat();
      const ends = typeof value === "number" ? [value - 1, value + 1] : ["1900-01-01", "2999-01-01"];
      query[parameter] = /^[gl]t/.test(operator) ? ends[operator.startsWith("g") ? 0 : 1] : value;
    }
    this.seeded ||= Object.keys(input).some((field) => fields.get(field).readOnly === true);
    const record = await this.records.amend(name, made, input);
    const { text } = await this.client.succeed(route, params, { query });
    await this.records.remove(name, record);
    assert.notEqual(
      (await this.client.succeed(route, params, { query })).text,
      text,
      "The list does not show the record.",
    );
  }
}
