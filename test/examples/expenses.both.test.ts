import { SignJWT } from "jose";
import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { example, examplePath } from "../support/files.js";
import { serve } from "../support/service.js";
import { openStream } from "../support/stream.js";

const SECRET = "a-secret-of-more-than-thirty-two-bytes";

async function bearer(sub, roles: string[] = []) {
  const token = await new SignJWT({ sub, roles })
    .setProtectedHeader({ alg: "HS256" })
    .setIssuer("https://login.example.com")
    .setAudience("expenses")
    .setExpirationTime("30d")
    .sign(Buffer.from(SECRET));
  return { authorization: `Bearer ${token}` };
}

/** Mia manages Ann, Bob and herself. Fay is in finance. */
async function serveOffice() {
  const running = await serve(example("expenses"), {
    file: examplePath("expenses"),
    env: { EXPENSES_JWT_SECRET: SECRET },
    sendEmail: () => undefined,
  });
  const as = async (sub, ...roles) => running.anonymous.with(await bearer(sub, roles));
  const admin = await as("root", "admin");
  for (const id of ["mia", "ann", "bob", "fay"]) {
    await admin.create("/employees", { id, name: id, email: `${id}@example.com`, bank_account: `NO-${id}` });
    if (id !== "fay") await admin.patch(`/employees/${id}`, { manager: "mia" });
  }
  const people = {
    ann: await as("ann"),
    bob: await as("bob"),
    mia: await as("mia"),
    fay: await as("fay", "finance"),
  };
  async function submit(api, purpose) {
    const lines = [
      { what: "train", amount: "0.10" },
      { what: "tea", amount: "0.20" },
    ];
    const { id } = await api.create("/claims", { purpose, lines });
    const reply = await api.post(`/claims/${id}/submit`);
    expect(reply.status, reply.text).toBe(200);
    return reply.body;
  }
  return { ...running, ...people, submit };
}

test("a submitter sees only their own claims, through every route and expand", async () => {
  const { ann, bob, mia, submit, faults } = await serveOffice();
  const [own, other] = [await submit(ann, "visit"), await submit(bob, "SECRET")];
  expect(own).toMatchObject({
    number: 1,
    submitter: "ann",
    total: "0.30",
    lines: [{ what: "train" }, { what: "tea" }],
  });
  const line = other.lines[0].id;
  for (const reply of [
    await ann.get(`/claims/${other.id}`),
    await ann.patch(`/claims/${other.id}`, {}),
    await ann.delete(`/claims/${other.id}`),
    ...(await Promise.all(
      ["submit", "approve", "reject", "pay"].map((name) => ann.post(`/claims/${other.id}/${name}`)),
    )),
    await ann.get(`/claims/${other.id}/history`),
    await ann.get(`/lines/${line}?expand=claim`),
    await ann.patch(`/lines/${line}`, {}),
    await ann.delete(`/lines/${line}`),
  ]) {
    expectError(reply, 404, "not_found");
  }
  expectViolations(await ann.post("/lines", { claim: other.id, what: "x", amount: "1" }), "/claim ref");
  expectError(await ann.get("/events"), 403, "forbidden");
  expect((await ann.all("/claims?limit=1")).map(({ id }) => id)).toEqual([own.id]);
  expect(await ann.all("/claims?submitter=bob")).toEqual([]);
  expect((await ann.all("/lines?expand=claim")).map(({ claim }) => claim.purpose)).toEqual([
    "visit",
    "visit",
  ]);
  expect(new Set((await ann.all("/claim_histories")).map(({ record }) => record))).toEqual(new Set([own.id]));
  expect((await ann.all("/employees?sort=created_at")).map((one) => one.bank_account)).toEqual([
    undefined,
    "NO-ann",
    undefined,
    undefined,
  ]);
  expect((await mia.get(`/claims/${own.id}?expand=submitter`)).text).not.toContain("NO-ann");
  expect(await mia.all("/claims")).toHaveLength(2);
  expect(faults()).toEqual([]);
});

test("the event stream has only the submitter's claims, without finance's note", async () => {
  const { ann, bob, mia, fay, submit, url } = await serveOffice();
  const [annSees, faySees] = [
    await openStream(`${url}/events/stream?last_event_id=0`, await bearer("ann")),
    await openStream(`${url}/events/stream?last_event_id=0`, await bearer("fay", ["finance"])),
  ];
  await submit(bob, "SECRET");
  const { id } = await submit(ann, "visit");
  await mia.post(`/claims/${id}/approve`);
  await fay.post(`/claims/${id}/pay`, { audit_note: "SECRET note" });
  await expect
    .poll(() => annSees.events().map(({ event, body }) => `${event} ${body.data.id}`))
    .toEqual(["submitted", "decided", "paid"].map((what) => `claim.${what} ${id}`));
  await expect.poll(() => faySees.events().at(3)?.body.data.audit_note).toBe("SECRET note");
  expect(annSees.text).not.toContain("SECRET");
  const history = await ann.all(`/claims/${id}/history?sort=created_at`);
  expect(history.map(({ actor, operation }) => `${actor} ${operation}`)).toEqual([
    "ann claim.create",
    "ann claim.submit",
    "mia claim.approve",
    "fay claim.pay",
  ]);
  expect(history[3].changes).toEqual({ status: { from: "approved", to: "paid" } });
});
