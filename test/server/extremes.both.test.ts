// Sends each extreme value in each place that takes one. `openapi/property.test.ts` samples; this leaves none out.
import { hash } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { withConsole } from "../../src/server/console/console.js";
import { listen } from "../../src/server/service/server.js";
import { client } from "../support/client.js";
import { openSandbox } from "../support/sandbox.js";

// It does not compress, as a database would otherwise make it small.
const LONG = Array.from({ length: 120 }, (_, at) => hash("sha256", String(at), "base64url")).join("");
const NUMBERS = [
  "-0",
  "-1",
  "1e-400",
  "1e308",
  "1e999",
  "2147483648",
  "9007199254740991",
  "-9223372036854775809",
];
const TIMES = [
  "0000-01-01",
  "9999-12-31",
  "0000-01-01T00:00:00+23:59",
  "9999-12-31T23:59:59.999Z",
  "99999999d",
];
const TEXTS = [
  ...NUMBERS,
  ...TIMES,
  "",
  "\0",
  "%_\\'\"?$1",
  "__proto__",
  "constructor",
  "é🙂",
  LONG,
  "9".repeat(400),
];
/** As JSON text, because not all of them are values in JavaScript. */
const JSONS = [
  ...NUMBERS,
  ...TEXTS.map((text) => JSON.stringify(text)),
  ...String.raw`null "\ud800" [] [null] [1e999] ["\u0000"] {} {"\u0000":1} {"a":1e999} {"__proto__":{"a":1}} {"toString":1}`.split(
    " ",
  ),
];

const TYPES = {
  text: "type: string",
  whole: "type: integer",
  real: "type: number",
  money: "type: decimal, scale: 2",
  flag: "type: boolean",
  day: "type: date",
  time: "type: timestamp",
  seconds: "type: timestamp, time: unix",
  owner: "type: ref, to: owner",
};
const NESTED = {
  anything: "type: json",
  texts: "type: array, items: { type: string }, filter: true",
  owners: "type: array, items: { type: ref, to: owner }, filter: true",
  prices: "type: map, values: { type: decimal, scale: 2 }",
  place: "type: object, fields: { a: { type: number, multipleOf: 0.1 } }",
};
const FIELDS = [...Object.keys(TYPES), ...Object.keys(NESTED)];
const SPEC = `
ninefold: 1
resources:
  owner:
    id: { kind: counter }
  named:
    id: { kind: client }
  item:
    history: true
    fields:
${Object.entries(TYPES)
  .map(([name, type]) => `      ${name}: { ${type}, filter: true${name === "owner" ? "" : ", sort: true"} }`)
  .join("\n")}
${Object.entries(NESTED)
  .map(([name, type]) => `      ${name}: { ${type} }`)
  .join("\n")}
states:
  item:
    status:
      values: [open, over]
      initial: open
      transitions:
        end: { from: open, to: over, at: "=self.?time.orValue(self.created_at) + duration('24h')" }
endpoints:
  request: { formats: [json, form] }
  list: { by: [cursor, id, offset, page] }
  replies: { list: { headers: { Link: =page.link }, body: { data: =items, page: =page } } }
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $event.*: true, $webhook.*: true, $delivery.*: true }
events:
  types: { item.made: item.create }`;

async function open() {
  const { sandbox, tenant, observed } = await openSandbox(SPEC);
  const parts = { service: () => sandbox.service, guard: () => undefined, sandbox };
  const server = await listen(withConsole(sandbox.handle, parts));
  onTestFinished(() => server.close());
  const { api, id: name, headers } = await tenant();
  await api.create("/owners");
  const [item] = [await api.create("/items"), await api.create("/items")];

  /** Sends the requests, and gives those that the service failed on. */
  async function failures(requests: [method: string, path: string, body?: string, headers?: object][]) {
    const failed: string[] = [];
    const waiting = requests.values();
    async function work() {
      for (const request of waiting) {
        const { status, headers: shown } = await client(server.url, headers).send(...request);
        const cause = observed.find(
          (one) => one.kind === "fault" && one.requestId === shown.get("request-id"),
        );
        const said = request.map((part) => JSON.stringify(part)?.slice(0, 90)).join(" ");
        if (status >= 500) failed.push(`${said}: ${String((cause as any)?.error)}`);
      }
    }
    await Promise.all([work(), work(), work(), work()]);
    return failed;
  }
  return { api, item, name, failures };
}

const ESCAPED = [...TEXTS.map(encodeURIComponent), "%ff", "%ed%a0%80", "%"];
const each = (values, ...makers) => values.flatMap((value) => makers.map((make) => make(value)));
const FORM = { "content-type": "application/x-www-form-urlencoded" };

