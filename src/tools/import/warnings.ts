// What a spec does not carry over, by kind, with each place in the document.
import { isList, isObject, toPointer, type Json, type Path } from "../../core/model/json.js";

export type WarningKind =
  | "document"
  | "keyword"
  | "extension"
  | "narrowed"
  | "member"
  | "placeholder"
  | "records"
  | "parameter"
  | "request"
  | "reply"
  | "security"
  | "server"
  | "outgoing"
  | "suggestion";

export interface Warning {
  readonly kind: WarningKind;
  readonly message: string;
  /** JSON Pointers into the document, each after a `#`. */
  readonly places: readonly string[];
  /** The parameters, formats or media types at those places, whose names no pointer shows. */
  readonly names?: readonly string[];
}

/** A node of the document, and the steps from there. */
export type Spot = readonly [node: object, ...steps: Path];

function firstOf(all: readonly string[], count: number): string {
  return all.slice(0, count).join(", ") + (all.length > count ? ` and ${all.length - count} more` : "");
}

export function summarize({ message, places, names }: Warning): string {
  const named = names === undefined ? message : `${message.slice(0, -1)}: ${firstOf(names, 8)}.`;
  return places.join() === "#" ? named : `${named} At ${firstOf(places, 3)}.`;
}

function nameAt([node, step]: Spot): string[] {
  if (isList(node))
    return node.filter((item, index): item is string => index === step && typeof item === "string");
  const name = !isObject(node)
    ? undefined
    : step === "format"
      ? node.format
      : step === undefined && node.in !== undefined
        ? node.name
        : undefined;
  return typeof name === "string" ? [name] : [];
}

/** One walk at the end finds the places, so that a large document needs no index of its nodes. */
function locate(root: Json, wanted: ReadonlySet<object>): Map<object, Path> {
  const [found, seen] = [new Map<object, Path>(), new Set<object>()];
  const walk = (node: Json | undefined, at: Path): void => {
    if (typeof node !== "object" || node === null || seen.has(node)) return;
    seen.add(node);
    if (wanted.has(node)) found.set(node, at);
    for (const [key, child] of Object.entries(node))
      if (isObject(child) || Array.isArray(child)) walk(child, [...at, key]);
  };
  walk(root, []);
  return found;
}

export class Warnings {
  private readonly groups = new Map<string, { kind: WarningKind; spots: Spot[] }>();
  private readonly origins = new WeakMap<object, object>();

  add(kind: WarningKind, message: string, ...spot: Spot): void {
    const group = this.groups.get(message) ?? { kind, spots: [] };
    const [node, ...steps] = spot;
    group.spots.push([this.origins.get(node) ?? node, ...steps]);
    this.groups.set(message, group);
  }

  /** Lets a node that the importer made stand for one of the document. */
  standIn<Made extends object>(made: Made, origin: object): Made {
    this.origins.set(made, this.origins.get(origin) ?? origin);
    return made;
  }

  list(root: Json): Warning[] {
    const paths = locate(
      root,
      new Set([...this.groups.values()].flatMap(({ spots }) => spots.map(([node]) => node))),
    );
    return [...this.groups].map(([message, { kind, spots }]) => {
      const places = spots.map(([node, ...steps]) => `#${toPointer([...(paths.get(node) ?? []), ...steps])}`);
      const names = [...new Set(spots.flatMap(nameAt))];
      return { kind, message, places: [...new Set(places)], ...(names.length > 0 && { names }) };
    });
  }
}
