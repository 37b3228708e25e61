// A box that offers matches for what is typed.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { JsonObject } from "../../../../core/model/json.js";
import type { Listed } from "../../types.js";
import { apiUrl, useData, usePresence } from "../api.js";
import { useLabel } from "../labels.js";
import { findResource, toWords, useSession } from "../session.js";
import { findMeant } from "./refs.js";
import { RecordName, toText } from "./values.js";

const PAUSE_MS = 180;

/** What an input needs to be named and described. */
export interface Described {
  readonly id?: string;
  readonly "aria-label"?: string;
  readonly "aria-invalid"?: boolean;
  readonly "aria-required"?: boolean;
  readonly "aria-describedby"?: string;
}

interface Props<T> {
  readonly input: Described & { readonly placeholder?: string };
  /** What it shows until something is typed. */
  readonly shown: string;
  readonly urlOf: (text: string) => string;
  readonly option: (match: T) => ComponentChildren;
  readonly onPick: (match: T) => void;
  /** Whether a match is just what was typed, although there are others. */
  readonly isExact?: (match: T, text: string) => boolean;
  /** With it, what was typed stays when the focus leaves. */
  readonly onType?: (text: string) => void;
  readonly onLeave?: (box: HTMLInputElement) => void;
}

/** Below the input, or above it where there is more room. */
function placeMatches(input: HTMLElement | null, matches: HTMLElement | null): void {
  if (input === null || matches === null) return;
  const { top, bottom, left, width } = input.getBoundingClientRect();
  const isAbove = innerHeight - bottom < Math.min(top, 270);
  const [above, below] = [`auto auto ${innerHeight - top + 4}px`, `${bottom + 4}px auto auto`];
  Object.assign(matches.style, { inset: `${isAbove ? above : below} ${left}px`, width: `${width}px` });
}

export function Picker<T>({
  input,
  shown,
  urlOf,
  option,
  onPick,
  isExact,
  onType,
  onLeave,
}: Props<T>): VNode {
  const list = useId();
  const box = useRef<HTMLInputElement>(null);
  const popup = useRef<HTMLDivElement>(null);
  const [typed, setTyped] = useState<string>();
  const [sought, setSought] = useState("");
  const [isOpen, setOpen] = useState(false);
  const [isEntered, setEntered] = useState(false);
  const [active, setActive] = useState(0);
  const { data, isStale, problem } = useData<Listed<T>>(isOpen ? urlOf(sought) : undefined, "once");
  const isCurrent = isStale !== true && sought === (typed ?? "");
  const matches = data?.data ?? [];
  useEffect(() => {
    const timer = setTimeout(() => setSought(typed ?? ""), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useEffect(
    () => document.getElementById(`${list}-${active}`)?.scrollIntoView({ block: "nearest" }),
    [active, list],
  );
  useLayoutEffect(() => {
    const follow = (): void => placeMatches(box.current, popup.current);
    const shut = new AbortController();
    follow();
    for (const name of ["scroll", "resize"])
      addEventListener(name, follow, { capture: true, signal: shut.signal });
    return () => shut.abort();
  });
  // Its owner has put something else in place of what was typed.
  useLayoutEffect(() => {
    if (onType !== undefined && typed !== shown) setTyped(undefined);
  });
  // A label arrives late, and the next key must still replace it.
  useLayoutEffect(() => {
    if (typed === undefined && box.current === document.activeElement) box.current?.select();
  }, [shown, typed]);

  const close = (): void => {
    setOpen(false);
    if (onType === undefined) setTyped(undefined);
  };
  const pick = (match: T): void => {
    setOpen(false);
    setTyped(undefined);
    onPick(match);
  };
  // Enter came before the matches did. It counts if they leave no doubt.
  useEffect(() => {
    if (!isEntered || !isCurrent) return;
    setEntered(false);
    const match = matches.length === 1 ? matches[0] : matches.find((one) => isExact?.(one, sought));
    if (match !== undefined && isOpen) pick(match);
  }, [isEntered, isCurrent]);
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const match = matches[active];
    if (step !== undefined) {
      setActive(isOpen ? Math.max(0, Math.min(matches.length - 1, active + step)) : 0);
      setOpen(true);
    } else if (!isOpen || (event.key !== "Escape" && event.key !== "Enter")) return;
    else if (event.key === "Escape") close();
    else if (!isCurrent) setEntered(true);
    else if (match !== undefined) pick(match);
    event.preventDefault();
  };
  const note =
    problem?.detail ??
    (!isCurrent
      ? "Looking…"
      : matches.length === 0
        ? "Nothing matches."
        : data?.hasMore && "Type more to narrow these down.");
  return (
    <div class="picker">
      <input
        {...input}
        ref={box}
        role="combobox"
        autocomplete="off"
        spellcheck={false}
        aria-autocomplete="list"
        aria-expanded={isOpen && matches.length > 0}
        aria-controls={list}
        aria-activedescendant={isOpen && active < matches.length ? `${list}-${active}` : undefined}
        value={typed ?? shown}
        onFocus={(event) => event.currentTarget.select()}
        onClick={() => setOpen(true)}
        onBlur={({ currentTarget }) => {
          close();
          onLeave?.(currentTarget);
        }}
        onKeyDown={onKeyDown}
        onInput={({ currentTarget: { value } }) => {
          setTyped(value);
          setActive(0);
          setEntered(false);
          setOpen(true);
          onType?.(value);
        }}
      />
      {isOpen && (
        <div ref={popup} class="matches" onMouseDown={(event) => event.preventDefault()}>
          {matches.length > 0 && (
            <ul id={list} role="listbox" aria-label="Matches" class={isCurrent ? undefined : "loading"}>
              {matches.map((match, at) => (
                <li
                  id={`${list}-${at}`}
                  role="option"
                  aria-selected={at === active}
                  onClick={() => pick(match)}
                >
                  {option(match)}
                </li>
              ))}
            </ul>
          )}
          <small role="status">{note}</small>
        </div>
      )}
    </div>
  );
}

interface RefProps {
  readonly input: Described;
  readonly to: string;
  /** An id, or what has been typed so far. */
  readonly value: string;
  readonly isTyped?: boolean;
  readonly onChange: (value: string, isTyped: boolean) => void;
}

export function RefPicker({ input, to, value, isTyped, onChange }: RefProps): VNode {
  const { spec } = useSession();
  const idField = findResource(spec, to)?.idField ?? "id";
  const label = useLabel(to, value === "" || isTyped ? undefined : value);
  const isShown = usePresence();
  const latest = useRef({ value, onChange });
  latest.current = { value, onChange };
  // This shows what is meant before the form is sent. Sending says why, if nothing is.
  const takeOnlyMatch = async (box: HTMLInputElement): Promise<void> => {
    const meant = await findMeant(spec, to, value).catch(() => undefined);
    const isUntouched = isShown() && latest.current.value === value && box !== document.activeElement;
    if (meant && "id" in meant && isUntouched) latest.current.onChange(meant.id, false);
  };
  return (
    <Picker<JsonObject>
      input={{ ...input, placeholder: `Type to find the ${toWords(to)}` }}
      shown={label ? [label.text, label.detail].filter(Boolean).join(" · ") : value}
      urlOf={(q) => apiUrl("records", { resource: to, q, column: idField })}
      option={(match) => <RecordName resource={to} id={toText(match[idField])} />}
      onPick={(match) => onChange(toText(match[idField]), false)}
      onType={(text) => onChange(text, true)}
      onLeave={(box) => isTyped && void takeOnlyMatch(box)}
    />
  );
}
