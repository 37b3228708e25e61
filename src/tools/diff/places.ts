// From a change in the model back to the lines that caused it.
import { isList, isObject, isSame, type Json, type Path } from "../../core/model/json.js";
import type { Source } from "../../compiler/language/source.js";

/** A value that the two texts do not have in common. */
export interface Edit {
  readonly path: Path;
  readonly removed: boolean;
}

export function listEdits(before: Json | undefined, after: Json | undefined, path: Path = []): Edit[] {
  if (isSame(before, after)) return [];
  if (isList(before) && isList(after) && before.length === after.length && before.some(isObject))
    return before.flatMap((item, index) => listEdits(item, after[index], [...path, index]));
  if (![before, after].every((value) => value === undefined || isObject(value)))
    return [{ path, removed: after === undefined }];
  const [old, now] = [before, after].map((value) => (isObject(value) ? value : {}));
  const keys = new Set([...Object.keys(now ?? {}), ...Object.keys(old ?? {})]);
  const own = before === undefined || after === undefined ? [{ path, removed: after === undefined }] : [];
  return [...own, ...[...keys].flatMap((key) => listEdits(old?.[key], now?.[key], [...path, key]))];
}

/** How well an edit explains a change at `wanted`. The model's keys are near the spec's, but not the same. */
function score({ path, removed }: Edit, wanted: Path): number {
  const words = new Set(wanted.flatMap((step) => [step, ...String(step).split(/[./ ]/)]));
  const differs = path.findIndex((step, index) => step !== wanted[index]);
  const shared = differs < 0 ? path.length : differs;
  const rest = path.slice(shared);
  const echoes = rest.filter(
    (step) => words.has(step) || words.has(String(step).replace(/\.\*$/, "")),
  ).length;
  if (shared + echoes === 0) return 0;
  // A sibling of the wanted route, field or error is no explanation, though a setting for them all may be.
  const astray =
    shared >= 2 && rest.length > 0 && shared < Math.min(wanted.length, wanted[0] === "endpoints" ? 3 : 4)
      ? shared * 4 - 2
      : 0;
  return 1 + shared * 4 + echoes * 5 - astray - (rest.length - echoes) / 10 - (removed ? 0.05 : 0);
}

export interface Place {
  readonly path: Path;
  /** `FILE:LINE:COLUMN`, in the old spec for what the new one no longer says. */
  readonly place: string;
}

/** `ofAccounts` says that no spec declares what has changed: its schemes bring it. */
export function findPlace(
  edits: readonly Edit[],
  wanted: Path,
  [before, after]: readonly [Source, Source],
  ofAccounts: boolean,
): Place {
  // A change that no edit of its own part explains comes from the history.
  const history = edits.find(({ path }) => path[0] === "versions" && path[3] === "differs");
  const scheme = ofAccounts
    ? edits.find(({ path }) => path[0] === "auth" && path[1] === "schemes")
    : undefined;
  let [best, most]: [Edit, number] = [scheme ?? history ?? { path: wanted, removed: false }, 0];
  for (const edit of edits) {
    const points = score(edit, wanted);
    if (points > most) [best, most] = [edit, points];
  }
  const source = best.removed ? before : after;
  return { path: best.path, place: source.placeOf(source.locate(best.path, true)) };
}
