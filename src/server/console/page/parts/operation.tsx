// A form made from an operation's inputs.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { FieldView, OperationView, Outcome, Problem, RecordView, ResourceView } from "../../types.js";
import { getOwn, isSame, type JsonObject } from "../../../../core/model/json.js";
import { apiUrl, Failure, post, toProblem } from "../api.js";
import { linkTo } from "../place.js";
import { findRefusal, sayCount, toTitle, toWords, useSession } from "../session.js";
import { Alert, Code, Form, Secret } from "./basics.js";
import { Buttons, Dialog, Ending, notify, useSending } from "./dialog.js";
import {
  readDraft,
  toDraft,
  toObjectType,
  toPatch,
  type Draft,
  type Findings,
  type Mistake,
} from "./draft.js";
import { Input, Members } from "./inputs.js";
import { settleRefs } from "./refs.js";
import { RecordName, toText, Value } from "./values.js";

export function runOperation(
  operation: string,
  run: { id?: string; revision?: number; input?: JsonObject; subject?: string },
  files: readonly [pointer: string, file: File][] = [],
): Promise<Outcome> {
  if (files.length === 0) return post<Outcome>(apiUrl("run"), { operation, ...run });
  const form = new FormData();
  form.append("run", JSON.stringify(run));
  for (const [pointer, file] of files) form.append(pointer, file);
  return post<Outcome>(apiUrl("run", { operation, id: run.id }), form);
}

function labelOf({ takes, name }: OperationView): string {
  return takes === "patch" ? "Edit" : toTitle(name);
}

export function destroys({ does, erases }: OperationView): boolean {
  return does === "removes" || erases === true;
}

/** What follows the record's label in a confirmation. */
function sayFate({ does, finds, erases }: OperationView, { trash }: ResourceView): string {
  if (erases)
    return " will lose its personal values, as will the records that cascade from it. This cannot be undone.";
  if (does !== "removes") return "";
  return finds === undefined && trash !== undefined
    ? ` will go to the trash, and be purged after ${trash}.`
    : " will be gone for good. This cannot be undone.";
}

interface Filling {
  /** As the record was when the form opened, so that an edit cannot undo a change made meanwhile. */
  readonly opened?: RecordView;
  readonly first: Draft;
  readonly draft: Draft;
  readonly subject: Draft;
  /** It was sent, and no answer came. */
  readonly isInDoubt?: boolean;
}

/** Forms that were left unsent, until the page is loaded again. */
const unsent = new Map<string, Filling>();

/** Forms whose answer is still to come. */
const underWay = new Set<string>();

const NO_SUBJECT: Draft = { id: "subject", text: "" };

function toSubjectField({ required, to }: NonNullable<OperationView["subject"]>): FieldView {
  const type = { kind: to === undefined ? "string" : "ref", to, rules: [] } as const;
  const description = "What the spec reads as caller.id. History still names you.";
  return { name: "On behalf of", type, role: "data", required, secret: false, tests: [], description };
}

/** Each at the draft that it is about, or else at the nearest that holds that. What has no place has the form's. */
function toMistakes({ errors = [] }: Problem, places: Findings["places"]): Mistake[] {
  return errors.map(({ pointer, detail }) => {
    let known = pointer;
    while (known !== "" && !places.has(known)) known = known.slice(0, known.lastIndexOf("/"));
    return { id: places.get(known) ?? "", detail: `${pointer.slice(known.length + 1)} ${detail}`.trim() };
  });
}

function Conflict({
  resource,
  opened,
  record,
}: {
  resource?: ResourceView;
  opened: RecordView;
  record: RecordView;
}): VNode {
  const changed = resource?.fields.filter(
    ({ name, role }) =>
      role !== "updated" && !isSame(getOwn(opened.values, name), getOwn(record.values, name)),
  );
  return (
    <div class="alert warn conflict" role="alert">
      <p>
        This record has changed since you opened the form, so nothing was stored. Send it again if it still
        holds.
      </p>
      {changed?.map((field) => (
        <div key={field.name} class="change">
          {field.name} is now <Value field={field} value={getOwn(record.values, field.name)} />
        </div>
      ))}
    </div>
  );
}

