// What narrows a list or a report. All of it is kept in the URL.
import type { RefObject, VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { FieldView, ResourceView, Test } from "../../types.js";
import { getOwn } from "../../../../core/model/json.js";
import { download, useAction, usePresence } from "../api.js";
import { go, linkWith } from "../place.js";
import { useSession } from "../session.js";
import { Form, textOf } from "./basics.js";
import { notifyOfFailure } from "./dialog.js";
import { choicesOf } from "./draft.js";
import { RefPicker } from "./picker.js";
import { findMeant } from "./refs.js";
import { RecordName } from "./values.js";

const TESTS: Readonly<Record<Test, string>> = {
  eq: "is",
  ne: "is not",
  contains: "contains",
  has: "has",
  gt: ">",
  gte: "≥",
  lt: "<",
  lte: "≤",
  set: "is set",
  unset: "is not set",
};

/** For a box that has `text` again after each move, such as Back, whatever was typed in it. */
export function useSearchText(text: string): RefObject<HTMLInputElement | null> {
  const { place } = useSession();
  const box = useRef<HTMLInputElement>(null);
  const typedAt = useRef("");
  useLayoutEffect(() => {
    const input = box.current;
    // The page hears of a move late, and what was typed since then stays.
    if (input !== null && typedAt.current !== location.href) input.value = text;
    typedAt.current = "";
    const note = (): void => void (typedAt.current = location.href);
    input?.addEventListener("input", note);
    return () => input?.removeEventListener("input", note);
  }, [text, place]);
  return box;
}

export function SearchBox({ label }: { label: string }): VNode {
  const box = useSearchText(useSession().place.query.get("q") ?? "");
  const search = (text: string): void => go(linkWith({ q: text || undefined }));
  return (
    <Form class="search" onSubmit={(data) => search(textOf(data, "q"))}>
      <input
        name="q"
        type="search"
        aria-label={label}
        placeholder={label}
        ref={box}
        onInput={({ currentTarget }) => currentTarget.value === "" && search("")}
      />
    </Form>
  );
}

function NewFilter({
  field: { name, type, tests },
  onAdd,
}: {
  field: FieldView;
  onAdd: (filter: string) => void;
}): VNode {
  const item = type.kind === "array" ? (type.of ?? type) : type;
  const choices = choicesOf(item);
  const [test, setTest] = useState<string>(tests[0] ?? "");
  const [value, setValue] = useState(String(choices?.[0] ?? ""));
  const input = {
    "aria-label": "Value",
    value,
    onInput: (event: { currentTarget: { value: string } }): void => setValue(event.currentTarget.value),
  };
  const needsValue = !test.endsWith("set");
  const { spec } = useSession();
  const isShown = usePresence();
  const [isTyped, setTyped] = useState(true);
  const [why, setWhy] = useState<string>();
  const choose = (next: string, typed: boolean): void => {
    setValue(next);
    setTyped(typed);
    setWhy(undefined);
  };
  const add = async (): Promise<void> => {
    if (!needsValue || item.to === undefined || !isTyped)
      return onAdd(`${name}:${test}:${needsValue ? value.trim() : ""}`);
    const meant = await findMeant(spec, item.to, value);
    if ("why" in meant) setWhy(`The value ${meant.why}.`);
    else if (isShown()) onAdd(`${name}:${test}:${meant.id}`);
  };
  return (
    <Form class="row" onSubmit={() => void add().catch(notifyOfFailure)}>
      <select aria-label="Test" value={test} onInput={(event) => setTest(event.currentTarget.value)}>
        {tests.map((one) => (
          <option value={one}>{TESTS[one]}</option>
        ))}
      </select>
      {!needsValue ? null : item.to !== undefined ? (
        <RefPicker
          input={{ "aria-label": "Value" }}
          to={item.to}
          value={value}
          isTyped={isTyped}
          onChange={choose}
        />
      ) : choices ? (
        <select {...input}>
          {choices.map((choice) => (
            <option>{choice}</option>
          ))}
        </select>
      ) : (
        <input
          {...input}
          placeholder={item.control === "time" || item.control === "date" ? "YYYY-MM-DD" : "value"}
        />
      )}
      <button>Filter</button>
      {needsValue && why !== undefined && (
        <span class="violation" role="alert">
          {why}
        </span>
      )}
    </Form>
  );
}

export function Filters({ resource: { fields } }: { resource: ResourceView }): VNode {
  const filters = useSession().place.query.getAll("where");
  const [name, setName] = useState("");
  const field = fields.find((one) => one.name === name);
  const add = (filter: string): void => {
    setName("");
    go(linkWith({ where: [...new Set([...filters, filter])] }));
  };
  return (
    <>
      <select aria-label="Filter by" value={name} onInput={(event) => setName(event.currentTarget.value)}>
        <option value="">Filter by…</option>
        {fields.map((one) => one.tests.length > 0 && <option value={one.name}>{one.name}</option>)}
      </select>
      {field && <NewFilter key={name} field={field} onAdd={add} />}
      {filters.map((filter) => {
        const [by, test = "", ...rest] = filter.split(":");
        const [type, value] = [fields.find((one) => one.name === by)?.type, rest.join(":")];
        const to = value === "" ? undefined : (type?.to ?? type?.of?.to);
        return (
          <a
            key={filter}
            class="badge accent"
            href={linkWith({ where: filters.filter((other) => other !== filter) })}
          >
            <span class="unseen">Remove the filter </span>
            {by} {getOwn<string>(TESTS, test) ?? test}{" "}
            {to === undefined ? value : <RecordName resource={to} id={value} />} ✕
          </a>
        );
      })}
    </>
  );
}

export function DownloadButton({ url, name }: { url: string; name: string }): VNode {
  const { run, busy } = useAction();
  return (
    <button
      aria-disabled={busy}
      aria-busy={busy}
      onClick={() => run(() => download(url, `${name}.csv`).catch(notifyOfFailure))}
    >
      Download CSV
    </button>
  );
}
