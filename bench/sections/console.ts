// The console over 1,000,000 orders with their events, on SQLite, in Chromium.
import { setTimeout as sleep } from "node:timers/promises";
import { launchChromium } from "../../test/support/chromium.js";
import { insertRows, runSql } from "../harness/databases.js";
import { judge } from "../harness/load.js";
import { ORDERS } from "../harness/orders.js";
import { newFile, setUp, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const TOKEN = "0123456789abcdef".repeat(2);
const COUNT = ORDERS * 100;
const CUSTOMERS = 10_000;
const WATCH_MS = 120_000;

/** From a blank tab until `text` is there and nothing is still loading. The median, in milliseconds. */
async function timePage(page, url, text) {
  const times = [];
  for (let round = 0; round < settings.rounds; round++) {
    await page.goto("about:blank");
    const started = performance.now();
    await page.goto(url, { waitUntil: "commit" });
    await page.waitForFunction((wanted) => {
      const main = (globalThis as any).document.querySelector("main");
      return main?.textContent.includes(wanted) && !main.querySelector(".loading");
    }, text);
    times.push(performance.now() - started);
    // So that what one round has left running does not count against the next.
    await page.waitForLoadState("networkidle");
  }
  return Math.round(times.toSorted((a, b) => a - b)[times.length >> 1]);
}

/** The server's share of one core, in percent. */
async function watch(server) {
  const before = server.cpu();
  await sleep(WATCH_MS);
  return (server.cpu() - before) / (WATCH_MS * 10);
}

const idOf = (prefix, n) => `${prefix}${String(n).padStart(22, "0")}`;

/** An order every five seconds up to now, each with the event of its creation. The first has since been changed. */
async function fill(db) {
  const id = (prefix, n = "n") => `printf('${prefix}%022d', ${n})`;
  const time = `${Date.now() - COUNT * 5000} + n * 5000`;
  const own = (prefix) => ({ nf_tenant: "'bench'", nf_revision: 1, id: id(prefix), created_at: time });
  const order = {
    customer: id("cus_", `n % ${CUSTOMERS}`),
    amount: "n % 9973 + 1",
    currency: "'usd'",
    note: "'Leave it at the door'",
    refunded: 0,
    status: "iif(n % 10 = 0, 'paid', 'shipped')",
    updated_at: time,
  };
  const members = Object.entries({ id: id("ord_"), ...order, created_at: time }).map(
    ([name, cell]) => `'${name}', ${cell}`,
  );
  const customer = { email: "'c' || n || '@example.com'", name: "'Customer ' || n", updated_at: time };
  const event = {
    type: "'order.created'",
    resource: "'order'",
    operation: "'order.create'",
    actor: "'shop'",
  };
  await insertRows(db, "customer", CUSTOMERS, { ...own("cus_"), ...customer });
  await insertRows(db, "order", COUNT, { ...own("ord_"), ...order });
  await insertRows(db, "nf_event", COUNT, {
    ...own("evt_"),
    ...event,
    data: `json_object(${members.join()})`,
  });
  await runSql(db, `UPDATE "order" SET updated_at = ${Date.now()} WHERE nf_seq = 1`);
}

export async function backOffice() {
  const file = newFile();
  const secret = setUp(file);
  await fill(file);
  const server = await startNinefold(file, { secret, flags: ["--console-token", TOKEN] });
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    const linkTo = (path, query = "") => `${server.url}/_console#/${path}?tenant=bench${query}`;
    await page.goto(linkTo(""));
    await page.getByLabel("Token").fill(TOKEN);
    await page.keyboard.press("Enter");
    await page.getByText("Takes orders").waitFor();
    console.log(`${COUNT.toLocaleString("en")} orders`);
    const record = linkTo(`records/order/${idOf("ord_", COUNT / 2)}`);
    for (const [name, url, text] of [
      ["a list", linkTo("records/order"), "Order …"],
      [
        "a list, filtered and sorted",
        linkTo("records/order", "&where=status:eq:paid&sort=-amount"),
        "Order …",
      ],
      ["an order, with its events", record, "order.created"],
      ["a customer, with its orders", linkTo(`records/customer/${idOf("cus_", 0)}`), "Order …"],
    ]) {
      const milliseconds = await timePage(page, url, text);
      judge(`${name} is ready in under a second`, `${milliseconds} ms`, milliseconds < 1000);
    }
    for (const [name, url, text] of [
      [
        "an order whose life spans the whole log",
        linkTo(`records/order/${idOf("ord_", 0)}`),
        "order.created",
      ],
      ["a list, sorted without an index", linkTo("records/order", "&sort=note"), "Order …"],
      ["a search that reads every record", linkTo("search", "&q=nowhere"), "Nothing matches"],
    ])
      console.log(`${name}: ${await timePage(page, url, text)} ms`);

    await page.goto("about:blank");
    const idle = await watch(server);
    for (const [name, url] of [
      ["a list", linkTo("records/order")],
      ["an order", record],
    ]) {
      await page.goto(url, { waitUntil: "networkidle" });
      await sleep(3000);
      const added = (await watch(server)) - idle;
      judge(`${name} that stays open adds under 2% of a core`, `${added.toFixed(2)}%`, added < 2);
    }
  } finally {
    await browser.close();
  }
}
