import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatDiff } from "../../src/tools/diff/text.js";
import { diff } from "../support/edits.js";
import { ROOT, scratchFile } from "../support/files.js";
import { ninefold } from "../support/process.js";

const spec = (field) => `ninefold: 1\nresources:\n  note:\n    fields:\n      ${field}\n`;

test("diff exits 1 on a break, and prints lines that can be pasted as they are", async () => {
  const old = scratchFile("old.yaml", spec("text: { type: string }"));
  const renamed = spec("body: { type: string, was: text }");
  const next = scratchFile("new.yaml", renamed);
  const broken = await ninefold(["diff", old, next]);
  expect(broken.code).toBe(1);
  expect(broken.stdout).toContain(`${next}:5:7: breaking: note.text is now named "body".`);

  const [lines] = /^versions:(\n .*)+/m.exec(broken.stdout)!;
  const covered = await ninefold(["diff", old, scratchFile("new.yaml", renamed + lines), "--json"]);
  expect(covered.code).toBe(0);
  expect(JSON.parse(covered.stdout).verdict).toBe("safe");
});

test("diff names the mistake in a spec that it cannot compare", async () => {
  const good = scratchFile("old.yaml", spec("text: { type: string }"));
  const { code, stderr } = await ninefold([
    "diff",
    good,
    scratchFile("new.yaml", spec("text: { type: strin }")),
  ]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/new\.yaml:5:\d+: error/);
});

test("the example in the docs prints what they show", () => {
  const page = readFileSync(join(ROOT, "docs/guides/changing.md"), "utf8");
  const [old, next, shown] = [...page.matchAll(/^```\w+\n(.*?)\n```/gms)].map(([, block]) => block);
  expect(formatDiff(diff(old, next))).toBe(shown);
});
