import type { Observer } from "../../core/model/observation.js";
import type { Rejection } from "../../core/model/scheme.js";

const WINDOW_MS = 60_000;
const MOST_REASONS = 20;

export type Refused = Rejection & { readonly scheme: string };

/** Tells the operator why credentials are refused. Anyone can cause that, so it repeats little. */
export function openRefusalLog(observe: Observer): (refusals: readonly Refused[]) => void {
  const said = new Set<string>();
  let endsAt = 0;
  return (refusals) => {
    // Where one scheme knows a token's issuer, it is no news that the others do not.
    const own = refusals.filter(({ foreign }) => foreign !== true);
    for (const { scheme, reason } of own.length > 0 ? own : refusals) {
      if (reason === undefined) continue;
      if (endsAt <= Date.now()) {
        said.clear();
        endsAt = Date.now() + WINDOW_MS;
      }
      const key = `${scheme} ${reason}`;
      if (said.has(key) || said.size >= MOST_REASONS) continue;
      said.add(key);
      observe({ kind: "credential", scheme, reason });
    }
  };
}
