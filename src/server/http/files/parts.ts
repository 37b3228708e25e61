// A multipart body in which some parts are files to store.
import type { Path } from "../../../core/model/json.js";
import type { Limits } from "../../../core/model/limits.js";
import { once } from "../../../core/model/once.js";
import type { FileType, ValueType } from "../../../core/model/value.js";
import { itemOf, partOf, someType } from "../../../core/model/walk.js";
import type { Layout, Slot } from "../../../core/wire/layout.js";
import type { FilePlace, Offer } from "../../../runtime/files/receiving.js";
import { fileToText, MOST_FORM_FIELDS, tooLarge } from "../body.js";
import { headerOf, malformed, type WireRequest } from "../message.js";
import type { Pair } from "../query.js";
import { splitParts, type FormPart } from "./multipart.js";

export const takesFiles = once(({ bodyType }: Layout) => someType(bodyType, ({ kind }) => kind === "file"));

/** `type` holds files. */
export function toPlace(field: string, path: Path, type: ValueType): FilePlace {
  return { field, path, type: itemOf(type) as FileType, array: type.kind === "array" ? type : undefined };
}

/** Where a part of this name goes, if that is a place for files. */
export function findPlace({ body, bodyType, lens }: Layout, name: string): FilePlace | undefined {
  const steps = name.replaceAll("]", "").split("[");
  let [type, slot, field]: [ValueType | undefined, Slot | undefined, string] = [bodyType, body, ""];
  for (const [at, step] of steps.entries()) {
    slot = slot?.members.get(step);
    if (slot?.input !== undefined) field = lens.fieldOf(slot.input.name) ?? slot.input.name;
    type = type && partOf(type, step);
    if (type !== undefined && itemOf(type).kind === "file")
      return toPlace(field, steps.slice(0, at + 1), type);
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

/** `findTaker` gives what stores a part of this name, if it is a file. All else counts against `limits.body`. */
export async function readParts(
  request: WireRequest,
  limits: Limits,
  chunks: AsyncIterable<Buffer>,
  findTaker: (name: string) => ((offer: Offer) => Promise<string>) | undefined,
): Promise<Pair[]> {
  const pairs: Pair[] = [];
  let [parts, size] = [0, 0];
  const count = (bytes: number): void => {
    if ((size += bytes) > limits.body) throw tooLarge(limits);
  };
  for await (const part of splitParts(headerOf(request, "content-type") ?? "", chunks, count)) {
    if (++parts > MOST_FORM_FIELDS)
      throw malformed(`The form may have at most ${MOST_FORM_FIELDS} parameters.`);
    const { name } = part;
    const take = isText(part) ? undefined : findTaker(name);
    if (take === undefined) {
      const pieces: Buffer[] = [];
      for await (const piece of part.chunks) {
        count(piece.length);
        pieces.push(piece);
      }
      pairs.push([name, fileToText(Buffer.concat(pieces), name)]);
    } else {
      const offer = await toOffer(part);
      if (offer !== undefined) pairs.push([name, await take(offer)]);
    }
  }
  return pairs;
}
