import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { OperationView, RecordView, ResourceView } from "../../types.js";
import type { Json, JsonObject } from "../../../../core/model/json.js";
import { apiUrl, Failure, post, useAction } from "../api.js";
import { toTitle, toWords } from "../session.js";
import { Alert, Buttons, Code, Dialog, Form, Secret, textOf } from "./basics.js";
import {
  BadJson,
  extend,
  fromDraft,
  listChosen,
  toDraft,
  toObjectType,
  toPatch,
  type Draft,
} from "./draft.js";
import { Members } from "./inputs.js";
import { toText } from "./values.js";

export interface Outcome {
  readonly id: string;
  readonly shownOnce: Readonly<Record<string, string>>;
  readonly failure?: string;
  readonly result?: Json;
}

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

export function labelOf({ takes, name }: OperationView): string {
  return takes === "patch" ? "Edit" : toTitle(name);
}

export function destroys({ does, erases }: OperationView): boolean {
  return does === "removes" || erases === true;
}

/** What follows the record's id in a confirmation. */
function sayFate({ does, finds, erases }: OperationView, { trash }: ResourceView): string {
  if (erases)
    return " will lose its personal values, as will the records that cascade from it. This cannot be undone.";
  if (does !== "removes") return "";
  return finds === undefined && trash !== undefined
    ? ` will go to the trash, and be purged after ${trash}.`
    : " will be gone for good. This cannot be undone.";
}

interface Props {
  /** Absent for an action of the service. */
  readonly resource?: ResourceView;
  readonly operation: OperationView;
  readonly record?: RecordView;
  /** With the record's id, if the operation ran. */
  readonly onClose: (id?: string) => void;
}

/** A form made from an operation's inputs. */
export function OperationDialog({ resource, operation, record, onClose }: Props): VNode {
  const type = toObjectType(operation.inputs);
  // As the record was when the form opened, so that an edit cannot undo a change made meanwhile.
  const [opened] = useState(record);
  const [first] = useState(() =>
    toDraft(type, operation.takes === "patch" ? opened?.values : undefined, true),
  );
  const [draft, setDraft] = useState(first);
  const [outcome, setOutcome] = useState<Outcome>();
  const { run, busy, problem } = useAction();
  useEffect(() => document.querySelector<HTMLElement>("dialog [aria-invalid=true]")?.focus(), [problem]);

  const read = (from: Draft): JsonObject => {
    try {
      return (fromDraft(type, from) ?? {}) as JsonObject;
    } catch (error) {
      if (!(error instanceof BadJson)) throw error;
      throw new Failure({
        code: "validation_failed",
        detail: "",
        errors: [{ pointer: error.pointer, detail: error.message }],
      });
    }
  };
  const submit = async (subject: string): Promise<void> => {
    const id = opened && resource && toText(opened.values[resource.idField]);
    const result = await runOperation(
      operation.id,
      {
        id,
        revision: opened?.revision,
        subject: subject || undefined,
        input: toPatch(type, read(first), read(draft)),
      },
      listChosen(draft),
    );
    const isSilent = result.failure === undefined && !operation.answers;
    if (isSilent && Object.keys(result.shownOnce).length === 0) onClose(result.id);
    else setOutcome(result);
  };

  const isPlaced = ({ pointer }: { pointer: string }): boolean =>
    operation.inputs.some(({ name }) => `${pointer}/`.startsWith(`${extend("", name)}/`));
  const close = (): void => onClose(outcome?.id);
  return (
    <Dialog
      title={`${operation.takes === "fields" ? "New" : labelOf(operation)} ${toWords(resource?.name ?? "")}`.trim()}
      onClose={close}
    >
      {outcome ? (
        <Form onSubmit={close}>
          {outcome.failure !== undefined && (
            <p class="alert warn" role="alert">
              It was stored, and a client would get this error: {outcome.failure}
            </p>
          )}
          {Object.entries(outcome.shownOnce).map(([name, value]) => (
            <Secret name={name} value={value} />
          ))}
          {outcome.result !== undefined && <Code text={JSON.stringify(outcome.result, null, 2)} />}
          <footer>
            <button class="primary">Done</button>
          </footer>
        </Form>
      ) : (
        <Form onSubmit={(data) => run(() => submit(textOf(data, "subject")))}>
          {operation.description && <p class="muted">{operation.description}</p>}
          {!operation.routed && operation.finds === undefined && !resource?.builtIn && (
            <p class="alert warn">
              No route runs this, so the spec may mean it for its own effects and handlers only.
            </p>
          )}
          {opened && resource && (
            <p class="muted">
              <span class="mono">{toText(opened.values[resource.idField])}</span>
              {sayFate(operation, resource)}
            </p>
          )}
          <Members type={type} draft={draft} pointer="" errors={problem?.errors} onChange={setDraft} />
          {operation.readsCaller && (
            <label class="field">
              <span class="field-head">
                On behalf of <small>what the spec reads as caller.id</small>
              </span>
              <input name="subject" placeholder="$system" />
            </label>
          )}
          {problem?.errors?.every(isPlaced) !== true && <Alert problem={problem} />}
          <Buttons
            label={operation.takes === "patch" ? "Save" : labelOf(operation)}
            busy={busy}
            danger={destroys(operation)}
            onCancel={close}
          />
        </Form>
      )}
    </Dialog>
  );
}
