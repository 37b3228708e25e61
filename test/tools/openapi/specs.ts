import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { example, examplePath, ROOT } from "../../support/files.js";
import { compile } from "../../support/service.js";

function inEachVersion(name, spec, file) {
  const model = compile(spec, file);
  return [...model.versions.all.keys()].map((version) => ({ name, spec, file, model, version }));
}

export const EXAMPLES = readdirSync(join(ROOT, "examples"), { withFileTypes: true })
  .filter((entry) => entry.isDirectory())
  .flatMap(({ name }) => inEachVersion(name, example(name), examplePath(name)));

export const AWKWARD = ["awkward", "files"].flatMap((name) => {
  const file = join(ROOT, `test/tools/openapi/${name}.yaml`);
  return inEachVersion(name, readFileSync(file, "utf8"), file);
});

/** The specs of the reference, which between them use most of the format. */
export const REFERENCE = readdirSync(join(ROOT, "docs/reference"))
  .filter((name) => name.endsWith(".md"))
  .flatMap((name) => {
    const file = join(ROOT, "docs/reference", name);
    return readFileSync(file, "utf8")
      .split(/^(?=```yaml\nninefold:)/m)
      .filter((part) => part.includes("```yaml"))
      .flatMap((spec, at) => inEachVersion(`${name} ${at + 1}`, spec, file));
  });

/** Whether running it could call an address that the spec names. */
export function callsOut({ model: { auth, events } }) {
  return (
    auth.schemes.some(({ key }) => key?.from === "jwks" || key?.from === "discovery") ||
    auth.schemes.some(({ providers = {} }) => Object.keys(providers).length > 0) ||
    [...events.webhooks.destinations.values()].some(({ url }) => url.from === "spec")
  );
}
