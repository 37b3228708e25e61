// Shows a file, saves it, and lets one be chosen.
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { apiUrl, ask, ROOT, saveAs } from "../api.js";
import { notifyOfFailure } from "./dialog.js";

export type ShownFile = {
  readonly name: string;
  readonly type: string;
  readonly size: number;
  readonly sha256?: string;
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

const IMAGE = /^image\/(png|jpeg|gif|webp|avif|svg\+xml)$/;
const TEXT = /^text\/|^application\/(.+\+)?(json|xml|yaml)$/;
/** Larger ones are shown only when they are asked for. */
const LARGEST_IMAGE = 8 * 2 ** 20;
const TEXT_BYTES = 16 * 1024;

async function linkTo(source: FileSource): Promise<string> {
  return ROOT + (await ask<{ link: string }>(apiUrl("link"), source)).link;
}

async function readHead(link: string, size: number): Promise<string> {
  const response = await fetch(link, { headers: { range: `bytes=0-${TEXT_BYTES - 1}` } });
  if (!response.ok) throw new Error(response.statusText);
  return (await response.text()) + (size > TEXT_BYTES ? "…" : "");
}

/** A file is never a document here. Neither an image nor a player runs script, and text is drawn as text. */
function Preview({
  file: { name, type, size },
  source,
}: {
  file: ShownFile;
  source: FileSource;
}): VNode | null {
  const [content, setContent] = useState<string | null>();
  const fail = (): void => setContent(null);
  useEffect(() => {
    linkTo(source)
      .then((link) => (TEXT.test(type) ? readHead(link, size) : link))
      .then(setContent, fail);
  }, []);
  if (content === undefined) return <p class="muted loading">Loading…</p>;
  if (content === null) return <p class="muted">It cannot be shown here.</p>;
  if (TEXT.test(type)) return <pre tabIndex={0}>{content}</pre>;
  if (IMAGE.test(type)) return <img class="preview" src={content} alt={name} onError={fail} />;
  const Player = type.startsWith("audio/") ? "audio" : "video";
  return <Player class="preview" src={content} aria-label={name} controls onError={fail} />;
}

/** Without `source`, its bytes may be gone. */
export function FileValue({ file, source }: { file: ShownFile; source?: FileSource }): VNode {
  const { name, type, size, sha256 } = file;
  const [isShown, setShown] = useState(IMAGE.test(type) && size <= LARGEST_IMAGE);
  const canShow = IMAGE.test(type) || TEXT.test(type) || /^(audio|video)\//.test(type);
  const facts = (
    <span>
      <span class="text">{name}</span> <small>{[type, formatBytes(size)].filter(Boolean).join(" · ")}</small>
    </span>
  );
  if (source === undefined) return facts;
  return (
    <div class="file">
      <div class="row">
        {facts}
        <button
          class="small"
          aria-label={`Download ${name}`}
          onClick={() => void linkTo(source).then((link) => saveAs(link), notifyOfFailure)}
        >
          Download
        </button>
        {canShow && (
          <button
            class="small"
            aria-label={`Preview ${name}`}
            aria-expanded={isShown}
            onClick={() => setShown(!isShown)}
          >
            Preview
          </button>
        )}
      </div>
      {isShown && canShow && <Preview key={sha256} file={file} source={source} />}
    </div>
  );
}

interface Choosing {
  /** What names and describes the input. */
  readonly input: object;
  readonly accept?: readonly string[];
  /** The one that is stored or has been chosen. */
  readonly file?: ShownFile;
  readonly onChange: (file?: File) => void;
}

export function FileControl({ input, accept, file, onChange }: Choosing): VNode {
  if (file === undefined)
    return (
      <input
        {...input}
        type="file"
        accept={accept?.join()}
        onChange={(event) => onChange(event.currentTarget.files?.[0])}
      />
    );
  return (
    <div class="row">
      <FileValue file={file} />
      <button type="button" class="small" aria-label={`Clear ${file.name}`} onClick={() => onChange()}>
        Clear
      </button>
    </div>
  );
}
