// A multipart body in which some parts are files to store.
import { Refusal, refuseInput, type Violation } from "../../../core/model/errors.js";
import type { Path } from "../../../core/model/json.js";
import type { Limits } from "../../../core/model/limits.js";
import type { Model } from "../../../core/model/model.js";
import { once } from "../../../core/model/once.js";
import type { FileType, ValueType } from "../../../core/model/value.js";
import { itemOf, partOf, someType } from "../../../core/model/walk.js";
import { unknownField } from "../../../core/values/read.js";
import { formatSize } from "../../../core/values/units.js";
import { layoutOf, type Layout, type Slot } from "../../../core/wire/layout.js";
import { SMALL } from "../../../runtime/engine/engine.js";
import type { FilePlace, Offer, Receiving } from "../../../runtime/files/receiving.js";
import { fileToText, MOST_FORM_FIELDS, tooLarge } from "../body.js";
import { headerOf, malformed, type Admitted, type WireRequest } from "../message.js";
import type { Pair } from "../query.js";
import { splitParts, type FormPart } from "./multipart.js";

export const takesFiles = once(({ bodyType }: Layout) => someType(bodyType, ({ kind }) => kind === "file"));

/** `type` holds files. */
export function toPlace(field: string, path: Path, type: ValueType): FilePlace {
  return { field, path, type: itemOf(type) as FileType, array: type.kind === "array" ? type : undefined };
}

/** Where a part of this name goes, if that is a place for files, or else that the route knows no such name. */
function findPlace({ body, bodyType, lens }: Layout, name: string): FilePlace | Violation | undefined {
  const steps = name.replaceAll("]", "").split("[");
  let [type, slot, field]: [ValueType | undefined, Slot | undefined, string] = [bodyType, body, ""];
  for (const [at, step] of steps.entries()) {
    slot = slot?.members.get(step);
    if (slot?.input !== undefined) field = lens.fieldOf(slot.input.name) ?? slot.input.name;
    const path = steps.slice(0, at + 1);
    if (type?.kind === "object" && partOf(type, step) === undefined)
      return { ...unknownField(path, [...type.fields.keys()]), asSent: true };
    type = type && partOf(type, step);
    if (type !== undefined && itemOf(type).kind === "file") return toPlace(field, path, type);
  }
  return undefined;
}

function isText({ filename, type }: FormPart): boolean {
  return filename === undefined && (type === "text/plain" || type === "application/json");
}

async function* prepend(first: Buffer, rest: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  yield first;
  yield* rest;
}

/** Nothing for a form's field in which no file was chosen. That is sent as an empty file without a name. */
async function toOffer({ filename: name = "", type, chunks }: FormPart): Promise<Offer | undefined> {
  if (name !== "" || type !== "application/octet-stream") return { name, type, chunks };
  const first = await chunks.next();
  return first.done === true ? undefined : { name, type, chunks: prepend(first.value, chunks) };
}

/** For a part of this name, unless it is text: what takes it, and gives the token that stands for it, if any. */
type FindTaker = (name: string) => ((offer: Offer) => Promise<string | undefined>) | undefined;

/** Stores the files that a route knows. Others are refused, or skipped where it ignores unknown fields. */
export function takersOf(model: Model, { route, version }: Admitted, receiving: Receiving): FindTaker {
  const [{ storage }, layout] = [model.limits, layoutOf(model, route, version)];
  let skipped = 0;
  const skip = async ({ chunks }: Offer): Promise<undefined> => {
    for await (const chunk of chunks)
      if ((skipped += chunk.length) > storage)
        throw new Refusal("body_too_large", `Unknown parts may have at most ${formatSize(storage)}.`);
  };
  return (name) => {
    const place = findPlace(layout, name);
    if (place === undefined) return undefined;
    if (!("code" in place)) return (offer): Promise<string> => receiving.add(place, offer);
    if (route.request.unknownFields === "ignore") return skip;
    return (): Promise<never> => Promise.reject(refuseInput([place], route.operation.resource));
  };
}

/** What has no taker counts against `limits.body`, and `holdText` finds memory for it once it is not small. */
export async function readParts(
  request: WireRequest,
  limits: Limits,
  chunks: AsyncIterable<Buffer>,
  findTaker: FindTaker,
  holdText?: () => Promise<void>,
): Promise<Pair[]> {
  const pairs: Pair[] = [];
  let [parts, size] = [0, 0];
  const count = (bytes: number): void => {
    if ((size += bytes) > limits.body) throw tooLarge(limits);
  };
  for await (const part of splitParts(headerOf(request, "content-type") ?? "", chunks, count)) {
    if (++parts > MOST_FORM_FIELDS)
      throw malformed(`The form may have at most ${MOST_FORM_FIELDS} parameters.`);
    if (size > SMALL) await holdText?.();
    const { name } = part;
    const take = isText(part) ? undefined : findTaker(name);
    if (take === undefined) {
      const pieces: Buffer[] = [];
      for await (const piece of part.chunks) {
        count(piece.length);
        if (size > SMALL) await holdText?.();
        pieces.push(piece);
      }
      pairs.push([name, fileToText(Buffer.concat(pieces), name)]);
    } else {
      const offer = await toOffer(part);
      const token = offer && (await take(offer));
      if (token !== undefined) pairs.push([name, token]);
    }
  }
  return pairs;
}
