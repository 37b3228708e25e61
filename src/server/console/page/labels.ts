// The labels of records. Those that one drawing needs are asked for together.
import { useEffect, useState } from "preact/hooks";
import { MOST_LABELS, type Label } from "../types.js";
import { apiUrl, ask, CHANGED } from "./api.js";

type Take = (label: Label | null) => void;

/** By the URL to ask, which names the tenant, and then by `[resource, id]` as JSON. */
let waiting = new Map<string, Map<string, Take[]>>();

function askAll(): void {
  const asked = waiting;
  waiting = new Map();
  for (const [url, wanted] of asked) {
    for (const all = [...wanted]; all.length > 0;) {
      const some = all.splice(0, MOST_LABELS);
      void ask<{ data: (Label | null)[] }>(url, { refs: some.map(([ref]): unknown => JSON.parse(ref)) })
        .catch(() => undefined)
        .then((answer) => some.map(([, takers], at) => takers.map((take) => take(answer?.data[at] ?? null))));
    }
  }
}

function askFor(ref: string, take: Take): void {
  if (waiting.size === 0) setTimeout(askAll);
  const url = apiUrl("labels");
  const wanted = waiting.get(url) ?? new Map<string, Take[]>();
  waiting.set(url, wanted.set(ref, [...(wanted.get(ref) ?? []), take]));
}

/** Nothing while it is on its way, and null where there is none. It is kept nowhere else, so an erasure reaches it. */
export function useLabel(resource: string, id: string | undefined): Label | null | undefined {
  const ref = id === undefined ? undefined : JSON.stringify([resource, id]);
  const [state, setState] = useState<{ ref: string; label: Label | null }>();
  useEffect(() => {
    if (ref === undefined) return undefined;
    let turn = 0;
    const load = (): void => {
      const own = ++turn;
      askFor(ref, (label) => own === turn && setState({ ref, label }));
    };
    addEventListener(CHANGED, load);
    load();
    return () => {
      turn++;
      removeEventListener(CHANGED, load);
    };
  }, [ref]);
  return ref === undefined ? null : state?.ref === ref ? state.label : undefined;
}
