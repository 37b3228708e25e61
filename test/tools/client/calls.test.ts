import { describe, expect, test } from "vitest";
import { example } from "../../support/files.js";
import { receiver } from "../../support/receiver.js";
import { collect, generate, serveWithClient } from "./support.js";

const NOTES = `ninefold: 1
auth: none
resources:
  note: { fields: { n: { type: integer, filter: true }, tags: { type: array, items: { type: string } } } }
`;

/** A `fetch` whose first reply is lost on the way back. */
function losingFirst() {
  const keys: unknown[] = [];
  const lossy = async (request) => {
    keys.push(request.headers.get("idempotency-key"));
    const reply = await fetch(request);
    if (keys.length === 1) throw new Error("connection reset");
    return reply;
  };
  return { keys, fetch: lossy };
}

describe("iterators", () => {
  test.each([
    ["a cursor", "{}", "{}"],
    [
      "a cursor that is empty at the end",
      "{}",
      `{ body: { a: { b: =items }, c: "=page.?next_cursor.orValue('')" } }`,
    ],
    ["a URL", "{ cursor: { carriesQuery: true } }", "{ body: { notes: =items, next: =page.next } }"],
    ["ids", "{ by: id }", "{ body: { data: =items, more: =page.has_more } }"],
    ["offsets", "{ by: offset }", "{ body: =items }"],
    ["page numbers", "{ by: page, page: { first: 0 } }", "{ body: =items }"],
    [
      "a Link header",
      "{ by: page, links: { relations: [prev, next] } }",
      "{ body: =items, headers: { Link: =page.link } }",
    ],
  ])("follow %s, and keep the filter", async (_, list, reply) => {
    const { connect } = await serveWithClient(
      `${NOTES}endpoints: { list: ${list}, replies: { list: ${reply} } }`,
    );
    const { note } = connect();
    for (let n = 0; n < 7; n++) await note.create({ body: { n } });
    const notes = await collect(note.list.items({ query: { limit: 2, "n[gte]": 2 } }));
    expect(notes.map(({ n }) => n)).toEqual([6, 5, 4, 3, 2]);
  });

  test("are left out, with the reason, where a reply leads nowhere", async () => {
    const { gaps, source } = await generate(`${NOTES}endpoints: { replies: { list: { body: =items } } }`);
    expect(gaps).toEqual([
      "There are no iterators for GET /notes: its reply does not say where the next page starts.",
    ]);
    expect(source).toContain('"GET /notes": Call<');
  });
});

describe("retries", () => {
  test.each(["{}", "{ header: false, field: once }", "{ header: false, query: once }"])(
    "reuse the key, with idempotency %s",
    async (idempotency) => {
      const { connect } = await serveWithClient(`${NOTES}limits: { idempotency: ${idempotency} }`);
      const { keys, fetch } = losingFirst();
      const { note } = connect({ fetch });
      const first = await note.create({ body: { n: 1 } });
      expect(keys).toEqual([keys[0], keys[0]]);
      const second = await note.create({ body: { n: 1 } });
      expect((await note.list()).data).toEqual([second, first]);
    },
  );

  test("never repeat a write without a key, but do repeat a read", async () => {
    const { connect, sdk } = await serveWithClient(`${NOTES}limits: { idempotency: false }`);
    const [write, read] = [losingFirst(), losingFirst()];
    await expect(connect(write).note.create({ body: { n: 1 } })).rejects.toBeInstanceOf(sdk.ConnectionError);
    expect((await connect(read).note.list()).data).toHaveLength(1);
    expect([write.keys.length, read.keys.length]).toEqual([1, 2]);
    await expect(connect().note.create({ idempotencyKey: "k" })).rejects.toThrow("takes no idempotency key");
  });

  test("do not report a write as refused when an earlier attempt may have made it", async () => {
    const { connect, sdk } = await serveWithClient(
      `${NOTES}limits: { rate: { few: { requests: 1, per: 1h } } }`,
    );
    const { keys, fetch } = losingFirst();
    const failure = await connect({ fetch })
      .note.create()
      .catch((error) => error);
    expect(failure).toBeInstanceOf(sdk.ConnectionError);
    expect(keys).toEqual([failure.idempotencyKey, failure.idempotencyKey]);
  });

  test("wait for Retry-After, give up if it is too far off, and stop at the limit", async () => {
    const { connect } = await serveWithClient(NOTES);
    const times: number[] = [];
    let wait = "1";
    const busy = await receiver(
      (_, response) => (times.push(Date.now()), response.setHeader("retry-after", wait), 429),
    );
    const { note } = connect({ baseUrl: busy.url, retries: 1 });
    const failure = await note.create().catch((error) => error);
    expect(failure).toMatchObject({ status: 429, code: undefined });
    expect(busy.requests.map(({ headers }) => headers["idempotency-key"])).toEqual([
      failure.idempotencyKey,
      failure.idempotencyKey,
    ]);
    expect(times[1] - times[0]).toBeGreaterThan(950);
    wait = "3600";
    await expect(note.create()).rejects.toMatchObject({ status: 429 });
    expect(times).toHaveLength(3);
  });
});

