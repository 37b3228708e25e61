import { join } from "node:path";
import twilio from "twilio";
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { example, examplePath, ROOT, scratch } from "../support/files.js";
import { ninefold, startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

const ACCOUNT = `AC${"0a".repeat(16)}`;
const SERVICE = `MG${"1b".repeat(16)}`;
const SMS = { to: "+15558675310", from: "+15017122661", body: "Ahoy & 1+1=2 ☕" };
const HOUR = 3_600_000;

function connect(url, token, account = ACCOUNT) {
  // A region or edge from the environment would rewrite the host.
  const sdk = twilio(account, token, { region: "", edge: "" });
  sdk.api.baseUrl = url;
  return sdk;
}

/** The service's clock stands still, so a message moves only when the test says so. */
async function start(spec = example("twilio")) {
  let now = Date.parse("2040-03-01T10:00:00Z");
  const clock = { now: () => now, ahead: () => [ACCOUNT], advance: (by) => void (now += by) };
  const served = await serve(spec, { clock });
  const { secret: token } = await served.service.keys.create({ tenant: ACCOUNT });
  return { ...served, token, sdk: connect(served.url, token) };
}

const scheduled = (at) => ({
  to: SMS.to,
  body: "Later",
  messagingServiceSid: SERVICE,
  scheduleType: "fixed" as const,
  sendAt: new Date(at),
});
const formOf = ({ body }) => Object.fromEntries(new URLSearchParams(body));
const statusesAt = (hook) => hook.requests.map((request) => formOf(request).MessageStatus).toSorted();

async function expectRefusal(call, status, code) {
  const error = await call.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(twilio.RestException);
  expect({ status: error.status, code: error.code }, error.message).toEqual({ status, code });
  expect(error.moreInfo).toBe(`https://www.twilio.com/docs/errors/${code}`);
}

test("an error that the spec does not name has a code made from its status", async () => {
  const { url, token, faults } = await start();
  const authorization = `Basic ${btoa(`${ACCOUNT}:${token}`)}`;
  const reply = await client(url, { authorization }).post(
    `/2010-04-01/Accounts/${ACCOUNT}/Messages.json`,
    {},
  );
  expect(reply.body).toMatchObject({
    status: 415,
    code: 20415,
    more_info: "https://www.twilio.com/docs/errors/20415",
  });
  expect(faults()).toEqual([]);
});

test("a message has the vendor's fields, and is delivered, redacted and deleted", async () => {
  const { sdk, clock, url, token, faults } = await start();
  const message = await sdk.messages.create(SMS);
  const path = `/2010-04-01/Accounts/${ACCOUNT}/Messages/${message.sid}`;
  expect(message.toJSON()).toMatchObject({
    ...SMS,
    sid: expect.stringMatching(/^SM[0-9a-f]{32}$/),
    accountSid: ACCOUNT,
    status: "queued",
    direction: "outbound-api",
    apiVersion: "2010-04-01",
    numSegments: "1",
    numMedia: "0",
    price: null,
    errorCode: null,
    dateSent: null,
    dateCreated: new Date("2040-03-01T10:00:00Z"),
    uri: `${path}.json`,
    subresourceUris: { media: `${path}/Media.json` },
  });

  clock.advance(HOUR);
  await expect.poll(async () => (await sdk.messages(message.sid).fetch()).status).toBe("delivered");
  const raw = await client(url).get(`${path}.json`, {
    authorization: `Basic ${btoa(`${ACCOUNT}:${token}`)}`,
  });
  expect(raw.body).toMatchObject({ date_sent: "Thu, 01 Mar 2040 10:00:02 +0000", price: "-0.00790" });
  expect(Object.keys(raw.body).filter((name) => /callback|key|path|send_at/.test(name))).toEqual([]);

  await expectRefusal(sdk.messages(message.sid).update({ body: "Rewritten" }), 400, 20001);
  expect(await sdk.messages(message.sid).update({ body: "" })).toMatchObject({
    body: "",
    status: "delivered",
  });
  expect(await sdk.messages(message.sid).remove()).toBe(true);
  await expectRefusal(sdk.messages(message.sid).fetch(), 404, 20404);
  expect(faults()).toEqual([]);
});

test("the input decides the prefix, the segments and the first state", async () => {
  const { sdk, clock } = await start();
  const mediaUrl = ["https://example.com/a.png", "https://example.com/b.png"];
  expect(await sdk.messages.create({ to: SMS.to, from: SMS.from, mediaUrl })).toMatchObject({
    sid: expect.stringMatching(/^MM[0-9a-f]{32}$/),
    numMedia: "2",
    body: "",
  });
  expect((await sdk.messages.create({ ...SMS, body: "x".repeat(307) })).numSegments).toBe("3");
  const pooled = await sdk.messages.create({ to: SMS.to, body: "Hi", messagingServiceSid: SERVICE });
  expect(pooled).toMatchObject({ status: "accepted", from: null, messagingServiceSid: SERVICE });
  expect((await sdk.messages.create(scheduled(clock.now() + HOUR))).status).toBe("scheduled");
});

test("only a scheduled message can be canceled", async () => {
  const { sdk, clock } = await start();
  const later = await sdk.messages.create(scheduled(clock.now() + HOUR));
  const queued = await sdk.messages.create(SMS);
  expect((await later.update({ status: "canceled" })).status).toBe("canceled");
  await expectRefusal(later.update({ status: "canceled" }), 400, 30409);
  await expectRefusal(queued.update({ status: "canceled" }), 400, 30409);
  await expectRefusal(queued.remove(), 409, 20009);

  clock.advance(2 * HOUR);
  await expect.poll(async () => (await queued.fetch()).status).toBe("delivered");
  expect(await later.fetch()).toMatchObject({ status: "canceled", dateSent: null });
});

test("each mistake has its numeric code, and stores nothing", async () => {
  const { sdk, url, token, clock, service } = await start();
  const create = (changes) => sdk.messages.create({ ...SMS, ...changes });
  await expectRefusal(create({ to: "nobody" }), 400, 21211);
  await expectRefusal(create({ from: "not a valid sender" }), 400, 21212);
  await expectRefusal(create({ from: undefined }), 400, 21603);
  await expectRefusal(create({ body: undefined }), 400, 21602);
  await expectRefusal(create({ body: "x".repeat(1601) }), 400, 21617);
  await expectRefusal(create({ statusCallback: "nowhere" }), 400, 21609);
  await expectRefusal(create({ sendAt: new Date(clock.now() + HOUR) }), 400, 35111);
  await expectRefusal(sdk.messages.create(scheduled(clock.now() - HOUR)), 400, 35114);
  await expectRefusal(connect(url, "wrong").messages.create(SMS), 401, 20003);

  const other = `AC${"f".repeat(32)}`;
  await expectRefusal(connect(url, token, other).messages.create(SMS), 401, 20003);
  await expectRefusal(sdk.api.v2010.accounts(other).messages.create(SMS), 404, 20404);
  expect(await sdk.messages.list()).toEqual([]);

  const { sid } = await sdk.messages.create(SMS);
  const { secret } = await service.keys.create({ tenant: other });
  await expectRefusal(connect(url, secret, other).messages(sid).fetch(), 404, 20404);
});

test("the pager keeps its filters over several pages", async () => {
  const { sdk, clock } = await start();
  const times: Date[] = [];
  for (let day = 0; day < 7; day++) {
    times.push(new Date(clock.now()));
    await sdk.messages.create({ ...SMS, body: `day ${day}` });
    await sdk.messages.create({ ...SMS, to: "+15550001111", body: "other" });
    clock.advance(24 * HOUR);
  }
  const bodies = async (filter) =>
    (await sdk.messages.list({ pageSize: 2, ...filter })).map(({ body }) => body);
  await expect
    .poll(() => bodies({ to: SMS.to, dateSentAfter: times[1], dateSentBefore: times[6] }))
    .toEqual(["day 5", "day 4", "day 3", "day 2", "day 1"]);
  expect(await bodies({ from: "+15550002222" })).toEqual([]);

  const first = await sdk.messages.page({ to: SMS.to, pageSize: 3 });
  const second: any = await first.nextPage();
  expect(second._payload).toMatchObject({
    page: 1,
    page_size: 3,
    start: 3,
    end: 5,
    next_page_uri: expect.stringMatching(/^\/2010-04-01\/.*To=%2B15558675310/),
  });
  expect((await second.previousPage()).instances.map(({ body }) => body)).toEqual([
    "day 6",
    "day 5",
    "day 4",
  ]);
});

test("each step after the first is a signed form that the vendor's verifier accepts", async () => {
  const { sdk, clock, token } = await start();
  const hook = await receiver();
  const statusCallback = `${hook.url}?order=7&note=a%20b`;
  await sdk.messages.create(SMS);
  const { sid } = await sdk.messages.create({ ...SMS, statusCallback });
  clock.advance(HOUR);
  await expect.poll(() => statusesAt(hook)).toEqual(["delivered", "sending", "sent"]);

  for (const request of hook.requests) {
    const form = formOf(request);
    const signature = request.headers["x-twilio-signature"];
    expect(request.url).toBe("/hook?order=7&note=a%20b");
    expect(request.headers["content-type"]).toMatch(/^application\/x-www-form-urlencoded/);
    expect(form).toEqual({
      MessageSid: sid,
      SmsSid: sid,
      MessageStatus: form.SmsStatus,
      SmsStatus: form.MessageStatus,
      AccountSid: ACCOUNT,
      From: SMS.from,
      To: SMS.to,
      ApiVersion: "2010-04-01",
    });
    expect(twilio.validateRequest(token, signature, statusCallback, form)).toBe(true);
    expect(twilio.validateRequest(token, signature, statusCallback, { ...form, To: "+15550001111" })).toBe(
      false,
    );
    expect(twilio.validateRequest(token, signature, hook.url, form)).toBe(false);
  }
});

test.each([
  ["+15558670003", "undelivered", 30003],
  ["+15558670008", "failed", 30008],
])("a message to %s ends %s", async (to, status, errorCode) => {
  const { sdk, clock } = await start();
  const hook = await receiver();
  const message = await sdk.messages.create({ ...SMS, to, statusCallback: hook.url });
  clock.advance(HOUR);
  await expect
    .poll(() => hook.requests.map(formOf).filter((form) => "ErrorCode" in form))
    .toMatchObject([{ MessageStatus: status, ErrorCode: String(errorCode) }]);
  expect(await message.fetch()).toMatchObject({ status, errorCode });
});

test("too many requests get 20429", async () => {
  const { sdk } = await start(example("twilio").replace("requests: 100, per: 1s", "requests: 1, per: 1h"));
  await sdk.messages.create(SMS);
  await expectRefusal(sdk.messages.create(SMS), 429, 20429);
});

test("a scheduled message outlives a killed server", async () => {
  const db = join(scratch(), "twilio.db");
  const spec = examplePath("twilio");
  const seed = join(ROOT, "examples/twilio/seed.yaml");
  const [account, token] = ["ACexample", "example-auth-token"];
  const first = await startServer([
    "serve",
    spec,
    "--db",
    db,
    "--seed",
    seed,
    "--allow-webhook-net",
    "127.0.0.0/8",
  ]);
  const hook = await receiver();
  const message = { ...scheduled(Date.now() + HOUR), statusCallback: hook.url };
  const { sid, status } = await connect(first.url, token, account).messages.create(message);
  await first.stop("SIGKILL");
  expect({ status, callbacks: hook.requests }).toEqual({ status: "scheduled", callbacks: [] });

  const clock = { now: () => Date.now() + 2 * HOUR, ahead: () => [account] };
  const second = await serve(example("twilio"), { db, clock });
  await expect.poll(() => statusesAt(hook)).toEqual(["delivered", "queued", "sending", "sent"]);
  for (const request of hook.requests) {
    const signature = request.headers["x-twilio-signature"];
    expect(twilio.validateRequest(token, signature, hook.url, formOf(request))).toBe(true);
  }
  const sdk = connect(second.url, token, account);
  expect(await sdk.messages(sid).fetch()).toMatchObject({ status: "delivered", from: "+15005550006" });

  const read = await ninefold([
    "run",
    spec,
    "message.read",
    "--db",
    db,
    "--tenant",
    account,
    "--id",
    sid.slice(2),
  ]);
  expect(read.code, read.stderr).toBe(0);
  expect((await sdk.messages(sid).fetch()).status).toBe("read");
});
