// What the export and the description say of accounts and keys.
import { describe, expect, test } from "vitest";
import { loadBaseline } from "../../src/compiler/baseline.js";
import { createOpenApi } from "../../src/index.js";
import { describeService } from "../../src/tools/describe/describe.js";
import { deskWith, PROVIDERS } from "../support/account-edits.js";
import { serveAccounts } from "../support/accounts.js";
import { compile } from "../support/service.js";
import { createJudge } from "./openapi/conformance.js";
import { listOperations, resolve } from "./openapi/generate.js";

const ALL = {
  "SCHEME > link": true,
  "SCHEME > totp": true,
  "SCHEME > cookie": true,
  "SCHEME > providers": PROVIDERS,
};
const ONLY_KEYS = { SCHEME: undefined, "auth > allow": { "*": true, "$key.*": true } };
const INTERNALS = /\$(token|factor|throttle)|digest|\bera\b|previous_until|`(origin|parent)`/i;

function exported(edits) {
  const document: any = createOpenApi(compile(deskWith(edits)));
  const of = (id) => listOperations(document).find((one) => one["x-ninefold-operation"] === id);
  const says = (id, status) => resolve(document, of(id).responses[status])?.description ?? "";
  const parametersOf = (id) => (of(id).parameters ?? []).map((one) => resolve(document, one).name);
  return { document, of, says, parametersOf };
}

describe("the export", () => {
  const { document, of, says, parametersOf } = exported({ ...ALL, "auth > failures": false });

  test("asks each operation for the credentials that it can use", () => {
    const session = [{ people: [] }, { peopleCookie: [] }];
    expect(document.components.securitySchemes.peopleCookie).toMatchObject({
      in: "cookie",
      name: "__Host-session",
    });
    expect(document.security).toEqual([...session, { key: [] }]);
    for (const flow of ["signup", "login", "recover", "authorize"])
      expect(of(`$account.${flow}`).security).toEqual([]);
    expect(of("$account.accept").security).toEqual([{}, ...session]);
    for (const id of ["$account.get", "$session.list", "$tenant.create"])
      expect(of(id).security).toEqual(session);
    expect(of("$key.create").security).toBeUndefined();
  });

  test("has the tenant's header where it counts", () => {
    for (const id of ["ticket.list", "$key.create", "$member.get"])
      expect(parametersOf(id)).toContain("Tenant");
    for (const id of ["$account.login", "$session.list", "$tenant.create"])
      expect(parametersOf(id)).not.toContain("Tenant");
    expect(exported({ "auth > tenantHeader": "Org" }).parametersOf("ticket.list")).toContain("Org");
    expect(exported({ "endpoints > base": "/{tenant}" }).parametersOf("ticket.list")).not.toContain("Tenant");
    expect(exported(ONLY_KEYS).parametersOf("$key.create")).not.toContain("Tenant");
  });

  test("has the errors that occur", () => {
    expect(says("$account.login", 401)).toMatch(
      /unauthenticated.*otp_required|otp_required.*unauthenticated/,
    );
    expect(exported({}).says("$account.login", 401)).not.toContain("otp_required");
    expect(says("$account.recover", 401)).toBe("");
    expect(says("$account.recover", 429)).toContain("rate_limited");
    expect(says("$account.confirm", 409)).toContain("already_exists");
    for (const id of ["$member.update", "$member.delete", "$account.leave"])
      expect(says(id, 409)).toContain("last_owner");
    const unique = exported({ "MEMBER > fields > name > unique": true });
    expect([says("$account.accept", 409), unique.says("$account.accept", 409)]).toEqual([
      "",
      "Conflict: `already_exists`",
    ]);
  });

  test("has the redirects of providers", () => {
    for (const flow of ["authorize", "callback"]) {
      const { headers, content } = of(`$account.${flow}`).responses[303];
      expect([Object.keys(headers), content]).toEqual([
        expect.arrayContaining(["location", "set-cookie"]),
        undefined,
      ]);
    }
  });

  test("keeps the location of a redirect that has headers of the spec's", () => {
    const own = exported({
      ...ALL,
      "endpoints > routes": {
        "GET /at/{provider}": { operation: "$account.authorize", status: 302, headers: { Via: "desk" } },
      },
    });
    expect(Object.keys(own.of("$account.authorize").responses[302].headers)).toEqual(
      expect.arrayContaining(["location", "via"]),
    );
  });

  test("tells $member from member, and shows nothing inner", () => {
    const ids = ["member.get", "$member.get", "$member.list", "$account.send_link", "$key.rotate"];
    expect(ids.map((id) => of(id).operationId)).toEqual([
      "getMember",
      "getAuthMember",
      "listAuthMembers",
      "accountSendLink",
      "rotateKey",
    ]);
    expect(document.components.schemas.AuthMember.properties).toHaveProperty("roles");
    expect(JSON.stringify(document)).not.toMatch(INTERNALS);
    expect(document.components.schemas).not.toHaveProperty("Account");
  });

  test("describes what a person with two tenants gets", async () => {
    const { anyone, person, found } = await serveAccounts(
      deskWith({
        "endpoints > routes": {
          "POST /auth/signup": "$account.signup",
          "POST /auth/verify": "$account.verify",
          "POST /auth/login": "$account.login",
          "POST /auth/tenants": "$tenant.create",
          "GET /ping": { body: { ok: true } },
        },
      }),
    );
    const { body: served } = await anyone.get("/_openapi.json");
    const ann = await person("ann@example.com");
    await found(ann);
    const [, placed] = await found(ann);
    const replies = [
      await ann.get("/ping"),
      await ann.get("/ping", { tenant: "other" }),
      await placed.get("/ping"),
    ];
    expect(replies.map(({ status }) => status)).toEqual([400, 403, 200]);
    for (const reply of replies)
      expect(createJudge(served)(served.paths["/ping"].get, reply)).toBeUndefined();
  });
});

