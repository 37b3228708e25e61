export interface Block {
  /** Where the block's text starts in the document. */
  readonly offset: number;
  readonly text: string;
}

/** The `yaml` code blocks of a Markdown document. */
export function findYamlBlocks(document: string): Block[] {
  const blocks: Block[] = [];
  let open: { fence: string; yaml: boolean; offset: number } | undefined;
  let offset = 0;
  const close = (end: number): void => {
    if (open?.yaml === true) blocks.push({ offset: open.offset, text: document.slice(open.offset, end) });
    open = undefined;
  };
  for (const line of document.split("\n")) {
    const [, fence, info = ""] = /^\s*(`{3,}|~{3,})([^`]*)$/.exec(line) ?? [];
    if (fence !== undefined && open === undefined) {
      open = { fence, yaml: /^\s*ya?ml\b/i.test(info), offset: offset + line.length + 1 };
    } else if (open !== undefined && fence?.startsWith(open.fence) === true && info.trim() === "") {
      close(offset);
    }
    offset += line.length + 1;
  }
  close(document.length);
  return blocks;
}
