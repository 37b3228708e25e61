import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { createProgram } from "../src/cli/program.js";
import { createJsonSchema } from "../src/compiler/schema.js";
import { ROOT } from "./support/files.js";
import { mistakesOf } from "./support/mistakes.js";

const findPages = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".md"))
    .map((name) => join(folder, name));
const MANUAL = ["README.md", ...findPages("docs")];
const PAGES = [...MANUAL, "CONTRIBUTING.md", "bench/README.md", ...findPages("examples")];
const read = (page) => readFileSync(join(ROOT, page), "utf8");
const withoutBlocks = (page) => read(page).replace(/```.*?```/gs, "");
const codeIn = (text) => [...text.matchAll(/`([^`\n]+)`/g)].map(([, code]) => code);

/** The cells of the rows of every table whose first heading is this. */
const rowsUnder = (heading, page) =>
  read(page)
    .split("\n\n")
    .filter((block) => block.startsWith(`| ${heading} |`))
    .flatMap((table) => table.trim().split("\n").slice(2))
    .map((row) => row.split("|").slice(1, -1));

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

test.each(PAGES)("the links in %s lead to files and headings", (page) => {
  const anchorsOf = (file) =>
    [...withoutBlocks(file).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = withoutBlocks(page)
    .replace(/`[^`\n]*`/g, "")
    .matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)/g);
  const broken = [...links].filter(([, path, anchor]) => {
    const file = path === "" ? page : join(dirname(page), path);
    return !existsSync(join(ROOT, file)) || (anchor !== "" && !anchorsOf(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("the README leads to every page, and all have at most 35,000 words", () => {
  expect(findPages("docs").filter((page) => !read("README.md").includes(`(${page})`))).toEqual([]);
  expect(MANUAL.flatMap((page) => read(page).match(/\S+/g)).length).toBeLessThanOrEqual(35_000);
});

test("the reference names every key of the format, and its tables of keys name no other", () => {
  const keysOf = (node) =>
    Object.entries(node instanceof Object ? node : {}).flatMap(([name, part]: any) =>
      name === "properties" ? [...Object.keys(part), ...Object.values(part).flatMap(keysOf)] : keysOf(part),
    );
  const keys = new Set(keysOf(createJsonSchema()));
  const pages = findPages("docs/reference");
  const blocks = pages.flatMap((page) => read(page).match(/```yaml.*?```/gs) ?? []);
  const named = new Set(
    [...blocks, ...pages.map(withoutBlocks).flatMap(codeIn)].flatMap((code) => code.match(/[$\w]+/g)),
  );
  expect([...keys].filter((key) => !named.has(key))).toEqual([]);
  const listed = pages.flatMap((page) => rowsUnder("Key", page)).flatMap(([cell]) => codeIn(cell));
  expect(listed.filter((key) => !keys.has(key))).toEqual([]);
});

test("the reference lists every command with its flags", () => {
  const page = "docs/reference/commands.md";
  const flagsIn = (text): string[] => text.match(/--[\w-]+/g) ?? [];
  const leavesOf = ({ commands }, prefix = "") =>
    commands.flatMap((one) =>
      one.commands.length > 0
        ? leavesOf(one, `${one.name()} `)
        : [
            [
              prefix + one.name(),
              one.options
                .map(({ long }) => long)
                .filter((flag) => flag !== "--db")
                .toSorted(),
            ],
          ],
    );
  const listed = Object.fromEntries(
    rowsUnder("Command", page).map(([cell]) => [/[a-z]+( [a-z]+)?/.exec(cell)![0], flagsIn(cell).toSorted()]),
  );
  const ofServers = rowsUnder("Flag", page).map(([cell]) => flagsIn(cell));
  expect({
    ...listed,
    dev: ofServers.slice(0, 6).flat().toSorted(),
    serve: ofServers.toSpliced(5, 1).flat().toSorted(),
  }).toEqual(Object.fromEntries(leavesOf(createProgram())));
});

test("the reference lists every built-in error with its status", () => {
  const listed = rowsUnder("Status", "docs/reference/errors.md").flatMap(([status, names]) =>
    codeIn(names).map((name) => [name, Number(status)]),
  );
  const { codes } = parse(read("defaults/errors.yaml")).errors;
  expect(listed).toEqual(Object.entries(codes).map(([name, { status }]: any) => [name, status]));
});
