import { parse, stringify } from "yaml";
import { diffSpecs } from "../../src/tools/diff/diff.js";

/** A spec with values set, or deleted where they are undefined. A path's steps are parted by " > ". */
export function edited(spec: string, edits: Record<string, unknown>) {
  const root = parse(spec);
  for (const [path, value] of Object.entries(edits)) {
    const steps = path.split(" > ");
    const last = steps.pop()!;
    const parent = steps.reduce((node, step) => (node[step] ??= {}), root);
    if (value === undefined) delete parent[last];
    else parent[last] = typeof value === "function" ? value(parent[last]) : value;
  }
  return stringify(root, { aliasDuplicateObjects: false });
}

export const diff = (old: string, next: string) =>
  diffSpecs({ file: "old.yaml", text: old }, { file: "new.yaml", text: next }, Date.parse("2027-01-01"));

/** Merges the lines that `diff` printed into a spec, as its reader would. */
export function pasted(spec: string, yaml: string) {
  const { older, ...settings } = parse(yaml).versions;
  const [[name, { differs }], ...restored]: any = Object.entries(older);
  return edited(spec, {
    ...Object.fromEntries(Object.entries(settings).map(([key, value]) => [`versions > ${key}`, value])),
    ...Object.fromEntries(
      restored.map(([other, version]) => [`versions > older > ${other} > differs`, version.differs]),
    ),
    [`versions > older > ${name} > differs`]: (written = []) => [...written, ...differs],
  });
}
