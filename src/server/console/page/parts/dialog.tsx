// Dialogs, and the notices that say what came of them.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { toProblem, useAction } from "../api.js";
import { Alert, Form, type Parent } from "./basics.js";

/** The browser's own modal keeps the focus inside, and closes on Escape. */
export function Dialog({ title, onClose, children }: Parent & { title: string; onClose: () => void }): VNode {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    element.current?.showModal();
    return () => {
      if (opener instanceof HTMLElement) setTimeout(() => opener.focus({ preventScroll: true }));
    };
  }, []);
  return (
    <dialog ref={element} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

interface ButtonsProps extends Parent {
  readonly label: string;
  readonly busy?: boolean;
  readonly danger?: boolean;
  readonly onCancel: () => void;
}

/** They stay in sight at the foot of a long form, below `children`. */
export function Buttons({ label, busy, danger, onCancel, children }: ButtonsProps): VNode {
  return (
    <footer>
      {children}
      <div class="row">
        <button type="button" onClick={onCancel}>
          Close
        </button>
        <button type="submit" class={danger ? "danger" : "primary"} aria-disabled={busy}>
          {label}
        </button>
      </div>
    </footer>
  );
}

export interface Question {
  readonly title: string;
  readonly text: ComponentChildren;
  readonly label: string;
  readonly danger?: boolean;
  readonly onYes: () => Promise<unknown>;
}

function Confirm({ question, onClose }: { question: Question; onClose: () => void }): VNode {
  const { title, text, label, danger, onYes } = question;
  const { run, busy, problem } = useAction();
  return (
    <Dialog title={title} onClose={onClose}>
      <Form onSubmit={() => run(() => onYes().then(onClose))}>
        <p>{text}</p>
        <Buttons label={label} danger={danger} busy={busy} onCancel={onClose}>
          <Alert problem={problem} />
        </Buttons>
      </Form>
    </Dialog>
  );
}

interface Notice {
  readonly content: ComponentChildren;
  /** A `brief` one goes by itself. */
  readonly kind: "brief" | "lasting" | "bad";
}

let listener: { ask(question: Question): void; tell(notice: Notice): void } | undefined;

/** The question is as it was when it was asked, whatever becomes of the row that asked it. */
export function askFirst(question: Question): void {
  listener?.ask(question);
}

export function notify(content: ComponentChildren, kind: Notice["kind"] = "brief"): void {
  listener?.tell({ content, kind });
}

export function notifyOfFailure(error: unknown): void {
  notify(toProblem(error).detail, "bad");
}

/** Both lie over the page, so that they push nothing aside. */
export function Overlays(): VNode {
  const [question, setQuestion] = useState<Question>();
  const [notice, setNotice] = useState<Notice>();
  useLayoutEffect(() => {
    listener = { ask: setQuestion, tell: setNotice };
    const drop = (): void => setQuestion(undefined);
    addEventListener("hashchange", drop);
    return () => removeEventListener("hashchange", drop);
  }, []);
  useEffect(() => {
    const timer = notice?.kind === "brief" ? setTimeout(() => setNotice(undefined), 6000) : undefined;
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <>
      {question && <Confirm question={question} onClose={() => setQuestion(undefined)} />}
      <div class="notices" role="status" aria-label="Notice">
        {notice && (
          <div class={`notice ${notice.kind}`}>
            <p>{notice.content}</p>
            <button class="quiet" aria-label="Dismiss" onClick={() => setNotice(undefined)}>
              ✕
            </button>
          </div>
        )}
      </div>
    </>
  );
}
