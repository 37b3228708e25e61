import { expect, test } from "vitest";
import { mailbox } from "../support/mailbox.js";
import { serveOpen } from "../support/service.js";

const HOUR = 3_600_000;
const refusal = (responseCode, text = "No") => Object.assign(new Error(text), { responseCode });

async function start(options, { retries = "1h, 1h", timeout = "30s" } = {}) {
  const served = await serveOpen(
    `resources:
  letter: { fields: { to: { type: array, items: { type: string } }, bcc: { type: string } } }
events:
  types: { written: letter.create }
  emails:
    post: { on: written, from: desk@example.com, to: =self.to, bcc: =self.bcc, subject: Hi, text: Hello, retries: [${retries}], timeout: ${timeout} }`,
    options,
  );
  const { api } = served;
  const log = () => api.all("/deliveries?sort=created_at");
  return {
    ...served,
    log,
    write: (...to: string[]) => api.create("/letters", { to }),
    tried: async () => (await log()).map(({ status, attempts }) => `${status} ${attempts.length}`),
    replay: async () => api.post(`/deliveries/${(await log())[0].id}/replay`, {}),
  };
}

const reached = (box) => box.messages.map(({ recipients }) => recipients.join());

test("a recipient who was put off is tried again alone, also after a restart", async () => {
  const codes = { "Busy@example.com": 451, "gone@example.com": 550, "blind@example.com": 452 };
  const asked: string[] = [];
  const box = await mailbox((address) => (asked.push(address), codes[address]));
  const options = { smtp: box.url, encryptionKeys: ["k".repeat(32)] };
  const first = await start(options);
  const to = ["ada@example.com", "Busy@EXAMPLE.com", "gone@example.com"];
  await first.api.create("/letters", { to, bcc: "blind@example.com" });
  await expect.poll(first.tried).toEqual(["pending 1"]);
  expect((await first.log())[0].reason).toMatch(/Busy@example.com.*451/);
  await first.stop();

  codes["Busy@example.com"] = 0;
  const { tried, clock, log, replay } = await start({ ...options, db: first.db });
  clock.advance(HOUR);
  await expect.poll(tried).toEqual(["pending 2"]);
  codes["blind@example.com"] = 0;
  clock.advance(HOUR);
  await expect.poll(tried).toEqual(["delivered 3"]);
  expect(reached(box)).toEqual(["ada@example.com", "Busy@example.com", "blind@example.com"]);
  expect(asked.filter((address) => address === "gone@example.com")).toHaveLength(1);
  expect((await log())[0].attempts[2].error).toBe("left out: gone@example.com");
  for (const { to: shown, bcc, messageId } of box.messages)
    expect([shown.length, bcc, messageId]).toEqual([3, undefined, box.messages[0].messageId]);

  await replay();
  await expect.poll(tried).toEqual(["delivered 4"]);
  expect(reached(box)[3]).toBe("ada@example.com,Busy@example.com,blind@example.com");
});

test("an email that never reached someone fails, and its replay goes to them alone", async () => {
  const codes = { "busy@example.com": 451 };
  const box = await mailbox((address) => codes[address]);
  const { write, tried, replay } = await start({ smtp: box.url }, { retries: "" });
  await write("ada@example.com", "busy@example.com");
  await expect.poll(tried).toEqual(["failed 1"]);
  codes["busy@example.com"] = 0;
  await replay();
  await expect.poll(tried).toEqual(["delivered 2"]);
  expect(reached(box)).toEqual(["ada@example.com", "busy@example.com"]);
});

test("a last refusal leaves an email delivered only if someone got it", async () => {
  let code = 451;
  const box = await mailbox((address) => (address.startsWith("busy") ? code : undefined));
  const { write, tried, clock } = await start({ smtp: box.url });
  await write("ada@example.com", "busy@example.com");
  await write("busy@example.com");
  await expect.poll(tried).toEqual(["pending 1", "pending 1"]);
  code = 550;
  clock.advance(HOUR);
  await expect.poll(tried).toEqual(["delivered 2", "failed 2"]);
  expect(reached(box)).toEqual(["ada@example.com"]);
});

