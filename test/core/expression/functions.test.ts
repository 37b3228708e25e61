import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ROUNDING_MODES } from "../../../src/core/expression/decimals.js";
import { language } from "../../../src/core/expression/language.js";
import { LOOPS, parseSource, walk } from "../../../src/core/expression/syntax.js";
import { DIRECTIVES } from "../../../src/core/values/time-pattern.js";
import { expectViolations } from "../../support/client.js";
import { ROOT, scratchFile } from "../../support/files.js";
import { mistakesOf } from "../../support/mistakes.js";
import { serveOpen } from "../../support/service.js";
import { evaluateAll, evaluator } from "./support.js";

const PAGE = readFileSync(join(ROOT, "docs/reference/functions.md"), "utf8");

/** The rows of every table whose first heading is this, without their backticks. */
function rowsUnder(heading: string) {
  return PAGE.split("\n\n")
    .filter((block) => block.startsWith(`| ${heading} |`))
    .flatMap((table) => table.trim().split("\n").slice(2))
    .map((row) =>
      row
        .split("|")
        .slice(1, -1)
        .map((cell) => cell.trim().replace(/^`|`$/g, "")),
    );
}

const withT = (source) => `cel.bind(t, timestamp('2030-01-31T08:30:00Z'), ${source})`;

async function expectResults(cases) {
  expect(await evaluateAll(Object.keys(cases))).toEqual(cases);
}

test("the reference has an example of every function, with each number of arguments", () => {
  const shown = rowsUnder("Example")
    .flatMap(([source]) => [...walk(parseSource(source))])
    .flatMap(({ op, args }) => {
      if (op === "call") return `${args[0]}/${args[1].length}`;
      return op === "rcall" ? [`.${args[0]}/${args[2].length}`, `.${args[0]}`] : [];
    });
  const defined = language
    .getDefinitions()
    .functions.map(({ name, receiverType, params }) => `${receiverType ? "." : ""}${name}/${params.length}`);
  // One sentence gives every getter its zone.
  const wanted = [
    ...defined.map((one) => one.replace(/^(\.get\w+)\/\d/, "$1")),
    ...[...LOOPS].map((name) => `.${name}`),
  ];
  expect(wanted.filter((one) => !shown.includes(one))).toEqual([]);
});

