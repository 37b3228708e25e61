import { SUBJECT_FIELD } from "../../core/model/history.js";
import { ABOUT, isPersonal, toMention } from "../../core/model/personal.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";

/** The personal records whose values may have gone into something. Most work never asks for their mentions. */
export class Met {
  #ids: Map<string, Set<Id>> | undefined;
  #mentions: Set<string> | undefined;

  /** It passes over a record that has nothing personal. */
  add(resource: Resource | undefined, id: Id): void {
    if (!isPersonal(resource)) return;
    this.#ids ??= new Map();
    this.#ids.set(resource.name, (this.#ids.get(resource.name) ?? new Set<Id>()).add(id));
  }

  /** An entry of a history, or an event, shows the values of those that it is about. */
  addShown(resources: ReadonlyMap<string, Resource>, resource: Resource, values: Values): void {
    this.add(resource, idOf(resource, values));
    this.add(resources.get(resource.historyOf ?? ""), values[SUBJECT_FIELD] as Id);
    if (resource.mentions === true)
      this.addMentions(((values.context ?? {}) as Record<string, string[]>)[ABOUT] ?? []);
  }

  addMentions(mentions: Iterable<string>): void {
    for (const mention of mentions) (this.#mentions ??= new Set()).add(mention);
  }

  listMentions(): string[] {
    const own = [...(this.#ids ?? [])].flatMap(([name, ids]) => Array.from(ids, (id) => toMention(name, id)));
    return this.#mentions === undefined ? own : [...new Set([...own, ...this.#mentions])];
  }
}
