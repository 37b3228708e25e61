import axe from "axe-core";
import { expect, test } from "vitest";
import { useBrowser } from "../../support/browser.js";
import { servedConsole } from "../../support/console.js";
import { OFFICE, openOffice } from "./office.js";

const openConsole = useBrowser();
const PHONE = { width: 360, height: 740 };

/** Runs in the page. Only colours differ between the themes, so the second gets only the rules on those. */
const AUDIT = `(async () => {
  const found = [];
  for (const [theme, runOnly] of [["light", undefined], ["dark", ["color-contrast", "link-in-text-block"]]]) {
    document.documentElement.dataset.theme = theme;
    const { violations } = await axe.run({ runOnly, resultTypes: ["violations"] });
    found.push(...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => [theme, id, html].join(" "))));
  }
  return found;
})()`;

/** Likewise: the controls that lie past the window's edge, and whether the page itself does. */
const OVERHANG = `[document.documentElement, ...document.querySelectorAll("button, input, select, textarea, .button")]
  .filter((one) => one.checkVisibility() && Math.max(one.getBoundingClientRect().right, one.tagName === "HTML" ? one.scrollWidth : 0) > innerWidth)
  .map((one) => one.outerHTML.slice(0, 100))`;

async function check(page) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const found = await page.evaluate(AUDIT);
  const size = page.viewportSize();
  await page.setViewportSize(PHONE);
  found.push(...(await page.evaluate(OVERHANG)));
  await page.setViewportSize(size);
  return found;
}

test("every page and form passes axe-core in both themes, fits a phone, and shows what it is for", async () => {
  const { url, pages, faults } = await openOffice();
  const { page, click, submit, fill, settle, expectText } = await openConsole(url);
  const shown = {
    months: /web\s+shop[^]*825[^]*2026-07-01\s+web\s+825\.00\s+4/,
    buyers: /Bruno Ferreira[^]*1\.02K[^]*1018\.50/,
    totals: /Orders\s+28/,
    customer: /Orders[^]*New order[^]*Order …/,
    actions: /Quote[^]*close_day\s+tenant/,
    inbox: /https:\/\/inbox\.localhost\/default[^]*order\.shipped https:/,
  };
  const found: Record<string, string[]> = {};
  for (const [name, path] of Object.entries(pages)) {
    const last = await page.locator(".page-head").elementHandle();
    await page.goto(`${url}/_console#/${path}`);
    if (name !== "overview") await last!.waitForElementState("hidden");
    await settle();
    await expectText(shown[name] ?? "");
    if (name === "inbox") {
      await page.getByText("Thank you for your order").first().click();
      await expectText(/From\s+Outfitter <shop@example\.com>\s+To\s+\S+\s+Cc\s+books@example\.com/);
    }
    found[name] = await check(page);
  }
  await page.goto(`${url}/_console#/records/order`);
  await click("New order");
  await submit("Add to tags");
  await submit("Create");
  await fill("customer", "a");
  await page.locator("[role=listbox]:not(.loading)").waitFor();
  found.form = await check(page);
  const gate = await openConsole((await servedConsole(OFFICE, { sendEmail: () => undefined })).url);
  await gate.field("Password").waitFor();
  found.gate = await check(gate.page);
  expect(Object.entries(found).filter(([, all]) => all.length > 0)).toEqual([]);
  expect(faults()).toEqual([]);
}, 240_000);

test("at a phone's width and by keyboard alone, an order is made and paid, and a receiver recovered", async () => {
  const { url } = await openOffice();
  const { page, card, notice, dialog, settle, expectText } = await openConsole(url);
  const { keyboard } = page;
  /** Presses Tab until the focus is on this, which must be in sight then. */
  async function reach(role, name, within = page.locator("body")) {
    const target = within.getByRole(role, { name }).first();
    await target.waitFor();
    for (let presses = 0; !(await target.evaluate((element) => element.matches(":focus"))); presses++) {
      expect(presses, `Tab does not reach ${name}`).toBeLessThan(60);
      await keyboard.press("Tab");
    }
    const { x, y, width } = (await target.boundingBox())!;
    expect([x >= 0 && x + width <= PHONE.width, y >= 0 && y < PHONE.height]).toEqual([true, true]);
  }
  const press = (...target: Parameters<typeof reach>) => reach(...target).then(() => keyboard.press("Enter"));
  await page.setViewportSize(PHONE);
  await settle();

  await keyboard.press("/");
  await keyboard.type("raman\n");
  await press("link", "Dev Raman", card("Customers"));
  await press("button", "New order");
  await reach("combobox", "customer", dialog);
  await expect.poll(() => page.locator(":focus").inputValue()).toContain("Dev Raman");
  await keyboard.type("elin");
  await expectText(/^Elin Haugen \S+$/, page.locator("[role=listbox]:not(.loading)"));
  await keyboard.press("Enter");
  await reach("textbox", "total", dialog);
  await keyboard.type("12.50\n");
  await expectText(/Elin Haugen[^]*12\.50/, card("Fields"));
  await press("button", "Pay");
  await press("button", "Pay", dialog);
  await expectText(/status\s+paid/, card("Fields"));
  await expect.poll(() => page.locator(":focus").innerText()).toBe("Pay");

  await keyboard.press("/");
  await keyboard.press("Shift+Tab");
  await press("button", "Menu");
  await press("link", "Parked work");
  await press("button", "Enable it and send");
  await press("button", "Enable and send", dialog);
  await expectText("The receiver is enabled again. Queued 1 delivery. 1 failed again.", notice);
});
