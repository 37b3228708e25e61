// The controls for a value of any type.
import type { VNode } from "preact";
import { useId } from "preact/hooks";
import type { FieldView, Listed, Problem, TypeView } from "../../types.js";
import type { JsonObject } from "../../../../core/model/json.js";
import { apiUrl, useData } from "../api.js";
import { findResource, useSession } from "../session.js";
import { choicesOf, extend, rowsOf, toDraft, type Draft, type Row } from "./draft.js";
import { FileControl, type ShownFile } from "./files.js";
import { nameType, toText } from "./values.js";

interface Editing {
  readonly type: TypeView;
  readonly draft: Draft;
  readonly pointer: string;
  readonly errors: Problem["errors"];
  readonly onChange: (draft: Draft) => void;
}

/** The newest records of a ref's target, each with its first text to know it by. */
function RefOptions({ id, to }: { id: string; to: string }): VNode {
  const target = findResource(useSession().spec, to);
  const { data } = useData<Listed<JsonObject>>(apiUrl("records", { resource: to }), false);
  const label = target?.fields.find(
    ({ role, type, secret }) => role === "data" && type.kind === "string" && !secret,
  );
  return (
    <datalist id={id}>
      {data?.data.map((record) => (
        <option value={toText(record[target?.idField ?? ""])}>{toText(record[label?.name ?? ""])}</option>
      ))}
    </datalist>
  );
}

function Control({
  type,
  draft,
  onChange,
  field,
  id,
  label,
  invalid,
}: Editing & { field?: FieldView; id: string; label?: string; invalid: boolean }): VNode {
  const text = typeof draft === "string" ? draft : "";
  if (type.kind === "file") {
    const file = draft instanceof File ? draft : text === "" ? undefined : (JSON.parse(text) as ShownFile);
    return (
      <FileControl
        id={id}
        label={label}
        invalid={invalid}
        accept={type.accept}
        file={file}
        onChange={onChange}
      />
    );
  }
  const common = {
    id,
    value: text,
    "aria-label": label,
    "aria-invalid": invalid,
    "aria-required": field?.required,
    "aria-describedby": `${id}-note`,
    onInput: (event: { currentTarget: { value: string } }): void => onChange(event.currentTarget.value),
  };
  const choices = choicesOf(type);
  if (choices !== undefined) {
    return (
      <select {...common}>
        <option value="" />
        {choices.map((choice) => (
          <option value={String(choice)}>{choice}</option>
        ))}
      </select>
    );
  }
  // An input would drop the line breaks.
  if (type.control === "json" || text.includes("\n"))
    return <textarea {...common} class="mono" rows={3} spellcheck={false} />;
  if (field?.secret) return <input {...common} type="password" autocomplete="new-password" />;
  if (type.control === "date") return <input {...common} type="date" />;
  if (type.control === "time") return <input {...common} type="datetime-local" step="any" />;
  if (type.to === undefined) return <input {...common} autocomplete="off" />;
  return (
    <>
      <input {...common} type="text" class="mono" autocomplete="off" list={`${id}-list`} />
      <RefOptions id={`${id}-list`} to={type.to} />
    </>
  );
}

function Rows({ type, draft, pointer, errors, onChange, name }: Editing & { name: string }): VNode {
  const [rows, of] = [rowsOf(draft), type.of ?? type];
  const change = (at: number, row: Row): void => onChange(rows.with(at, row));
  return (
    <>
      {rows.map(([key, item], at) => (
        <div class="entry">
          {type.kind === "map" && (
            <input
              aria-label={`${name} key ${at + 1}`}
              placeholder="key"
              value={key}
              onInput={(event) => change(at, [event.currentTarget.value, item])}
            />
          )}
          <Input
            name={`${name} ${at + 1}`}
            type={of}
            draft={item}
            errors={errors}
            pointer={extend(pointer, type.kind === "map" ? key : at)}
            onChange={(next) => change(at, [key, next])}
          />
          <button
            type="button"
            class="quiet"
            aria-label={`Remove ${name} ${at + 1}`}
            onClick={() => onChange(rows.toSpliced(at, 1))}
          >
            ✕
          </button>
        </div>
      ))}
      <button
        type="button"
        class="small"
        aria-label={`Add to ${name}`}
        onClick={() => onChange([...rows, ["", toDraft(of, undefined)]])}
      >
        + Add
      </button>
    </>
  );
}

export function Members({ type, draft, pointer, errors, onChange }: Editing): VNode {
  const rows = rowsOf(draft);
  return (
    <>
      {type.fields?.map((field, at) => (
        <Input
          key={field.name}
          name={field.name}
          field={field}
          type={field.type}
          draft={rows[at]?.[1] ?? ""}
          errors={errors}
          pointer={extend(pointer, field.name)}
          onChange={(next) => onChange(rows.with(at, [field.name, next]))}
        />
      ))}
    </>
  );
}

function describe({ type, default: fallback, required }: FieldView): string {
  const zone = type.control === "time" && "UTC";
  return [
    required && "required",
    nameType(type),
    zone,
    ...type.rules,
    fallback !== undefined && `default ${fallback}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** A field with its label, or without `field` one row of an array or a map. */
function Input(props: Editing & { name: string; field?: FieldView }): VNode {
  const { name, field, type, pointer, errors = [] } = props;
  const id = useId();
  const nested = type.fields !== undefined || type.of !== undefined;
  const own = errors.filter(
    (error) => error.pointer === pointer || (!nested && error.pointer.startsWith(`${pointer}/`)),
  );
  const note = (
    <div id={`${id}-note`} class="note">
      {field?.description && <p class="muted">{field.description}</p>}
      {own.map(({ detail }) => (
        <p class="violation">{detail}</p>
      ))}
    </div>
  );
  const head = field && (
    <div class="field-head">
      {nested ? <span>{name}</span> : <label for={id}>{name}</label>}
      <small>{describe(field)}</small>
    </div>
  );
  if (!nested) {
    return (
      <div class="field">
        {head}
        <Control {...props} id={id} label={field ? undefined : name} invalid={own.length > 0} />
        {note}
      </div>
    );
  }
  return (
    <div class="field" role="group" aria-label={name}>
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