describe("calls", () => {
  test("speak the version that they were generated for", async () => {
    const { connect } = await serveWithClient(example("orders"), "2026-06-01");
    const api = connect();
    const customer = await api.customer.create({ body: { email: "ada@example.com" } });
    const { id } = await api.order.create({ body: { customer: customer.id, total: 5 } });
    const { data, response } = await api["POST /v1/orders/{id}/cancel"].withResponse({
      path: { id },
      query: { expand: [] },
    });
    expect([response.status, data]).toMatchObject([200, { total: 5, status: "cancelled" }]);
    await expect(api.order.get({ path: { id: ".." } })).rejects.toThrow("path.id");
  });

  test("send forms and Basic credentials, and find an error behind a 200", async () => {
    const { connect, sdk } = await serveWithClient(`${NOTES.replace("auth: none", "")}
auth: { schemes: { key: { type: apiKey, basic: { user: key } } }, allow: { "*": true } }
endpoints: { request: { formats: form } }
errors: { body: { ok: false, error: { why: =error.code } }, cases: [{ status: 200 }] }`);
    const { note } = connect();
    expect(await note.create({ body: { n: 1, tags: ["a,b", "c&d"] } })).toMatchObject({
      n: 1,
      tags: ["a,b", "c&d"],
    });
    const failure = await note.get({ path: { id: "a/b" } }).catch((error) => error);
    expect(failure).toBeInstanceOf(sdk.ApiError);
    expect(failure).toMatchObject({ status: 200, code: "not_found" });
  });

  test("follow the event stream, and resume it when it ends", async () => {
    const { connect } = await serveWithClient(`${NOTES}events: { types: { note.created: note.create } }`);
    const cuts: AbortController[] = [];
    const api = connect({
      fetch: (request) => fetch(request, { signal: cuts[cuts.push(new AbortController()) - 1].signal }),
    });
    const { note } = connect();
    await note.create({ body: { n: 1 } });
    const events = api.event.stream({ query: { last_event_id: "0" } });
    expect((await events.next()).value.data.n).toBe(1);
    cuts[0].abort();
    await note.create({ body: { n: 2 } });
    expect((await events.next()).value.data.n).toBe(2);
    expect(cuts).toHaveLength(2);
    await events.return();
  });
});

describe("verifyWebhook", () => {
  const withWebhooks = (webhooks) =>
    `${NOTES}events: { types: { note.created: note.create }, webhooks: ${JSON.stringify(webhooks)} }`;
  const recipe = (text, header, more = {}) => ({
    signature: { text, ...more },
    headers: { "X-Sig": header },
  });

  test.each([
    ["the default", {}, true],
    ["a body of its own", { body: { type: "=event.type", all: "=events" } }, true],
    [
      "time and body",
      recipe(
        "=string(int(sent_at)) + '.' + body",
        "='t=' + string(int(sent_at)) + signatures.map(s, ',v1=' + s).join('')",
      ),
      true,
    ],
    [
      "an id from the body",
      recipe("=event.id + body", "='sha512=' + signature", { hash: "sha512", encoding: "base64url" }),
      false,
    ],
    [
      "a URL and a form",
      {
        format: "form",
        ...recipe("=url + form.map(p, p.name + p.value).join('')", "=signature", {
          hash: "sha1",
          encoding: "base64",
        }),
      },
      false,
    ],
  ])("checks a signature of %s", async (_, webhooks, timed) => {
    const { connect, sdk } = await serveWithClient(withWebhooks(webhooks));
    const [api, hook] = [connect(), await receiver()];
    const { secret } = await api.webhook.create({ body: { url: hook.url, events: ["*"] } });
    await api.note.create({ body: { n: 1, tags: ["é", "genuine"] } });
    await expect.poll(() => hook.requests.length).toBe(1);
    const webhook = { ...hook.requests[0], url: hook.url };
    const outcome = (change, key = secret, options = {}) =>
      sdk.verifyWebhook({ ...webhook, ...change }, key, options).then(
        (event) => event.type ?? event.get("type"),
        (error) => error.name,
      );
    expect(await outcome({})).toBe("note.created");
    expect(
      await outcome({ body: Buffer.from(webhook.body), headers: new Headers(webhook.headers) }, [
        "whsec_b2xk",
        secret,
      ]),
    ).toBe("note.created");
    expect(await outcome({ body: webhook.body.replace("genuine", "altered") })).toBe("WebhookError");
    expect(await outcome({ headers: {} })).toBe("WebhookError");
    expect(await outcome({}, "whsec_b3RoZXI=")).toBe("WebhookError");
    expect(await outcome({}, "")).toBe("TypeError");
    expect(await outcome({}, secret, { now: Date.now() + 301_000 })).toBe(
      timed ? "WebhookError" : "note.created",
    );
  });

  test.each([
    [{ signature: "none", headers: {} }, "webhooks are not signed"],
    [recipe("=event.id", "=signature"), "does not cover the body"],
    [recipe("=string(int(sent_at)) + body", "=signature"), "covers int(sent_at), which cannot be read back"],
  ])("is left out, with the reason, for %j", async (webhooks, reason) => {
    const { gaps, source } = await generate(withWebhooks(webhooks));
    expect(gaps).toEqual([expect.stringContaining(reason)]);
    expect(source).not.toContain("function verifyWebhook");
  });
});
