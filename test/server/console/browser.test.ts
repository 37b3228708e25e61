import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { desk } from "../../support/accounts.js";
import { useBrowser } from "../../support/browser.js";
import { client } from "../../support/client.js";
import { sandboxConsole } from "../../support/console.js";
import { example, examplePath, ROOT, scratch, scratchFile } from "../../support/files.js";
import { createKey, startServer } from "../../support/process.js";
import { DESK } from "../../support/uploads.js";

const openConsole = useBrowser();

test("a saved spec shows its mistakes, moves no typed value, fails no request, and tells of dropped data", async () => {
  const spec = scratchFile("service.yaml", example("orders"));
  const { url } = await startServer(["dev", spec]);
  const { page, open, click, submit, fill, field, expectText } = await openConsole(url);
  await expectText("Takes orders");
  expect(await page.locator(".part").count()).toBe(9);
  writeFileSync(spec, example("orders").replace("to: paid", "to: payed"));
  await expectText(/service\.yaml:\d+:\d+[^]*to: payed/, page.getByRole("alert"));
  writeFileSync(spec, example("orders").replace("Takes orders", "Sells things"));
  await expectText("Sells things");
  await expect.poll(() => page.getByRole("alert").count()).toBe(0);

  const api = client(`${url}/_console/api`);
  const statuses = new Set();
  const reloading = new AbortController();
  const asking = (async () => {
    while (!reloading.signal.aborted) statuses.add((await api.get("/counts")).status);
  })();
  const withField = (line) => example("orders").replace("      email: {", `      ${line}\n      email: {`);
  await open("Customers");
  await click("New customer");
  await fill("email", "ada@example.com");
  await fill("name", "Ada");
  writeFileSync(spec, withField("phone: { type: string }"));
  expect(await field("phone").inputValue()).toBe("");
  await fill("phone", "none");
  await submit("Create");
  await expectText(/phone\s+none\s+email\s+ada@example\.com\s+name\s+Ada/);
  writeFileSync(spec, withField("phone: { type: integer }"));
  await expectText("data did not fit the saved spec, and was dropped");
  reloading.abort();
  await asking;
  expect([...statuses]).toEqual([200]);
});