test("the reference's examples give what it says", async () => {
  const named = [...PAGE.matchAll(/`([^`]+)`/g)].flatMap(([, text]) => text.split(" "));
  const known = [...ROUNDING_MODES.keys(), ...[...DIRECTIVES.keys()].filter((one) => !one.includes("-"))];
  expect(known.filter((one) => !named.includes(one))).toEqual([]);
  await expectResults(
    Object.fromEntries(rowsUnder("Example").map(([source, result]) => [withT(source), JSON.parse(result)])),
  );
});

test("each rounding mode, directive and zoned getter gives its result", async () => {
  const modes = {
    half_even: "2 4 -2 2 -3",
    half_up: "3 4 -3 2 -3",
    half_down: "2 3 -2 2 -3",
    up: "3 4 -3 3 -3",
    down: "2 3 -2 2 -2",
    ceiling: "3 4 -2 3 -2",
    floor: "2 3 -3 2 -3",
  };
  const formats = {
    "%Y %y %q %m %B %b %d %j": "2030 30 1 01 January Jan 31 031",
    "%u %A %a %G %V": "4 Thursday Thu 2030 05",
    "%H %I %p %M %S %L": "08 08 AM 30 00 000",
    "%F %T %z %:z %-m %-H %%": "2030-01-31 08:30:00 +0000 +00:00 1 8 %",
  };
  const getters = {
    FullYear: 2030,
    Month: 0,
    Date: 30,
    DayOfMonth: 29,
    DayOfYear: 29,
    DayOfWeek: 3,
    Hours: 23,
    Minutes: 0,
    Seconds: 0,
    Milliseconds: 0,
  };
  await expectResults(
    Object.fromEntries([
      ...Object.entries(modes).map(([mode, results]) => [
        `[2.5, 3.5, -2.5, 2.1, -2.9].map(n, decimal(n).round(0, '${mode}'))`,
        results.split(" "),
      ]),
      ...Object.entries(formats).map(([pattern, result]) => [withT(`t.format('${pattern}')`), result]),
      ...Object.entries(getters).map(([name, result]) => [withT(`t.get${name}('-09:30')`), result]),
    ]),
  );
});

const ERROR = { status: 500 };
const at = (time) => `timestamp('${time}')`;

test("the calendar follows a zone's clocks", async () => {
  await expectResults({
    [`${at("2030-03-30T01:30:00Z")}.add('1d', 'Europe/Berlin')`]: "2030-03-31T01:30:00.000Z",
    [`${at("2030-10-26T00:30:00Z")}.add('P1D', 'europe/berlin')`]: "2030-10-27T00:30:00.000Z",
    [`${at("2030-10-27T01:30:00Z")}.add(0, 'days', 'Europe/Berlin')`]: "2030-10-27T01:30:00.000Z",
    [`${at("2030-03-30T12:00:00Z")}.add('24h', 'Europe/Berlin')`]: "2030-03-31T12:00:00.000Z",
    [`${at("2030-03-31T12:00:00Z")}.add('-P1Y1MT0,5S')`]: "2029-02-28T11:59:59.500Z",
    [`${at("2030-01-30T20:00:00Z")}.add('1mo', '5:30')`]: "2030-02-27T20:00:00.000Z",
    [`${at("2026-09-06T12:00:00Z")}.startOf('day', 'America/Santiago')`]: "2026-09-06T04:00:00.000Z",
    [`${at("2030-10-27T01:30:00Z")}.startOf('hour', 'Europe/Berlin')`]: "2030-10-27T01:00:00.000Z",
    [`${at("1969-06-01T10:10:00Z")}.startOf('hour', 'Asia/Kolkata')`]: "1969-06-01T09:30:00.000Z",
    [`['year', 'quarter', 'week'].map(unit, date(${at("2030-06-30")}.startOf(unit)))`]: [
      "2030-01-01",
      "2030-04-01",
      "2030-06-24",
    ],
    [`[${at("2030-01-31")}.until(${at("2030-02-28")}, 'month'), ${at("2030-03-01")}.until(${at("2030-01-02")}, 'month')]`]:
      [1, -1],
    [`${at("2027-01-03")}.format('%G-W%V-%u %I %p %:z', '-03:30')`]: "2026-W53-6 08 PM -03:30",
    [`${at("0001-01-01")}.add('1y').format('%Y %F')`]: "0002 0002-01-01",
    "[timestamp('2030-03-31 02:30:00', 'Europe/Berlin'), timestamp('2030-01-01', '+05:30')]": [
      "2030-03-31T01:30:00.000Z",
      "2029-12-31T18:30:00.000Z",
    ],
    "['P2W', '-PT0.5S', 'P0Y0M1DT0H', '1w1.5d'].map(text, duration(text))": [
      "1209600s",
      "-0.5s",
      "86400s",
      "734400s",
    ],
    [`${at("9999-12-31")}.add('1mo') > now`]: true,
    [`${at("9999-12-31")}.add('1mo').format('%Y')`]: ERROR,
    "now.add(9223372036854775807, 'years') > now": { status: 422 },
    "now.add(9223372036854775807, 'hours') > now": { status: 422 },
  });
});

test("a day starts when its date is first shown, and until undoes add", async () => {
  const { evaluate } = await evaluator(
    [
      `cel.bind(start, self.t.startOf('day', self.zone), [
        date(start, self.zone) == date(self.t, self.zone),
        date(start - duration('1ms'), self.zone) < date(self.t, self.zone),
        self.t.until(self.t.add(self.n, self.unit, self.zone), self.unit, self.zone)])`,
    ],
    ["t: { type: timestamp", "n: { type: integer", "zone: { type: string", "unit: { type: string"]
      .map((field) => `${field}, required: true }`)
      .join(),
  );
  const body = fc.record({
    t: fc.date({ min: new Date("2015-01-01"), max: new Date("2040-01-01"), noInvalidDate: true }),
    n: fc.integer({ min: -50, max: 50 }),
    zone: fc.constantFrom(
      "America/Santiago",
      "Australia/Lord_Howe",
      "Africa/Casablanca",
      "Asia/Beirut",
      "-09:30",
    ),
    unit: fc.constantFrom("year", "quarter", "month", "week", "day", "hour"),
  });
  await fc.assert(
    fc.asyncProperty(body, async (sent) => {
      expect(await evaluate(0, sent)).toEqual([true, true, sent.n]);
    }),
    { seed: 1, numRuns: 150 },
  );
});

test("text goes by code point, and lists by value", async () => {
  await expectResults({
    "['a🙂'.replace('', '-'), 'a🙂'.replace('', '-', 2), 'aa'.replace('a', '$&'), 'aa'.replace('a', 'b', 0)]":
      ["-a-🙂-", "-a-🙂", "$&$&", "aa"],
    "['a🙂b'.replaceMatches('x*', '-'), 'a1'.replaceMatches('(x)?([0-9])', '$1$$$2$0')]": [
      "-a-🙂-b-",
      "a$11",
    ],
    "['🙂🙂'.take(1), '🙂'.padStart(4, '🙃x'), 'abc'.padEnd(-1, 'x'), 'ΟΔΟΣ'.lower()]": [
      "🙂",
      "🙃x🙃🙂",
      "abc",
      "οδος",
    ],
    "['Łódź Æø İ', 'Ann’s ﬁle_2', 'Йод 東京 हिन्दी', '❤️ !'].map(text, text.slug())": [
      "lodz-aeo-i",
      "anns-file-2",
      "йод-東京-हिन्दी",
      "",
    ],
    "['🙂', '\\uFF5E', 'a'].sort()": ["a", "\uFF5E", "🙂"],
    "[10, decimal('9.50'), 9.75, 2u].sort()": [2, "9.50", 9.75, 10],
    "[1, 1.0, decimal('1.00'), '1', [1], [1.0], {'a': 1, 'b': 2}, {'b': 2, 'a': 1}, null].distinct()": [
      1,
      "1",
      [1],
      { a: 1, b: 2 },
      null,
    ],
    "[timestamp(2), timestamp(1), timestamp(2)].distinct().sort().map(t, int(t))": [1, 2],
    "['bb', 'c', 'ab'].sortBy(t, [-t.size(), (t)]).count(t, t != '')": 3,
    "['bb', 'c', 'ab'].sortBy(t, // longest first\n [-t.size(), (t)])": ["ab", "bb", "c"],
    "[[1, 2], [1]].sortBy(list, list.sum())": [[1], [1, 2]],
    "[[].with(1), [].sort(), dyn([]).flatten(), dyn([2, 1]).max() + 1, dyn('abc').take(1), dyn([1]).with(2)]":
      [[1], [], [], 3, "a", [1, 2]],
    "[decimal('1')].filter(n, false).sum().round(2, 'half_up')": "0.00",
    "[1, 'a'].sort()": ERROR,
    "[1].take(0).min()": ERROR,
    "(-9223372036854775807 - 1).abs()": ERROR,
  });
});

test.each(["string", "integer"])("refs with %s ids are added to a list and taken out", async (type) => {
  const { api } = await serveOpen(`resources:
  team_member: { ${type === "integer" ? "id: { kind: counter }, " : ""}fields: { name: { type: string, required: true } } }
  ticket:
    fields:
      watchers: { type: array, items: { type: ref, to: team_member } }
      names: { type: json, computed: "=self.?watchers.orValue([]).distinct().sortBy(w, w.name).map(w, w.name)" }
states:
  ticket:
   status:
    values: [open]
    initial: open
    transitions:
${Object.entries({
  add: "with(input.who)",
  link: "with(input.ref)",
  drop: "without(input.who)",
  unlink: "without(input.ref)",
})
  .map(
    ([name, call]) => `      ${name}:
        { from: open, to: open, set: { watchers: "=self.?watchers.orValue([]).${call}" },
          input: { ${call.includes("ref") ? "ref: { type: ref, to: team_member" : `who: { type: ${type}`}, required: true } } }`,
  )
  .join("\n")}`);
  const [zoe, ann] = [
    await api.create("/team_members", { name: "Zoe" }),
    await api.create("/team_members", { name: "Ann" }),
  ];
  const { id } = await api.create("/tickets");
  const run = async (name, body) => (await api.post(`/tickets/${id}/${name}`, body)).body;
  await run("add", { who: zoe.id });
  await run("link", { ref: zoe.id });
  await run("link", { ref: ann.id });
  expect(await run("add", { who: ann.id })).toMatchObject({
    watchers: [zoe.id, ann.id],
    names: ["Ann", "Zoe"],
  });
  expect((await run("add", { who: type === "integer" ? 99 : "nobody" })).status).toBe(422);
  expect((await run("drop", { who: zoe.id })).watchers).toEqual([ann.id]);
  expect((await run("unlink", { ref: ann.id })).watchers).toEqual([]);
});

test.each([
  ["now.add(self.text)", "P1M", "1.5mo", "format"],
  ["now.add(1, self.text)", "weeks", "constructor", "format"],
  ["now.startOf('day', self.text)", "Asia/Tokyo", "Mars/Olympus", "format"],
  ["now.format(self.text)", "%Y", "%Q", "format"],
  ["duration(self.text)", "P1D", "P1M", "format"],
  ["decimal(1).round(0, self.text)", "up", "sideways", "format"],
  ["'a'.replaceMatches(self.text, '$1')", "(a)", "a", "format"],
  ["''.padStart(int(self.text), '0')", "3", "9000000000000", "cost"],
  ["self.text.replace('', self.text).size()", "ab", "a".repeat(20_000), "cost"],
  ["self.text.replaceMatches('.+', self.text).size()", "$0", "$0".repeat(20_000), "cost"],
  ["self.text.split('').map(a, self.text.upper()).size()", "ab", "a".repeat(20_000), "cost"],
  ["cel.bind(all, self.text.split(''), all.map(a, all).flatten().size())", "ab", "a".repeat(20_000), "cost"],
])("a sent value that %s cannot take is refused", async (source, good, bad, rule) => {
  const { api } = await evaluator([source], "text: { type: string, required: true, maxLength: 50000 }");
  expectViolations(await api.post("/item0s", { text: bad }), ` ${rule}`);
  await api.create("/item0s", { text: good });
});

test.each([
  ["now.add('1 month')", '"1 month" is not a period.'],
  ["now.add('1mo', 'Europe/Berln')", '"Europe/Berln" is not a time zone.'],
  ["now.add(2, 'mo')", '"mo" is not a unit of time.'],
  ["now.add(self.n, 'mnths')", '"mnths" is not a unit of time.'],
  ["now.startOf(self.n > 1 ? 'day' : 'dya')", '"dya" is not a unit of time.'],
  ["now.until(now, 'days', self.?note.orValue('Berlin'))", '"Berlin" is not a time zone.'],
  ["date(now, 'CEST')", '"CEST" is not a time zone.'],
  ["timestamp('2030-01-01T00:00:00Z', 'UTC')", "a time without an offset"],
  ["now.format('yyyy-MM-dd')", "has no directive. A pattern is written as in '%Y-%m-%d %H:%M'."],
  ["now.format('%Y%')", 'has the unknown directive "%".'],
  ["duration('P1M')", "write time.add('P1M')."],
  ["decimal(1).round(2, 'HALF_UP')", 'Did you mean "half_up"?'],
  ["1.5.round(0)", "Convert it with decimal(…) first."],
  ["'a'.replaceMatches('(?=a)', '')", "Not a usable pattern"],
  ["'a'.replaceMatches('(a)', '$2')", "The pattern has no group $2."],
  ["'2030-01-01'.add('1d')", "A date is text"],
  ["slug('a')", "as in value.slug(…)."],
  ["self.parts.sort()", "Objects and maps have no order."],
  ["self.parts.sortBy(part, part.nme)", 'Did you mean "name"?'],
  ["self.parts.sortBy(part, part.name + 1)", "The types do not fit"],
  ["self.parts.sortBy('name')", "as in .sortBy(item, item.name)."],
  ["self.others.with(1)", "The types do not fit"],
  ["self.others.with('a').map(other, other.n)", "The types do not fit"],
  ["self.others + ['a']", "with .with(…)"],
])("check refuses %s", (source, message) => {
  const spec = `ninefold: 1
auth: none
resources:
  item:
    fields:
      n: { type: integer, required: true }
      note: { type: string }
      parts: { type: array, required: true, items: { type: object, fields: { name: { type: string, required: true } } } }
      others: { type: array, required: true, items: { type: ref, to: item } }
      result: { type: json, readOnly: true }
    operations: { create: { set: { result: ${JSON.stringify(`=${source}`)} } } }`;
  expect(mistakesOf(spec)).toEqual([expect.stringContaining(message)]);
});

test("a spec's own function keeps its name beside a method", async () => {
  const file = scratchFile("code.js", "export const slug = (text) => `own ${text}`;");
  const { api } = await serveOpen(`service:
  code:
    file: ${JSON.stringify(file)}
    functions: { slug: { parameters: { text: { type: string } }, returns: { type: string } } }
resources:
  item: { fields: { both: { type: json, computed: "=[slug('A b'), 'A b'.slug()]" } } }`);
  expect((await api.create("/items")).both).toEqual(["own A b", "a-b"]);
});
