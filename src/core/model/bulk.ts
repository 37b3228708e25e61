// Parsed JSON takes a few times its bytes, unless it is made of very many small objects and arrays.

/** In the bytes of ordinary JSON that take as much memory. */
const CONTAINER = 24;

function countOf(text: string, mark: string): number {
  let count = 0;
  for (let at = text.indexOf(mark); at >= 0; at = text.indexOf(mark, at + 1)) count++;
  return count;
}

/** The bytes that JSON text counts as besides its own. */
export function excessOf(text: string): number {
  return Math.max(0, CONTAINER * (countOf(text, "{") + countOf(text, "[")) - text.length);
}