function Result({ outcome: { failure, shownOnce, result } }: { outcome: Outcome }): VNode {
  return (
    <>
      {failure !== undefined && (
        <p class="alert warn" role="alert">
          It was stored, and a client would get this error: {failure}
        </p>
      )}
      {Object.entries(shownOnce).map(([name, value]) => (
        <Secret name={name} value={toText(value)} />
      ))}
      {result !== undefined && <Code text={JSON.stringify(result, null, 2)} />}
    </>
  );
}

interface Props {
  /** Absent for an action of the service. */
  readonly resource?: ResourceView;
  readonly operation: OperationView;
  readonly record?: RecordView;
  /** What a new record starts with. */
  readonly given?: JsonObject;
  /** With the record's id, if the operation ran. */
  readonly onClose: (id?: string) => void;
}

export function OperationDialog({ resource, operation, record, given, onClose }: Props): VNode {
  const { spec, place, status } = useSession();
  const { tenant } = place;
  const behalf =
    status.visitor.operator === undefined && operation.subject && toSubjectField(operation.subject);
  const type = toObjectType(operation.inputs);
  const isEdit = operation.takes === "patch";
  const [id] = useState(record && resource && toText(record.values[resource.idField]));
  const key = JSON.stringify([tenant, operation.id, id, given]);
  const begin = (): Filling => {
    const first = toDraft(type, "form", isEdit ? record?.values : given, true);
    return { opened: record, first, draft: first, subject: NO_SUBJECT };
  };
  const [isResumed, setResumed] = useState(unsent.has(key));
  const [filling, setFilling] = useState(() => unsent.get(key) ?? begin());
  const [mistakes, setMistakes] = useState<readonly Mistake[]>([]);
  const [hasConflict, setConflict] = useState(false);
  const [outcome, setOutcome] = useState<Outcome>();
  const [isEarly] = useState(underWay.has(key));
  const title =
    `${operation.takes === "fields" ? "New" : labelOf(operation)} ${toWords(resource?.name ?? "")}`.trim();
  const sending = useSending(title);
  const { run, busy, problem, isShown } = sending;
  const { opened, first, draft, subject } = filling;
  useEffect(() => {
    const message = document.querySelector("dialog .violation");
    const field = message?.closest<HTMLElement>(".field");
    const control = field?.matches(".wrong")
      ? field
      : field?.querySelector<HTMLElement>("[aria-invalid], button");
    control?.focus({ preventScroll: true });
    message?.scrollIntoView({ block: "center" });
  }, [mistakes]);
  useEffect(() => {
    const warn = (event: Event): void => {
      if (unsent.has(key) || underWay.has(key)) event.preventDefault();
    };
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [key]);

  const change = (changes: Partial<Filling>): void => {
    if (busy) return;
    unsent.set(key, { ...filling, ...changes });
    setFilling({ ...filling, ...changes });
  };
  const startOver = (): void => {
    if (busy) return;
    unsent.delete(key);
    setResumed(false);
    setMistakes([]);
    setConflict(false);
    setFilling(begin());
  };
  const tellLate = (done: Outcome): void => {
    const hasPage = resource !== undefined && done.id !== "" && operation.does !== "removes";
    notify(
      <>
        {title}: done.{" "}
        {hasPage && <a href={linkTo(["records", resource.name, done.id], { tenant })}>Open it</a>}
        <Result outcome={done} />
      </>,
      "lasting",
    );
  };
  const submit = async (): Promise<void> => {
    const read = (from: Draft): [JsonObject, Findings] => {
      const found: Findings = { mistakes: [], places: new Map(), files: [] };
      return [(readDraft(type, from, found) ?? {}) as JsonObject, found];
    };
    const doubts: Mistake[] = [];
    const [settled, { text: caller }] = await Promise.all([
      settleRefs(spec, type, draft, doubts),
      behalf ? settleRefs(spec, behalf.type, subject, doubts) : subject,
    ]);
    // By now, another tenant may be open.
    if (!isShown()) return notify(`${title}: nothing was sent, as you left the page.`, "bad");
    const [values, found] = read(settled);
    if (behalf && behalf.required && subject.text === "")
      found.mistakes.push({ id: subject.id, detail: "is required" });
    const wrong = [
      ...doubts,
      ...found.mistakes.filter((one) => !doubts.some((doubt) => doubt.id === one.id)),
    ];
    setMistakes(wrong);
    if (wrong.length > 0) return;
    const input = isEdit ? toPatch(type, read(first)[0], values) : values;
    const { revision } = (hasConflict && record) || (opened ?? {});
    found.places.set("/subject", found.places.get("/subject") ?? subject.id);
    underWay.add(key);
    try {
      const done = await runOperation(
        operation.id,
        { id, revision, subject: caller || undefined, input },
        found.files,
      );
      unsent.delete(key);
      if (!isShown()) return tellLate(done);
      if (done.failure !== undefined || operation.answers || Object.keys(done.shownOnce).length > 0)
        return setOutcome(done);
      notify(isEdit ? "Saved." : operation.takes === "fields" ? "Created." : `${labelOf(operation)}: done.`);
      onClose(done.id);
    } catch (error) {
      if (toProblem(error).code === "unreachable") {
        unsent.set(key, { ...filling, isInDoubt: true });
        setFilling({ ...filling, isInDoubt: true });
      }
      if (!(error instanceof Failure) || !isShown()) throw error;
      if (error.problem.code === "precondition_failed") return setConflict(true);
      setMistakes(toMistakes(error.problem, found.places));
      if (!error.problem.errors?.length) throw error;
    } finally {
      underWay.delete(key);
    }
  };

  const loose = mistakes.filter((mistake) => mistake.id === draft.id).map(({ detail }) => detail);
  const summary =
    loose.join("; ") ||
    `Nothing was stored. ${sayCount(mistakes.length, "value needs", "values need")} a change.`;
  const close = (): void => onClose(outcome?.id);
  return (
    <Dialog title={title} sending={sending} onClose={close}>
      {isEarly ? (
        <Ending onClose={close}>
          <p>You have sent this form, and its answer is still to come. A notice will give it.</p>
        </Ending>
      ) : outcome ? (
        <Ending onClose={close}>
          <Result outcome={outcome} />
        </Ending>
      ) : (
        <Form onSubmit={() => run(submit)}>
          {operation.description && <p class="muted">{operation.description}</p>}
          {!operation.routed && operation.finds === undefined && !resource?.builtIn && (
            <p class="alert warn">
              No route runs this, so the spec may mean it for its own effects and handlers only.
            </p>
          )}
          {id !== undefined && resource && (
            <p>
              <RecordName resource={resource.name} id={id} />
              {sayFate(operation, resource)}
            </p>
          )}
          <Members
            type={type}
            draft={draft}
            mistakes={mistakes}
            onChange={(next) => change({ draft: next })}
          />
          {behalf && (
            <Input
              name={behalf.name}
              field={behalf}
              type={behalf.type}
              draft={subject}
              mistakes={mistakes}
              onChange={(next) => change({ subject: next })}
            />
          )}
          <Buttons
            label={isEdit ? "Save" : labelOf(operation)}
            sending={sending}
            danger={destroys(operation)}
            onCancel={close}
          >
            {isResumed && (
              <p class="row muted">
                {filling.isInDoubt
                  ? "You sent this before and no answer came, so it may have been stored."
                  : "This is what you typed before. It was not stored."}
                <button type="button" class="small" onClick={startOver}>
                  Start over
                </button>
              </p>
            )}
            {hasConflict && opened && record && (
              <Conflict resource={resource} opened={opened} record={record} />
            )}
            <Alert problem={problem ?? (mistakes.length > 0 ? { code: "", detail: summary } : undefined)} />
          </Buttons>
        </Form>
      )}
    </Dialog>
  );
}

interface ButtonProps {
  readonly operation: OperationView;
  readonly label?: string;
  readonly class?: string;
  /** Why the record does not allow it now. */
  readonly blocked?: string;
  readonly onOpen: () => void;
}

/** One that cannot run keeps its place, and says why when it is pressed. */
export function OperationButton({ operation, label, blocked, onOpen, ...rest }: ButtonProps): VNode {
  const why = findRefusal(useSession().status, operation.id) ?? blocked;
  return (
    <button
      {...rest}
      aria-disabled={why !== undefined}
      title={why ?? operation.description}
      onClick={() => (why === undefined ? onOpen() : notify(why))}
    >
      {label ?? labelOf(operation)}
    </button>
  );
}
