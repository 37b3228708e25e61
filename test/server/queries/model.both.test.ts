// Random searches, filters and reports against a plain model in memory, for callers with different rights.
import { expect, test } from "vitest";
import { seeded } from "../../support/random.js";
import { serve } from "../../support/service.js";

const SPEC = `ninefold: 1
resources:
  team:
    fields:
      city: { type: string, compare: caseless }
      closed: { type: boolean, required: true }
      budget: { type: integer, read: ="boss" in caller.roles || self.?city.orValue("") == "Oslo" }
  ticket:
    fields:
      owner: { type: string, required: true }
      shared: { type: boolean }
      subject: { type: string, search: true }
      secret: { type: string, search: true, read: =self.owner == caller.id }
      memo: { type: string, search: true, read: ="boss" in caller.roles }
      email: { type: string, compare: caseless, filter: true, sort: true }
      cost: { type: decimal, scale: 2, filter: true, read: =self.owner == caller.id || "boss" in caller.roles }
      hours: { type: integer, filter: true, sort: true }
      at: { type: timestamp }
      day: { type: date }
      team: { type: ref, to: team, filter: true }
      helpers: { type: array, items: { type: ref, to: team } }
      place: { type: object, fields: { floor: { type: integer, filter: true } } }
      meta: { type: map, values: { type: string }, filter: true }
    children: { notes: { resource: note } }
    reports:
      monthly:
        group: { period: { field: at, every: 1mo, zone: America/Santiago }, email: email }
        values: &values
          n: count
          spent: { sum: cost }
          mean: { average: cost }
          least: { min: cost }
          most: { max: hours }
          people: { distinct: email }
          budgets: { sum: team.budget }
      daily: { group: { period: { field: at, every: 1d, zone: Pacific/Apia }, cost: cost }, values: *values }
      weekly: { group: { period: { field: day, every: 1w }, team: team }, values: *values }
      all: { values: *values }
  note:
    fields:
      ticket: { type: ref, to: ticket, required: true }
      stars: { type: integer }
      inner: { type: boolean, required: true }
endpoints:
  list: { or: true }
  resources:
    ticket:
      list: { filters: { city: team.city, budget: team.budget, helper: helpers.city, stars: notes.stars } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [boss, loader]
  allow:
    "*": ="loader" in caller.roles
    ticket.*: =self.owner == caller.id || self.shared || "boss" in caller.roles || "loader" in caller.roles
    team.get: =!self.closed || "loader" in caller.roles
    $batch.run: true
    note.get: true
    note.list: =!self.inner || "boss" in caller.roles
`;

/** Each spelling, with the word that it is. */
const WORDS = Object.entries({
  Printer: "printer",
  PRINT: "print",
  Café: "cafe",
  "cafe\u0301s": "cafes",
  Straße: "strasse",
  ΟΔΌΣ: "οδοσ",
  ｆｉｒｅ: "fire",
  "42": "42",
  AND: "and",
  京都: "京都",
});
const GLUE = [" ", ", ", "-", '" ', "* ", "\n", " (", "':"];
const EMAILS = ["a@x.io", "A@X.io", "b@x.io", "É@x.io", "é@x.io"];
const CITIES = ["Oslo", "OSLO", "Rome"];
const COSTS = ["0.00", "-3.50", "12.25", "9.99", "99999999999999999999.99"];
const HOUR = 3_600_000;
// Around days on which those zones changed their clocks or their calendar, and far from the present.
const MOMENTS = ["2026-09-06", "2011-12-30", "2026-04-01", "1931-01-01", "9999-06-01"].map(Date.parse);

const dateIn = (timeZone) => {
  const format = new Intl.DateTimeFormat("en-CA", { timeZone });
  return (time) => time && format.format(Date.parse(time));
};
const [inSantiago, inApia] = [dateIn("America/Santiago"), dateIn("Pacific/Apia")];
const toMonday = (day) =>
  day &&
  new Date(Date.parse(day) - ((new Date(day).getUTCDay() + 6) % 7) * 24 * HOUR).toISOString().slice(0, 10);
