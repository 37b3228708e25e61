// Where a route's requests have each input, in one version.
import type { Route } from "../model/endpoints.js";
import type { Path } from "../model/json.js";
import type { Model } from "../model/model.js";
import {
  bodyPath,
  isPointer,
  memberName,
  queryName,
  toBodyPath,
  type RequestFormat,
} from "../model/requests.js";
import { membersOf, resourceOf } from "../model/resource.js";
import { ANY_JSON, type Field, type ValueType } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { mapType, partOf } from "../model/walk.js";
import { inputLensOf, type Lens } from "../versions/lens.js";
import { placeInputs } from "../versions/places.js";
import { oncePerRoute } from "./per-route.js";

/** A place in a request. It holds an input, or further places, or something to pass over. */
export interface Slot {
  input?: Field;
  ignored?: boolean;
  readonly members: Map<string, Slot>;
}

export interface Layout {
  readonly lens: Lens;
  readonly body: Slot;
  readonly query: Slot;
  /** The same two as types, under the names that clients use, for decoding forms. */
  readonly bodyType: ValueType;
  readonly queryType: ValueType;
  /** A JSON body needs no translating. */
  readonly direct: boolean;
}

function slotAt(root: Slot, path: readonly string[]): Slot {
  return path.reduce(
    ({ members }, name) => members.get(name) ?? (members.set(name, { members: new Map() }).get(name) as Slot),
    root,
  );
}

function toObjectType(members: readonly (readonly [string, ValueType])[]): ValueType {
  const fields = members.map(([name, type]): [string, Field] => [
    name,
    { name, type, role: "data", required: false },
  ]);
  return { kind: "object", fields: new Map(fields) };
}

function toSentType(format: RequestFormat, type: ValueType): ValueType {
  return mapType(type, {
    member: (field) => ({ name: memberName(format, field), type: field.type, role: "data", required: false }),
  });
}

function typeOfSlot(format: RequestFormat, { input, ignored, members }: Slot): ValueType {
  if (ignored === true) return ANY_JSON;
  if (input !== undefined) return toSentType(format, input.type);
  return toObjectType([...members].map(([name, slot]) => [name, typeOfSlot(format, slot)]));
}

/** Where something that is no input may be: a name counts both inside the wrapper and beside it. */
export function placesOf(format: RequestFormat, name: string): string[][] {
  const path = toBodyPath(format, name);
  return isPointer(name) || format.wrap.length === 0 ? [path] : [path, [name]];
}

function buildLayout(model: Model, route: Route, version: Version): Layout {
  const { request: format, operation, parameters } = route;
  const lens = inputLensOf(model, version, operation);
  const [body, query]: [Slot, Slot] = [{ members: new Map() }, { members: new Map() }];
  let direct = format.wrap.length === 0 && !format.coerce && format.case === undefined;
  direct &&= format.unknownFields === "refuse" && format.readOnlyFields === "refuse";
  const passOver = (path: readonly string[], always: boolean): void => {
    const slot = slotAt(body, path);
    slot.ignored ||=
      always || (slot.members.size === 0 && (slot.input?.readOnly ?? slot.input === undefined));
    direct = false;
  };
  slotAt(body, format.wrap);
  const inputs = placeInputs(model, route, version);
  direct &&= inputs.body.placed.length === lens.fields.size;
  for (const field of inputs.body.placed) {
    const path = bodyPath(format, field);
    direct &&= path.length === 1 && path[0] === field.name;
    slotAt(body, path).input = field;
  }
  for (const field of inputs.query.placed) slotAt(query, [queryName(format, field)]).input = field;
  // Last, as `names` may have given such a place to an input.
  if (format.readOnlyFields === "ignore") {
    for (const field of lens.fields.values())
      if (field.readOnly === true) passOver(bodyPath(format, field), false);
    // A client may send back a record as it was shown.
    for (const field of membersOf(resourceOf(model.resources, operation)).values()) {
      if (field.readOnly !== true && field.computed === undefined && field.children === undefined) continue;
      for (const name of [memberName(format, field), field.wireName ?? field.name])
        passOver([...format.wrap, name], false);
    }
  }
  const { field: keyField, operations } = model.limits.idempotency;
  const unused = [
    ...format.ignore,
    ...(keyField !== undefined && operations.has(operation.id) ? [keyField] : []),
  ];
  for (const path of unused.flatMap((name) => placesOf(format, name))) passOver(path, false);
  for (const { name, in: where } of parameters)
    if (where === "body") for (const path of placesOf(format, name)) passOver(path, true);
  return {
    lens,
    body,
    query,
    bodyType: typeOfSlot(format, body),
    queryType: typeOfSlot(format, query),
    direct,
  };
}

const remember = oncePerRoute<Layout>();

export function layoutOf(model: Model, route: Route, version: Version): Layout {
  return remember(route, version, () => buildLayout(model, route, version));
}

/** The path of a value in a request, from its path among the current fields and inputs. */
export function toSentPath(model: Model, route: Route, version: Version, current: Path): Path {
  const parameter = route.parameters.find(({ input }) => input !== undefined && input === current[0]);
  if (parameter !== undefined) return [parameter.name];
  const supplied = route.input.get(String(current[0]));
  const [variable, part, ...within] = (supplied?.kind === "expression" && supplied.expression.path) || [];
  if (variable === "request" && part === "body") return [...within, ...current.slice(1)];
  const { lens } = layoutOf(model, route, version);
  const [name, ...rest] = lens.pathOf(current);
  return toWrittenPath(
    route.request,
    lens.fields.get(String(name)),
    name === undefined ? [] : [name, ...rest],
  );
}

/** The same from its path in the request's version, whose first step is `field`. */
export function toWrittenPath(format: RequestFormat, field: Field | undefined, path: Path): Path {
  if (field === undefined) return path;
  const sent: (string | number)[] = bodyPath(format, field);
  let type: ValueType | undefined = field.type;
  for (const step of path.slice(1)) {
    const member: Field | undefined = type?.kind === "object" ? type.fields.get(String(step)) : undefined;
    sent.push(member === undefined ? step : memberName(format, member));
    type = type && partOf(type, step);
  }
  return sent;
}
