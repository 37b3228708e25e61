import { TOTP } from "otpauth";
import { expect, test } from "vitest";
import { WRITES } from "../../../src/server/console/api.js";
import { PASSWORD } from "../../support/accounts.js";
import { useBrowser } from "../../support/browser.js";
import { client, expectError } from "../../support/client.js";
import { servedConsole, TOKEN } from "../../support/console.js";
import { runSql } from "../../support/database.js";
import { compile } from "../../support/service.js";
import { fileOf, formOf } from "../../support/uploads.js";
import { OFFICE } from "./office.js";

const openConsole = useBrowser();

async function openPlatform(spec = OFFICE, options = {}) {
  const mails: any[] = [];
  const served = await servedConsole(spec, { sendEmail: (mail) => void mails.push(mail), ...options });
  const { service, api, bearing } = served;
  const run = (operation, input, tenant = "platform", id?) =>
    service.run({ tenant, operation, input, id }) as Promise<any>;
  async function hire(email, roles, tenant?) {
    await run("$account.add", { email, password: PASSWORD });
    return (await run("$member.create", { email, roles }, tenant)).id;
  }
  const signIn = (email, more: object = { password: PASSWORD }) =>
    bearing("").post("/sign-in", { email, ...more });
  const keyFor = async (roles, tenant = "platform") =>
    bearing((await service.keys.create({ tenant, roles, subject: "sam" })).secret);
  const customer = await api.create(
    "/customers",
    formOf({ name: "Ada", email: "ada@example.com", photo: fileOf("bytes", "a.png", "image/png") }),
  );
  return { ...served, mails, run, hire, signIn, keyFor, customer };
}

test("an operator signs in with a second factor, history names them, and they are out once their role is", async () => {
  const { url, anonymous, audited, run, hire, customer, db } = await openPlatform();
  const id = await hire("sam@example.com", ["staff"]);
  const { token } = await anonymous.create("/auth/login", { email: "sam@example.com", password: PASSWORD });
  const own = anonymous.with({ authorization: `Bearer ${token}` });
  const { secret } = await own.create("/auth/totp", { password: PASSWORD });
  const codes = (await own.post("/auth/totp/confirm", { otp: new TOTP({ secret }).generate() })).body
    .recovery_codes;
  const { page, click, submit, fill, field, card, notice, expectText } = await openConsole(
    url,
    `records/customer/${customer.id}?tenant=acme`,
  );
  await fill("Email", "sam@example.com");
  await fill("Password", PASSWORD);
  await click("Sign in");
  await fill("Second factor", codes[0]);
  await click("Sign in");
  await click("New order");
  await fill("total", "5");
  await submit("Create");
  for (const name of ["History", "Events"]) await expectText("by sam@example.com (operator)", card(name));
  expect(await runSql(db, "SELECT actor FROM nf_event")).toEqual([{ actor: `$operator:${id}` }]);
  expect([audited[0], audited.at(-1)]).toMatchObject(
    ["sign-in", "order.create"].map((action) => ({ action, by: `$operator:${id}` })),
  );

  await page.goBack();
  await page.getByRole("button", { name: "Delete" }).click({ force: true });
  await expectText("Your roles do not allow this", notice);
  await click("Edit");
  await fill("name", "Changed");
  await run("$member.update", { roles: [] }, "platform", id);
  await submit("Save");
  await field("Password").waitFor();
  expect((await run("customer.get", {}, "acme", customer.id)).name).toBe("Ada");
});

