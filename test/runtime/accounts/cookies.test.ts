import { expect, test } from "vitest";
import { desk, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";

const APP = "https://app.example.com";
const LOGIN = { email: "ann@example.com", password: PASSWORD };

test("a cookie counts for a write only from the service's own origin, or one that cors trusts", async () => {
  const spec = desk({ scheme: "cookie: true", auth: `cors: { origins: ["${APP}"], credentials: true }` });
  const { anyone, person, found, nodes } = await serveAccounts(spec);
  await found(await person(LOGIN.email));
  const login = await anyone.post("/auth/login", LOGIN);
  const cookie = `__Host-session=${login.body.token}`;
  expect(login.headers.get("set-cookie")).toBe(
    `${cookie}; Max-Age=2592000; Path=/; HttpOnly; Secure; SameSite=Lax`,
  );
  const ann = anyone.with({ cookie: `theme=dark; ${cookie}` });
  for (const [headers, status] of [
    [{}, 201],
    [{ "sec-fetch-site": "same-origin" }, 201],
    [{ origin: nodes[0].url }, 201],
    [{ "sec-fetch-site": "same-site", origin: APP }, 201],
    [{ "sec-fetch-site": "same-site", origin: "https://blog.example.com" }, 403],
    [{ "sec-fetch-site": "cross-site" }, 403],
    [{ origin: "null" }, 403],
    [{ origin: nodes[0].url.slice(0, -1) }, 403],
  ] as const) {
    expect((await ann.post("/tickets", { subject: "x" }, headers)).status, JSON.stringify(headers)).toBe(
      status,
    );
    expect((await anyone.post("/auth/login", LOGIN, headers)).status, JSON.stringify(headers)).toBe(status);
    await succeed(ann.get("/tickets", headers));
  }
  expect((await ann.get("/tickets", { authorization: "Bearer wrong" })).status).toBe(401);
  expect((await ann.post("/auth/logout")).headers.get("set-cookie")).toMatch(/^__Host-session=; Max-Age=0;/);
  expect((await ann.get("/tickets")).status).toBe(401);
  await ann.create("/auth/login", LOGIN);
});

test("without the key, no cookie is set or read", async () => {
  const { anyone, person } = await serveAccounts();
  await person(LOGIN.email);
  const login = await anyone.post("/auth/login", LOGIN);
  expect(login.headers.get("set-cookie")).toBe(null);
  expect((await anyone.get("/auth/me", { cookie: `__Host-session=${login.body.token}` })).status).toBe(401);
});
