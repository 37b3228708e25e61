// Accounts in exports, backups, migrations and seeds.
import { Secret, TOTP } from "otpauth";
import { describe, expect, test } from "vitest";
import { sealSecrets } from "../../src/data/transfer/seal.js";
import { applySeed, parseSeed } from "../../src/index.js";
import { backUpDatabase } from "../../src/store/backup.js";
import { desk, idOf, OTHER_PASSWORD, PASSWORD, serveAccounts, succeed } from "../support/accounts.js";
import { expectError } from "../support/client.js";
import { freshDatabase, freshSqlite, onPostgres, runSql } from "../support/database.js";
import { migrateWithLoss, planOf } from "../support/migration.js";
import { compile } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const [ANN, BOB] = ["ann@example.com", "bob@example.com"];
const [OLD_KEY, NEW_KEY] = ["o".repeat(32), "n".repeat(32)];
const SPEC = desk({ scheme: "totp: true" });

const stopAll = ({ nodes }) => Promise.all(nodes.map(({ stop }) => stop()));

/** Ann owns Acme, with a second factor and a key, and has invited Bob, who owns another tenant. */
async function populate(spec = SPEC, options = {}) {
  const served = await serveAccounts(spec, options);
  // SQLite takes one node.
  if (onPostgres && !served.db.startsWith("postgres")) await served.nodes.pop()!.stop();
  const { anyone, bearer, person, found, takeToken } = served;
  const [ann, bob] = [await person(ANN), await person(BOB)];
  const [[acme, admin]] = [await found(ann), await found(bob, "Bobs")];
  const { secret: key } = await admin.create("/auth/keys", {});
  await admin.create("/auth/invitations", { email: BOB, roles: ["agent"] });
  const invitation = await takeToken(BOB, "accept");
  const { token } = await anyone.create("/auth/login", { email: ANN, password: PASSWORD });
  const { secret } = await bearer(token).create("/auth/totp", { password: PASSWORD });
  const totp = new TOTP({ secret: Secret.fromBase32(secret) });
  const { recovery_codes } = await succeed(
    bearer(token).post("/auth/totp/confirm", { otp: totp.generate() }),
  );
  // A mail that is still in the outbox would be sent again, with another token.
  await expect.poll(() => runSql(served.db, "SELECT * FROM nf_outbox")).toEqual([]);
  return { ...served, acme, key, invitation, token, totp, recovery: recovery_codes[0] };
}

async function expectWorking({ acme, key, invitation, token, totp, recovery }, options, spec = SPEC) {
  const { anyone, bearer, logIn } = await serveAccounts(spec, options);
  expect((await bearer(token).get("/auth/me")).body.tenants).toEqual([
    { id: acme, name: "Acme", roles: ["admin"] },
  ]);
  await bearer(key).create("/tickets", { subject: "Hello" });
  expectError(await anyone.post("/auth/login", { email: ANN, password: PASSWORD }), 401, "otp_required");
  await logIn(ANN, PASSWORD, { otp: totp.generate({ timestamp: Date.now() + 30_000 }) });
  const ann = await logIn(ANN, PASSWORD, { otp: recovery });
  expectError(await ann.delete(`/auth/members/${await idOf(ann)}`), 409, "last_owner");
  await succeed((await logIn(BOB)).post("/auth/invitations/accept", { token: invitation }));
}

describe("moving data", () => {
  test("an export from SQLite keeps every way in, in either database", async () => {
    const encryptionKeys = [OLD_KEY];
    const made = await populate(
      SPEC,
      onPostgres ? { db: freshSqlite(), encryptionKeys } : { encryptionKeys },
    );
    const [db, text] = [await freshDatabase(), await exportOf(made)];
    expect(text).not.toMatch(new RegExp(`argon2|${made.totp.secret.base32}|${made.key}|${made.token}`));
    expect((await loadInto(db, compile(SPEC), text, {}, encryptionKeys)).warnings).toEqual([]);
    await expectWorking(made, { db, encryptionKeys });
  });

  test("seal covers passwords and second factors, and a backup keeps them", async () => {
    const made = await populate();
    await stopAll(made);
    for (const encryptionKeys of [[OLD_KEY], [NEW_KEY, OLD_KEY]]) {
      const served = await serveAccounts(SPEC, { db: made.db, encryptionKeys });
      expect(await sealSecrets(served.service.engine.database, served.service.model)).toBeGreaterThanOrEqual(
        3,
      );
      await stopAll(served);
    }
    const stored = [
      await runSql(made.db, "SELECT * FROM nf_account"),
      await runSql(made.db, "SELECT * FROM nf_factor"),
    ];
    expect(JSON.stringify(stored)).not.toMatch(new RegExp(`argon2|${made.totp.secret.base32}`));
    const db = onPostgres ? made.db : freshSqlite();
    if (!onPostgres) await backUpDatabase(made.db, db);
    await expectWorking(made, { db, encryptionKeys: [NEW_KEY] });
  });

  test("one tenant's export has its name and members, and nobody's account", async () => {
    const made = await populate();
    const text = await exportOf(made, made.acme);
    expect(text).toContain('"name":"Acme"');
    expect(text).not.toMatch(/argon2|Bobs|"table":"nf_(account|session|factor|token|throttle)","row"/);
    await expect(exportOf(made, "$accounts")).rejects.toThrow("is no tenant");
    const { warnings } = await loadInto(await freshDatabase(), compile(SPEC), text);
    expect(warnings).toEqual([expect.stringContaining(`1 member of ${made.acme} cannot log in`)]);

    await stopAll(made);
    for (const { table } of text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)))
      if (table !== undefined)
        await runSql(made.db, `DELETE FROM "${table}" WHERE nf_tenant = '${made.acme}'`);
    expect((await loadInto(made.db, compile(SPEC), text)).warnings).toEqual([]);
    await expectWorking(made, { db: made.db });
  });
});

