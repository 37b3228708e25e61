// A multipart body in which some parts are files to store.
import { once as nextEvent } from "node:events";
import type { Readable } from "node:stream";
import { Busboy, type BusboyInstance } from "@fastify/busboy";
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

/** Browsers write these three signs of a name so. */
function unescape(name: string): string {
  return name.replace(/%(22|0A|0D)/g, (escape) => decodeURIComponent(escape));
}

/** A form's field for a file, in which none was chosen, is sent as an empty file without a name. */
function isUnchosen(filename: string, type: string): boolean {
  return filename === "" && type === "application/octet-stream";
}

function invalid(): Error {
  return malformed("The body is not valid multipart/form-data.");
}

function openParser(request: WireRequest): BusboyInstance {
  try {
    const headers = { "content-type": headerOf(request, "content-type") ?? "" };
    // All come as streams, so that they stay in order and are counted in one place.
    return new Busboy({ headers, isPartAFile: () => true, preservePath: true, fileHwm: 256 * 1024 });
  } catch {
    throw invalid();
  }
}

/** `findTaker` gives what stores a part of this name, if it is a file. All else counts against `limits.body`. */
export async function readParts(
  request: WireRequest,
  limits: Limits,
  chunks: AsyncIterable<Buffer>,
  findTaker: (name: string) => ((offer: Offer) => Promise<string>) | undefined,
): Promise<Pair[]> {
  const parser = openParser(request);
  const failure = new AbortController();
  const pairs: Pair[] = [];
  const streams = new Set<Readable>();
  let [taking, count, text, outside] = [Promise.resolve(), 0, 0, 0];
  const fail = (error: unknown): void => {
    failure.abort(error);
    for (const stream of streams) stream.destroy(failure.signal.reason as Error);
  };

  async function take(
    name: string,
    stream: Readable,
    filename: string | undefined,
    type: string,
  ): Promise<void> {
    failure.signal.throwIfAborted();
    const isText = filename === undefined && (type === "text/plain" || type === "application/json");
    const taker = isText ? undefined : findTaker(name);
    if (taker !== undefined && !isUnchosen(filename ?? "", type))
      return void pairs.push([name, await taker({ name: unescape(filename ?? ""), type, chunks: stream })]);
    const parts: Buffer[] = [];
    text += name.length;
    for await (const chunk of stream as AsyncIterable<Buffer>)
      if (parts.push(chunk) && (text += chunk.length) > limits.body) throw tooLarge(limits);
    if (taker === undefined) pairs.push([name, fileToText(Buffer.concat(parts), name)]);
    else if (parts.length > 0)
      pairs.push([
        name,
        await taker({
          name: "",
          type,
          chunks: (async function* () {
            yield* parts;
          })(),
        }),
      ]);
  }

  parser.on("error", () => fail(invalid()));
  parser.on("file", (name: string | undefined, stream, filename: string | undefined, _, type) => {
    streams.add(stream.on("error", () => undefined));
    if (name === undefined) fail(invalid());
    if (++count > MOST_FORM_FIELDS)
      fail(malformed(`The form may have at most ${MOST_FORM_FIELDS} parameters.`));
    taking = taking
      .then(() => take(unescape(name ?? ""), stream, filename, type))
      .then(() => void streams.delete(stream), fail);
  });

  const feed = async (): Promise<void> => {
    const { signal } = failure;
    for await (const chunk of chunks) {
      signal.throwIfAborted();
      if (!parser.write(chunk)) await nextEvent(parser, "drain", { signal });
      // What stands before, between or after the parts is dropped, and must end too.
      if (streams.size === 0 && (outside += chunk.length) > limits.body + count * 128 * 1024)
        throw tooLarge(limits);
      // Parts that have ended wait in memory for their turn.
      if (streams.size > 2) await taking;
    }
    await nextEvent(parser.end(), "finish", { signal });
  };
  await Promise.race([feed().catch(fail), nextEvent(failure.signal, "abort")]);
  await taking;
  failure.signal.throwIfAborted();
  return pairs;
}
