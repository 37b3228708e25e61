// Personal values, and how the copies of them say whose they are.
import { hash } from "node:crypto";
import { isErasedAlong, listFamily, type Pointer } from "./family.js";
import { once } from "./once.js";
import type { Resource } from "./resource.js";
import { expressionsOf, type Expression, type Field, type Id, type Values } from "./value.js";

type Resources = ReadonlyMap<string, Resource>;

/** The member of an event's context that lists its mentions. */
export const ABOUT = "about";

export const listPersonal = once(({ fields }: Resource): readonly string[] =>
  [...fields.values()].filter(({ personal }) => personal === true).map(({ name }) => name),
);

export function isPersonal(resource: Resource | undefined): resource is Resource {
  return resource !== undefined && listPersonal(resource).length > 0;
}

export const keepsPersonal = once((resources: Resources) => [...resources.values()].some(isPersonal));

/** Whether an erasure that goes along this ref can find anything. */
export function reachesPersonal(resources: Resources, { source }: Pointer): boolean {
  return [...listFamily(resources, source, isErasedAlong)].some(isPersonal);
}

/** Whether every stored record has a value for it. */
export function isAlwaysSet({ required, personal }: Field): boolean {
  return required && personal !== true;
}

export function withoutPersonal(resource: Resource, values: Values): Values {
  return { ...values, ...Object.fromEntries(listPersonal(resource).map((name) => [name, undefined])) };
}

/** Names a record in what may hold its personal values. It is short enough for any index. */
export function toMention(resource: string, id: Id): string {
  return `${hash("sha256", String(id), "base64url").slice(0, MENTION_HASH)} ${resource}`;
}

/** The characters before the space. */
export const MENTION_HASH = 22;

function readsAny(expressions: readonly Expression[], names: ReadonlySet<string>): boolean {
  return expressions.some(({ reads }) =>
    reads.some(
      ({ variable = "", path, use }) =>
        path.some((name) => names.has(name)) ||
        variable === "vars" ||
        (["event", "caller", "input"].includes(variable) &&
          (path.length === 0 ? use !== "step" : ["data", "previous", "claims"].includes(path[0] ?? ""))),
    ),
  );
}

/** Those of personal fields, and of the computed fields that read any. */
const listTelling = once((resources: Resources): ReadonlySet<string> => {
  const names = new Set([...resources.values()].flatMap(listPersonal));
  const computed = [...resources.values()].flatMap((resource) => [...resource.computed.values()]);
  for (let known = 0; known < names.size;) {
    known = names.size;
    for (const field of computed) if (readsAny(expressionsOf(field.computed), names)) names.add(field.name);
  }
  return names;
});

/** Whether their results may hold a personal value. It goes by names, so it may say so of some that do not. */
export function readsPersonal(resources: Resources, expressions: readonly Expression[]): boolean {
  return keepsPersonal(resources) && readsAny(expressions, listTelling(resources));
}
