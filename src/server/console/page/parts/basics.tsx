// The small pieces that pages are made of.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Problem } from "../../types.js";
import type { Loaded } from "../api.js";
import { useSession } from "../session.js";

export interface Parent {
  readonly children?: ComponentChildren;
}

interface PageProps extends Parent {
  readonly title: string;
  readonly lead?: ComponentChildren;
  /** The way back: a link and its name. */
  readonly back?: readonly [href: string, name: string];
  readonly actions?: ComponentChildren;
}

export function Page({ title, lead, back, actions, children }: PageProps): VNode {
  const { name } = useSession().spec;
  useEffect(() => {
    document.title = title === name ? name : `${title} · ${name}`;
  }, [title, name]);
  return (
    <>
      <header class={back ? "page-head stacked" : "page-head"}>
        <div>
          {back && (
            <a class="crumb" href={back[0]}>
              ← {back[1]}
            </a>
          )}
          <h1 title={title}>{title}</h1>
          {lead && <p class="muted">{lead}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </>
  );
}

export function Card({
  title,
  aside,
  children,
}: Parent & { title?: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title} tabIndex={-1}>
      {title !== undefined && (
        <header>
          <h2>{title}</h2>
          {aside && <div class="row">{aside}</div>}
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

export function sayProblem({ errors, detail }: Problem): string {
  return errors?.map((one) => `${one.pointer.slice(1)} ${one.detail}`.trim()).join("; ") || detail;
}

/** With `brought`, it is the answer to something that the visitor did, and is scrolled into sight. */
export function Alert({ problem, brought }: { problem?: Problem; brought?: boolean }): VNode | null {
  const element = useRef<HTMLParagraphElement>(null);
  useEffect(() => {
    if (brought) element.current?.scrollIntoView({ block: "nearest" });
  }, [problem, brought]);
  if (problem === undefined) return null;
  return (
    <p ref={element} class="alert" role="alert">
      {sayProblem(problem)}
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
  const { data, isStale, problem } = loaded;
  if (data === undefined)
    return problem ? <Alert problem={problem} /> : <p class="empty loading">Loading…</p>;
  return (
    <div class={isStale ? "awaited loading" : "awaited"} aria-busy={isStale}>
      {children(data)}
    </div>
  );
}

/** Names with their values. One without a value is left out. */
export function Facts({
  facts,
}: {
  facts: readonly (readonly [name: string, value: ComponentChildren])[];
}): VNode {
  return (
    <dl class="facts">
      {facts.map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Badge({
  tone = "plain",
  children,
}: Parent & { tone?: "plain" | "accent" | "good" | "warn" | "bad" }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Live(): VNode {
  return useSession().isLive ? <Badge tone="good">live</Badge> : <Badge tone="bad">offline</Badge>;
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

export function Copy({ text, name }: { text: string; name: string }): VNode | null {
  const [copied, setCopied] = useState(false);
  const copy = (): void =>
    void navigator.clipboard.writeText(text).then(
      () => setCopied(true),
      () => undefined,
    );
  return isSecureContext ? (
    <button type="button" class="small" aria-label={`Copy the ${name}`} onClick={copy}>
      {copied ? "Copied" : "Copy"}
    </button>
  ) : null;
}

export function Secret({ name, value }: { name: string; value: string }): VNode {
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
        <Copy text={value} name={name} />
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