test("nobody else gets in, and signing out ends the session", async () => {
  const { anonymous, mails, bearing, hire, signIn, keyFor, db, service } = await openPlatform();
  await Promise.all([
    hire("sam@example.com", ["staff"]),
    hire("home@example.com", ["admin"]),
    hire("away@example.com", ["staff"], "acme"),
  ]);
  for (const email of ["home@example.com", "away@example.com", "nobody@example.com"])
    expectError(await signIn(email), 401, "unauthenticated");
  expectError(await signIn("sam@example.com", { password: "not the right one" }), 401, "unauthenticated");
  expect(await runSql(db, "SELECT id FROM nf_session")).toEqual([]);

  await signIn("sam@example.com", {});
  await expect.poll(() => mails.length).toBe(1);
  const { token } = (await signIn("sam@example.com", { code: /\b\d{6,}\b/.exec(mails[0].text)![0] })).body;
  const limited = await anonymous
    .with({ authorization: `Bearer ${token}` })
    .create("/auth/keys", { operations: ["order.get"] });
  const away = await anonymous.create("/auth/login", { email: "away@example.com", password: PASSWORD });
  for (const other of [
    bearing(away.token),
    bearing(limited.secret),
    await keyFor(["staff"], "acme"),
    await keyFor(["admin"]),
  ])
    expectError(await other.get("/records?tenant=acme&resource=customer"), 401, "unauthenticated");
  expect((await bearing(token).get("/status")).body.visitor).toEqual({
    operator: "sam@example.com",
    readOnly: false,
  });
  await bearing(token).post("/sign-out", {});
  expectError(await bearing(token).get("/status"), 401, "unauthenticated");

  const closed = await servedConsole(OFFICE, { operators: false, db, sendEmail: () => undefined });
  const { secret } = await service.keys.create({ tenant: "platform", roles: ["staff"] });
  expectError(await closed.bearing(secret).get("/status"), 401, "unauthenticated");
  expectError(
    await closed.bearing("").post("/sign-in", { email: "sam@example.com", password: PASSWORD }),
    401,
    "unauthenticated",
  );
});

test("a viewer reads and downloads, and every write is refused", async () => {
  const { url, keyFor, customer, service, run, audited } = await openPlatform();
  const viewer = await keyFor(["auditor", "admin"]);
  const edit = { operation: "customer.update", id: customer.id, input: { name: "Changed" } };
  for (const route of Object.keys(WRITES))
    expectError(await viewer.post(`/${route.slice(5)}?tenant=acme`, edit), 403, "forbidden");
  expect(audited.filter(({ refused }) => refused === "forbidden")).toHaveLength(Object.keys(WRITES).length);
  const upload = formOf({ run: '{"input":{}}', "/photo": fileOf("other", "b.png", "image/png") });
  expectError(
    await viewer.post(`/run?tenant=acme&operation=customer.update&id=${customer.id}`, upload),
    403,
    "forbidden",
  );
  expect((await client(url).post("/_sandbox/tenants/acme/clock", { advance: "1d" })).status).toBe(404);
  expect(await run("customer.get", {}, "acme", customer.id)).toMatchObject({
    name: "Ada",
    photo: { name: "a.png" },
  });
  expect((await viewer.get("/records.csv?tenant=acme&resource=customer")).text).toContain("ada@example.com");

  const { page, fill, settle, expectText } = await openConsole(
    url,
    `records/customer/${customer.id}?tenant=acme`,
  );
  await page.getByText("Use a token instead").click();
  await fill("Token", (await service.keys.create({ tenant: "platform", roles: ["auditor"] })).secret);
  await page.keyboard.press("Enter");
  await expectText("ada@example.com");
  await settle();
  expect(await page.locator("main button").allInnerTexts()).toEqual(["Download", "Preview"]);
});