describe("migrations", () => {
  const spec = ({ scheme = "", allow = "", roles = "admin, agent", resources = "" }) => `ninefold: 1
service: { name: desk }
resources: { ticket: { fields: { subject: { type: string } } }, ${resources} }
auth:
  schemes:
    key: { type: apiKey }
    ${scheme && `people: { type: account, owner: admin, verify: optional, ${scheme} }`}
  roles: [${roles}]
  allow: { "*": true, ${scheme && "$tenant.create: true, $member.*: true,"} ${allow} }
${scheme && "events: { types: { member.changed: $member.update } }"}`;
  const MAIL = 'mail: { from: a@example.com, pages: "https://app.example.com" }';
  const findingsOf = async (text, db) =>
    (await planOf(text, db)).findings.map(
      ({ kind, place, what, remedy }) => `${kind} ${place} ${what}. ${remedy}`,
    );

  async function start(text) {
    const served = await serveAccounts(text);
    const { token } = await served.anyone.create("/auth/signup", { email: ANN, password: PASSWORD });
    await served.found(served.bearer(token));
    return { ...served, token, ann: served.bearer(token), id: await idOf(served.bearer(token)) };
  }

  test("mail, providers and keys come without loss, and what goes with each is told", async () => {
    const plain = spec({ scheme: "totp: true" });
    const first = await start(plain);
    const providers = 'providers: { work: { issuer: "https://127.0.0.1", clientId: desk } }';
    const full = spec({ scheme: `${MAIL}, ${providers}`, allow: "$key.*: true, $invitation.*: true" });
    expect(await planOf(full, first.db)).toMatchObject({ findings: [], additive: true });
    await stopAll(first);
    const { db, token } = first;
    const second = await serveAccounts(full, { db });
    const { secret } = await second.bearer(token).create("/auth/keys", {});
    await succeed(second.bearer(secret).get("/tickets"));
    await second.bearer(token).create("/auth/invitations", { email: BOB });
    await second.takeToken(BOB, "accept");
    await stopAll(second);

    expect(await findingsOf(plain, db)).toEqual([
      expect.stringMatching(/^loss \$invitation .* "mail"/),
      expect.stringMatching(/^loss \$key .* name \$key in "allow"/),
    ]);
    await migrateWithLoss(plain, db);
    const third = await serveAccounts(plain, { db });
    await succeed((await third.logIn(ANN)).get("/tickets"));
    expectError(await third.bearer(secret).get("/tickets"), 401, "unauthenticated");
    await stopAll(third);

    expect(await findingsOf(spec({}), db)).toContainEqual(
      expect.stringMatching(/^loss \$account .* keep the scheme/),
    );
    await migrateWithLoss(spec({}), db);
    const last = await serveAccounts(spec({}), { db });
    expectError(await last.bearer(token).get("/tickets"), 401, "unauthenticated");
    await succeed(last.api.get("/tickets"));
  });

  test("a role that goes is taken from those who hold it, as a loss", async () => {
    const withRoles = (roles) => spec({ scheme: "totp: true", allow: "$key.*: true", roles });
    const first = await start(withRoles("admin, agent, clerk"));
    const { db, token, ann, id } = first;
    await succeed(ann.patch(`/auth/members/${id}`, { roles: ["admin", "clerk"] }));
    await succeed(ann.patch(`/auth/members/${id}`, { roles: ["admin", "agent"] }));
    await ann.create("/auth/keys", { roles: ["admin", "agent"] });
    await stopAll(first);
    expect(await findingsOf(withRoles("admin, agent, boss"), db)).toEqual([]);
    expect(await findingsOf(withRoles("admin"), db)).toEqual([
      expect.stringMatching(/^loss \$member.roles would lose the role "agent"/),
      expect.stringMatching(/^loss \$key.roles would lose the role "agent"/),
    ]);
    await migrateWithLoss(withRoles("admin"), db);
    const again = (await serveAccounts(withRoles("admin, agent"), { db })).bearer(token);
    for (const path of ["/auth/members", "/auth/keys"])
      expect(await again.all(path)).toMatchObject([{ roles: ["admin"] }]);
  });

  test("members get a profile when the spec gains one, and it can go again", async () => {
    const plain = spec({ scheme: "totp: true" });
    const first = await start(plain);
    const { db, token, id } = first;
    await stopAll(first);
    const withProfile = (name) =>
      spec({
        scheme: "members: person",
        resources: `person: { fields: { email: { type: string }, name: { type: string, ${name} } } }`,
      });
    expect(await findingsOf(withProfile("required: true"), db)).toEqual([
      expect.stringMatching(/^breach person.name would have no value in their new profile/),
    ]);
    expect((await planOf(withProfile("default: Someone"), db)).additive).toBe(false);
    const second = await serveAccounts(withProfile("default: Someone"), { db });
    expect(await second.bearer(token).all("/people")).toMatchObject([{ id, email: ANN, name: "Someone" }]);
    await stopAll(second);
    await migrateWithLoss(plain, db);
    await succeed((await serveAccounts(plain, { db })).bearer(token).get("/tickets"));
  });

  test("a spec's own resources may be named like those of accounts", async () => {
    const names = ["account", "session", "member", "key", "tenant", "token"];
    const resources = names.map((name) => `${name}: { fields: { text: { type: string } } }`).join();
    const first = await serveAccounts(spec({ resources }));
    for (const name of names) await first.api.create(`/${name}s`, { text: name });
    await stopAll(first);
    const next = spec({ scheme: MAIL, allow: "$key.*: true", resources });
    const second = await serveAccounts(next, { db: first.db });
    const { token } = await second.anyone.create("/auth/signup", { email: ANN, password: PASSWORD });
    await second.found(second.bearer(token));
    const { secret } = await second.bearer(token).create("/auth/keys", {});
    const db = await freshDatabase();
    await loadInto(db, compile(next), await exportOf(second));
    const { api, bearer } = await serveAccounts(next, { db });
    for (const name of names) {
      expect(await api.all(`/${name}s`)).toMatchObject([{ text: name }]);
      expect(await bearer(secret).all(`/${name}s`)).toEqual([]);
    }
  });
});

