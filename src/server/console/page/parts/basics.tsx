// The small pieces that pages are made of.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useRef, useState } from "preact/hooks";
import type { Problem } from "../../types.js";
import type { Loaded } from "../api.js";
import { linkWith } from "../place.js";
import { useSession } from "../session.js";

interface Parent {
  readonly children?: ComponentChildren;
}

export function Page(
  props: Parent & { title: string; lead?: ComponentChildren; above?: VNode; actions?: ComponentChildren },
): VNode {
  const { name } = useSession().spec;
  useEffect(() => {
    document.title = props.title === name ? name : `${props.title} · ${name}`;
  }, [props.title, name]);
  return (
    <>
      <header class="page-head">
        <div>
          {props.above}
          <h1>{props.title}</h1>
          {props.lead && <p class="muted">{props.lead}</p>}
        </div>
        <div class="row">{props.actions}</div>
      </header>
      {props.children}
    </>
  );
}

export function Card({
  title,
  aside,
  children,
}: Parent & { title?: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      {title !== undefined && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

export function Empty({ title, children }: Parent & { title: string }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Alert({ problem }: { problem?: Problem }): VNode | null {
  if (problem === undefined) return null;
  const details = problem.errors?.map(({ pointer, detail }) => `${pointer.slice(1)} ${detail}`.trim());
  return (
    <p class="alert" role="alert">
      {details?.join("; ") || problem.detail} <code>{problem.code}</code>
    </p>
  );
}

export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}): VNode {
  if (loaded.data !== undefined) return <>{children(loaded.data)}</>;
  return loaded.problem ? <Alert problem={loaded.problem} /> : <p class="empty loading">Loading…</p>;
}

export function Table({ head, children }: Parent & { head: readonly ComponentChildren[] }): VNode {
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {head.map((title) => (
              <th scope="col">{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Pager({ hasMore }: { hasMore: boolean }): VNode | null {
  const page = Number(useSession().place.query.get("page") ?? 1);
  if (page === 1 && !hasMore) return null;
  return (
    <nav class="pager" aria-label="Pages">
      <span class="muted">Page {page}</span>
      {page > 1 && (
        <a class="button" href={linkWith({ page: String(page - 1) })}>
          Previous
        </a>
      )}
      {hasMore && (
        <a class="button" href={linkWith({ page: String(page + 1) })}>
          Next
        </a>
      )}
    </nav>
  );
}

export function Badge({
  tone = "plain",
  children,
}: Parent & { tone?: "plain" | "accent" | "good" | "warn" | "bad" }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** The browser's own modal keeps the focus inside, and closes on Escape. */
export function Dialog({ title, onClose, children }: Parent & { title: string; onClose: () => void }): VNode {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useEffect(() => {
    const opener = document.activeElement;
    element.current?.showModal();
    return () => {
      if (opener instanceof HTMLElement) setTimeout(() => opener.focus());
    };
  }, []);
  return (
    <dialog ref={element} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

export function Form({
  onSubmit,
  children,
  ...rest
}: Parent & { onSubmit: (data: FormData) => void; class?: string }): VNode {
  return (
    <form
      {...rest}
      noValidate
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit(new FormData(event.currentTarget));
      }}
    >
      {children}
    </form>
  );
}

export function textOf(data: FormData, name: string): string {
  const value = data.get(name);
  return typeof value === "string" ? value.trim() : "";
}

export function Buttons(props: {
  label: string;
  busy?: boolean;
  danger?: boolean;
  onCancel: () => void;
}): VNode {
  return (
    <footer>
      <button type="button" onClick={props.onCancel}>
        Close
      </button>
      <button type="submit" class={props.danger ? "danger" : "primary"} aria-disabled={props.busy}>
        {props.label}
      </button>
    </footer>
  );
}

export function Secret({ name, value }: { name: string; value: string }): VNode {
  const [copied, setCopied] = useState(false);
  const copy = (): void =>
    void navigator.clipboard.writeText(value).then(
      () => setCopied(true),
      () => undefined,
    );
  return (
    <div class="field">
      <span>This {name} is shown only now.</span>
      <div class="row">
        <input
          readOnly
          class="mono grow"
          aria-label={name}
          value={value}
          onFocus={(event) => event.currentTarget.select()}
        />
        {isSecureContext && (
          <button type="button" onClick={copy}>
            {copied ? "Copied" : "Copy"}
          </button>
        )}
      </div>
    </div>
  );
}

/** Indents JSON, unless parsing could round one of its numbers. */
export function Code({ text }: { text: string }): VNode {
  let shown = text;
  try {
    if (!/\d{16}/.test(text)) shown = JSON.stringify(JSON.parse(text), null, 2);
  } catch {
    // Not JSON.
  }
  return <pre tabIndex={0}>{shown}</pre>;
}
