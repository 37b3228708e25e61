// Shows a file, saves it, and lets one be chosen.
import type { VNode } from "preact";
import { apiUrl, post, ROOT, useAction } from "../api.js";
import { Alert } from "./basics.js";

export type ShownFile = {
  readonly name: string;
  readonly type: string;
  readonly size: number;
};

/** Where a record has a file. */
export interface FileSource {
  readonly resource: string;
  readonly id: string;
  readonly field: string;
  readonly index: number;
}

function formatBytes(size: number): string {
  const step = Math.min(3, Math.floor(Math.log2(Math.max(1, size)) / 10));
  return `${Number((size / 1024 ** step).toFixed(1))} ${["B", "KB", "MB", "GB"][step]}`;
}

/** Saved, and never opened, whatever its type. */
async function save(source: FileSource): Promise<void> {
  const { link } = await post<{ link: string }>(apiUrl("link"), source);
  Object.assign(document.createElement("a"), { href: ROOT + link, download: "" }).click();
}

/** Without `source`, its bytes may be gone. */
export function FileValue({ file, source }: { file: ShownFile; source?: FileSource }): VNode {
  const { run, problem } = useAction();
  return (
    <span>
      <span class="text">{file.name}</span>{" "}
      <small>{[file.type, formatBytes(file.size)].filter(Boolean).join(" · ")}</small>{" "}
      {source && (
        <button class="small" aria-label={`Download ${file.name}`} onClick={() => run(() => save(source))}>
          Download
        </button>
      )}
      <Alert problem={problem} />
    </span>
  );
}

interface Choosing {
  readonly id: string;
  readonly label?: string;
  readonly invalid: boolean;
  readonly accept?: readonly string[];
  /** The one that is stored or has been chosen. */
  readonly file?: ShownFile;
  readonly onChange: (file: File | "") => void;
}

export function FileControl({ id, label, invalid, accept, file, onChange }: Choosing): VNode {
  if (file === undefined)
    return (
      <input
        id={id}
        type="file"
        accept={accept?.join()}
        aria-label={label}
        aria-invalid={invalid}
        aria-describedby={`${id}-note`}
        onChange={(event) => onChange(event.currentTarget.files?.[0] ?? "")}
      />
    );
  return (
    <div>
      <FileValue file={file} />
      <button type="button" class="small" aria-label={`Clear ${file.name}`} onClick={() => onChange("")}>
        Clear
      </button>
    </div>
  );
}