test("an edit sends only what changed, a request can be tried, and tenants stay apart", async () => {
  const { url, sandbox } = await sandboxConsole(example("orders"));
  const api = client(`${url}/v1`, { authorization: `Bearer ${sandbox.key.secret}` });
  const { page, open, click, submit, fill, pick, expectText } = await openConsole(
    url,
    "api?route=POST+/v1/customers",
  );
  await click("Send");
  await expectText(/201[^]*ada@example\.com/, page.getByRole("status", { name: "Answer" }));

  const [{ id: customer }] = await api.all("/customers");
  const kept = { customer, amount: 7, note: "two\nlines", tags: ["a"] };
  const { id } = await api.create("/orders", { ...kept, metadata: { old: "1", stays: "2" } });
  await page.goto(`${url}/_console#/records/order/${id}`);
  await click("Edit");
  await fill("metadata key 1", "new");
  await submit("Save");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  const { body: order } = await api.get(`/orders/${id}`);
  expect(order).toMatchObject(kept);
  expect(order.metadata).toEqual({ new: "1", stays: "2" });

  await open("Tenants");
  await click("New sandbox tenant");
  await expectText("Takes orders");
  await open("Orders");
  await expectText("No records yet");
  expect(page.url()).toContain("tenant=sbx_");
  await page.goto(page.url().replace(/#.*\?/, "#/api?route=GET+/v1/orders&"));
  await click("Use a new key");
  await submit("Create");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  await click("Send");
  await expectText(/200[^]*"data": \[\]/, page.getByRole("status", { name: "Answer" }));
  await open("Overview");
  await pick("Tenant", "default");
  await open("Orders");
  await expectText(id.slice(-6));
});

test("under serve, the page asks for the token, and keys can be made and revoked", async () => {
  const [db, token] = [join(scratch(), "data.db"), "0123456789abcdef".repeat(2)];
  await createKey(examplePath("orders"), db);
  const server = await startServer(["serve", examplePath("orders"), "--db", db], {
    env: { NINEFOLD_CONSOLE_TOKEN: token },
  });
  const { page, requested, open, click, submit, fill, expectText } = await openConsole(server.url, "keys");
  await fill("Token", "wrong");
  await click("Sign in");
  await expectText("not accepted");
  await fill("Token", token);
  await click("Sign in");
  await expect.poll(() => page.url()).toContain("keys?tenant=acme");

  await click("New key");
  await fill("Subject", "shop");
  await submit("Create");
  const api = client(server.url, {
    authorization: `Bearer ${await page.getByLabel("secret", { exact: true }).inputValue()}`,
  });
  await submit("Done");
  expect((await api.get("/v1/orders")).status).toBe(200);
  await click("Revoke", page.getByRole("row", { name: "shop" }));
  await submit("Revoke");
  await expectText("revoked");
  expect((await api.get("/v1/orders")).status).toBe(401);

  await open("Clock");
  await expectText("follows the real clock");
  expect(await page.getByRole("button", { name: "Advance" }).count()).toBe(0);
  await click("Sign out", page.locator("aside"));
  await page.getByLabel("Token").waitFor();
  expect(requested.join() + server.output.stderr + server.output.stdout).not.toContain(token);
});

test.for(readdirSync(join(ROOT, "examples")))("every page is drawn for the example %s", async (name) => {
  const { url } = await sandboxConsole(example(name), examplePath(name));
  const { page, settle } = await openConsole(url);
  await settle();
  for (const link of await page.locator("aside nav a").all()) {
    await link.dispatchEvent("click");
    await link.and(page.locator("[aria-current=page]")).waitFor();
    await settle();
    expect(await page.getByRole("alert").allInnerTexts()).toEqual([]);
  }
});

test("actions are run from their page and from their record, and show their results", async () => {
  const spec = `ninefold: 1
service:
  actions:
    start:
      input: { km: { type: integer, required: true } }
      effects: [{ create: trip, set: { id: first, km: =input.km } }]
      returns: { type: decimal, scale: 2, computed: =input.km * 2 }
resources:
  trip:
    id: { kind: client }
    fields: { km: { type: integer, required: true } }
    actions: { extend: { set: { km: =self.km + 1 } } }
`;
  const { url } = await sandboxConsole(spec);
  const { page, click, submit, fill, expectText } = await openConsole(url, "actions");
  await click("Start");
  await fill("km", "7");
  await submit("Start");
  await expectText('"14.00"', page.getByRole("dialog"));
  const record = await openConsole(url, "records/trip/first");
  await record.click("Extend");
  await record.submit("Extend");
  await record.expectText(/km\s+8/);
});

test("a tenant's people have pages, from which someone is invited", async () => {
  const { url } = await sandboxConsole(desk());
  const ann = await client(url).create("/_sandbox/tenants/default/people", { email: "ann@example.com" });
  await client(url, ann.headers).create("/auth/keys", { name: "Nightly job" });
  const { page, open, click, submit, fill, expectText } = await openConsole(url);
  await open("People");
  await expectText(/ann@example\.com\s+verified\s+default/);
  await open("Memberships");
  await expectText("ann@example.com");
  await open("Own keys");
  await expectText("Nightly job");
  await open("Invitations");
  await click("New invitation");
  await fill("email", "bob@example.com");
  await submit("Create");
  await expectText("bob@example.com", page.getByRole("region", { name: "Fields" }));
  await open("Deliveries");
  await expectText(/accept[^]*email to bob@example\.com/);
  await open("API");
  await expectText("/auth/signup");
});

test("files are uploaded, previewed, saved, replaced and removed, and none of them runs", async () => {
  const { url } = await sandboxConsole(DESK);
  const { page, open, click, submit, expectText } = await openConsole(url);
  const [fields, dialog] = [page.getByRole("region", { name: "Fields" }), page.getByRole("dialog")];
  const script = `<svg xmlns="http://www.w3.org/2000/svg" onload="document.title='run'"/>`;
  const choose = (label, name, mimeType, text) =>
    dialog.getByLabel(label, { exact: true }).setInputFiles({ name, mimeType, buffer: Buffer.from(text) });
  async function save(name) {
    const [download] = await Promise.all([page.waitForEvent("download"), click(`Download ${name}`)]);
    return [download.suggestedFilename(), readFileSync(await download.path(), "utf8")];
  }

  await open("Tickets");
  await click("New ticket");
  await choose("photo", "<b>.html", "text/html", script);
  await submit("Create");
  await expectText("must be of the type image/*", dialog);
  await submit("Clear <b>.html");
  await choose("photo", "a.svg", "image/svg+xml", script);
  await submit("Add to attachments");
  await choose("attachments 1", "<b>.html", "text/html", script);
  await submit("Create");
  await expectText(/a\.svg image\/svg\+xml · 71 B[^]*<b>\.html text\/html/, fields);
  await expect
    .poll(() => page.getByRole("img", { name: "a.svg" }).evaluate((image: any) => image.naturalWidth))
    .toBeGreaterThan(0);
  await click("Preview <b>.html");
  await expectText(script, fields.locator("pre"));
  expect(await page.locator("main :is(svg[onload], iframe, object, embed)").count()).toBe(0);
  expect(await save("a.svg")).toEqual(["a.svg", script]);

  await click("Edit");
  await submit("Clear a.svg");
  await choose("photo", "b.png", "image/png", "second");
  await submit("Add to attachments");
  await choose("attachments 2", "c.txt", "text/plain", "third");
  await submit("Save");
  expect(await save("b.png")).toEqual(["b.png", "second"]);
  expect(await save("c.txt")).toEqual(["c.txt", "third"]);
  expect((await save("<b>.html"))[1]).toBe(script);

  await click("Edit");
  await submit("Clear b.png");
  await submit("Remove attachments 1");
  await submit("Save");
  await expectText(/photo\s+–\s+attachments\s+c\.txt[^<]*$/, fields);
  expect([await page.title(), await page.locator("main b").count()]).toEqual([
    expect.not.stringMatching(/^run/),
    0,
  ]);
});

const CLUB = `
ninefold: 1
auth: none
limits: { records: 100 }
resources:
  person:
    trash: 30d
    history: true
    fields: { name: { type: string, personal: true } }
  note:
    fields:
      person: { type: ref, to: person, onDelete: cascade, required: true }
      locked: { type: boolean, required: true, default: false }
    operations:
      restore: { require: [{ that: "=!self.locked || self.person.name == 'Key'" }] }
`;

test("a record goes to the trash and back, and is disclosed, erased and purged", async () => {
  const { url } = await sandboxConsole(CLUB);
  const { id } = await client(url).create("/people", { name: "Ada" });
  const note = await client(url).create("/notes", { person: id });
  const { page, click, submit, expectText } = await openConsole(url, `records/note/${note.id}`);
  const follow = (name) => page.locator("main").getByRole("link", { name, exact: true }).click();
  const expectButtons = (...names) =>
    expect.poll(() => page.locator(".page-head button").allInnerTexts()).toEqual(names);
  async function confirm(name, text) {
    await click(name);
    await expectText(text, page.getByRole("dialog"));
    await submit(name);
  }
  async function trashAndOpen() {
    await confirm("Delete", "will go to the trash, and be purged after 30d");
    await expectText("No records yet");
    await follow("Trash");
    await expectText(/purge_at[^]*\d{4}-\d\d-\d\d/, page.getByRole("table"));
    await follow("Ada");
    await expectText(/Its purge is due in (29|30)d[^]*Purge from the trash[^]*person\.delete/);
  }

  await click("Delete");
  await expectText("gone for good", page.getByRole("dialog"));
  await submit("Close");
  await follow("Ada");
  await trashAndOpen();
  await expectButtons("Restore", "Disclose", "Purge", "Erase");
  await confirm("Restore", "Ada");
  await expectButtons("Edit", "Disclose", "Delete", "Erase");

  await trashAndOpen();
  await confirm("Disclose", "Ada");
  await expectText(new RegExp(`"name": "Ada"[^]*${note.id}`), page.getByRole("dialog"));
  await submit("Done");
  await confirm("Erase", "cannot be undone");
  await expectText(/^(?![^]*Ada)[^]*person\.erase/);
  await confirm("Purge", "gone for good. This cannot be undone");
  await expectText("The trash is empty");
});

test("a record that cannot follow its parent out of the trash is listed, opened and retried", async () => {
  const { url } = await sandboxConsole(CLUB);
  const api = client(url);
  const { id } = await api.create("/people", { name: "Ada" });
  // More than one commit may restore, so the last follow by timers.
  for (let count = 0; count < 120; count++) await api.create("/notes", { person: id });
  const note = await api.create("/notes", { person: id, locked: true });
  await api.delete(`/people/${id}`);
  await expect.poll(async () => (await api.post(`/people/${id}/restore`)).status).toBe(200);

  const { page, open, click, expectText } = await openConsole(url, "parked");
  await expectText(/Restore with its parent \(note\)\s+still retrying/);
  await click("Retry");
  await expectText("It failed again");
  await page.locator(`a[title="${note.id}"]`).click();
  await expectText(/went to the trash with a parent[^]*Restore with its parent/);
  await open("Clock");
  await expectText("Restore with its parent (note)");
  await api.patch(`/people/${id}`, { name: "Key" });
  await api.post("/_sandbox/tenants/default/clock", { advance: "1h" });
  await open("Parked work");
  await expectText("No timer is parked");
});