test("what the operator can mend is tried again: a missing login, and a refusal to relay", async () => {
  const locked = await mailbox(undefined, { authOptional: false });
  const first = await start({ smtp: locked.url });
  await first.write("ada@example.com");
  await expect.poll(first.log).toMatchObject([{ status: "pending", reason: expect.stringContaining("530") }]);
  await first.stop();

  const closed = await mailbox(() => refusal(554, "5.7.1 Relay access denied"));
  const second = await start({ smtp: closed.url, db: first.db });
  second.clock.advance(HOUR);
  await expect.poll(second.tried).toEqual(["pending 2"]);
  await second.stop();

  const open = await mailbox();
  const third = await start({ smtp: open.url, db: first.db });
  third.clock.advance(3 * HOUR);
  await expect.poll(third.tried).toEqual(["delivered 3"]);
  expect(reached(open)).toEqual(["ada@example.com"]);
});

test.each([3, 1])(
  "a server that allows %i connections gets 100 emails at the first attempt",
  async (maxClients) => {
    let connections = 0;
    const onConnect = (_, done) => (connections++, done());
    const box = await mailbox(undefined, { maxClients, onConnect });
    const { write, tried } = await start({ smtp: box.url });
    await Promise.all(Array.from({ length: 100 }, (_, index) => write(`n${index}@example.com`)));
    await expect.poll(async () => (await tried()).includes("pending 0")).toBe(false);
    expect(await tried()).toEqual(Array(100).fill("delivered 1"));
    expect([box.messages.length, new Set(reached(box)).size]).toEqual([100, 100]);
    expect(connections).toBeLessThan(10);
  },
);

test("waiting for a connection does not use up an email's time", async () => {
  const onMailFrom = (_, __, done) => setTimeout(() => done(), 300);
  const box = await mailbox(undefined, { onMailFrom, maxClients: 1 });
  const { write, tried } = await start({ smtp: `${box.url}?maxConnections=1` }, { timeout: "2s" });
  await Promise.all(Array.from({ length: 8 }, () => write("ada@example.com")));
  await expect.poll(async () => (await tried()).includes("pending 0")).toBe(false);
  expect(await tried()).toEqual(Array(8).fill("delivered 1"));
});

test("a server that turns every connection away costs an attempt, and gets the email once it is back", async () => {
  let down = true;
  const box = await mailbox(undefined, { onConnect: (_, done) => done(down ? refusal(421) : undefined) });
  const { write, tried, clock } = await start({ smtp: box.url });
  await Promise.all(Array.from({ length: 4 }, () => write("ada@example.com")));
  await expect.poll(tried).toEqual(Array(4).fill("pending 1"));
  down = false;
  clock.advance(HOUR);
  await expect.poll(tried).toEqual(Array(4).fill("delivered 2"));
  expect(box.messages).toHaveLength(4);
});

test("a password goes without TLS only to loopback, or where the URL says so", async () => {
  const heard: string[] = [];
  const onAuth = ({ password }, _, done) => (heard.push(password), done(null, { user: "me" }));
  const box = await mailbox(undefined, { onAuth, allowInsecureAuth: true });
  async function send(login, host, query = "") {
    const { write, log } = await start({ smtp: `smtp://${login}${host}:${new URL(box.url).port}${query}` });
    await write("ada@example.com");
    await expect.poll(async () => (await log())[0].attempts.length).toBe(1);
    return (await log())[0];
  }
  // This spelling leads to the same listener, but is not one of loopback's.
  const elsewhere = "0.0.0.0";
  expect(await send("me:kept@", elsewhere)).toMatchObject({
    status: "pending",
    reason: expect.stringContaining("requireTLS=false"),
  });
  expect([heard, box.messages]).toEqual([[], []]);
  await send("me:local@", "127.0.0.1");
  await send("me:allowed@", elsewhere, "?requireTLS=false");
  await send("me:ignored@", elsewhere, "?ignoreTLS=true");
  await send("", elsewhere);
  expect([heard, box.messages.length]).toEqual([["local", "allowed", "ignored"], 4]);
});