test("no value in a body is a fault, then or later", async () => {
  const { item, name, failures } = await open();
  const writes = FIELDS.flatMap((field) => [
    ...each(JSONS, (json) => ["POST", "/items", `{"${field}":${json}}`]),
    ...each(ESCAPED, (text) => ["PATCH", `/items/${item.id}`, `${field}=${text}`, FORM]),
  ]);
  expect(
    await failures([...writes, ...each(JSONS, (json) => ["POST", "/nameds", `{"id":${json}}`])]),
  ).toEqual([]);
  const reads = ["items", "nameds", "events"].map((path) => `/${path}?limit=100`);
  expect(
    await failures(each([...reads, `/_console/api/timers?tenant=${name}`], (path) => ["GET", path])),
  ).toEqual([]);
});

test("no value in a path, query, cursor or header is a fault", async () => {
  const { api, item, failures } = await open();
  const filters = [...Object.keys(TYPES), "texts", "owners"].flatMap((field) =>
    ["", "[gt]", "[lte]", field === "text" ? "[contains]" : "[in]"].map((operator) => field + operator),
  );
  const parameters = [...filters, "limit", "cursor", "after", "before", "offset", "page", "sort", "expand"];
  const paths = [
    "/items/",
    "/owners/",
    "/events/",
    "/deliveries/",
    "/events?type=",
    "/owners?after=",
    "/_openapi.json?version=",
  ];
  const gets = each([...parameters.map((name) => `/items?${name}=`), ...paths], (start) => start).flatMap(
    (start) => each(ESCAPED, (text) => ["GET", start + text]),
  );
  const forged = [];
  for (const field of Object.keys(TYPES).slice(0, -1)) {
    const path = `/items?limit=1&sort=${field}`;
    const [made] = JSON.parse(
      Buffer.from((await api.get(path)).body.page.next_cursor, "base64url").toString(),
    );
    const cursors = JSONS.map((json) =>
      Buffer.from(`["${made}",9007199254740991,${json},0,0]`).toString("base64url"),
    );
    forged.push(...each(cursors, (cursor) => ["GET", `${path}&cursor=${cursor}`]));
  }
  const names = [
    "if-match",
    "if-none-match",
    "idempotency-key",
    "content-type",
    "authorization",
    "content-encoding",
  ];
  const sendable = [...TEXTS.filter((text) => /^[ -~]*$/.test(text)), "\xff", 'W/"1e999"', "Basic AA=="];
  const headers = names.flatMap((header) =>
    each(sendable, (text) => ["PATCH", `/items/${item.id}`, "{}", { [header]: text }]),
  );
  const deletes = each(
    ESCAPED,
    (text) => ["DELETE", `/owners/${text}`],
    (text) => ["DELETE", `/nameds/${text}`],
  );
  expect(await failures([...gets, ...forged, ...headers, ...deletes])).toEqual([]);
});

test("no value is a fault in the console or the sandbox, then or later", async () => {
  const { name, failures } = await open();
  const [page, control] = ["/_console/api", `/_sandbox/tenants/${name}`];
  const queries = [
    ...Object.keys(TYPES).map((field) => `records?resource=item&where=${field}:lte:`),
    ..."records?resource=item&page= record?resource=owner&id= history?resource=item&id= events?type=".split(
      " ",
    ),
  ].map((path) => `${page}/${path.replace("?", `?tenant=${name}&`)}`);
  const gets = [
    ...queries,
    `${page}/counts?tenant=`,
    `${control}/events?type=`,
    `${control}/events?after=`,
    "/_sandbox/tenants/",
  ];
  const keys = ['{"subject":@}', '{"expires":@}', '{"claims":{"a":@}}', '{"roles":[@]}'];
  const runs = ['{"operation":"owner.delete","id":@}', '{"operation":"item.create","input":{"time":@}}'];
  const bodies = [
    ...[...keys.map((body) => ["keys", body]), ...runs.map((body) => ["run", body])].flatMap(
      ([path, body]) => [
        [`${control}/${path}`, body],
        [`${page}/${path}?tenant=${name}`, body],
      ],
    ),
    [`${page}/timers/retry`, '{"resource":"item","record":@,"transition":"end"}'],
    [`${control}/clock`, '{"advance":@}'],
    [`${control}/restore`, '{"snapshot":@}'],
    [`${control}/seed`, '{"keys":[{"secret":@}],"records":{"named":[{"id":@}]}}'],
    [`${control}/seed`, '{"records":{"owner":[{"id":@}]}}'],
  ];
  const requests = [
    ...gets.flatMap((start) => each(ESCAPED, (text) => ["GET", start + text])),
    ...bodies.flatMap(([path, body]) =>
      each(JSONS, (json) => ["POST", path, body.replaceAll("@", () => json)]),
    ),
  ];
  expect(await failures(requests)).toEqual([]);
  const later = each(["keys", "timers", "counts", "events"], (path) => [
    "GET",
    `${page}/${path}?tenant=${name}`,
  ]);
  expect(await failures([...later, ["POST", "/owners", "{}"]])).toEqual([]);
});
