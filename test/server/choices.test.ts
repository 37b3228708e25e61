import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { mistakesOf } from "../support/mistakes.js";
import { project } from "../support/project.js";
import { openSandbox } from "../support/sandbox.js";
import { serve } from "../support/service.js";

const FORM = { "content-type": "application/x-www-form-urlencoded" };

const specWith = (routes, auth = "", rest = "") => `
ninefold: 1
resources:
  agent:
    fields:
      name: { type: string }
  ticket:
    id: { kind: counter }
    fields:
      subject: { type: string, maxLength: 10 }
      urgency: { type: integer }
      agent: { type: ref, to: agent }
states:
  ticket:
    status:
      values: [open, closed]
      initial: open
      transitions:
        close: { from: open, to: closed }
        reopen: { from: closed, to: open }
auth:
  schemes:
    key: { type: apiKey }
    partner: { type: apiKey, query: token }
  roles: [lead]
  allow: { "*": true, ticket.delete: false }
${auth}
endpoints:
  routes:
    POST /tickets: ticket.create
    GET /tickets: ticket.list
    GET /tickets/{id}: ticket.get
    POST /agents: agent.create
${routes}
${rest}`;

const COMMANDS = `
    POST /commands:
      - when: =request.body.do == 'close'
        operation: ticket.close
        where: &target { id: =request.body.ticket }
        request: &loose { only: [], unknownFields: ignore, formats: [json, form] }
      - when: =request.body.do == 'reopen' && 'lead' in caller.roles
        operation: ticket.reopen
        where: *target
        request: *loose
      - { when: "=request.body.do == 'ping'", status: 204 }
      - when: =request.body.do == 'open'
        operation: ticket.create
        input: { subject: =request.body.what.subject, urgency: =request.body.what.urgency }
        request: *loose`;

