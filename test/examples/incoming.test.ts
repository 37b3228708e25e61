// The webhooks of each vendor example, received by the spec that the manual gives for them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { sign } from "@octokit/webhooks-methods";
import Stripe from "stripe";
import twilio from "twilio";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../src/index.js";
import { client } from "../support/client.js";
import { example, ROOT } from "../support/files.js";
import { serve } from "../support/service.js";
import { SECRET, signed } from "../support/signed.js";

const SPEC = readFileSync(join(ROOT, "docs/reference/senders.yaml"), "utf8");
const VARIABLES = [
  "STRIPE_WEBHOOK_SECRET",
  "GITHUB_WEBHOOK_SECRET",
  "OPENAI_WEBHOOK_SECRET",
  "TWILIO_AUTH_TOKEN",
];
const FORM = { "content-type": "application/x-www-form-urlencoded" };
const ACCOUNT = `AC${"0a".repeat(16)}`;

/** Its address is known before its secret is, as a sender gives the one for the other. */
async function receive(vendor) {
  const taken: { headers: any; body: string; status: number }[] = [];
  let service;
  const server = await listen(async (request) => {
    const reply = await service.handle(request);
    const { host: _, connection: __, "content-length": ___, ...headers } = request.headers;
    taken.push({ headers, body: String(await request.readBody(1e6)), status: reply.status });
    return reply;
  });
  onTestFinished(() => server.close());
  const url = `${server.url}/hooks/${vendor}`;
  return {
    url,
    taken,
    start: async (secret) => {
      ({ service } = await serve(SPEC, { env: Object.fromEntries(VARIABLES.map((name) => [name, secret])) }));
    },
    post: async (body, headers) => (await client(url).post("", body, headers)).status,
    notes: () => service.run({ tenant: "default", operation: "note.list" }),
  };
}

/** Each has its example send one message, and gives the headers that the vendor's own library makes for a body. */
const SENDERS = {
  async stripe({ api }, hook) {
    const form = new URLSearchParams({ url: hook.url, "enabled_events[0]": "customer.created" });
    const { secret } = (await api.post("/v1/webhook_endpoints", form.toString(), FORM)).body;
    await hook.start(secret);
    await api.post("/v1/customers", "name=Zo%C3%AB", FORM);
    return (payload) => ({
      "stripe-signature": Stripe.webhooks.generateTestHeaderString({ payload, secret }),
    });
  },
  async github({ as }, hook) {
    const api = await as({ subject: "mona", claims: { id: 1 } });
    await hook.start(SECRET);
    await api.create("/user/repos", { name: "hello" });
    await api.create("/repos/mona/hello/hooks", {
      events: ["issues"],
      config: { url: hook.url, content_type: "json", secret: SECRET },
    });
    await api.create("/repos/mona/hello/issues", { title: "Zoë" });
    return async (body) => ({
      "x-hub-signature-256": await sign(SECRET, body),
      "x-github-delivery": "other",
    });
  },
  async openai({ api, clock }, hook) {
    const { secret } = (await api.post("/dashboard/webhooks", { url: hook.url, events: ["batch.completed"] }))
      .body;
    await hook.start(secret);
    await api.post("/v1/batches", {
      input_file_id: "file-abc123",
      endpoint: "/v1/embeddings",
      completion_window: "24h",
    });
    clock.advance(3_600_000);
    return (body) => signed("other", body, { secret });
  },
  async twilio({ service, anonymous }, hook) {
    const { secret } = await service.keys.create({ tenant: ACCOUNT });
    await hook.start(secret);
    const api = anonymous.with({ ...FORM, authorization: `Basic ${btoa(`${ACCOUNT}:${secret}`)}` });
    const path = `/2010-04-01/Accounts/${ACCOUNT}/Messages`;
    const form = new URLSearchParams({
      To: "+15558675310",
      Body: "Later",
      MessagingServiceSid: `MG${"1b".repeat(16)}`,
      ScheduleType: "fixed",
      SendAt: new Date(Date.now() + 3_600_000).toISOString(),
      StatusCallback: hook.url,
    });
    const { sid } = await api.create(`${path}.json`, form.toString());
    await api.post(`${path}/${sid}.json`, "Status=canceled");
    const signatureOf = (body) =>
      twilio.getExpectedTwilioSignature(secret, hook.url, Object.fromEntries(new URLSearchParams(body)));
    return (body) => ({ ...FORM, "x-twilio-signature": signatureOf(body) });
  },
};

test.each(Object.keys(SENDERS))(
  "what %s signs is verified on the way in, and takes effect once",
  async (vendor) => {
    const hook = await receive(vendor);
    const headersFor = await SENDERS[vendor](await serve(example(vendor)), hook);
    await expect.poll(() => hook.taken).toMatchObject([{ status: 201 }]);
    const [{ body, headers }] = hook.taken;
    expect(await hook.post(body, headers)).toBe(204);
    expect(await hook.post(body.replace(/\d/, "$&0"), headers)).toBe(401);
    const other = vendor === "twilio" ? "b=1+%2B+1&B=%E2%98%95&a=" : '{"id":"other","text":"☕"}';
    expect(await hook.post(other, await headersFor(other))).toBe(201);
    expect(
      await hook.post('{"any":1}', { ...(await headersFor("=")), "content-type": "application/json" }),
    ).toBe(401);
    expect(await hook.notes()).toHaveLength(2);
  },
);
