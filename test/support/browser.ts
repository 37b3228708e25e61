import type { Browser } from "playwright-core";
import { afterAll, beforeEach, expect, onTestFinished } from "vitest";
import { CHROMIUM_MISSING, executablePath, launchChromium } from "./chromium.js";

/** One browser for a file's tests, which are skipped without it. Gives a function that opens a blank page. */
export function usePage() {
  let browser: Browser | undefined;
  if (executablePath === undefined) console.warn(`Skipped the tests in a browser. ${CHROMIUM_MISSING}`);
  beforeEach(({ skip }) => skip(executablePath === undefined, CHROMIUM_MISSING));
  afterAll(() => browser?.close());

  return async () => {
    browser ??= await launchChromium();
    const page = await browser.newPage();
    page.setDefaultTimeout(20_000);
    onTestFinished(() => page.close());
    return page;
  };
}

/** The same, but the function opens a server's console. */
export function useBrowser() {
  const newPage = usePage();
  return async (url: string, fragment = "") => {
    const page = await newPage();
    const requested: string[] = [];
    const complaints: string[] = [];
    page.on("request", (request) => requested.push(request.url()));
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("console", (line) => /Content.Security.Policy/.test(line.text()) && complaints.push(line.text()));
    onTestFinished(() => {
      // Chromium draws its own date picker's icon from a data: URL.
      const foreign = requested.filter((one) => !one.startsWith(`${url}/`) && !one.startsWith("data:"));
      expect({ foreign, complaints }).toEqual({ foreign: [], complaints: [] });
    });
    await page.goto(`${url}/_console#/${fragment}`);
    const click = (name, within = page.locator("main")) =>
      within.getByRole("button", { name, exact: true }).click();
    const field = (label) =>
      page
        .getByLabel(label, { exact: true })
        .and(page.locator(":is(input, select, textarea):not([type=checkbox])"));
    return {
      page,
      requested,
      click,
      submit: (name) => click(name, page.getByRole("dialog")),
      open: (name) =>
        page.getByRole("navigation", { name: "Console" }).getByRole("link", { name, exact: true }).click(),
      fill: (label, text) => field(label).fill(text),
      field,
      follow: (name, within = page.locator("main")) => within.getByRole("link", { name }).first().click(),
      /** Types into a box that offers matches, and takes the one that has `wanted`. */
      async pick(label, text, wanted = text) {
        await field(label).fill(text);
        await page.locator("[role=listbox]:not(.loading)").getByRole("option", { name: wanted }).click();
      },
      dialog: page.getByRole("dialog"),
      notice: page.getByRole("status", { name: "Notice" }),
      card: (name) => page.getByRole("region", { name, exact: true }),
      /** Waits until the page has all its answers. */
      async settle() {
        await page.locator("main h1").waitFor();
        await page.locator(".loading").first().waitFor({ state: "detached" });
      },
      expectText: (text, within = page.locator("main")) =>
        expect.poll(() => within.innerText()).toMatch(text),
    };
  };
}
