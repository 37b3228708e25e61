import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createJiti } from "jiti";
import ts from "typescript";
import { generateClient } from "../../../src/tools/client/generate.js";
import { ROOT, scratch } from "../../support/files.js";
import { compile, serve } from "../../support/service.js";

/** A user's project, with the packages installed. */
export function project() {
  const folder = scratch();
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"), "junction");
  writeFileSync(join(folder, "package.json"), '{"type":"module"}');
  const write = (name, text) => (writeFileSync(join(folder, name), text), join(folder, name));
  return { folder, write };
}

export const load = (file): Promise<any> => createJiti(import.meta.url, { fsCache: false }).import(file);

/** Each mistake as "FILE:LINE MESSAGE", under the strictest settings. */
export function typeCheck(files: string[]) {
  const program = ts.createProgram(files, {
    strict: true,
    exactOptionalPropertyTypes: true,
    noUncheckedIndexedAccess: true,
    noUnusedLocals: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ES2022,
    module: ts.ModuleKind.NodeNext,
    types: [],
  });
  return ts.getPreEmitDiagnostics(program).map(({ file, start = 0, messageText }) => {
    const line = (file?.getLineAndCharacterOfPosition(start).line ?? 0) + 1;
    return `${file?.fileName.split("/").at(-1)}:${line} ${ts.flattenDiagnosticMessageText(messageText, " ")}`;
  });
}

export function generate(spec, version?, file?) {
  const model = compile(spec, file);
  return generateClient(model, model.versions.all.get(version) ?? model.versions.current);
}

/** Serves a spec, and loads its client. `connect` makes one that has a key and does not wait between attempts. */
export async function serveWithClient(spec, version?) {
  const [served, { source, gaps }] = await Promise.all([serve(spec), generate(spec, version)]);
  const sdk = await load(project().write("client.ts", source));
  const keyed = compile(spec).auth.mode === "schemes";
  const key = keyed ? (await served.service.keys.create({ tenant: "acme" })).secret : undefined;
  const connect = (options = {}) => sdk.createClient({ baseUrl: served.url, key, retryDelay: 0, ...options });
  return { ...served, sdk, gaps, connect };
}

export async function collect(items) {
  const all: any[] = [];
  for await (const item of items) all.push(item);
  return all;
}
