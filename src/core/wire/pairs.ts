// The `name=value&…` of a query or form.

export type Pair = readonly [name: string, value: string];

/** Both halves are still escaped. */
export function splitPair(part: string): Pair {
  const mark = part.indexOf("=");
  return mark < 0 ? [part, ""] : [part.slice(0, mark), part.slice(mark + 1)];
}

/** Unlike `URLSearchParams`, it gives nothing for bytes that are not UTF-8, which would be stored as something else. */
export function unescapeHalf(half: string): string | undefined {
  try {
    return half.replaceAll("+", " ").replace(/(?:%[\da-f]{2})+/gi, decodeURIComponent);
  } catch {
    return undefined;
  }
}

/** Splits the parameters with these names from a query, whose other bytes stay as they were. */
export function takeFromQuery(
  query: string,
  names: ReadonlySet<string>,
): { readonly taken: Map<string, string>; readonly rest: string } {
  const taken = new Map<string, string>();
  const rest = query.split("&").filter((part) => {
    const [name = "", value = ""] = splitPair(part).map((half) => unescapeHalf(half) ?? half);
    if (names.has(name)) taken.set(name, value);
    return !names.has(name);
  });
  return { taken, rest: rest.join("&") };
}
