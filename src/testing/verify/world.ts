// The records of one attempt, and how its steps can name them.
import { isList, isObject, type Json } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { idOf, wordOf, type Resource } from "../../core/model/resource.js";
import { isTrashed } from "../../core/model/trash.js";
import type { Values } from "../../core/model/value.js";
import { listOwnResources } from "../scenarios/expressions.js";
import type { Step } from "../scenarios/format.js";
import type { LocalStage } from "../scenarios/local.js";
import type { Outcome } from "../scenarios/player.js";

export interface Known {
  readonly resource: Resource;
  readonly values: Values;
  /** What the step that made it calls its reply, and the reply. */
  readonly shown?: readonly [name: string, body: Json | undefined];
}

const MEMBER_NAME = /^[A-Za-z_]\w*$/;

/** The shortest way to a member with this value. A number needs the name too, since it may be any other. */
function findIn(body: Json | undefined, start: string, name: string, value: Json): string | undefined {
  const found: [way: string, key: string][] = [];
  for (
    const queue: [Json | undefined, string, string][] = [[body, start, ""]];
    queue.length > 0 && queue.length < 2000;
  ) {
    const [part, way, key] = queue.shift() ?? [];
    if (part === value && way !== start) found.push([way ?? "", key ?? ""]);
    if (isList(part)) part.forEach((item, at) => queue.push([item, `${way}[${at}]`, ""]));
    for (const [member, inner] of isObject(part) ? Object.entries(part) : [])
      if (MEMBER_NAME.test(member)) queue.push([inner, `${way}.${member}`, member]);
  }
  return (found.find(([, key]) => key === name) ?? (typeof value === "string" ? found[0] : undefined))?.[0];
}

export class World {
  readonly #model: Model;
  readonly #stage: LocalStage;
  readonly #origins = new Map<string, Known["shown"]>();
  readonly #names = new Set<string>();
  #records = new Map<string, Known[]>();

  constructor(model: Model, stage: LocalStage) {
    this.#model = model;
    this.#stage = stage;
  }

  /** Oldest first, with those in the trash. */
  all(resource: string): readonly Known[] {
    return this.#records.get(resource) ?? [];
  }

  live(resource: string): Known[] {
    return this.all(resource).filter((one) => !isTrashed(one.resource, one.values));
  }

  listOwn(): string[] {
    return listOwnResources(this.#model).map(({ name }) => name);
  }

  /** The record that a ref of this one points to. */
  follow({ resource, values }: Known, field: string): Known | undefined {
    const { type } = resource.fields.get(field) ?? {};
    return type?.kind === "ref"
      ? this.all(type.to).find((one) => idOf(one.resource, one.values) === values[field])
      : undefined;
  }

  /** A record with those that its refs lead to, the nearest first. */
  around(record: Known, depth = 2): Known[] {
    const next =
      depth === 0
        ? []
        : [...record.resource.fields.keys()].flatMap((name) => this.follow(record, name) ?? []);
    return [record, ...next.flatMap((one) => this.around(one, depth - 1))];
  }

  /** What a step writes for a record's field, so that it means the same when the steps run again. */
  refer(record: Known, field = record.resource.id.field): Json | undefined {
    const { resource, values, shown } = record;
    const value = values[field];
    if (value === undefined) return undefined;
    const person = [...this.#stage.callers].find(([, { id }]) => id === value);
    if (person !== undefined) return person[0] === value ? value : `=callers.${person[0]}.id`;
    const way = shown && findIn(shown[1], shown[0], mustGet(resource.fields, field).wireName ?? field, value);
    if (way !== undefined) return `=${way}`;
    const at = this.live(resource.name).findIndex((one) => one.values === values);
    return at >= 0 && this.listOwn().includes(resource.name)
      ? `=stored.${resource.name}[${at}].${field}`
      : undefined;
  }

  /** A name for the reply of a step that makes a record. */
  nameNext(resource: string): string {
    const word = wordOf(resource).slice(0, 40).replace(/\d$/, "$&_");
    let number = 1;
    while (this.#names.has(`${word}${number}`)) number++;
    return `${word}${number}`;
  }

  async learn({ as }: Step, { got, activity }: Outcome): Promise<void> {
    if (as !== undefined) this.#names.add(as);
    const changes = activity?.commits.flatMap((commit) => commit.changes) ?? [];
    if (changes.length === 0 && this.#records.size > 0) return;
    for (const { resource, before, after } of changes)
      if (before === undefined && after !== undefined)
        this.#origins.set(
          `${resource.name} ${idOf(resource, after)}`,
          as === undefined ? undefined : [as, got?.body],
        );
    const stored = await this.#stage.withStored((all) => all, true);
    this.#records = new Map(
      Object.entries(stored).map(([name, list]) => {
        const resource = mustGet(this.#model.resources, name);
        return [
          name,
          list.map((values) => ({
            resource,
            values,
            shown: this.#origins.get(`${name} ${idOf(resource, values)}`),
          })),
        ];
      }),
    );
  }
}
