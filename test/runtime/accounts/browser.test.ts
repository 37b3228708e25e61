import { expect, test } from "vitest";
import { desk, PASSWORD, serveAccounts } from "../../support/accounts.js";
import { usePage } from "../../support/browser.js";
import { listenOnLoopback, startProvider } from "../../support/provider.js";

const ANN = "ann@example.com";
const newPage = usePage();
const blank = (_, response) => response.setHeader("content-type", "text/html").end("<p>app</p>");

/** The app is on another origin than the service: another port, or with `host` another site. */
async function openApp(cookie, host?) {
  const app = await listenOnLoopback(blank, host);
  const { issuer, open } = await startProvider({ ann: { email: ANN, email_verified: true } });
  const spec = desk({
    scheme: `cookie: ${cookie}, providers: { work: { issuer: "${issuer}", clientId: desk, clientSecret: a secret } }`,
    auth: `cors: { origins: ["${app}"], credentials: true }`,
    parts: "endpoints: { request: { formats: [json, form] } }",
  });
  const served = await serveAccounts(spec.replace("https://app.example.com", app));
  const [{ url }] = served.nodes;
  open([`${url}/auth/providers/work/callback`]);
  const page = await newPage();
  await page.goto(app);
  const call = (path, body?) =>
    page.evaluate(
      async ([target, json]) => {
        const sent = json
          ? { method: "POST", body: json, headers: { "content-type": "application/json" } }
          : {};
        return (await fetch(target, { credentials: "include", ...sent })).status;
      },
      [url + path, JSON.stringify(body) ?? ""],
    );
  return { ...served, app, url, page, call };
}

test.each([
  ["true", undefined],
  ["{ sameSite: none }", "127.0.0.4"],
])(
  "with cookie: %s, a page on another origin logs in, and another site's form is refused",
  async (cookie, host) => {
    const { app, url, page, call, person, found } = await openApp(cookie, host);
    const [, ann] = await found(await person(ANN));
    expect(await call("/tickets")).toBe(401);
    expect(await call("/auth/login", { email: ANN, password: PASSWORD })).toBe(201);
    expect(await call("/tickets", { subject: "mine" })).toBe(201);
    expect(await page.evaluate("document.cookie")).toBe("");

    async function post(from, path, fields) {
      await page.goto(from);
      const inputs = Object.entries(fields).map(
        ([name, value]) => `<input name="${name}" value="${value as string}">`,
      );
      await page.setContent(
        `<form method="post" action="${url}${path}">${inputs.join("")}<button>Go</button></form>`,
      );
      const [reply] = await Promise.all([page.waitForResponse(url + path), page.click("button")]);
      return reply.status();
    }
    const [site, neighbour] = [
      await listenOnLoopback(blank, "127.0.0.3"),
      await listenOnLoopback(blank, host),
    ];
    expect(await post(site, "/tickets", { subject: "forged" })).toBe(401);
    expect(await post(neighbour, "/tickets", { subject: "forged" })).toBe(host ? 401 : 403);
    await page.goto(neighbour);
    await page.evaluate(
      (target) =>
        fetch(target, {
          method: "POST",
          mode: "no-cors",
          credentials: "include",
          body: new URLSearchParams({ subject: "forged" }),
        }),
      `${url}/tickets`,
    );
    expect(await post(site, "/auth/login", { email: ANN, password: PASSWORD })).toBe(403);
    expect((await ann.all("/tickets")).map(({ subject }) => subject)).toEqual(["mine"]);

    await page.goto(app);
    expect([await call("/auth/logout", {}), await call("/tickets")]).toEqual([204, 401]);
  },
);

test("a browser logs in through a provider", async () => {
  const { app, url, page, call } = await openApp("true");
  await page.goto(`${url}/auth/providers/work`);
  await page.fill("input", "ann");
  await page.press("input", "Enter");
  await page.waitForURL(`${app}/auth/login?token=*`);
  expect(await call("/auth/me")).toBe(401);
  expect(await call("/auth/redeem", { token: new URL(page.url()).searchParams.get("token") })).toBe(201);
  expect(await call("/auth/me")).toBe(200);
  expect(
    (await page.context().cookies()).map(({ name }) => name).filter((name) => name.startsWith("__Host")),
  ).toEqual(["__Host-session"]);
});
