import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { describeService } from "../../../src/tools/describe/describe.js";
import { PARTS } from "../../../src/core/model/model.js";
import { loadBaseline } from "../../../src/compiler/baseline.js";
import { example, examplePath, ROOT, scratch, scratchFile } from "../../support/files.js";
import { ninefold } from "../../support/process.js";
import { receiver } from "../../support/receiver.js";
import { compile, serve } from "../../support/service.js";

const baseline = loadBaseline();

function document(spec, version?, file?) {
  const model = compile(spec, file);
  return describeService(model, model.versions.all.get(version) ?? model.versions.current, baseline);
}

const headings = (markdown) => [...markdown.matchAll(/^## (.*)/gm)].map(([, title]) => title);
const section = (markdown, title) => markdown.split(/^## /m).find((part) => part.startsWith(title));
const openParts = (markdown) =>
  headings(markdown).filter((title) => section(markdown, title).includes("This part is open"));

/** Sends each request example, deletes last, and gives what each was answered. */
async function runExamples(spec, version?) {
  const { url, service, faults } = await serve(spec);
  const { secret } = await service.keys.create({ tenant: "acme", roles: compile(spec).auth.roles });
  const known = { key: secret, webhook_url: (await receiver()).url, idempotency_key: "once" };
  const examples = [
    ...document(spec, version).matchAll(
      /^### `(.*)`\n\n\w+ (?:`\w+` o[nf] )?(?:one )?`(\w+)`(?:.|\n)*?```http\n([^`]*)\n```/gm,
    ),
  ];
  const answers = {};
  for (const [, route, resource, request] of examples.toSorted(
    (a, b) => +a[1].startsWith("DELETE") - +b[1].startsWith("DELETE"),
  )) {
    const [head, ...body] = request.replace(/\{\{(.*?)\}\}/g, (_, name) => known[name]).split("\n\n");
    const [line, ...headers] = head.split("\n");
    const [method, path] = line.split(" ");
    const text = body.join("\n\n");
    const reply = await fetch(url + path, {
      method,
      headers: headers.map((each) => each.split(": ")) as any,
      body: (head.includes("multipart") ? text.replaceAll("\n", "\r\n") : text) || undefined,
    });
    const sent: any = await reply.json().catch(() => ({}));
    if (reply.status === 201) for (const name in sent) known[`${resource}.${name}`] = sent[name];
    answers[route] = reply.ok ? "ok" : sent.code;
  }
  expect(faults()).toEqual([]);
  return answers;
}

const refused = (answers) =>
  Object.fromEntries(Object.entries(answers).filter(([, answer]) => answer !== "ok"));

describe("the document", () => {
  const names = readdirSync(join(ROOT, "examples")).filter((name) => existsSync(examplePath(name)));

  test.each(names)("of the %s example has the nine headings and every route", (name) => {
    const markdown = document(example(name), undefined, examplePath(name));
    expect(headings(markdown)).toEqual(Object.values(PARTS));
    for (const { method, path } of compile(example(name), examplePath(name)).endpoints.routes)
      expect(markdown).toContain(`### \`${method} ${path}\``);
    expect(markdown).not.toMatch(/undefined|\[object |NaN|Infinity/);
  });

  test("says which parts are open, and marks defaults only", () => {
    expect(openParts(document(example("orders")))).toEqual([]);
    const { resources: _, auth: __, ...open } = PARTS;
    expect(openParts(document(example("library")))).toEqual(Object.values(open));
    const limits = section(document(example("orders")), "Limits").split("\n");
    expect(limits).toContain("- A request's body may have 256 KB.");
    expect(limits).toContain("- It may nest 64 levels deep *(default)*.");
  });

  test("shows fields and states as the version has them", () => {
    const older = document(example("orders"), "2026-06-01");
    expect(older).toContain("| `total` | integer | required | At least 1. |");
    expect(section(older, "Resources")).not.toContain("`tags`");
    expect(older).toContain('state "cancelled" as s3');
    expect(older).toContain("s0 --> s4: expire, after 30 minutes");
  });

  test("keeps the spec's text as text", () => {
    const nasty = "a | b\n\n## Errors\n\n```\n<img src=x> [x](y) *z*";
    const markdown = document(
      JSON.stringify({
        ninefold: 1,
        service: { summary: nasty },
        resources: {
          note: {
            description: nasty,
            fields: { kind: { type: "string", description: nasty, enum: ["```|`"], required: true } },
          },
        },
        states: {
          note: { status: { values: ['x" as y --> z; %%'], initial: 'x" as y --> z; %%', transitions: {} } },
        },
      }),
    );
    expect(headings(markdown)).toEqual(Object.values(PARTS));
    expect(markdown).not.toMatch(/(?<!\\)(<img|\[x\]|\*z)/);
    const row = markdown.split("\n").find((line) => line.startsWith("| `kind`"));
    expect(row?.split(/(?<!\\)\|/)).toHaveLength(6);
    expect(markdown).toContain('state "x#34; as y -#45;#62; z#59; #37;#37;" as s0');
    expect(markdown).toContain("````http\nPOST /notes");
  });

  test("never shows the secret that tokens are checked with", () => {
    const secret = "s3cret".repeat(8);
    const schemes = { token: { type: "jwt", secret, issuer: "https://id.example.com", audience: "notes" } };
    const markdown = document(
      JSON.stringify({ ninefold: 1, resources: { note: {} }, auth: { schemes, allow: { "*": true } } }),
    );
    expect(markdown).toContain("https://id.example.com");
    expect(markdown).not.toContain(secret);
  });
});

describe("the request examples", () => {
  test.each(["2026-12-01", "2026-06-01"])("of orders run in version %s", async (version) => {
    const answers = await runExamples(example("orders"), version);
    expect(Object.keys(answers)).toHaveLength(19);
    expect(refused(answers)).toEqual({
      "POST /v1/orders/{id}/cancel": "invalid_state",
      "DELETE /v1/customers/{id}": "still_referenced",
    });
  });

  test("fit patterns, bounds, forms, wrappers and nested paths", async () => {
    const answers = await runExamples(`
ninefold: 1
auth: { schemes: { key: { type: apiKey, query: token } }, allow: { "*": true } }
resources:
  shelf:
    fields:
      slug: { type: string, required: true, unique: true, pattern: "^(ab|cd)-[a-z]{2,8}\\\\d+$" }
      max_load: { type: decimal, scale: 2, exclusiveMinimum: 0, exclusiveMaximum: 1, required: true }
  book:
    fields:
      shelf: { type: ref, to: shelf, required: true }
      pages: { type: integer, minimum: 11, multipleOf: 4, required: true }
      lines: { type: array, required: true, items: { type: object, fields: { due_at: { type: timestamp, required: true } } } }
endpoints:
  resources:
    shelf: { request: { formats: form, case: pascal } }
    book: { request: { wrap: =resource, case: camel }, params: { name: shelf.slug } }
  routes:
    POST /shelves: shelf.create
    GET /shelves/{slug}: shelf.get
    POST /shelves/{name}/books: book.create
    PUT /books/{id}: book.update
    POST /books.delete: { operation: book.delete, params: { book: { field: id, in: query } } }
limits: { idempotency: { required: book.create } }
`);
    expect(Object.values(answers)).toEqual(["ok", "ok", "ok", "ok", "ok"]);
  });
});

test("files are described, and their examples run", async () => {
  const spec = readFileSync(join(ROOT, "test/tools/openapi/files.yaml"), "utf8");
  const answers = await runExamples(spec);
  expect([Object.keys(answers).length, refused(answers)]).toEqual([14, {}]);
  const markdown = document(spec, "1");
  const routeOf = (name) => markdown.split("### ").find((part) => part.startsWith(`\`${name}\``));
  expect(routeOf("PUT /albums/{id}/front")).toContain(
    "which becomes `front`. At most 1mb. Of the type `image/*`.",
  );
  expect(routeOf("PUT /albums/{id}/front")).not.toMatch(/May have|merge patch|body is \./);
  expect(routeOf("GET /albums/{id}/front")).toContain("200 with the file's bytes");
  expect(routeOf("POST /sheets")).toContain("Needs `label`. May have `album`. These come in the query.");
  expect(section(markdown, "Limits")).toContain("A tenant's files may have 100 GB in all *(default)*.");
  expect(markdown).not.toContain("\0");
});

test("a default is shown as it was written, not as it is stored", () => {
  const field = "due: { type: array, items: { type: timestamp }, default: [2030-01-31T09:30:00Z] }";
  const markdown = document(`ninefold: 1\nresources: { task: { fields: { ${field} } } }`);
  expect(markdown).toContain("2030-01-31T09:30:00.000Z");
  expect(markdown).not.toContain(String(Date.parse("2030-01-31T09:30:00Z")));
});

test("a declared index is shown with its resource", () => {
  const task = "{ fields: { due: { type: date } }, indexes: [[due, created_at]] }";
  expect(document(`ninefold: 1\nresources: { task: ${task} }`)).toContain(
    "an index on (`due`, `created_at`).",
  );
});

describe("ninefold describe", () => {
  test("describes a spec with all nine parts open", async () => {
    const { code, stdout, stderr } = await ninefold(["describe", scratchFile("blank.md", "# Nothing yet\n")]);
    expect(code, stderr).toBe(0);
    expect(openParts(stdout)).toEqual(Object.values(PARTS));
  });

  test("replaces its own file and no other", async () => {
    const [own, theirs] = [join(scratch(), "docs/api.md"), scratchFile("api.md", "Mine.")];
    await ninefold(["describe", examplePath("library"), "-o", own]);
    await ninefold(["describe", examplePath("orders"), "-o", own, "--api-version", "2026-06-01"]);
    expect(readFileSync(own, "utf8")).toBe(document(example("orders"), "2026-06-01"));
    const { code, stderr } = await ninefold(["describe", examplePath("orders"), "-o", theirs]);
    expect([code, readFileSync(theirs, "utf8")]).toEqual([1, "Mine."]);
    expect(stderr).toContain("did not generate it");
  });

  test("names the versions when asked for another", async () => {
    const { code, stderr } = await ninefold(["describe", examplePath("orders"), "--api-version", "9"]);
    expect([code, stderr]).toEqual([1, 'The spec has no version "9". It has: 2026-12-01, 2026-06-01.\n']);
  });
});
