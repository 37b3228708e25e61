// The controls for a value of any type.
import type { VNode } from "preact";
import { useId } from "preact/hooks";
import type { FieldView, TypeView } from "../../types.js";
import { useSession } from "../session.js";
import { choicesOf, holdsSecret, listWritable, memberOf, toRow, type Draft, type Mistake } from "./draft.js";
import { FileControl, type ShownFile } from "./files.js";
import { RefPicker, type Described } from "./picker.js";
import { formatTime, nameType } from "./values.js";

interface Editing {
  readonly type: TypeView;
  readonly draft: Draft;
  readonly mistakes: readonly Mistake[];
  readonly onChange: (draft: Draft) => void;
}

type Keystroke = KeyboardEvent & { currentTarget: HTMLTextAreaElement };

/** Where lines are to be expected, Enter alone makes one. */
function submitOnEnter(event: Keystroke, hasLines: boolean): void {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (hasLines && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}

function Control({
  type,
  draft,
  onChange,
  secret,
  input,
}: Editing & { secret?: boolean; input: Described }): VNode {
  const { now, sandbox } = useSession().status;
  const { text } = draft;
  const write = (next: string): void => onChange({ ...draft, text: next });
  if (type.kind === "file") {
    const file = draft.file ?? (text === "" ? undefined : (draft.was as ShownFile));
    const choose = (chosen?: File): void => onChange({ ...draft, text: "", file: chosen });
    return <FileControl input={input} accept={type.accept} file={file} onChange={choose} />;
  }
  if (type.to !== undefined)
    return (
      <RefPicker
        input={input}
        to={type.to}
        value={text}
        isTyped={draft.isTyped}
        onChange={(next, isTyped) => onChange({ ...draft, text: next, isTyped })}
      />
    );
  const common = {
    ...input,
    value: text,
    onInput: (event: { currentTarget: { value: string } }): void => write(event.currentTarget.value),
  };
  const choices = choicesOf(type)?.map(String);
  if (choices !== undefined)
    return (
      <select {...common}>
        {[...new Set(["", ...choices, text])].map((choice) => (
          <option value={choice}>{choice}</option>
        ))}
      </select>
    );
  const lines = Math.min(12, text.split(/\r\n?|\n/).length);
  const onKeyDown = (event: Keystroke): void =>
    submitOnEnter(event, type.long === true || type.control === "json" || lines > 1);
  if (type.control === "json")
    return (
      <textarea {...common} class="mono" rows={Math.max(3, lines)} spellcheck={false} onKeyDown={onKeyDown} />
    );
  if (secret) return <input {...common} type="password" autocomplete="new-password" />;
  // An input would drop the line breaks of what is stored or pasted.
  if (type.prose === true || lines > 1)
    return <textarea {...common} class="prose" rows={lines} onKeyDown={onKeyDown} />;
  // The browser's own controls for these give nothing at all for what is mistyped.
  const example = type.control && { date: "YYYY-MM-DD", time: "YYYY-MM-DD hh:mm", switch: "" }[type.control];
  const [offer, offered] = example
    ? [type.control === "date" ? "Today" : "Now", formatTime(now).slice(0, example.length)]
    : ["Use the inbox", type.format === "webhook-url" ? sandbox?.inbox : undefined];
  return (
    <div class="row">
      <input {...common} class="grow" autocomplete="off" placeholder={example} />
      {offered !== undefined && (
        <button type="button" onClick={() => write(offered)}>
          {offer}
        </button>
      )}
    </div>
  );
}

function Rows({ type, draft, mistakes, onChange, name }: Editing & { name: string }): VNode {
  const [rows, of] = [draft.rows ?? [], type.of ?? type];
  const change = (next: readonly Draft[]): void => onChange({ ...draft, rows: next });
  return (
    <>
      {rows.map((row, at) => (
        <div key={row.id} class="entry">
          {type.kind === "map" && (
            <input
              aria-label={`${name} key ${at + 1}`}
              placeholder="key"
              value={row.key ?? ""}
              onInput={(event) => change(rows.with(at, { ...row, key: event.currentTarget.value }))}
            />
          )}
          <Input
            name={`${name} ${at + 1}`}
            type={of}
            draft={row}
            mistakes={mistakes}
            onChange={(next) => change(rows.with(at, next))}
          />
          <button
            type="button"
            class="quiet"
            aria-label={`Remove ${name} ${at + 1}`}
            onClick={() => change(rows.toSpliced(at, 1))}
          >
            ✕
          </button>
        </div>
      ))}
      {type.kind === "array" && draft.was !== undefined && holdsSecret(type) && (
        <p class="note muted">A change replaces the whole list, so type each of its secrets again.</p>
      )}
      <button
        type="button"
        class="small repeats"
        aria-label={`Add to ${name}`}
        onClick={() => change([...rows, toRow(of)])}
      >
        + Add
      </button>
    </>
  );
}

export function Members({ type, draft, mistakes, onChange }: Editing): VNode {
  return (
    <>
      {listWritable(type).map((field) => (
        <Input
          key={field.name}
          name={field.name}
          field={field}
          type={field.type}
          draft={memberOf(draft, field)}
          mistakes={mistakes}
          onChange={(next) => onChange({ ...draft, members: { ...draft.members, [field.name]: next } })}
        />
      ))}
    </>
  );
}

function describe({ type, default: fallback }: FieldView): string {
  const parts = [type.to === undefined && nameType(type), type.control === "time" && "UTC", ...type.rules];
  return [...parts, fallback !== undefined && `default ${fallback}`].filter(Boolean).join(" · ");
}

/** A field with its label, or without `field` one row of an array or a map. */
export function Input(props: Editing & { name: string; field?: FieldView }): VNode {
  const { name, field, type, draft, mistakes } = props;
  const id = useId();
  const nested = type.fields !== undefined || type.of !== undefined;
  const own = mistakes.filter((mistake) => mistake.id === draft.id);
  const note = (
    <div id={`${id}-note`} class="note">
      {own.map(({ detail }) => (
        <p class="violation">{detail}</p>
      ))}
      {field?.description && <p class="muted">{field.description}</p>}
    </div>
  );
  const head = field && (
    <div class="field-head">
      {nested ? <span>{name}</span> : <label for={id}>{name}</label>}
      {field.required && <span class="required">required</span>}
      <small>{describe(field)}</small>
    </div>
  );
  if (!nested) {
    const input = {
      id,
      "aria-label": field ? undefined : name,
      "aria-invalid": own.length > 0,
      "aria-required": field?.required,
      "aria-describedby": `${id}-note`,
    };
    return (
      <div class="field">
        {head}
        <Control {...props} input={input} secret={field?.secret} />
        {note}
      </div>
    );
  }
  return (
    <div class={own.length > 0 ? "field wrong" : "field"} role="group" aria-label={name} tabIndex={-1}>
      {head}
      {type.fields ? (
        <div class="nested">
          <Members {...props} />
        </div>
      ) : (
        <Rows {...props} />
      )}
      {note}
    </div>
  );
}