const cents = (text) => (text === undefined ? undefined : BigInt(text.replace(".", "")));
const money = (amount: bigint) =>
  `${amount < 0n ? "-" : ""}${String(amount < 0n ? -amount : amount)
    .padStart(3, "0")
    .replace(/..$/, ".$&")}`;
const lower = (text) => text?.toLowerCase();
const order = (a, b) => (a === b ? 0 : a === undefined ? 1 : b === undefined ? -1 : a < b ? -1 : 1);
const present = (values) => values.filter((value) => value !== undefined);

function halfEven(sum: bigint, count: bigint) {
  const [size, sign] = sum < 0n ? [-sum, -1n] : [sum, 1n];
  const [whole, twice] = [size / count, 2n * (size % count)];
  return sign * (whole + (twice > count || (twice === count && whole % 2n === 1n) ? 1n : 0n));
}

/** What a caller can know of each ticket that they can see. */
function seenBy({ id, boss }, { teams, tickets, notes }) {
  const team = (wanted) => {
    const found = teams.find((one) => one.id === wanted && !one.closed);
    return found && { ...found, budget: boss || found.city === "Oslo" ? found.budget : undefined };
  };
  return tickets
    .filter(({ owner, shared }) => owner === id || shared || boss)
    .map((ticket) => ({
      ...ticket,
      cost: ticket.owner === id || boss ? ticket.cost : undefined,
      knowsCost: ticket.owner === id || boss,
      words: [
        ticket.words.subject,
        ticket.owner === id && ticket.words.secret,
        boss && ticket.words.memo,
      ].flat(),
      ownTeam: team(ticket.team),
      ownHelpers: present((ticket.helpers ?? []).map(team)),
      ownNotes: notes.filter((note) => note.ticket === ticket.id && (boss || !note.inner)),
    }));
}

/** Each has values to ask for, how they compare, and the values that a ticket has. */
const FILTERS: Record<string, { asks: any[]; as?: any; of: any; plain?: boolean }> = {
  email: { asks: EMAILS, as: lower, of: (t) => [t.email] },
  cost: { asks: COSTS, as: cents, of: (t) => (t.knowsCost ? [t.cost] : undefined) },
  hours: { asks: [0, 1, 5], of: (t) => [t.hours] },
  "place.floor": { asks: [0, 1, 2], of: (t) => [t.place?.floor] },
  "meta[0]": { asks: ["x", "", '"]'], of: (t) => [t.meta?.[0]], plain: true },
  city: { asks: CITIES, as: lower, of: (t) => [t.ownTeam?.city] },
  budget: { asks: [10, 20], of: (t) => [t.ownTeam?.budget] },
  helper: { asks: CITIES, as: lower, of: (t) => t.ownHelpers.map(({ city }) => city) },
  stars: { asks: [1, 2, 3], of: (t) => t.ownNotes.map(({ stars }) => stars) },
};

function drawFilter({ pick }, name) {
  const { asks, as = (value) => value, of, plain } = FILTERS[name];
  const several = name === "helper" || name === "stars";
  const operator = pick([
    "eq",
    "ne",
    "in",
    "set",
    ...(plain ? [] : ["gte", "lt"]),
    ...(several ? ["all"] : []),
  ]);
  const sent =
    operator === "set"
      ? [pick([true, false])]
      : [pick(asks), ...(/in|all/.test(operator) ? [pick(asks)] : [])];
  const holds = (ticket) => {
    if (of(ticket) === undefined) return false;
    const has = present(of(ticket)).map(as);
    if (operator === "set") return has.length > 0 === sent[0];
    const wanted = sent.map(as);
    if (operator === "ne") return !has.includes(wanted[0]);
    if (operator === "all") return wanted.every((value) => has.includes(value));
    if (operator === "gte" || operator === "lt")
      return has.some((value) => value >= wanted[0] === (operator === "gte"));
    return wanted.some((value) => has.includes(value));
  };
  return { pairs: sent.map((value) => [`${name}[${operator}]`, String(value)]), holds };
}