test("an operator keeps to their roles and leaves no way in, and can still help a suspended tenant", async () => {
  const { url, api, hire, keyFor, customer, bearing, audited } = await openPlatform();
  const member = await hire("ann@example.com", [], "acme");
  const [staff, admin] = [await keyFor(["staff"]), await keyFor(["staff", "admin"])];
  const run = (who, operation, more = {}, tenant = "acme") =>
    who.post(`/run?tenant=${tenant}`, { operation, ...more });
  for (const reply of [
    await run(staff, "customer.delete", { id: customer.id }),
    await run(staff, "$member.update", { id: member, input: { roles: ["admin"] } }),
    await run(admin, "$member.create", { input: { email: "ann@example.com" } }, "platform"),
    await run(admin, "$invitation.create", { input: { email: "friend@example.com" } }),
    await run(admin, "$webhook.create", { input: { url: "http://127.0.0.1:9/", events: ["*"] } }),
    await admin.post("/keys?tenant=acme", {}),
  ])
    expectError(reply, 403, "forbidden");
  expectError(await run(staff, "customer.create", { input: { name: "A" } }, "unheard"), 404, "not_found");
  expectError(await admin.post("/tenants/move", { id: "platform", move: "suspend" }), 409, "invalid_state");

  const { refused } = (await staff.get("/status?tenant=acme")).body;
  expect(["customer.delete", "$tenant.suspend"].filter((id) => id in refused)).toEqual(["customer.delete"]);
  const status = (await admin.get("/status?tenant=acme")).body;
  expect(status.home).toBe("platform");
  for (const id of ["$member.create", "$invitation.create", "$webhook.create"])
    expect(status.refused[id]).toContain("would outlast their role");
  for (const id of ["$member.update", "$invitation.delete", "$webhook.update"])
    expect(status.refused[id]).toBeUndefined();
  expect((await bearing(TOKEN).get("/status?tenant=acme")).body.refused).toEqual({});

  const usual = (await api.get(`/customers/${customer.id}?expand=photo`)).body.photo.url;
  expect((await staff.post("/tenants/move", { id: "acme", move: "suspend" })).status).toBe(200);
  await expect.poll(async () => (await api.get("/customers")).status).toBe(403);
  const { link } = (
    await staff.post("/link?tenant=acme", { resource: "customer", id: customer.id, field: "photo", index: 0 })
  ).body;
  expect([(await client(url).get(link)).text, (await fetch(usual)).status]).toEqual(["bytes", 404]);
  expect((await run(admin, "customer.delete", { id: customer.id })).status).toBe(200);
  expect(audited).toContainEqual(
    expect.objectContaining({ action: "customer.delete", refused: "forbidden" }),
  );
  expect(audited.filter((entry) => !entry.refused).map(({ action, by }) => `${action} ${by}`)).toEqual(
    ["tenants/move", "link", "customer.delete"].map((action) => `${action} $operator:sam`),
  );
  expect((await bearing(TOKEN).get("/tenants?q=ACM")).body.data).toMatchObject([
    { id: "acme", status: "suspended" },
  ]);
});

test("an operator writes in the console just what they may over the API", async () => {
  const { bearing, service, url } = await servedConsole(`ninefold: 1
resources:
  payout:
    fields:
      maker: { type: string, readOnly: true, default: =caller.id }
      rate: { type: integer, write: '="finance" in caller.roles' }
    children: { lines: { resource: line, create: true } }
    actions: { sign: { require: [{ that: =caller.id != self.maker }] }, approve: {} }
  line: { fields: { payout: { type: ref, to: payout, required: true } } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [staff, finance]
  operator: { role: staff, tenant: platform }
  allow:
    "*": true
    payout.approve: '="finance" in caller.roles && self.maker != caller.id'
    line.create: '="finance" in caller.roles'
`);
  const as = async (subject, roles) => {
    const { secret } = await service.keys.create({ tenant: "platform", roles, subject });
    return (operation, more = {}) => bearing(secret).post("/run?tenant=acme", { operation, ...more });
  };
  const [sam, fay] = [await as("sam", ["staff"]), await as("fay", ["staff", "finance"])];
  const { id } = (await sam("payout.create")).body;
  const attempts = [
    ["payout.approve", { id }],
    ["payout.sign", { id }],
    ["payout.update", { id, input: { rate: 1 } }],
    ["payout.create", { input: { lines: [{}] } }],
    ["payout.sign", { id, subject: "ann" }],
  ] as const;
  const tryAll = async (run) => {
    const statuses: number[] = [];
    for (const [operation, more] of attempts) statuses.push((await run(operation, more)).status);
    return statuses;
  };
  expect(await tryAll(sam)).toEqual([403, 422, 403, 403, 403]);
  expect(await tryAll(fay)).toEqual([200, 200, 200, 200, 403]);

  // At home they are no outsider, and so no second person.
  const { secret } = await service.keys.create({ tenant: "platform", roles: ["staff"], subject: "sam" });
  const own = await client(url, { authorization: `Bearer ${secret}` }).create("/payouts", {});
  const signing = { operation: "payout.sign", id: own.id };
  expectError(await bearing(secret).post("/run?tenant=platform", signing), 422, "validation_failed");
});

