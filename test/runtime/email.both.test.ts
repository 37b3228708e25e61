import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { mailbox } from "../support/mailbox.js";
import { serveOpen } from "../support/service.js";

const spec = (more = "") => `
resources:
  person: { fields: { email: { type: string } } }
  ticket:
    fields:
      owner: { type: ref, to: person, required: true }
      title: { type: string, required: true }
      watchers: { type: array, items: { type: string } }
events:
  types: { opened: ticket.create }
  emails:
    notice:
      on: opened
      when: =self.title != 'quiet'
      from: Desk <desk@example.com>
      to: =self.owner.email
      cc: =self.watchers
      replyTo: help@example.com
      subject: ["New: ", =self.title]
      text: ["You opened ", =self.title, "."]
      html: ["<b>", =self.title, "</b>"]
      retries: [1h]
      ${more}`;

async function start(options, more = "") {
  const served = await serveOpen(spec(more), options);
  const open = async (email, fields = {}) =>
    served.api.create("/tickets", {
      owner: (await served.api.create("/people", { email })).id,
      title: "Hi",
      ...fields,
    });
  const tried = async () =>
    (await served.api.all("/deliveries?sort=created_at")).map(
      ({ status, attempts }) => `${status} ${attempts.length}`,
    );
  return { ...served, open, tried };
}

test("an email reaches an SMTP server, and users' text stays text in it", async () => {
  const box = await mailbox();
  const { open, tried, api } = await start({ smtp: box.url }, "bcc: audit@example.com");
  await open("ada@example.com", { title: "quiet" });
  const title = '<a href="x">é</a>\r\nBcc: eve@example.com';
  await open("ada@example.com", { title, watchers: ["bob@example.com", "eve@example.com, mal@example.com"] });
  await expect.poll(tried).toEqual(["delivered 1"]);
  const [message] = box.messages;
  const [delivery] = await api.all("/deliveries");
  expect(message).toMatchObject({
    recipients: ["ada@example.com", "bob@example.com", "audit@example.com"],
    from: { name: "Desk", address: "desk@example.com" },
    replyTo: [{ address: "help@example.com" }],
    subject: 'New: <a href="x">é</a> Bcc: eve@example.com',
    messageId: `<${delivery.id}@example.com>`,
  });
  expect(message.bcc).toBeUndefined();
  expect(message.text).toContain('You opened <a href="x">é</a>');
  expect(message.html).toContain("<b>&#60;a href=&#34;x&#34;&#62;é&#60;/a&#62;");
  expect(delivery.attempts[0].error).toBe("left out: eve@example.com, mal@example.com");
});

test("a passing refusal is tried again; a lasting one, or a bad address, is parked; nobody means no email", async () => {
  const refusals = { "busy@example.com": 451, "gone@example.com": 550 };
  const box = await mailbox((address) => refusals[address]);
  const { open, tried, clock } = await start({ smtp: box.url });
  for (const address of ["busy@example.com", "gone@example.com", "nonsense", undefined]) await open(address);
  await expect.poll(tried).toEqual(["pending 1", "failed 1", "failed 0"]);
  refusals["busy@example.com"] = 0;
  clock.advance(3_600_000);
  await expect.poll(tried).toEqual(["delivered 2", "failed 1", "failed 0"]);
  expect(box.messages.map(({ recipients }) => recipients)).toEqual([["busy@example.com"]]);
});

test("a mail server that says nothing is cut off", async () => {
  let closed = 0;
  const server = createServer((socket) => socket.on("close", () => closed++).resume());
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  const { open, api } = await start(
    { smtp: `smtp://127.0.0.1:${(server.address() as any).port}` },
    "timeout: 1s",
  );
  await open("ada@example.com");
  await expect
    .poll(() => api.all("/deliveries"))
    .toMatchObject([{ status: "pending", reason: "no answer within 1000 ms" }]);
  await expect.poll(() => closed).toBe(1);
});

test("the service needs a mail server, or a function in its place", async () => {
  await expect(start({})).rejects.toThrow(/NINEFOLD_SMTP_URL/);
  await expect(start({ smtp: "http://me:hunter2@127.0.0.1" })).rejects.toThrow(
    /^The SMTP URL must look like(?!.*hunter2)/,
  );
  const caught: any[] = [];
  const { open } = await start({ sendEmail: (email) => void caught.push(email) });
  await open("ada@example.com");
  await expect
    .poll(() => caught)
    .toMatchObject([{ tenant: "default", to: ["ada@example.com"], subject: "New: Hi" }]);
});

test.each([
  ["smtps", { secure: true }],
  ["smtp", { disabledCommands: [] }],
])("%s logs in over TLS, and only to a server that it trusts", async (scheme, settings) => {
  const onAuth = ({ username, password }, _, done) => done(null, { user: `${username} ${password}` });
  const box = await mailbox(undefined, { ...settings, onAuth, logger: false });
  const smtp = box.url.replace("smtp://", `${scheme}://me:p%40ss@`);
  const strict = await start({ smtp });
  await strict.open("ada@example.com");
  await expect
    .poll(() => strict.api.all("/deliveries"))
    .toMatchObject([{ reason: expect.stringMatching(/certificate/) }]);
  const trusting = await start({ smtp: `${smtp}?tls.rejectUnauthorized=false` });
  await trusting.open("ada@example.com");
  await expect.poll(() => box.messages).toMatchObject([{ secure: true, user: "me p@ss" }]);
});
