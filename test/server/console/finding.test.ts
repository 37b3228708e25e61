import { readFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import { useBrowser } from "../../support/browser.js";
import { servedConsole, TOKEN } from "../../support/console.js";
import { example } from "../../support/files.js";
import { receiver } from "../../support/receiver.js";

const openConsole = useBrowser();

/** Adds rows that are newer than those of the test, in SQL: through the API they would take minutes. */
function fill(file) {
  const db = new Sqlite(file);
  const insert = (table, count, cells) =>
    db.exec(`WITH RECURSIVE series (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM series WHERE n < ${count - 1})
      INSERT INTO "${table}" (${Object.keys(cells).join()}) SELECT ${Object.values(cells).join()} FROM series`);
  const time = Date.now() + 1;
  const own = (prefix) => ({
    nf_tenant: "'acme'",
    nf_revision: 1,
    created_at: time,
    id: `printf('${prefix}%022d', n)`,
  });
  db.pragma("synchronous = OFF");
  insert("customer", 50_000, {
    ...own("cus_"),
    updated_at: time,
    email: "'c' || n || '@example.com'",
    name: "'Customer ' || n",
  });
  insert("order", 50_000, {
    ...own("ord_"),
    updated_at: time,
    customer: "printf('cus_%022d', n)",
    amount: "n + 1",
    currency: "'usd'",
    status: "'shipped'",
    tracking: "'T-' || n",
  });
  insert("nf_event", 20_000, {
    ...own("evt_"),
    type: "'order.created'",
    resource: "'order'",
    operation: "'order.create'",
    actor: "'shop'",
    data: `printf('{"id":"ord_%022d"}', n)`,
  });
  insert("nf_tenant", 1000, { nf_tenant: "'shop-' || n", created_at: time });
  db.close();
}

test("among 100,000 records and 1,000 tenants, things are found", async () => {
  const { url, api, db, faults } = await servedConsole(example("orders"), { operators: false });
  const hooks = await receiver();
  await api.create("/v1/webhooks", { url: hooks.url, events: ["order.paid"] });
  const ada = await api.create("/v1/customers", { email: "Ada.Lovelace@example.com", name: "Ada Lovelace" });
  const order = await api.create("/v1/orders", { customer: ada.id, amount: 1200 });
  const request = (await api.post(`/v1/orders/${order.id}/pay`)).headers.get("request-id");
  await expect.poll(() => hooks.requests.length).toBe(1);
  fill(db);
  const browser = await openConsole(url, "?tenant=shop-0");
  const {
    page,
    open,
    click,
    submit,
    fill: type,
    field,
    pick,
    follow,
    card,
    dialog,
    expectText,
    settle,
  } = browser;
  const enter = async (label, text) => {
    await type(label, text);
    await page.keyboard.press("Enter");
  };
  const label = `Order …${order.id.slice(-6)}`;
  await enter("Token", TOKEN);

  // Tenants.
  await pick("Tenant", "SHOP-987", "shop-987");
  await expect.poll(() => page.url()).toContain("tenant=shop-987");
  await open("Tenants");
  await click("New tenant");
  await enter("Name", "$system");
  await expectText('does not start with "$"', dialog);
  await submit("Close");
  await enter("Tenant", "shop-1");
  await expect.poll(() => page.url()).toMatch(/tenant=shop-1$/);
  await pick("Tenant", "acme");

  // The oldest customer, in another case, and her order's webhook.
  await enter("Search", "ada.lovelace@EXAMPLE.com");
  await expectText(new RegExp(`Customers[^]*Ada Lovelace[^]*Orders[^]*${label}`));
  await follow(label);
  await follow(hooks.url, card("Events"));
  await expectText(new RegExp(`"id": "${order.id}"`), card("What was sent"));
  expect(JSON.parse(await card("What was sent").locator("pre").innerText())).toEqual(hooks.events()[0]);
  await expectText(/\s200\s/, card("Attempts"));
  await follow("order.paid");
  await expectText(request);
  await follow(label);
  await follow("Ada Lovelace");
  await follow("See all", card("Orders"));
  await expectText("customer is Ada Lovelace");
  await click("New order");
  await expect.poll(() => field("customer").inputValue()).toContain("Ada Lovelace");
  await pick("customer", "c17@", "Customer 17 ");
  await type("amount", "5");
  await submit("Create");
  await expectText(/customer\s+Customer 17 c17@example\.com/, card("Fields"));

  // Ids of requests and records, whole or as a label has them, and text that has no index.
  for (const [text, found] of [
    [request, /event\s+order\.paid/],
    [order.id, label],
    [label.slice(6), label],
    ["t-49999", "Customer 49999"],
    ["nobody at all", "Nothing matches"],
  ]) {
    await enter("Search", text);
    await expectText(`Matches for “${text}”`);
    await expectText(found);
  }

  // Lists.
  await open("Orders");
  await expectText("1–25 of 50,002");
  await page.getByText("Columns").click();
  await page.getByRole("checkbox", { name: "tracking" }).click();
  await page.keyboard.press("Escape");
  await expectText("tracking", page.getByRole("table"));
  await page.getByLabel("Sort by").selectOption("-tracking");
  await expectText(/T-9999\s[^]*T-9998\s/, page.getByRole("table"));
  await page.getByLabel("Filter by").selectOption("amount");
  await page.getByLabel("Test").selectOption("lte");
  await enter("Value", "1000");
  await expectText("1–25 of 1,001");
  const [download] = await Promise.all([page.waitForEvent("download"), click("Download CSV")]);
  const lines = readFileSync(await download.path(), "utf8")
    .trim()
    .split("\r\n");
  expect([download.suggestedFilename(), lines.length]).toEqual(["order.csv", 1002]);
  expect(lines[1]).toContain(",T-999,");
  await page.goto(`${page.url()}&page=99`);
  await expectText("There is no page 99");

  // A time as the table has it, and then its day.
  const list = `${url}/_console#/records/customer?tenant=acme&q=lovelace`;
  await page.goto(list);
  await expectText("Ada Lovelace");
  const copied = await page.locator("td time").innerText();
  for (const [test, value, found] of [
    ["eq", copied, "Ada Lovelace"],
    ["lte", copied.slice(0, 10), "Ada Lovelace"],
    ["gt", copied.slice(0, 10), "Nothing matches"],
  ]) {
    await page.getByLabel("Filter by").selectOption("created_at");
    await page.getByLabel("Test").selectOption(test);
    await enter("Value", value);
    await expectText(new RegExp(`${{ eq: "is", lte: "≤", gt: ">" }[test]} ${value} ✕`));
    await settle();
    await expectText(found);
  }
  expect(faults()).toEqual([]);
}, 120_000);
