import type { Entry } from "./ledger.js";
import { messageOf, SetupError, Unavailable } from "../../core/model/errors.js";
import type { FileStore } from "./store.js";

/** The bytes of a file that is in use, for a copy that must be whole. */
export async function* readWhole(store: FileStore, { key, size }: Entry): AsyncGenerator<Buffer> {
  const stream = await store.read(key);
  let read = 0;
  try {
    for await (const chunk of (stream ?? []) as AsyncIterable<Buffer>) {
      read += chunk.length;
      yield chunk;
    }
  } catch (error) {
    throw new Unavailable(`The store ${store.name} has failed: ${messageOf(error)}.`, { cause: error });
  }
  if (stream === undefined || read !== size)
    throw new SetupError(
      stream === undefined
        ? `${store.name} lacks the file ${key}, which a record has. Is --files what the service runs with?`
        : `The file ${key} in ${store.name} has ${read} bytes, and its record says ${size}.`,
    );
}
