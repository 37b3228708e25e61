import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, type Browser } from "playwright-core";
import { afterAll, beforeEach, expect, onTestFinished } from "vitest";

const CHROMIUM_MISSING =
  "Chromium is not installed. On Debian: sudo apt-get install chromium. Elsewhere, put chromium on PATH.";

const executablePath = (process.env.PATH ?? "")
  .split(delimiter)
  .flatMap((folder) => [join(folder, "chromium"), join(folder, "chromium-browser")])
  .find((file) => existsSync(file));

const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

/** One browser for a file's tests, which are skipped without it. Gives a function that opens a blank page. */
export function usePage() {
  let browser: Browser | undefined;
  if (executablePath === undefined) console.warn(`Skipped the tests in a browser. ${CHROMIUM_MISSING}`);
  beforeEach(({ skip }) => skip(executablePath === undefined, CHROMIUM_MISSING));
  afterAll(() => browser?.close());

  return async () => {
    browser ??= await chromium.launch({ executablePath, args: OFFLINE });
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
    return {
      page,
      requested,
      click,
      submit: (name) => click(name, page.getByRole("dialog")),
      open: (name) =>
        page.getByRole("navigation", { name: "Console" }).getByRole("link", { name, exact: true }).click(),
      fill: (label, text) => page.getByLabel(label, { exact: true }).fill(text),
      expectText: (text, within = page.locator("main")) =>
        expect.poll(() => within.innerText()).toMatch(text),
    };
  };
}