describe("the description", () => {
  const baseline = loadBaseline();
  function described(edits) {
    const model = compile(deskWith(edits));
    return describeService(model, model.versions.current, baseline);
  }
  const part = (markdown, title) => markdown.split(/^##+ /m).find((one) => one.startsWith(`${title}\n`));

  test("leads from signing up to a key, by the spec's own routes", () => {
    const markdown = described({ ...ALL, "endpoints > base": "/v1", "auth > tenantHeader": "Org" });
    expect(part(markdown, "Accounts")).toMatch(
      /`POST \/v1\/auth\/signup`.*verify`.*login`.*otp_required.*`work`/s,
    );
    expect(part(markdown, "Tenants")).toMatch(/`POST \/v1\/auth\/tenants`.*`admin`.*header `Org`.*400.*403/s);
    expect(part(markdown, "Keys")).toContain("`POST /v1/auth/keys` makes an API key");
    expect(markdown).toMatch(/\| any person who is logged in \|.*`\$account.logout`/);
    expect(markdown).toContain("A write, other than an operation of `$account`, runs only once");
  });

  test("leaves out what the service lacks", () => {
    expect(part(described({ "ALLOW > $account.signup": false }), "Accounts")).not.toMatch(
      /Sign up|second factor|cookie/,
    );
    const single = described({ "SCHEME > tenant": "main", "ALLOW > $tenant.create": undefined });
    expect(single).toContain("belongs to the tenant `main`");
    expect(single).not.toMatch(/Tenant: |makes a tenant/);
    const keys = described(ONLY_KEYS);
    expect(["Accounts", "Tenants", "Keys"].filter((title) => part(keys, title))).toEqual(["Keys"]);
  });

  test("shows nothing inner, and an account's record only where an event does", () => {
    const markdown = described(ALL);
    expect(markdown).not.toMatch(INTERNALS);
    expect(markdown).not.toMatch(/undefined|never shown|\$delivery/);
    expect(
      ["`member`", "`$member`", "`account`"].map((title) => part(markdown, title) !== undefined),
    ).toEqual([true, true, false]);
    const record = part(described({ "events > types": { joined: "$account.signup" } }), "`account`");
    expect([...record.matchAll(/^\| `(\w+)`/gm)].map(([, name]) => name)).toEqual([
      "id",
      "email",
      "verified_at",
      "created_at",
      "updated_at",
    ]);
  });

  test("has examples that can be sent", async () => {
    const edits = { "SCHEME > verify": "optional" };
    const [markdown, { anyone }] = [described(edits), await serveAccounts(deskWith(edits))];
    const known: Record<string, string> = {};
    async function send(route) {
      const [, example] = /```http\n([^`]*)\n```/.exec(part(markdown, `\`${route}\``))!;
      const [head, body] = example.replace(/\{\{(.*?)\}\}/g, (_, name) => known[name]).split("\n\n");
      const headers = [...head.matchAll(/^(.*): (.*)/gm)].map(([, name, value]) => [
        name.toLowerCase(),
        value,
      ]);
      const reply = await anyone.post(route.split(" ")[1], body, Object.fromEntries(headers));
      expect(reply.status, reply.text).toBe(201);
      return reply.body;
    }
    await send("POST /auth/signup");
    known.token = (await send("POST /auth/login")).token;
    await send("POST /auth/tenants");
    known["tenant.id"] = (await send("POST /auth/tenants")).id;
    expect(await send("POST /auth/keys")).toHaveProperty("secret");
  });
});
