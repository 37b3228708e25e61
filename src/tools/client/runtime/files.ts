import { toText } from "./settings.js";

export interface RangeOption {
  /** The bytes from `start` to `end`, both counted from 0 and included. Without `end`, all the rest. */
  range?: { start: number; end?: number | undefined } | undefined;
}

export function holdsFile(value: unknown): boolean {
  return value instanceof Blob || (typeof value === "object" && Object.values(value ?? {}).some(holdsFile));
}

/** Only what leads to a file is taken apart. Other objects go as JSON, in which values keep their types. */
export function toParts(value: unknown, name = "", form: FormData = new FormData()): FormData {
  if (value instanceof Blob) form.append(name, value);
  else if (holdsFile(value) || (Array.isArray(value) && value.length > 0))
    for (const [key, item] of Object.entries(value as object))
      toParts(item, name === "" ? key : `${name}[${key}]`, form);
  else if (value !== undefined) {
    const text = Array.isArray(value) ? "" : toText(value);
    // A form would turn each line break of a text into CRLF.
    form.append(name, /[\r\n]/.test(text) ? new Blob([text]) : text);
  }
  return form;
}

/** The headers of a request whose body is this file. */
export function describeFile(file: Blob & { readonly name?: string }): Record<string, string> {
  // Through bytes, which mends text that is not well-formed.
  const name = Array.from(new TextEncoder().encode(file.name ?? ""), (byte) =>
    byte.toString(16).padStart(2, "0"),
  );
  return {
    "content-type": file.type || "application/octet-stream",
    ...(name.length > 0 && { "content-disposition": `attachment; filename*=UTF-8''%${name.join("%")}` }),
  };
}

/** The service would pass over a range that makes no sense, and send the whole file. */
export function describeRange({ range }: RangeOption): Record<string, string> {
  if (range === undefined) return {};
  const { start, end = start } = range;
  if (!Number.isSafeInteger(start) || !Number.isSafeInteger(end) || start < 0 || end < start)
    throw new RangeError("A range needs whole numbers from 0, and cannot end before its start.");
  return { range: `bytes=${start}-${range.end ?? ""}` };
}
