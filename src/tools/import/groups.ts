// Which operations work on the same records.
import { isOnlyListed, recordOf, type Use } from "./uses.js";
import { flat, freeName, singular } from "./names.js";
import type { Operation } from "./operations.js";
import { SELF } from "./places.js";
import { isRecord, type Shape } from "./shape.js";

export interface Group {
  name: string;
  readonly noun: string;
  readonly uses: Use[];
}

/** Whether most members of `shape` are those of `record`. */
export function resembles(shape: Shape, record: Shape): boolean {
  const shared = [...shape.properties.keys()].filter((name) => record.properties.has(name)).length;
  return shared > 0 && shared * 2 >= Math.min(shape.properties.size, record.properties.size * 2);
}

function isSameRecord(one: Shape | undefined, other: Shape | undefined): boolean {
  return (
    one === undefined ||
    other === undefined ||
    one.isSameAs(other) ||
    (resembles(one, other) && resembles(other, one))
  );
}

function isViewOf(view: Shape | undefined, record: Shape | undefined): boolean {
  if (view === undefined || record === undefined) return false;
  const names = [...view.properties.keys()];
  return (
    view.isSameAs(record) ||
    (view.names.length === 0 && names.length > 3 && names.every((name) => record.properties.has(name)))
  );
}

/** A path that puts a record's whole key in parameters of its own cannot share records with another. */
const standsAlone = (uses: readonly Use[]): boolean =>
  uses.some(({ single, verb }) => single || verb === "put");

const keyOf = (uses: readonly Use[]): string | undefined =>
  uses.find(({ place }) => place.key !== undefined)?.place.key ??
  uses.find(({ lookup }) => lookup)?.lookup?.name;

function joins(group: Group, uses: readonly Use[], noun: string): boolean {
  if (group.noun !== noun || standsAlone(uses) || standsAlone(group.uses)) return false;
  const [ours, theirs] = [keyOf(group.uses), keyOf(uses)].map(
    (key) => key && flat(key).replace(flat(noun), ""),
  );
  // An id holds everywhere, but a name only under its own parents.
  const scopesOf = (own: readonly Use[]): string | undefined =>
    own
      .find(({ place }) => place.key !== undefined)
      ?.place.scopes.map(({ collection }) => collection)
      .join();
  if (
    ours !== undefined &&
    theirs !== undefined &&
    !ours.endsWith("id") &&
    scopesOf(group.uses) !== scopesOf(uses)
  )
    return false;
  return (
    (ours === undefined || theirs === undefined || ours === theirs) &&
    isSameRecord(recordOf(group.uses), recordOf(uses))
  );
}

/** Where a reply has alternatives, takes the one that another reply names alone. */
function settleVariants(uses: readonly Use[]): Use[] {
  const certain = uses.flatMap(({ reply }) => (reply?.variants.length === 0 ? reply.record : []));
  return uses.map((use) => {
    const record = use.reply?.variants.find((variant) => certain.some((one) => one.isSameAs(variant)));
    return use.reply === undefined || record === undefined
      ? use
      : { ...use, reply: { ...use.reply, record } };
  });
}

const isView = (uses: readonly Use[]): boolean => uses.every(({ single, verb }) => single && verb === "get");

/** A view that shows the records of a collection cannot have stored copies of them. */
function findShown(view: Shape | undefined, groups: readonly Group[]): Group | undefined {
  const lists = [...(view?.properties.values() ?? [])].flatMap((one) =>
    one.kind === "array" ? one.items.first : [],
  );
  const shapes = [...(view === undefined ? [] : [view]), ...lists.filter(isRecord)];
  return groups.find(({ uses }) => !isView(uses) && shapes.some((shape) => isViewOf(shape, recordOf(uses))));
}

export function groupUses(
  uses: readonly Use[],
  refuse: (operation: Operation, reason: string) => void,
): Group[] {
  const collections = new Map<string, Use[]>();
  for (const use of uses) {
    const key = `${use.single} ${use.place.collection}`;
    collections.set(key, [...(collections.get(key) ?? []), use]);
  }
  const groups: Group[] = [];
  const rank = (own: readonly Use[]): number => (isView(own) ? 2 : Number(isOnlyListed(own)));
  const ordered = [...collections.values()].toSorted((a, b) => rank(a) - rank(b));
  for (const own of ordered) {
    const [first] = own;
    if (first === undefined) continue;
    const { noun, collection } = first.place;
    const record = recordOf(own);
    const shown = isView(own) ? findShown(record, groups) : undefined;
    if (shown !== undefined) {
      refuse(first.operation, `It shows ${shown.name} records, and the document does not say which.`);
      continue;
    }
    let home = groups.find((group) => joins(group, own, noun));
    // A list of another collection's records, under a word of its own, is a selection from them.
    const source = groups.find((group) => isViewOf(record, recordOf(group.uses)));
    if (home === undefined && source !== undefined && isOnlyListed(own) && source.noun !== noun) {
      const isFiltered = first.operation.parameters.some(
        ({ name, in: place }) =>
          flat(noun).endsWith(`by${flat(name).replace(/s$/, "")}`) &&
          (place === "query" ||
            [...(record?.properties.keys() ?? [])].some((member) => flat(member) === flat(name))),
      );
      if (isFiltered || first.place.word.startsWith("find_by") || noun === "list") home = source;
      else if (!isOnlyListed(source.uses)) {
        for (const { operation } of own)
          refuse(
            operation,
            `It works on a selection of ${source.name} records, and the document does not say which.`,
          );
        continue;
      }
    }
    if (home !== undefined) home.uses.push(...own);
    else {
      const isTaken = (name: string): boolean =>
        groups.some((group) => group.name === name) || name in Object.prototype;
      const before = collection
        .split("/")
        .filter((segment) => /^[a-z]+$/i.test(segment))
        .at(-2);
      const name =
        first.single && first.place.scopes.length === 0 && (isTaken(noun) || SELF.test(first.place.word))
          ? `current_${noun}`
          : isTaken(noun) && before !== undefined
            ? `${singular(before.toLowerCase())}_${noun}`
            : noun;
      groups.push({ name: freeName(name.slice(0, 45), isTaken), noun, uses: own });
    }
  }
  return groups.map((group) => ({ ...group, uses: settleVariants(group.uses) }));
}
