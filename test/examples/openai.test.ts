import OpenAI, { toFile } from "openai";
import { Webhook, WebhookVerificationError } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { example } from "../support/files.js";
import { receiver } from "../support/receiver.js";
import { justNow, refused } from "../support/sdk.js";
import { serve } from "../support/service.js";
import { bytesOf } from "../support/uploads.js";

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;

async function start(options = {}, spec = example("openai")) {
  const served = await serve(spec, options);
  onTestFinished(() => expect(served.faults()).toEqual([]));
  const sent: string[] = [];
  const connect = (apiKey, settings = {}) =>
    new OpenAI({
      apiKey,
      baseURL: `${served.url}/v1`,
      fetch: (url, init) => (sent.push(new Request(url).url), fetch(url, init)),
      ...settings,
    });
  const newKey = async (request = {}) =>
    (await served.service.keys.create({ tenant: "acme", ...request })).secret;
  const key = await newKey();
  const openai = connect(key);
  const submit = (fields = {}, settings = {}) =>
    openai.batches.create(
      { input_file_id: "file-abc123", endpoint: "/v1/embeddings", completion_window: "24h", ...fields },
      settings,
    );
  async function reaches({ id }, status) {
    await expect.poll(async () => (await openai.batches.retrieve(id)).status).toBe(status);
    return openai.batches.retrieve(id);
  }
  async function subscribe(events = ["*"]) {
    const hook = await receiver();
    const { status, body } = await served.api.post("/dashboard/webhooks", { url: hook.url, events });
    expect(status).toBe(200);
    return { ...hook, secret: body.secret };
  }
  return { ...served, openai, key, sent, connect, newKey, submit, reaches, subscribe };
}

const FILE_ID = expect.stringMatching(/^file-[A-Za-z0-9]{22}$/);

test("a file from the SDK is listed, gives its bytes back, and is deleted", async () => {
  const { openai, connect, newKey } = await start();
  const bytes = bytesOf(2_000_000);
  const upload = async (purpose, files = openai.files) =>
    files.create({ file: await toFile(bytes, "bär.jsonl"), purpose });
  const file = await upload("batch");
  expect(file).toEqual({
    id: FILE_ID,
    object: "file",
    bytes: bytes.length,
    created_at: justNow,
    filename: "bär.jsonl",
    purpose: "batch",
    status: "processed",
  });
  expect(await openai.files.waitForProcessing(file.id)).toEqual(file);
  expect(bytes.equals(Buffer.from(await (await openai.files.content(file.id)).arrayBuffer()))).toBe(true);

  const other = await upload("vision");
  expect((await openai.files.list()).data).toEqual([other, file]);
  expect((await openai.files.list({ order: "asc", limit: 1 })).data).toEqual([file]);
  expect((await openai.files.list({ purpose: "vision" })).data).toEqual([other]);
  await refused(upload("fun"), OpenAI.BadRequestError, { code: "invalid_value", param: "purpose" });
  const reader = connect(await newKey({ claims: { access: "read_only" } }));
  await refused(upload("batch", reader.files), OpenAI.PermissionDeniedError, { status: 403 });

  expect(await openai.files.delete(file.id)).toEqual({ id: file.id, object: "file", deleted: true });
  await refused(openai.files.content(file.id), OpenAI.NotFoundError, { status: 404 });
});

