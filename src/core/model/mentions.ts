// Whom an event is about, as far as that can be told from what it holds.
import { ACCOUNT, MEMBER, isAccountId } from "./accounts.js";
import { isErasedAlong, listRefsBy } from "./family.js";
import { isPersonal, toMention } from "./personal.js";
import { idOf, type Resource } from "./resource.js";
import type { Id, Values } from "./value.js";

/** The records whose erasure is that of a personal record too. It may have been deleted by then, and not be found. */
export function listOwners(resource: Resource, data: Values): [resource: string, id: Id][] {
  const parents = isPersonal(resource) ? listRefsBy(resource, isErasedAlong) : [];
  return parents.flatMap(({ name, to }) => (data[name] === undefined ? [] : [[to, data[name] as Id]]));
}

/** The mentions of its own record and that one's owners, of those that it has captured, and of a caller whose claims it keeps. */
export function listMentions(
  resources: ReadonlyMap<string, Resource>,
  resource: Resource,
  data: Values,
  { related = {}, caller }: Values = {},
): string[] {
  const held = Object.keys(related as Values).map((key): [string, Id] => {
    const space = key.indexOf(" ");
    return [key.slice(0, space), key.slice(space + 1)];
  });
  const { id = "" } = (caller ?? {}) as { id?: string };
  const all: [string, Id][] = [[resource.name, idOf(resource, data)], ...listOwners(resource, data), ...held];
  if (isAccountId(id)) all.push([MEMBER, id], [ACCOUNT, id]);
  return all.flatMap(([name, own]) => (isPersonal(resources.get(name)) ? toMention(name, own) : []));
}
