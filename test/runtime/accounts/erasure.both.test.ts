import { expect, test } from "vitest";
import { desk, idOf, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";
import { findMark } from "../../support/marks.js";

const MARK = "qzxjvmark";

const SPEC = desk({
  allow: `$webhook.*: '="admin" in caller.roles'`,
  parts: `events:
  types:
    person: [$account.verify, $account.delete, $member.create, $member.delete, $invitation.create, member.create]
    filed: { on: ticket.create, body: { by: =caller.claims.email, name: =self.author.name } }
  emails:
    copy: { on: filed, from: desk@example.com, to: =caller.claims.email, subject: Filed, text: [Filed] }`,
})
  .replace("name: { type: string, maxLength: 50 }", "name: { type: string, maxLength: 50, personal: true }")
  .replace("  member:\n", "  member:\n    history: true\n");

async function start(spec = SPEC) {
  const served = await serveAccounts(spec);
  const { person, found, hire } = served;
  const ann = await person("ann@example.com", { name: "Ann" });
  const bob = await person(`${MARK}@example.com`, { name: `Bob ${MARK}` });
  const [[acme, annAtAcme], [beta, annAtBeta]] = [await found(ann), await found(ann, "Beta")];
  const [bobAtAcme, bobAtBeta] = [
    await hire(annAtAcme, bob, ["admin"]),
    await hire(annAtBeta, bob, ["agent"]),
  ];
  for (const caller of [bobAtAcme, bobAtBeta])
    await succeed(caller.post("/tickets", { subject: "Help" }, { "idempotency-key": "k" }));
  await annAtAcme.create("/tickets", { subject: "Hers" });
  const id = await idOf(bob);
  await succeed(annAtBeta.delete(`/auth/members/${id}`));
  return { ...served, id, bob, bobAtAcme, annAtAcme, annAtBeta, acme, beta };
}

test("deleting an account erases it, in the tenants that it has left too", async () => {
  const { db, id, bob, bobAtAcme, annAtAcme, anyone } = await start();
  await bobAtAcme.create("/webhooks", { url: "http://127.0.0.1:1/", events: ["*"] });
  await succeed(anyone.post("/auth/recover", { email: `${MARK}@example.com` }));
  await succeed(anyone.post("/auth/signup", { email: `${MARK}@example.com`, password: PASSWORD }));
  expect(await findMark(db, MARK)).toEqual(
    expect.arrayContaining(["member", "member_history", "nf_event", "nf_delivery", "nf_replay"]),
  );
  await succeed(bob.post("/auth/delete", { password: PASSWORD }));
  await expect.poll(() => findMark(db, MARK)).toEqual([]);
  expect((await annAtAcme.get(`/members/${id}`)).body).toMatchObject({ name: null, email: null });
  expect(await annAtAcme.all("/tickets")).toHaveLength(2);
  expect(await findMark(db, "ann@example.com")).toContain("nf_event");
});

test("a person gets all that is held on them, and of a tenant that they have left only their profile", async () => {
  const { bob, acme, beta } = await start();
  const { body, text } = await bob.get("/auth/disclose");
  const kindsOf = ({ records }) => records.map(({ resource }) => resource);
  expect([kindsOf(body), body.profile]).toEqual([["$account", "$session"], { name: `Bob ${MARK}` }]);
  expect(Object.fromEntries(body.tenants.map((tenant) => [tenant.id, kindsOf(tenant)]))).toEqual({
    [acme]: ["$member", "member", "ticket"],
    [beta]: ["member"],
  });
  expect(text).not.toMatch(/argon|Hers|ann@/);
});

test.each([0, 1])("a refusal in tenant %i leaves the account whole in every tenant", async (at) => {
  const rule = `    operations: { erase: { require: [{ that: "=self.?name.orValue('') != 'Held'" }] } }\n`;
  const { id, bob, bobAtAcme, annAtAcme, annAtBeta } = await start(
    SPEC.replace("  member:\n", `$&${rule}`).replace("member.get: true", "member.*: true"),
  );
  const anns = [annAtAcme, annAtBeta];
  await succeed(anns[at].patch(`/members/${id}`, { name: "Held" }));
  expect((await bob.post("/auth/delete", { password: PASSWORD })).status).toBe(422);
  expect((await anns[1 - at].get(`/members/${id}`)).body.name).toBe(`Bob ${MARK}`);
  await succeed(bobAtAcme.get("/tickets"));
});
