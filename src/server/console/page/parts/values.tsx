import type { VNode } from "preact";
import {
  ACTORS,
  shortenId,
  type FieldView,
  type HistoryEntry,
  type ResourceView,
  type TimerView,
  type TypeView,
} from "../../types.js";
import { isList, isObject, type Json } from "../../../../core/model/json.js";
import { useLabel } from "../labels.js";
import { linkToRecord } from "../place.js";
import { useSession } from "../session.js";
import { Badge } from "./basics.js";
import { FileValue, type FileSource, type ShownFile } from "./files.js";

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

/** In its two largest units, such as `2h 5m`. */
export function formatSpan(milliseconds: number): string {
  let left = Math.round(milliseconds / 1000) * 1000;
  const parts = UNITS.map(([unit, size]) => {
    const count = Math.floor(left / size);
    left %= size;
    return count === 0 ? "" : `${count}${unit}`;
  });
  const first = parts.findIndex(Boolean);
  return first < 0
    ? "0s"
    : parts
        .slice(first, first + 2)
        .join(" ")
        .trim();
}

export function formatTime(time: string): string {
  return time.slice(0, 19).replace("T", " ");
}

export function Time({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={at}>
      {formatTime(at)}
    </time>
  );
}

/** By the tenant's clock. */
export function Due({ at }: { at: string }): VNode {
  const gap = Date.parse(at) - Date.parse(useSession().status.now);
  return (
    <time dateTime={at} title={at}>
      {gap > 0 ? `in ${formatSpan(gap)}` : `${formatSpan(-gap)} ago`}
    </time>
  );
}

export function nameTimer({ chore, resource, operation }: TimerView): string {
  return chore === undefined ? operation : `${chore.words} (${resource})`;
}

export function toText(value: Json | undefined): string {
  return typeof value === "object" ? JSON.stringify(value) : String(value ?? "");
}

export function RecordName({ resource, id }: { resource: string; id: string }): VNode {
  const label = useLabel(resource, id);
  if (!label) return <span class={label === null ? "mono" : "mono loading"}>{shortenId(id)}</span>;
  return (
    <span>
      <span class="name">{label.text}</span>
      {label.detail !== undefined && <span class="detail"> {label.detail}</span>}
    </span>
  );
}

export function RecordLink({ resource, id }: { resource: string; id: string }): VNode {
  return (
    <a href={linkToRecord(resource, id)} title={id}>
      <RecordName resource={resource} id={id} />
    </a>
  );
}

/** Someone who has acted. A person is known by their address. */
export function Actor({ id }: { id: string }): VNode {
  const label = useLabel(ACTORS, id === "$system" ? undefined : id);
  return (
    <span title={id} class={label === undefined ? "loading" : undefined}>
      {label?.text ?? id}
    </span>
  );
}

interface Showing {
  readonly value: Json | undefined;
  /** With it, a file can be downloaded. */
  readonly source?: FileSource;
}

function Typed({ type, value, source }: Showing & { type?: TypeView }): VNode {
  if (value === undefined || value === null)
    return (
      <span class="faint" title="Not set">
        –
      </span>
    );
  if (type?.to !== undefined) return <RecordLink resource={type.to} id={toText(value)} />;
  if (type?.kind === "file" && isObject(value))
    return <FileValue file={value as ShownFile} source={source} />;
  if (type?.control === "time" && typeof value === "string") return <Time at={value} />;
  if (type?.kind === "array" && isList(value) && value.length > 0)
    return (
      <ul class={type.of?.kind === "string" ? "items tags" : "items"}>
        {value.map((item, index) => (
          <li>
            <Typed type={type.of} value={item} source={source && { ...source, index }} />
          </li>
        ))}
      </ul>
    );
  if (isList(value) && value.length === 0) return <span class="faint">none</span>;
  if (type !== undefined && type.control !== "json" && isObject(value) && Object.keys(value).length > 0) {
    return (
      <dl class="members">
        {Object.entries(value).map(([name, member]) => (
          <div>
            <dt>{name}</dt>
            <dd>
              <Typed
                type={type.of ?? type.fields?.find((field) => field.name === name)?.type}
                value={member}
              />
            </dd>
          </div>
        ))}
      </dl>
    );
  }
  return typeof value === "object" ? <code>{toText(value)}</code> : <span class="text">{toText(value)}</span>;
}

export function Value({ field, value, source }: Showing & { field?: FieldView }): VNode {
  if (field?.secret) return <span class="faint">secret, hidden</span>;
  if (field?.role === "state" && value !== undefined && value !== null)
    return <Badge tone="accent">{toText(value)}</Badge>;
  if (field?.role === "id") return <span class="mono">{toText(value)}</span>;
  return <Typed type={field?.type} value={value} source={source} />;
}

export function nameType(type: TypeView): string {
  if (type.to !== undefined) return `id of ${type.to}`;
  return type.of === undefined ? type.kind : `${type.kind} of ${nameType(type.of)}`;
}

export function Changes({
  resource,
  changes,
}: {
  resource?: ResourceView;
  changes: HistoryEntry["changes"];
}): VNode {
  return (
    <>
      {changes.map(({ field: name, from = null, to }) => {
        const field = resource?.fields.find((one) => one.name === name);
        return (
          <div key={name} class="change">
            <span class="muted">{name}</span>
            {from !== null && (
              <>
                <Value field={field} value={from} /> →
              </>
            )}
            <Value field={field} value={to} />
          </div>
        );
      })}
    </>
  );
}
