// Dialogs, and the notices that say what came of them.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { toProblem, useAction, usePresence, type Action } from "../api.js";
import { takeFocus } from "../hands.js";
import { Alert, Form, sayProblem, type Parent } from "./basics.js";

/** How long a write may keep its dialog open. */
const PATIENCE_MS = 30_000;

export interface Sending extends Action {
  /** The dialog cannot be closed now. */
  readonly isHeld: boolean;
  readonly isShown: () => boolean;
}

/** The write of a dialog. If that is gone when the write fails, as after Back, a notice says so. */
export function useSending(title: string): Sending {
  const { run, busy, problem } = useAction();
  const isShown = usePresence();
  const [isOverdue, setOverdue] = useState(false);
  const send = (task: () => Promise<unknown>): void =>
    run(async () => {
      setOverdue(false);
      const timer = setTimeout(() => setOverdue(true), PATIENCE_MS);
      try {
        await task();
      } catch (error) {
        if (!isShown()) notify(`${title.replace(/\?$/, "")}: ${sayProblem(toProblem(error))}`, "bad");
        throw error;
      } finally {
        clearTimeout(timer);
      }
    });
  return { run: send, busy, problem, isShown, isHeld: busy && !isOverdue };
}

interface DialogProps extends Parent {
  readonly title: string;
  readonly sending?: Sending;
  readonly onClose: () => void;
}

/** The browser's own modal keeps the focus inside, and closes on Escape. */
export function Dialog({ title, sending, onClose, children }: DialogProps): VNode {
  const element = useRef<HTMLDialogElement>(null);
  const wasTypedIn = useRef(false);
  const id = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    element.current?.showModal();
    return () => {
      // On the button, the next space of typing that runs on would open the form again.
      const next = wasTypedIn.current ? opener?.closest("[tabindex='-1']") : opener;
      if (next instanceof HTMLElement) setTimeout(() => next.focus({ preventScroll: true }));
    };
  }, []);
  return (
    <dialog
      ref={element}
      aria-labelledby={id}
      onSubmit={({ currentTarget }) => {
        wasTypedIn.current ||= currentTarget.querySelector("input, textarea, select") !== null;
      }}
      onBeforeInput={(event) => sending?.busy && event.preventDefault()}
      onKeyDown={(event) => sending?.isHeld && event.key === "Escape" && event.preventDefault()}
      // A browser has ways to close it that a page cannot refuse.
      onClose={({ currentTarget }) => (sending?.isHeld ? currentTarget.showModal() : onClose())}
    >
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

/** What a dialog ends with. The focus is next to its button, so that typing that runs on dismisses nothing. */
export function Ending({ onClose, children }: Parent & { onClose: () => void }): VNode {
  return (
    <Form onSubmit={onClose}>
      {children}
      <footer tabIndex={-1} ref={takeFocus}>
        <div class="row">
          <button class="primary">Done</button>
        </div>
      </footer>
    </Form>
  );
}

interface ButtonsProps extends Parent {
  readonly label: string;
  readonly sending: Sending;
  readonly danger?: boolean;
  readonly onCancel: () => void;
}

/** They stay in sight at the foot of a long form, below `children`. */
export function Buttons({ label, sending, danger, onCancel, children }: ButtonsProps): VNode {
  return (
    <footer>
      {children}
      <div class="row">
        <button type="button" aria-disabled={sending.isHeld} onClick={() => sending.isHeld || onCancel()}>
          Close
        </button>
        <button type="submit" class={danger ? "danger" : "primary"} aria-disabled={sending.busy}>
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
  const sending = useSending(title);
  const { run, problem, isShown } = sending;
  return (
    <Dialog title={title} sending={sending} onClose={onClose}>
      <Form onSubmit={() => run(() => onYes().then(() => isShown() && onClose()))}>
        <p>{text}</p>
        <Buttons label={label} danger={danger} sending={sending} onCancel={onClose}>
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
            <div>{notice.content}</div>
            <button class="quiet" aria-label="Dismiss" onClick={() => setNotice(undefined)}>
              ✕
            </button>
          </div>
        )}
      </div>
    </>
  );
}
