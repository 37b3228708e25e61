import { expect, test } from "vitest";
import { desk, expectSoon, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";
import { expectError } from "../../support/client.js";
import { runSql } from "../../support/database.js";
import { migrateTo, planOf } from "../../support/migration.js";
import { times } from "../../support/nodes.js";
import { expectPurged, listOccupied, notes, OPERATOR, serveTenants } from "../../support/operators.js";
import { receiver } from "../../support/receiver.js";
import { openStream } from "../../support/stream.js";
import { exportOf } from "../../support/transfer.js";

const [ANN, BOB] = ["ann@example.com", "bob@example.com"];
const HOUR = 3_600_000;

test("suspension refuses every credential of the tenant on every node, until it is resumed", async () => {
  const { anyone, bearer, withKey, withToken } = await serveTenants(
    notes({ auth: `${OPERATOR}\n  public: { operations: [note.list], tenant: acme }` }),
  );
  const [staff, other, key] = [
    await withKey("platform", ["staff"]),
    await withKey("globex"),
    await withKey("acme"),
  ];
  const callers = [key, await withToken("acme"), bearer((await key.create("/auth/keys")).secret), anyone];
  const note = await key.create("/notes");
  for (const caller of callers) await expectSoon(caller, "/notes", 200);

  expect(await succeed(staff.post("/auth/tenants/acme/suspend"))).toMatchObject({ status: "suspended" });
  await Promise.all(callers.map((caller) => expectSoon(caller, "/notes", 403)));
  for (const caller of callers) expectError(await caller.get("/notes"), 403, "tenant_suspended");
  expectError(await key.post("/notes", {}), 403, "tenant_suspended");
  await other.create("/notes");
  await succeed(staff.patch(`/notes/${note.id}`, { text: "seen" }, { tenant: "acme" }));

  expect(await succeed(staff.post("/auth/tenants/acme/resume"))).toMatchObject({ status: "active" });
  await Promise.all(callers.map((caller) => expectSoon(caller, "/notes", 200)));
  expect(await key.all("/notes")).toMatchObject([{ text: "seen" }]);
});

test("its idle streams end, however many they are, and those of operators and others stay", async () => {
  const { nodes, withKey } = await serveTenants();
  const [staff, other] = [await withKey("platform", ["staff"]), await withKey("globex")];
  const open = (headers) => openStream(`${nodes.at(-1)?.url}/events/stream`, headers);
  const keys = await times(3, (index) => withKey("acme", [], `reader${index}`));
  const streams = await times(210, (index) => open(keys[index % 3].headers));
  const [watching, elsewhere] = [await open({ ...staff.headers, tenant: "acme" }), await open(other.headers)];
  await nodes[0].service.run({ tenant: "acme", operation: "$tenant.suspend", id: "acme" });
  await expect.poll(() => streams.filter(({ ended }) => !ended).length, { timeout: 2000 }).toBe(0);
  await staff.with({ tenant: "acme" }).create("/notes");
  await expect.poll(() => watching.events()).toHaveLength(1);
  await succeed(staff.delete("/auth/tenants/acme"));
  await expect.poll(() => watching.ended, { timeout: 2000 }).toBe(true);
  expect(elsewhere.ended).toBe(false);
});

test("its timers and deliveries go on", async () => {
  const { api, withKey, clock } = await serveTenants();
  const [staff, hook] = [await withKey("platform", ["staff"]), await receiver()];
  const { id } = await api.create("/notes");
  await api.create("/webhooks", { url: hook.url, events: ["*"] });
  await succeed(staff.post("/auth/tenants/acme/suspend"));
  clock.advance(HOUR);
  await expect.poll(hook.events).toContainEqual(expect.objectContaining({ operation: "note.age", id }));
});

test("a person keeps their account and other tenants, can leave, and nobody joins", async () => {
  const { person, found, hire, service, takeToken, anyone } = await serveAccounts();
  const ann = await person(ANN);
  const [[id, acme], [, globex]] = [await found(ann), await found(ann, "Globex")];
  const bob = await hire(acme, await person(BOB), []);
  await acme.create("/auth/invitations", { email: "cy@example.com" });
  const invitation = { token: await takeToken("cy@example.com", "accept"), password: PASSWORD };
  await service.run({ tenant: id, operation: "$tenant.suspend", id });
  await expectSoon(acme, "/tickets", 403);
  await succeed(globex.get("/tickets"));
  await succeed(acme.get("/auth/me"));
  await succeed(bob.post("/auth/leave", { tenant: id }));
  expectError(await anyone.post("/auth/invitations/accept", invitation), 403, "tenant_suspended");
  await service.run({ tenant: id, operation: "$tenant.resume", id });
  await succeed(anyone.post("/auth/invitations/accept", invitation));
});

test("deletion removes the rows of every table, and nothing brings the tenant back", async () => {
  const { db, service, withKey, withToken, clock } = await serveTenants(
    notes({ parts: "limits: { rate: { all: { requests: 1000, per: 1h, by: tenant } } }" }),
  );
  const hook = await receiver(() => 500);
  const staff = await withKey("platform", ["staff"]);
  const [acme, globex, token] = [await withKey("acme"), await withKey("globex"), await withToken("acme")];
  for (const caller of [acme, globex]) {
    await caller.create("/webhooks", { url: hook.url, events: ["*"] });
    await caller.create("/auth/keys");
    await succeed(caller.post("/notes", { tags: ["a"] }, { "idempotency-key": "once" }));
  }
  await expect.poll(() => listOccupied(db, "globex")).toContain("nf_receiver");
  const kept = await listOccupied(db, "globex");
  expect(kept).toEqual(
    expect.arrayContaining(["nf_timer", "nf_outbox", "nf_replay", "nf_key", "note_history"]),
  );

  await succeed(staff.delete("/auth/tenants/acme"));
  await expectPurged(db, "acme");
  await expectSoon(token, "/notes", 403);
  expect(await listOccupied(db, "globex")).toEqual(kept);
  await expectSoon(acme, "/notes", 401);

  expect((await token.post("/notes", {})).body).toMatchObject({ detail: "This tenant has been deleted." });
  expectError(await staff.post("/notes", {}, { tenant: "acme" }), 404, "not_found");
  expectError(await staff.delete("/auth/tenants/acme"), 404, "not_found");
  expectError(await staff.post("/auth/tenants/acme/resume"), 404, "not_found");
  await expect(service.keys.create({ tenant: "acme" })).rejects.toThrow("has been deleted");
  await expect(service.run({ tenant: "acme", operation: "note.create" })).rejects.toThrow("has been deleted");
  clock.advance(48 * HOUR);
  expect((await staff.all("/auth/tenants")).map(({ id }): string => id).toSorted()).toEqual([
    "globex",
    "platform",
  ]);
  // A node that had yet to hear of it may have counted a request.
  expect((await listOccupied(db, "acme")).filter((table) => table !== "nf_rate")).toEqual([]);
});

test("a write that was admitted before the deletion, and a delivery under way, store nothing after it", async () => {
  const held: (() => void)[] = [];
  const hold = (exchange, next) =>
    exchange.request.headers["x-hold"]
      ? new Promise<void>((resolve) => held.push(resolve)).then(next)
      : next();
  const { db, withKey, withToken } = await serveTenants(notes(), { interceptors: [hold] });
  const [staff, token] = [await withKey("platform", ["staff"]), await withToken("acme")];
  const hook = await receiver((_, response) => void held.push(() => response.writeHead(500).end()));
  await token.create("/webhooks", { url: hook.url, events: ["*"] });
  await token.create("/notes");
  const late = times(4, () => token.post("/notes", {}, { "x-hold": "1" }));
  await expect.poll(() => held.length).toBe(5);
  await succeed(staff.delete("/auth/tenants/acme"));
  await expectPurged(db, "acme");
  for (const release of held) release();
  for (const reply of await late) expectError(reply, 404, "not_found");
  await staff.create("/notes");
  expect(await listOccupied(db, "acme")).toEqual([]);
  expect(hook.requests).toHaveLength(1);
});

test("of several deletions at once, one counts", async () => {
  const { withKey } = await serveTenants();
  const staff = await withKey("platform", ["staff"]);
  const replies = await times(6, () => staff.delete("/auth/tenants/acme"));
  expect(replies.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([
    204, 404, 404, 404, 404, 404,
  ]);
});

test("a deletion that is repeated with its idempotency key gets its first reply", async () => {
  const { withKey } = await serveTenants();
  const staff = await withKey("platform", ["staff"]);
  const remove = (key) => staff.with({ "idempotency-key": key }).delete("/auth/tenants/acme");
  expect([(await remove("once")).status, (await remove("once")).status]).toEqual([204, 204]);
  expectError(await remove("another"), 404, "not_found");
});

test("a deleted tenant is not exported", async () => {
  const served = await serveTenants();
  await succeed((await served.withKey("platform", ["staff"])).delete("/auth/tenants/acme"));
  await expect(exportOf(served, "acme")).rejects.toThrow("has been deleted");
});

test("what is left of a deleted tenant holds up no migration", async () => {
  const { api, db, nodes, withKey } = await serveTenants();
  const { id } = await api.create("/notes");
  for (const text of ["twice", "twice", null]) await api.create("/notes", { text, parent: id });
  await (await withKey("globex")).create("/notes", { text: "kept" });
  await Promise.all(nodes.map(({ stop }) => stop()));
  await runSql(db, "UPDATE nf_tenant SET status = 'deleting', status_at = 1 WHERE nf_tenant = 'acme'");
  await runSql(db, `DELETE FROM note WHERE id = '${id}'`);

  const next = notes()
    .replace("text: { type: string }", "text: { type: string, required: true, unique: true }")
    .replace("      parent: { type: ref, to: note }\n", "");
  expect((await planOf(next, db)).findings).toEqual([]);
  await migrateTo(next, db);
  expect(await runSql(db, "SELECT text FROM note")).toEqual([{ text: "kept" }]);
});

test("an owner renames and closes their tenant, and can then delete their account", async () => {
  const { db, person, found, hire, bearer, anyone, takeToken } = await serveAccounts(
    desk({ allow: "$tenant.*: true" }),
  );
  const [ann, bob] = [await person(ANN), await person(BOB)];
  const [[id, acme], [globex]] = [await found(ann), await found(bob, "Globex")];
  const agent = await hire(acme, bob, ["agent"]);
  const key = bearer((await acme.create("/auth/keys")).secret);
  await acme.create("/auth/invitations", { email: "cy@example.com" });
  const token = await takeToken("cy@example.com", "accept");
  const tenantsOf = async (someone) => (await succeed(someone.get("/auth/me"))).tenants;

  expectError(await agent.post("/auth/tenant/rename", { name: "Mine" }), 403, "forbidden");
  expectError(await agent.post("/auth/tenant/close", { confirm: id }), 403, "forbidden");
  expect(await succeed(acme.post("/auth/tenant/rename", { name: "Apex" }))).toEqual({ id, name: "Apex" });
  expect(await tenantsOf(ann)).toMatchObject([{ name: "Apex" }]);
  expectError(await ann.post("/auth/delete", { password: PASSWORD }), 409, "last_owner");
  expectError(await acme.post("/auth/tenant/close", { confirm: globex }), 422, "validation_failed");

  await succeed(acme.post("/auth/tenant/close", { confirm: id }, { "idempotency-key": "once" }));
  expect([await tenantsOf(ann), await tenantsOf(bob)]).toMatchObject([[], [{ id: globex }]]);
  expectError(
    await anyone.post("/auth/invitations/accept", { token, password: PASSWORD }),
    422,
    "validation_failed",
  );
  await succeed(ann.post("/auth/delete", { password: PASSWORD }));
  await Promise.all([
    expectSoon(agent, "/tickets", 403),
    expectSoon(bob, "/tickets", 200),
    expectSoon(key, "/tickets", 401),
  ]);
  await expectPurged(db, id);
});

test("they cannot where allow does not say so, and an operator cannot in their place", async () => {
  const auth = "operator: { role: agent, tenant: platform }";
  const { person, found, service, bearer } = await serveAccounts(
    desk({ auth, allow: "$tenant.close: true" }),
  );
  const [id, acme] = await found(await person(ANN));
  expectError(await acme.post("/auth/tenant/rename", { name: "Apex" }), 403, "forbidden");
  expectError(await acme.delete(`/auth/tenants/${id}`), 403, "forbidden");
  const staff = bearer((await service.keys.create({ tenant: "platform", roles: ["agent", "admin"] })).secret);
  expectError(await staff.post("/auth/tenant/close", { confirm: id }, { tenant: id }), 403, "forbidden");
  expectError(await staff.post("/auth/tenant/close", { confirm: "platform" }), 409, "invalid_state");
  await succeed(acme.get("/tickets"));
});
