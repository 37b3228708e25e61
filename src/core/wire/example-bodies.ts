// The bodies of example requests that are no JSON, as text that a reader can edit.
import { MEDIA_TYPES } from "../model/requests.js";
import { EXAMPLE_FILE } from "../values/types/file.js";

export type ExampleBody = [mediaType: string, text: string];

const BYTES = "The bytes of the file.";

export function isExampleFile(sampled: string): boolean {
  return sampled.startsWith(EXAMPLE_FILE);
}

export function writeExampleFile(sampled: string): ExampleBody {
  return [sampled.slice(EXAMPLE_FILE.length), BYTES];
}

/** Whoever sends it ends its lines in CRLF. */
export function writeExampleParts(pairs: readonly (readonly [string, string])[]): ExampleBody {
  const parts = pairs.map(([name, text]) => {
    const head = `--part\nContent-Disposition: form-data; name="${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
    if (!isExampleFile(text)) return `${head}\n\n${text}\n`;
    return `${head}; filename="example"\nContent-Type: ${writeExampleFile(text).join("\n\n")}\n`;
  });
  return [`${MEDIA_TYPES.multipart}; boundary=part`, `${parts.join("")}--part--`];
}
