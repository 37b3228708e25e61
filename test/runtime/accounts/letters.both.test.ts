import { expect, test } from "vitest";
import { desk, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";

test("a mail is tried again whatever webhooks do, and its new link has a new Message-ID", async () => {
  const tried: any[] = [];
  function sendEmail(mail) {
    if (tried.push(mail) === 1) throw new Error("The server is down.");
  }
  const parts = "events: { types: { ticket.made: ticket.create }, webhooks: { retries: [] } }";
  const { anyone } = await serveAccounts(desk({ parts }), { sendEmail });
  await succeed(anyone.post("/auth/signup", { email: "ann@example.com", password: PASSWORD }));
  await expect.poll(() => tried.length).toBe(2);
  expect(tried[1].id).not.toBe(tried[0].id);
  const token = /token=(\w+)/.exec(tried[1].text)![1];
  await succeed(anyone.post("/auth/verify", { token, password: PASSWORD }));
});