test("a viewer invites no other, and signing in counts against the spec's limit on logins", async () => {
  const limited = `${OFFICE}\nlimits: { rate: { logins: { requests: 2, per: 1h, by: address, operations: [$account.login] } } }`;
  const { anonymous, hire, signIn } = await openPlatform(limited);
  await hire("vi@example.com", ["auditor"]);
  const own = anonymous.with({ authorization: `Bearer ${(await signIn("vi@example.com")).body.token}` });
  expectError(
    await own.post("/auth/invitations", { email: "x@example.com", roles: ["auditor"] }),
    403,
    "forbidden",
  );
  expect([(await signIn("vi@example.com")).status, (await signIn("vi@example.com")).status]).toEqual([
    200, 429,
  ]);
});

test.for([
  ["nobody", 'role "nobody"'],
  ["staff", "operators' own role"],
])("the viewer's role cannot be %s", ([role, words]) => {
  expect(() => compile(OFFICE.replace("viewer: auditor", `viewer: ${role}`))).toThrow(words);
});

test("wrong tokens are throttled, and that shuts out nobody who is in", async () => {
  const spec = OFFICE.replace("  roles: [admin,", "  failures: { limit: 3, per: 1h }\n  roles: [admin,");
  const [fresh, used] = [
    await servedConsole(spec, { operators: false, sendEmail() {} }),
    await servedConsole(spec, { sendEmail() {} }),
  ];
  expect((await used.bearing(TOKEN).get("/status")).status).toBe(200);
  for (const { bearing } of [fresh, used]) {
    for (const guess of ["a", "b", "c"])
      expectError(await bearing(guess).get("/status"), 401, "unauthenticated");
    expect((await bearing("d").get("/status")).headers.get("retry-after")).toMatch(/^\d+$/);
  }
  expectError(await fresh.bearing(TOKEN).get("/status"), 429, "rate_limited");
  expect((await client(fresh.url).get("/_console", { authorization: `Bearer ${TOKEN}` })).status).toBe(401);
  expect((await used.bearing(TOKEN).get("/status")).status).toBe(200);
});

test("a delivery shows its email, unless that may hold a secret", async () => {
  const { api, bearing } = await servedConsole(
    `ninefold: 1
auth: none
resources: { login: { fields: { pin: { type: string, writeOnly: true, required: true } } } }
events:
  types: { login.made: login.create }
  emails:
    plain: { on: login.made, from: a@example.com, to: b@example.com, cc: c@example.com, subject: Welcome, text: Hello }
    secret: { on: login.made, from: a@example.com, to: d@example.com, subject: Yours, text: =self.pin }
    hush: { on: login.made, from: a@example.com, to: "=self.pin + '@example.com'", subject: Hush, text: Hello }
`,
    { sendEmail() {} },
  );
  await api.create("/logins", { pin: "SECRET" });
  const { data } = (await bearing(TOKEN).get("/deliveries")).body;
  const read = (to) => bearing(TOKEN).get(`/delivery?id=${data.find((one) => one.to === to).id}`);
  expect((await read("b@example.com")).body.preview.email).toMatchObject({
    from: "a@example.com",
    cc: ["c@example.com"],
    text: "Hello",
  });
  expect(JSON.stringify(data) + (await read("hush")).text).not.toContain("SECRET");
  expect((await read("d@example.com")).text).toMatch(/^(?![^]*SECRET)[^]*may hold a secret/);
});
