// The stored records of an imported service, behind its routes.
import { applySeed, parseSeed, runAsSystem } from "../../dist/index.js";

export class Records {
  constructor(model, service) {
    Object.assign(this, { model, service });
  }

  run(operation, more = {}) {
    return runAsSystem(this.service.engine, { tenant: "default", operation, secrets: true, ...more });
  }

  resource(name) {
    return this.model.resources.get(name);
  }

  isSingle(name) {
    return this.resource(name).id.kind === "single";
  }

  idOf(name, record) {
    return record[this.resource(name).id.field];
  }

  async all(name) {
    return this.isSingle(name) ? [await this.run(`${name}.get`)] : this.run(`${name}.list`);
  }

  async find(name, record) {
    return (await this.all(name)).find((one) => this.idOf(name, one) === this.idOf(name, record));
  }

  remove(name, record) {
    return this.run(`${name}.delete`, { id: this.idOf(name, record) });
  }

  seed(name, values) {
    const seed = parseSeed(this.model, JSON.stringify({ records: { [name]: [values] } }));
    return applySeed(this.service.engine, seed, { tenant: "default" });
  }

  /** Changes a record. Only a seed can give it read-only values, so for those it is seeded anew. */
  async amend(name, record, input) {
    const { fields } = this.resource(name);
    if (Object.keys(input).length === 0) return record;
    if (Object.keys(input).every((field) => fields.get(field).readOnly !== true))
      return this.run(`${name}.update`, {
        id: this.idOf(name, record),
        input,
      });
    const values = Object.entries({ ...record, ...input }).filter(
      ([field, value]) => value !== null && fields.get(field).type.kind !== "file",
    );
    await this.remove(name, record);
    await this.seed(name, Object.fromEntries(values));
    return this.find(name, record);
  }

  async follow(name, record, [field, ...rest]) {
    if (rest.length === 0) return record[field];
    const { to } = this.resource(name).fields.get(field).type;
    return this.follow(to, await this.run(`${to}.get`, { id: record[field] }), rest);
  }
}