test("a batch has every field with its type, and runs to completion by itself", async () => {
  const { submit, reaches, clock } = await start();
  const { data: batch, response, request_id } = await submit({ metadata: { run: "7" } }).withResponse();
  expect(batch).toEqual({
    id: expect.stringMatching(/^batch_[0-9a-f]{32}$/),
    object: "batch",
    status: "validating",
    input_file_id: "file-abc123",
    endpoint: "/v1/embeddings",
    completion_window: "24h",
    metadata: { run: "7" },
    request_counts: { total: 0, completed: 0, failed: 0 },
    created_at: justNow,
    expires_at: batch.created_at + DAY / 1000,
    errors: null,
    output_file_id: null,
    error_file_id: null,
    in_progress_at: null,
    finalizing_at: null,
    completed_at: null,
    failed_at: null,
    expired_at: null,
    cancelling_at: null,
    cancelled_at: null,
  });
  expect(response.status).toBe(200);
  expect(request_id).toMatch(/^req_/);
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "x-ratelimit-limit-requests": "10000",
    "x-ratelimit-remaining-requests": "9999",
    "x-ratelimit-reset-requests": "1m0s",
  });

  clock.advance(MINUTE);
  expect((await reaches(batch, "in_progress")).request_counts).toEqual({ total: 3, completed: 0, failed: 0 });
  clock.advance(5 * MINUTE);
  expect((await reaches(batch, "finalizing")).output_file_id).toBeNull();
  clock.advance(MINUTE);
  expect(await reaches(batch, "completed")).toEqual({
    ...batch,
    status: "completed",
    request_counts: { total: 3, completed: 3, failed: 0 },
    output_file_id: FILE_ID,
    in_progress_at: batch.created_at + 60,
    finalizing_at: batch.created_at + 360,
    completed_at: batch.created_at + 420,
  });
});

test("cancel may be repeated, and a batch that has ended refuses it without a retry", async () => {
  const { openai, submit, reaches, clock, sent } = await start();
  const batch = await submit();
  const cancelling = await openai.batches.cancel(batch.id);
  expect(cancelling).toEqual({ ...batch, status: "cancelling", cancelling_at: justNow });
  expect(await openai.batches.cancel(batch.id)).toEqual(cancelling);
  clock.advance(MINUTE);
  const cancelled = await reaches(batch, "cancelled");
  expect(cancelled).toMatchObject({ cancelled_at: cancelling.cancelling_at! + 60, in_progress_at: null });

  sent.length = 0;
  await refused(openai.batches.cancel(batch.id), OpenAI.ConflictError, {
    status: 409,
    type: "invalid_request_error",
    message: "409 Cannot cancel a batch with the status cancelled.",
  });
  expect(sent).toHaveLength(1);
  expect(await openai.batches.retrieve(batch.id)).toEqual(cancelled);
});

test("the pager walks a filtered list over several pages", async () => {
  const { openai, submit, sent } = await start();
  expect(await openai.get("/batches")).toEqual({
    object: "list",
    data: [],
    first_id: null,
    last_id: null,
    has_more: false,
  });
  const cancelled: string[] = [];
  for (let index = 0; index < 11; index++) {
    await submit();
    cancelled.unshift((await openai.batches.cancel((await submit()).id)).id);
  }
  sent.length = 0;
  const walked: string[] = [];
  const query = { limit: 4, status: "cancelling" };
  for await (const { id } of openai.batches.list(query)) walked.push(id);
  expect(walked).toEqual(cancelled);
  expect(sent).toHaveLength(3);

  const page: any = await openai.get("/batches");
  expect(page.data).toHaveLength(20);
  expect(page).toMatchObject({ first_id: cancelled[0], last_id: page.data[19].id, has_more: true });
});

test("an idempotency key means nothing", async () => {
  const { submit } = await start();
  const settings = { headers: { "Idempotency-Key": "same" } };
  expect((await submit({}, settings)).id).not.toBe((await submit({}, settings)).id);
});

test("each kind of failure has its class, code and parameter", async () => {
  const { openai, connect, newKey, submit } = await start();
  const invalid = (call, code, param) =>
    refused(call, OpenAI.BadRequestError, { status: 400, type: "invalid_request_error", code, param });
  await invalid(submit({ input_file_id: undefined }), "missing_required_parameter", "input_file_id");
  await invalid(submit({ endpoint: "/v1/other" }), "invalid_value", "endpoint");
  await invalid(submit({ completion_window: 24 }), "invalid_type", "completion_window");
  await invalid(submit({ colour: "red" }), "unknown_parameter", "colour");
  await invalid(submit({ metadata: { a: "x".repeat(513) } }), "string_above_max_length", "metadata[a]");
  await refused(submit({ metadata: { ["k".repeat(65)]: "v" } }), OpenAI.BadRequestError, { status: 400 });
  await invalid(openai.batches.list({ limit: 101 }), "invalid_value", "limit");
  expect((await openai.batches.list()).data).toEqual([]);

  const { id } = await submit();
  await refused(connect(await newKey({ tenant: "other" })).batches.retrieve(id), OpenAI.NotFoundError, {
    status: 404,
    requestID: expect.stringMatching(/^req_/),
  });
  await refused(connect("sk-wrong").batches.list(), OpenAI.AuthenticationError, {
    status: 401,
    code: "invalid_api_key",
    param: null,
  });
  const reader = connect(await newKey({ claims: { access: "read_only" } }));
  await refused(reader.batches.cancel(id), OpenAI.PermissionDeniedError, { status: 403 });
  expect((await reader.batches.retrieve(id)).status).toBe("validating");
});

