import { expect, test } from "vitest";
import { desk, idOf, serveAccounts, succeed } from "../../support/accounts.js";
import { expectViolations } from "../../support/client.js";

const [ANN, BOB, CAT] = ["ann", "bob", "cat"].map((name) => `${name}@example.com`);
const ACCEPT = "/auth/invitations/accept";

test("an invitation ends when its sender loses the role that let them invite", async () => {
  const { person, found, hire, takeToken } = await serveAccounts();
  const [ann, cat] = [await person(ANN), await person(CAT)];
  await found(ann);
  const bob = await hire(ann, await person(BOB), ["recruiter", "agent"]);
  await bob.create("/auth/invitations", { email: CAT, roles: ["agent"] });
  const token = await takeToken(CAT, "accept");
  await succeed(ann.patch(`/auth/members/${await idOf(bob)}`, { roles: ["agent"] }));
  expectViolations(await cat.post(ACCEPT, { token }), "/token token");
});

test("one that an effect makes grants what the spec says", async () => {
  const spec = desk({ allow: "refer: true" }).replace(
    "service: { name: desk }",
    `service:
  name: desk
  actions:
    refer:
      input: { email: { type: string, required: true } }
      effects: [{ create: $invitation, set: { email: =input.email, roles: [recruiter] } }]`,
  );
  const { person, found, hire, takeToken } = await serveAccounts(spec);
  const [ann, cat] = [await person(ANN), await person(CAT)];
  await found(ann);
  const bob = await hire(ann, await person(BOB), ["agent"]);
  await succeed(bob.post("/refer", { email: CAT }));
  const joined = await succeed(cat.post(ACCEPT, { token: await takeToken(CAT, "accept") }));
  expect(joined.roles).toEqual(["recruiter"]);
});

test("a sender's eleventh mail to an address waits, also as a replay, and holds up nobody else's", async () => {
  const { person, found, takeToken, mails, clock } = await serveAccounts(
    desk({
      allow: `$delivery.*: '="admin" in caller.roles'`,
      parts: "events: { types: { ticket.made: ticket.create } }",
    }),
  );
  const [ann, bob] = [await person(ANN), await person(BOB)];
  await found(ann);
  await found(bob);
  const latest = async () => (await ann.get("/deliveries")).body.data[0];
  for (let sent = 0; sent < 10; sent++) {
    await ann.create("/auth/invitations", { email: CAT });
    await takeToken(CAT, "accept");
  }
  await expect.poll(latest).toMatchObject({ status: "delivered" });
  await succeed(ann.post(`/deliveries/${(await latest()).id}/replay`));
  await expect.poll(latest).toMatchObject({ status: "pending", reason: expect.stringContaining("too many") });
  expect(Date.parse((await latest()).next_attempt_at) - clock.now()).toBeGreaterThan(3_000_000);
  expect(mails).toEqual([]);

  await bob.create("/auth/invitations", { email: CAT });
  await takeToken(CAT, "accept");
});
