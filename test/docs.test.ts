import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/files.js";
import { mistakesOf } from "./support/mistakes.js";

const findPages = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));
const PAGES = ["README.md", ...findPages("docs"), ...findPages("examples")];
const read = (page) => readFileSync(join(ROOT, page), "utf8");

// A yaml block that starts with "ninefold:" begins a spec, and the blocks after it add to that spec.
// A yml block is a scenario file.
test.each(PAGES)("the specs in %s have no mistakes", (page) => {
  const specs = read(page)
    .replace(/```yml\n.*?```/gs, "")
    .split(/^(?=```yaml\nninefold:)/m)
    .filter((part) => part.includes("```yaml"));
  const problems = specs.flatMap((spec) =>
    ["error", "warning"].flatMap((kind) => mistakesOf(spec, kind, join(ROOT, page))),
  );
  expect(problems).toEqual([]);
});

test.each(PAGES)("the links in %s lead to files", (page) => {
  const prose = read(page).replace(/```.*?```|`[^`\n]*`/gs, "");
  const targets = [...prose.matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => target);
  expect(targets.filter((target) => !existsSync(join(ROOT, dirname(page), target)))).toEqual([]);
});