test("the rate limit gives the SDK's class, and says how long to wait", async () => {
  const { connect, key } = await start(
    {},
    example("openai").replace("requests: 10000, per: 1m", "requests: 1, per: 1h"),
  );
  const { batches } = connect(key, { maxRetries: 0 });
  await batches.list();
  const { headers } = await refused(batches.list(), OpenAI.RateLimitError, {
    status: 429,
    code: "rate_limit_exceeded",
  });
  expect(Number(headers.get("retry-after"))).toBeGreaterThan(3000);
  expect(headers.get("x-ratelimit-remaining-requests")).toBe("0");
});

test("both verifiers accept a delivery and refuse a tampered one", async () => {
  const { openai, submit, subscribe, clock } = await start();
  const { requests, secret } = await subscribe(["batch.completed"]);
  const batch = await submit();
  // Further than the verifiers' tolerance: signatures keep to the real clock.
  clock.advance(60 * MINUTE);
  await expect.poll(() => requests).toHaveLength(1);
  const [{ headers, body }] = requests;
  const event = await openai.webhooks.unwrap(body, headers, secret);
  expect(event).toEqual({
    id: expect.stringMatching(/^evt_[0-9a-f]{32}$/),
    object: "event",
    type: "batch.completed",
    created_at: batch.created_at + 420,
    data: { id: batch.id },
  });
  expect(headers).toMatchObject({
    "webhook-id": event.id,
    "webhook-timestamp": expect.stringMatching(/^\d{10}$/),
    "webhook-signature": expect.stringMatching(/^v1,[A-Za-z0-9+/]{43}=$/),
  });
  expect(new Webhook(secret).verify(body, headers)).toEqual(event);

  const tampered = body.replace("completed", "cancelled");
  await refused(openai.webhooks.unwrap(tampered, headers, secret), OpenAI.InvalidWebhookSignatureError, {});
  expect(() => new Webhook(secret).verify(tampered, headers)).toThrow(WebhookVerificationError);
});

test("timers that are pending at a restart lead to each ending, with one event apiece", async () => {
  const before = await start();
  const hook = await before.subscribe();
  const [partial, invalid, stalled, unwanted] = await Promise.all(
    ["partial", "invalid", "stalled", "other"].map((name) =>
      before.submit({ input_file_id: `file-${name}` }),
    ),
  );
  await before.openai.batches.cancel(unwanted.id);
  await before.stop();
  expect(hook.requests).toEqual([]);

  before.clock.advance(DAY - 10 * MINUTE);
  const { reaches, clock } = await start({ db: before.db, clock: before.clock });
  expect(await reaches(partial, "completed")).toMatchObject({
    request_counts: { total: 3, completed: 2, failed: 1 },
    completed_at: partial.created_at + 420,
    output_file_id: FILE_ID,
    error_file_id: FILE_ID,
  });
  expect(await reaches(invalid, "failed")).toMatchObject({
    failed_at: invalid.created_at + 60,
    in_progress_at: null,
    errors: { object: "list", data: [{ code: "invalid_json_line", line: 1, param: null }] },
  });
  await reaches(stalled, "in_progress");
  clock.advance(10 * MINUTE);
  expect(await reaches(stalled, "expired")).toMatchObject({
    expired_at: stalled.expires_at,
    output_file_id: null,
  });
  await expect
    .poll(() =>
      hook
        .events()
        .map(({ type, data }) => `${type} ${data.id}`)
        .toSorted(),
    )
    .toEqual([
      `batch.cancelled ${unwanted.id}`,
      `batch.completed ${partial.id}`,
      `batch.expired ${stalled.id}`,
      `batch.failed ${invalid.id}`,
    ]);
});