describe("seeds", () => {
  const SEED = `tenant: acme
people:
  - { email: ${ANN}, password: ${PASSWORD}, roles: [admin], profile: { name: Ann } }
  - { email: ${BOB} }
records:
  ticket: [{ id: one, subject: Hello, author: ${BOB} }]`;

  async function start(spec = desk({ scheme: "verify: optional" })) {
    const served = await serveAccounts(spec);
    const { engine, model } = served.service;
    return {
      ...served,
      seed: async (text, options = {}) => applySeed(engine, parseSeed(model, text), options),
    };
  }

  test("people are added once and without events, and refs name them by address", async () => {
    const parts = "events: { types: { joined: [$member.create, member.create], added: $account.add } }";
    const { seed, logIn, db } = await start(desk({ parts }));
    expect(await seed(SEED)).toMatchObject({ people: 2, records: 1, skipped: 0 });
    expect(await seed(SEED.replace(PASSWORD, OTHER_PASSWORD))).toMatchObject({ people: 0, skipped: 3 });
    const ann = await logIn(ANN);
    expect((await ann.get("/tickets/one?expand=author")).body.author.email).toBe(BOB);
    expect((await ann.get(`/members/${await idOf(ann)}`)).body.name).toBe("Ann");
    await seed(SEED, { tenant: "other" });
    expect((await ann.get("/auth/me")).body.tenants).toMatchObject([{ id: "acme" }, { id: "other" }]);
    expect(await runSql(db, "SELECT * FROM nf_event")).toEqual([]);
  });

  test("mistakes are told at their lines, and add no account", async () => {
    const { seed, anyone, db } = await start();
    for (const [text, message] of [
      ["people: [{ email: ann, roles: [boss] }]", /1:19: .*"email"[^]*"roles.0"/],
      [`people: [{ email: ${ANN} }, { email: ${ANN.toUpperCase()} }]`, "An earlier person"],
      [`people: [{ email: ${ANN}, password: short }]`, /1:46: .*at least 15/],
      [`people: [{ email: ${ANN}, profile: { age: 1 } }]`, '"age" is not a known field'],
      [SEED.replace(`author: ${BOB}`, "author: eve@example.com"), /6:\d+: .*"author"/],
      ...["account", "session", "token", "tenant", "member", "invitation", "key"].map((name) => [
        `records: { $${name}: [{ id: a }] }`,
        `A seed cannot write $${name}.`,
      ]),
    ])
      await expect(seed(text)).rejects.toThrow(message);
    expect(await runSql(db, "SELECT * FROM nf_account")).toEqual([]);
    await anyone.create("/auth/signup", { email: ANN, password: OTHER_PASSWORD });
    await expect(seed(SEED)).rejects.toThrow("has not verified it");
    expect(() =>
      parseSeed(compile("ninefold: 1\nresources: { note: {} }"), `people: [{ email: ${ANN} }]`),
    ).toThrow("People need a scheme");
  });
});