describe("a list of entries", () => {
  test("runs the first whose `when` holds, and says so when none does", async () => {
    const { api, as, anonymous, faults } = await serve(specWith(COMMANDS));
    const { id } = await api.create("/tickets");
    expect((await api.post("/commands", { do: "close", ticket: id })).body.status).toBe("closed");
    expect((await api.post("/commands", { do: "ping" })).status).toBe(204);
    for (const body of [{ do: "reopen", ticket: id }, { do: 1 }, {}, [], null]) {
      const reply = await api.post("/commands", body);
      expectError(reply, 404, "not_found");
      expect(reply.body.detail).toBe("POST /commands takes only certain requests, and this is none of them.");
    }
    const lead = await as({ roles: ["lead"] });
    expect((await lead.post("/commands", `do=reopen&ticket=${id}`, FORM)).body.status).toBe("open");
    expectError(await api.post("/commands", "{"), 400, "malformed_request");
    expectError(await anonymous.post("/commands", "{"), 401, "unauthenticated");
    expect((await api.get("/commands")).headers.get("allow")).toBe("POST");
    expect(faults()).toEqual([]);
  });

  test("takes what the body gives `where` and `input` as the sender's, right or wrong", async () => {
    const { api, faults } = await serve(specWith(COMMANDS));
    const open = (what) => api.post("/commands", { do: "open", what });
    expect((await open({ subject: "Fire", urgency: 3 })).body).toMatchObject({ subject: "Fire", urgency: 3 });
    const form = await api.post("/commands", "do=open&what[subject]=7&what[urgency]=2", FORM);
    expect(form.body).toMatchObject({ subject: "7", urgency: 2 });
    expectViolations(
      await open({ subject: "Far too long", urgency: "high" }),
      "/what/subject maxLength",
      "/what/urgency type",
    );
    for (const ticket of [99, "x", "\0", 1.5, {}, [1], null, undefined])
      expectError(await api.post("/commands", { do: "close", ticket }), 404, "not_found");
    expect((await api.all("/tickets")).map(({ status }) => status)).toEqual(["open", "open"]);
    expect(faults()).toEqual([]);
  });

  test("leaves a field alone if the body lacks its member, and unsets it for a null", async () => {
    const { api } = await serve(
      specWith(`
    POST /edit:
      operation: ticket.update
      where: { id: =request.body.ticket }
      input: { subject: =request.body.to.subject, urgency: =request.body.?urgency }
      request: { only: [], unknownFields: ignore }`),
    );
    const { id: ticket } = await api.create("/tickets", { subject: "Fire", urgency: 3 });
    const edit = async (body) => (await api.post("/edit", { ticket, ...body })).body;
    expect(await edit({})).toMatchObject({ subject: "Fire", urgency: 3 });
    expect(await edit({ to: {}, urgency: null })).toMatchObject({ subject: "Fire", urgency: null });
    expect(await edit({ to: { subject: null } })).toMatchObject({ subject: null });
  });

  test("picks from a body that is a list, or lacks the wrapper of the service's own requests", async () => {
    const { api } = await serve(
      specWith(`
    POST /batch:
      operation: ticket.create
      input: { urgency: =size(request.body) }
      request: { only: [], unknownFields: ignore }
  request: { wrap: =resource }`),
    );
    for (const body of [[{}, {}], { a: 1, b: 2 }])
      expect((await api.post("/batch", body)).body.urgency).toBe(2);
  });

  test("tells requests under one idempotency key apart by their entry, and by what it picks", async () => {
    const { api } = await serve(
      specWith(`${COMMANDS}
    POST /level:
      - { when: "=request.body.to == 'high'", operation: ticket.create, input: { urgency: 9 }, request: *loose }
      - { operation: ticket.create, input: { urgency: 1 }, request: *loose }`),
    );
    for (let count = 0; count < 2; count++) await api.create("/tickets");
    for (const [path, first, second] of [
      ["/commands", { do: "close", ticket: 1 }, { do: "close", ticket: 2 }],
      ["/commands", { do: "open", what: { urgency: 1 } }, { do: "open", what: { urgency: 2 } }],
      ["/level", { to: "high" }, { to: "low" }],
    ] as const) {
      const send = (body) => api.post(path, body, { "idempotency-key": JSON.stringify(first) });
      const { text } = await send(first);
      expect((await send(first)).text).toBe(text);
      expect((await send(second)).body.code).toBe("idempotency_mismatch");
    }
  });

  test("does not hand a request to the next entry when a function in `when` fails", async () => {
    const folder = project({ "code.js": "export const isUrgent = (text) => JSON.parse(text).urgent;" });
    const { api, faults } = await serve(
      specWith(
        `
    POST /hook:
      - { when: "=isUrgent(request.body.text)", status: 201 }
      - { status: 204 }`,
        "",
        "service: { code: { file: code.js, functions: { isUrgent: { parameters: { text: { type: string } }, returns: { type: boolean } } } } }",
      ),
      { file: join(folder, "service.yaml") },
    );
    const statuses: number[] = [];
    for (const text of ['{"urgent":true}', '{"urgent":false}', undefined, 5, "{"])
      statuses.push((await api.post("/hook", { text })).status);
    expect(statuses).toEqual([201, 204, 204, 204, 500]);
    expect(faults()).toEqual([expect.stringContaining("Your function isUrgent failed")]);
  });

  test("refuses a body that an input cannot be worked out from", async () => {
    const { api, faults } = await serve(
      specWith(`
    POST /double:
      operation: ticket.create
      input: { urgency: =int(request.body.n) * 2 }
      request: { ignore: [n] }`),
    );
    expect((await api.post("/double", { n: 2 })).body.urgency).toBe(4);
    expectViolations(await api.post("/double", { n: [] }), "/urgency type");
    expect(faults()).toEqual([]);
  });

  test("chooses by the query without parsing the body, and ends in a bare operation", async () => {
    const { api } = await serve(
      specWith(`
    GET, POST /search:
      - { when: "='ping' in request.query", body: { pong: true } }
      - ticket.list`),
    );
    expect((await api.post("/search?ping", "{")).body).toEqual({ pong: true });
    expect((await api.get("/search")).body.data).toEqual([]);
  });

  test("counts a request that no entry takes against the rate limit", async () => {
    const { api } = await serve(
      specWith(COMMANDS, "", "limits: { rate: { all: { requests: 2, per: 1h } } }"),
    );
    const statuses: number[] = [];
    for (const body of [{}, "{", {}]) statuses.push((await api.post("/commands", body)).status);
    expect(statuses).toEqual([404, 400, 429]);
  });

  test("moves whole where an older version had another path", async () => {
    const versions = `
versions:
  current: v2
  older:
    v1: { differs: [{ route: POST /commands, named: POST /do }] }`;
    const { api } = await serve(specWith(COMMANDS, "", versions));
    const old = api.with({ "api-version": "v1" });
    expect((await old.post("/do", { do: "open", what: {} })).status).toBe(201);
    expect((await old.post("/do", { do: "close", ticket: 1 })).body.status).toBe("closed");
    expect((await old.post("/do", { do: "ping" })).status).toBe(204);
    expectError(await old.post("/commands", { do: "open", what: {} }), 404, "not_found");
  });
});

