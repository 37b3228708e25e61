import type { Answer, AnyInput, Send } from "./send.js";
import { readPlace, toText, valueAt, type Paging, type RouteSettings } from "./settings.js";

function itemsOf(paging: Paging, page: unknown): unknown[] {
  const items = valueAt(page, paging.items);
  if (Array.isArray(items)) return items;
  throw new TypeError("The reply is not a page of this list. Generate the client again.");
}

/** Where the next page starts, or nothing. A link gives only its position, so no request goes to another host. */
function findNext(paging: Paging, { data, response }: Answer, current: unknown): unknown {
  const { next, more, parameter } = paging;
  const items = itemsOf(paging, data);
  if (items.length === 0 || (more !== undefined && toText(readPlace(more, data, response)) === "false"))
    return undefined;
  if ("first" in next) return Number(current ?? next.first) + (next.by === "page" ? 1 : items.length);
  if (next.by === "item") {
    const id = valueAt(items.at(-1), next.id);
    if (id === undefined) throw new TypeError("The page's last item has no id to continue from.");
    return id;
  }
  const text = toText(readPlace(next.place, data, response));
  if (next.by === "value") return text || undefined;
  const link = next.by === "url" ? text : /<([^>]*)>\s*;\s*rel="?next\b/.exec(text)?.[1];
  return link ? (new URLSearchParams(link.slice(link.indexOf("?"))).get(parameter) ?? undefined) : undefined;
}

export async function* walkPages(
  send: Send,
  route: RouteSettings,
  paging: Paging,
  input: AnyInput,
): AsyncGenerator<unknown, void> {
  const given = (name: string): unknown => input.query?.[name] ?? valueAt(input.body, [name]);
  const refused = paging.refused.find((name) => given(name) !== undefined);
  if (refused !== undefined)
    throw new TypeError(
      `An iterator goes forwards by "${paging.parameter}", and cannot start from "${refused}".`,
    );
  const unplaced = (members: unknown): Record<string, unknown> =>
    Object.fromEntries(Object.entries(members ?? {}).filter(([name]) => !paging.positions.includes(name)));
  let [position, request] = [given(paging.parameter), input];
  for (;;) {
    const answer = await send(route, request);
    const next = findNext(paging, answer, position);
    yield answer.data;
    if (next === undefined) return;
    if (toText(next) === toText(position)) throw new TypeError("The list does not advance.");
    position = next;
    request = {
      ...input,
      query: { ...unplaced(input.query), [paging.parameter]: next },
      body: input.body && unplaced(input.body),
    };
  }
}

export async function* walkItems(
  send: Send,
  route: RouteSettings,
  paging: Paging,
  input: AnyInput,
): AsyncGenerator<unknown, void> {
  for await (const page of walkPages(send, route, paging, input)) yield* itemsOf(paging, page);
}