function drawQuery(random) {
  const { below, pick } = random;
  const drawAll = (count) =>
    [...new Set(Array.from({ length: count }, () => pick(Object.keys(FILTERS))))].map((name) =>
      drawFilter(random, name),
    );
  const filters = drawAll(below(3));
  const alternatives = Array.from({ length: pick([0, 0, 2, 3]) }, () => drawAll(1 + below(2)));
  const terms = Array.from({ length: pick([0, 1, 1, 2]) }, () => pick(WORDS)).map(([typed, word]) =>
    below(2) === 0 ? [typed, word] : Array(2).fill(word.slice(0, 1 + below(3))),
  );
  const pairs = [
    ...filters.flatMap((filter) => filter.pairs),
    ...alternatives.flatMap((all, at) =>
      all
        .flatMap((one) => one.pairs)
        .map(([name, value]) => [name.replace(/^[^[]+/, `or[${at}][$&]`), value]),
    ),
    ["q", terms.map(([typed]) => typed + pick(GLUE)).join("")],
  ];
  const holds = (ticket) =>
    filters.every((filter) => filter.holds(ticket)) &&
    (alternatives.length === 0 || alternatives.some((all) => all.every((filter) => filter.holds(ticket)))) &&
    terms.every(([, term]) => ticket.words.some((word) => word && word.startsWith(term)));
  return { text: new URLSearchParams(pairs).toString(), holds };
}

/** For each report, its groups: the name, what is shown, and how that compares. */
const REPORTS: Record<string, any[]> = {
  monthly: [
    ["period", (t) => inSantiago(t.at)?.replace(/..$/, "01")],
    ["email", (t) => t.email, lower],
  ],
  daily: [
    ["period", (t) => inApia(t.at)],
    ["cost", (t) => t.cost, cents],
  ],
  weekly: [
    ["period", (t) => toMonday(t.day)],
    ["team", (t) => t.team],
  ],
  all: [],
};

function tabulate(groups, tickets) {
  const keyOf = (ticket) => groups.map(([, of, as = (value) => value]) => as(of(ticket)));
  const compare = (a, b) =>
    keyOf(a)
      .map((key, at) => order(key, keyOf(b)[at]))
      .find(Boolean) ?? 0;
  const parts: any[][] = groups.length === 0 ? [[]] : [];
  for (const ticket of tickets.toSorted(compare)) {
    const last = parts.at(-1);
    if (last && (last.length === 0 || compare(last[0], ticket) === 0)) last.push(ticket);
    else parts.push([ticket]);
  }
  return parts.map((part) => {
    const all = (of) => present(part.map(of)).toSorted(order);
    const costs = all((t) => cents(t.cost));
    const spent = costs.reduce((sum, cost) => sum + cost, 0n);
    return {
      ...Object.fromEntries(groups.map(([name, of]) => [name, all(of)[0] ?? null])),
      n: part.length,
      spent: money(spent),
      mean: costs.length === 0 ? null : money(halfEven(spent, BigInt(costs.length))),
      least: costs.length === 0 ? null : money(costs[0]),
      most: all((t) => t.hours).at(-1) ?? null,
      people: new Set(all((t) => lower(t.email))).size,
      budgets: all((t) => t.ownTeam?.budget).reduce((sum, budget) => sum + budget, 0),
    };
  });
}

async function populate(api, { below, pick }, count) {
  const maybe = (value) => (below(4) === 0 ? undefined : value);
  const make = async (path, bodies) => {
    const requests = bodies.map((body) => ({ method: "POST", path, body }));
    const { body } = await api.post("/batch", { requests });
    return bodies.map((sent, at) => ({ ...sent, id: body.replies[at].body.id }));
  };
  const times = (length, draw) => Array.from({ length }, draw);
  const teams = await make(
    "/teams",
    times(8, () => ({ city: maybe(pick(CITIES)), closed: below(4) === 0, budget: maybe(pick([10, 20])) })),
  );
  const texts = times(count, () =>
    ["subject", "secret", "memo"].map((name) => [name, times(below(3), () => pick(WORDS))]),
  ) as any[];
  const bodies = texts.map((fields) => {
    const at = new Date(pick(MOMENTS) + (below(96) - 48) * HOUR - below(2)).toISOString();
    return {
      ...Object.fromEntries(
        fields.flatMap(([name, words]) =>
          words.length === 0 ? [] : [[name, words.map(([typed]) => typed).join(pick(GLUE))]],
        ),
      ),
      owner: pick(["ann", "bob", "cy"]),
      shared: maybe(below(2) === 0),
      email: maybe(pick(EMAILS)),
      cost: maybe(pick(COSTS)),
      hours: maybe(below(7)),
      at: maybe(at),
      day: maybe(at.slice(0, 10)),
      team: maybe(pick(teams).id),
      helpers: maybe(times(below(3), () => pick(teams).id)),
      place: maybe({ floor: maybe(below(3)) }),
      meta: maybe({ [pick(["0", "k"])]: pick(FILTERS["meta[0]"].asks) }),
    };
  });
  const tickets = (await make("/tickets", bodies)).map((ticket, at) => ({
    ...ticket,
    words: Object.fromEntries(texts[at].map(([name, words]) => [name, words.map(([, word]) => word)])),
  }));
  const notes = await make(
    "/notes",
    times(count, () => ({ ticket: pick(tickets).id, stars: maybe(1 + below(3)), inner: below(3) === 0 })),
  );
  return { teams, tickets, notes };
}

const SEEDS = (process.env.SEED ?? "1,2").split(",");

test.each(SEEDS)("searches, filters and reports agree with the model, by the seed %s", async (seed) => {
  const random = seeded(seed);
  const { as } = await serve(SPEC);
  // More than a first look along an index takes in, so that the indexes race.
  const data = await populate(await as({ roles: ["loader"] }), random, 300);
  await populate(await as({ tenant: "other", roles: ["loader"] }), random, 40);
  const callers = await Promise.all(
    [{ id: "ann" }, { id: "bob" }, { id: "cy", boss: true }].map(async (caller: any) => ({
      api: await as({ subject: caller.id, roles: caller.boss ? ["boss"] : [] }),
      seen: seenBy(caller, data),
    })),
  );
  let found = 0;
  for (let round = 0; round < 120; round++) {
    const [{ api, seen }, { text, holds }] = [random.pick(callers), drawQuery(random)];
    const matches = seen.filter(holds);
    found += Number(matches.length > 0 && matches.length < seen.length);
    const sort = random.pick(["-created_at", "email", "hours", "relevance"]);
    const listed = (await api.all(`/tickets?${text}&sort=${sort}&limit=${random.pick([15, 100])}`)).map(
      ({ id }) => id,
    );
    const key = (ticket) => (sort === "email" ? lower(ticket.email) : ticket.hours);
    const expected = (
      sort === "-created_at" ? matches.toReversed() : matches.toSorted((a, b) => order(key(a), key(b)))
    ).map(({ id }) => id);
    const compared = (ids) => (sort === "relevance" ? ids.toSorted(order) : ids);
    expect(compared(listed), `${text} ${sort}`).toEqual(compared(expected));
    const name = random.pick(Object.keys(REPORTS));
    const report = await api.get(`/tickets/reports/${name}?${text}`);
    expect(report.body, `${name} ${text}`).toEqual({ data: tabulate(REPORTS[name], matches) });
  }
  expect(found).toBeGreaterThan(50);
});