describe("who may use a route", () => {
  const PUBLIC = `
    POST /contact: { operation: ticket.create, public: true }
    GET /status/{id}: { operation: ticket.get, public: true }
    GET /private: { operation: agent.list, public: false }
    GET /agents: agent.list`;

  test("`public` opens that route alone", async () => {
    const { api, anonymous } = await serve(specWith(PUBLIC, "  public: { tenant: acme }"));
    const agent = await api.create("/agents", { name: "Ada" });
    const { id } = await anonymous.create("/contact", { subject: "Help" });
    expect((await api.get(`/tickets/${id}`)).body.subject).toBe("Help");
    expect((await anonymous.get(`/status/${id}`)).status).toBe(200);
    expectError(await anonymous.post("/tickets", {}), 401, "unauthenticated");
    expectError(await anonymous.get(`/tickets/${id}`), 401, "unauthenticated");
    expectError(await anonymous.post("/contact", {}, { authorization: "Bearer no" }), 401, "unauthenticated");
    expectViolations(await anonymous.post("/contact", { agent: agent.id }), "/agent ref");
  });

  test("`public: false` closes one route to a public operation", async () => {
    const { anonymous } = await serve(specWith(PUBLIC, "  public: [agent.list]"));
    expect((await anonymous.get("/agents")).status).toBe(200);
    expectError(await anonymous.get("/private"), 401, "unauthenticated");
  });

  const SCHEMES = `
    GET /feed: { operation: ticket.list, schemes: partner }
    POST /mixed:
      - { when: "=request.body.as == 'partner'", operation: ticket.create, schemes: [partner], request: { ignore: [as] } }
      - { when: "=request.body.as == 'anyone'", status: 202, public: true }
      - { schemes: [key], status: 204 }`;

  test("`schemes` admits those alone, also for each entry of a list", async () => {
    const { api, anonymous, service } = await serve(specWith(SCHEMES));
    const { secret } = await service.keys.create({ tenant: "acme", scheme: "partner" });
    expect((await anonymous.get(`/feed?token=${secret}`)).status).toBe(200);
    const refused = await api.get("/feed");
    expectError(refused, 401, "unauthenticated");
    expect(refused.body.detail).toBe('Send "?token=KEY".');
    const statuses = (caller, query = "") =>
      Promise.all(
        ["partner", "anyone", "key"].map(async (as) => (await caller.post(`/mixed${query}`, { as })).status),
      );
    expect(await statuses(anonymous)).toEqual([401, 202, 401]);
    expect(await statuses(api)).toEqual([401, 202, 204]);
    expect(await statuses(anonymous, `?token=${secret}`)).toEqual([201, 202, 401]);
    expect(await statuses(api, `?token=${secret}`)).toEqual([201, 202, 204]);
  });

  test("a sandbox's keys stand in for tokens, but not for a signature", async () => {
    const { tenant } = await openSandbox(`
ninefold: 1
resources: { note: {} }
auth:
  schemes:
    people: { type: jwt, secret: { env: UNSET_SECRET }, issuer: a, audience: b }
    bank: { type: signature, secret: { env: UNSET_SECRET } }
  allow: { "*": true }
endpoints:
  routes:
    POST /notes: [{ when: =true, operation: note.create, schemes: people }]
    POST /hook: { operation: note.create, schemes: bank }`);
    const { api } = await tenant();
    expect((await api.post("/notes", {})).status).toBe(201);
    expectError(await api.post("/hook", {}), 401, "unauthenticated");
  });
});

test.each([
  ["POST /x: [ticket.close, { status: 204 }]", 'No request comes this far: the entry before has no "when".'],
  [`POST /x: { when: "=request.headers['X-Kind'] == 'a'", status: 204 }`, 'Write "x-kind".'],
  ["POST /x: []", '"POST /x" must not be empty.'],
  ["POST /x: [{ when: =true }]", 'A route needs an "operation"'],
  ["POST /x: [{ when: =true, status: 204, shemes: key }]", 'Did you mean "schemes"?'],
  ["POST /x: [{ when: =request.path, status: 204 }]", "but a boolean is needed"],
  ["POST /x: [{ when: =true, base: false, status: 204 }, { status: 200 }]", 'all or none have "base: false"'],
  ["POST /x: { operation: ticket.create, schemes: [kee] }", 'There is no scheme "kee". Did you mean "key"?'],
  ["POST /x: { status: 204, public: true, schemes: [key] }", '"schemes" does not apply to a public route.'],
  ["DELETE /x/{id}: { operation: ticket.delete, public: true }", '"allow" refuses ticket.delete to everyone'],
  ["POST /tickets/: [{ when: =true, status: 204 }]", "POST /tickets leads to ticket.create already."],
])("%s is a mistake", (route, message) => {
  expect(mistakesOf(specWith(`    ${route}`))).toContainEqual(expect.stringContaining(message));
});

test("check warns that no route is closed under auth: none", () => {
  const spec = `ninefold: 1
auth: none
resources: { note: {} }
endpoints: { routes: { GET /notes: { operation: note.list, public: false } } }`;
  expect(mistakesOf(spec, "warning")).toEqual([
    expect.stringContaining('"public" has no effect with "auth: none"'),
  ]);
});
