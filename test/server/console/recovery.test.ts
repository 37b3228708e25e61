import { expect, test } from "vitest";
import { useBrowser } from "../../support/browser.js";
import { sandboxConsole } from "../../support/console.js";
import { receiver } from "../../support/receiver.js";

const openConsole = useBrowser();

async function withOutage(webhooks, count) {
  const served = await sandboxConsole(`ninefold: 1
auth: none
resources: { note: { fields: { title: { type: string } } } }
events: { types: { note.made: note.create }, webhooks: { ${webhooks} } }
`);
  const outage = { status: 500, taken: [] as string[] };
  const hooks = await receiver(({ headers }) => {
    if (outage.status === 200) outage.taken.push(headers["webhook-id"]);
    return outage.status;
  });
  const hook = await served.wire.create("/webhooks", { url: hooks.url, events: ["*"] });
  await Promise.all(
    Array.from({ length: count }, (_, at) => served.wire.create("/notes", { title: `Note ${at}` })),
  );
  for (const [at, gap] of served.sandbox.service.model.events.webhooks.retries.entries()) {
    const tried = async () =>
      (await served.wire.all("/deliveries")).every(({ attempts }) => attempts.length > at);
    await expect.poll(tried, { interval: 10 }).toBe(true);
    await served.advance(`${gap}ms`);
  }
  const having = (status) => served.wire.all(`/deliveries?status=${status}`);
  await expect.poll(async () => (await having("failed")).length).toBe(count);
  return { ...served, outage, hook, having };
}

test("a disabled receiver is enabled and gets its 60 deliveries in one step, once, also from a stale page", async () => {
  const { url, wire, outage, hook, having } = await withOutage("retries: []", 60);
  outage.status = 410;
  await wire.post(`/deliveries/${(await having("failed"))[0].id}/replay`);
  await expect.poll(async () => (await wire.get(`/webhooks/${hook.id}`)).body.enabled).toBe(false);
  outage.status = 200;
  const { page, click, submit, notice, card, expectText } = await openConsole(url, "parked");
  await expectText(/This receiver was disabled\. The receiver answered 410[^]*60 deliveries[^]*Note \d+/);
  await page.getByRole("button", { name: "Retry", exact: true }).first().click();
  await expectText("Held back 1 delivery, as the receiver is disabled", notice);
  const stale = await openConsole(url, `records/$webhook/${hook.id}`);
  await stale.click("Enable it and send its 60 deliveries");

  await click("Enable it and send its 60 deliveries");
  await submit("Enable and send");
  await expectText("The receiver is enabled again. Queued 60 deliveries. 60 delivered.", notice);
  await expectText("No delivery is parked", card("Failed deliveries"));
  await stale.submit("Enable and send");
  await stale.expectText("Nothing was left to send", stale.notice);
  expect([outage.taken.length, new Set(outage.taken).size, await having("pending")]).toEqual([60, 60, []]);
});

test("after the default retries, Retry sends only what has failed, says what came of it, and keeps the focus", async () => {
  const { url, api, wire, outage, having } = await withOutage("", 12);
  const { page, click, submit, follow, notice, dialog, expectText } = await openConsole(url, "parked");
  const retry = page.getByRole("button", { name: "Retry", exact: true }).first();
  outage.status = 200;
  await retry.dblclick();
  await expectText("Queued 1 delivery. 1 delivered.", notice);
  await expectText("11 deliveries");
  expect(await page.locator(":focus").getAttribute("aria-label")).toBe("Failed deliveries");
  const [[sent], [given]] = [await having("delivered"), await having("failed")];
  await wire.post(`/deliveries/${given.id}/cancel`);
  for (const { id } of [sent, given])
    expect((await api.post("/deliveries/retry", { id })).body.deliveries).toEqual([]);
  await click("Retry all");
  await submit("Retry all");
  await expectText("Queued 10 deliveries. 10 delivered.", notice);
  expect([outage.taken.length, new Set(outage.taken).size]).toEqual([11, 11]);

  await page.goto(`${url}/_console#/deliveries?status=delivered`);
  await follow("note.made");
  await page.getByRole("button", { name: "Replay" }).dblclick();
  await expectText("will get it a second time", dialog);
  await dialog.getByRole("button", { name: "Replay" }).dblclick();
  await expectText("Queued 1 delivery. 1 delivered.", notice);
  expect(outage.taken).toHaveLength(12);
});

test("counts are read again on the way to a page, without waiting for a poll", async () => {
  const { url, wire, having } = await withOutage("retries: []", 1);
  const { page, open, card, expectText } = await openConsole(url, "clock");
  const note = page.getByRole("link", { name: "Parked work" }).locator("small");
  await expect.poll(() => note.getAttribute("data-note")).toBe("1");
  // A hidden page does not poll.
  await page.evaluate("Object.defineProperty(document, 'hidden', { value: true })");
  await wire.create("/notes", { title: "Another" });
  await expect.poll(async () => (await having("failed")).length).toBe(2);
  await open("Parked work");
  await expectText("2 deliveries", card("Failed deliveries"));
  await expect.poll(() => note.getAttribute("data-note")).toBe("2");
});
