// JSON in which a 64-bit integer that a double would round is a bigint. Each generated client has a copy of this file.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Text that no sender can know. */
function drawMark(): string {
  return `${crypto.getRandomValues(new Uint32Array(4)).join("_")}:`;
}

export function parseExact(text: string, revive?: (key: string, value: unknown) => unknown): unknown {
  // First, so that a mistake is told of the text as it is, and the pattern meets only JSON.
  const rounded: unknown = JSON.parse(text, revive);
  if (!/\d{16}/.test(text)) return rounded;
  const mark = drawMark();
  const marked = text.replace(TOKEN, (token) =>
    /^-?\d{16,19}$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (key, value: unknown) => {
    if (typeof value === "string" && value.startsWith(mark)) return BigInt(value.slice(mark.length));
    return revive === undefined ? value : revive(key, value);
  });
}

export function writeExact(tree: unknown, indent?: number): string {
  try {
    // A replacer would slow down all that has no bigint.
    return JSON.stringify(tree, undefined, indent);
  } catch {
    const mark = drawMark();
    const marked = JSON.stringify(
      tree,
      (_, value: unknown) => (typeof value === "bigint" ? `${mark}${value}` : value),
      indent,
    );
    return marked.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
  }
}
