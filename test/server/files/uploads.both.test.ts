import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../../src/index.js";
import { client, expectError, expectViolations } from "../../support/client.js";
import { bytesOf, DESK, fileOf, formOf, serveFiles, shownAs } from "../../support/uploads.js";

const [ONE, TWO, THREE] = [bytesOf(5000, 1), bytesOf(7000, 2), bytesOf(10, 3)];
const OPEN =
  "ninefold: 1\nauth: none\nresources: { doc: { fields: { title: { type: string }, body: { type: file } } } }\n";

/** Sends a request's head, and leaves its body to the test. */
function begin(url, method, path, headers = {}) {
  const sending = request(url + path, { method, headers }).on("error", () => undefined);
  sending.flushHeaders();
  onTestFinished(() => void sending.destroy());
  const status = once(sending, "response").then(([reply]) => reply.resume().statusCode, String);
  return { sending, status };
}

const causeOf = (reply) => `${reply.status} ${reply.body.errors[0].pointer} ${reply.body.errors[0].code}`;

test("a form creates a record with its files, and each reads back", async () => {
  const { api, stored, faults } = await serveFiles(DESK);
  const large = bytesOf(3_000_000);
  const attachments = [fileOf(ONE, 'ü "q".txt', "text/plain"), fileOf(Buffer.alloc(0), "empty", "")];
  const ticket = await api.create("/tickets", formOf({ photo: fileOf(large), title: "Grüße", attachments }));
  expect(ticket).toMatchObject({ title: "Grüße", label: "a.png 3000000", photo: shownAs(large) });
  expect(ticket.attachments).toEqual([
    shownAs(ONE, 'ü "q".txt', "text/plain"),
    shownAs(Buffer.alloc(0), "empty", "application/octet-stream"),
  ]);
  expect((await api.get(`/tickets/${ticket.id}/photo`)).bytes.equals(large)).toBe(true);
  expect((await api.get(`/tickets/${ticket.id}/attachments/0`)).bytes).toEqual(ONE);
  expect(await api.get(`/tickets/${ticket.id}/attachments/1`)).toMatchObject({ status: 200, text: "" });
  for (const index of ["2", "-1", "x", "length"])
    expectError(await api.get(`/tickets/${ticket.id}/attachments/${index}`), 404, "not_found");
  expect([stored().length, faults()]).toEqual([3, []]);
});

test("a raw body replaces a file or joins an array, and what nothing points to is removed", async () => {
  const { api, stored } = await serveFiles(DESK);
  const { id } = await api.create(
    "/tickets",
    formOf({ title: "kept", photo: fileOf(ONE), attachments: fileOf(ONE) }),
  );
  const named = { "content-disposition": "attachment; filename*=UTF-8''..%2F..%2Fb%C3%A4r%00%E2%80%AE.gif" };
  const put = await api.put(`/tickets/${id}/photo`, fileOf(TWO, "", "IMAGE/GIF; x=1"), named);
  expect(put.body).toMatchObject({ title: "kept", photo: shownAs(TWO, "bär.gif", "image/gif") });
  const added = await api.post(`/tickets/${id}/attachments`, fileOf(THREE));
  expect(added.body.attachments).toEqual([shownAs(ONE), shownAs(THREE, "attachments")]);
  await expect.poll(stored).toHaveLength(3);
  expectError(
    await api.put(`/tickets/${id}/photo`, formOf({ photo: fileOf(ONE) })),
    415,
    "unsupported_media_type",
  );
  expectError(
    await api.put(`/tickets/${id}/photo`, fileOf(ONE), { "content-range": "bytes 0-1/2" }),
    400,
    "malformed_request",
  );
  await api.patch(`/tickets/${id}`, { photo: null });
  expectError(await api.get(`/tickets/${id}/photo`), 404, "not_found");
  await api.delete(`/tickets/${id}`);
  await expect.poll(stored).toEqual([]);
});

test("files that are sent back stay, and none can be made up or taken from another record", async () => {
  const { api, stored } = await serveFiles(DESK);
  const attachments = [fileOf(ONE), fileOf(TWO)];
  const ticket = await api.create("/tickets", formOf({ photo: fileOf(THREE), attachments }));
  const path = `/tickets/${ticket.id}`;
  const second = ticket.attachments[1];
  expect((await api.patch(path, { photo: ticket.photo, attachments: [second] })).body).toMatchObject({
    photo: ticket.photo,
    attachments: [second],
  });
  const unchosen = new File([], "");
  const mixed = await api.patch(
    path,
    formOf({ photo: unchosen, attachments: [fileOf(THREE), JSON.stringify(second)] }),
  );
  expect(mixed.body).toMatchObject({ photo: ticket.photo, attachments: [shownAs(THREE), second] });
  expect((await api.get(`${path}/attachments/1`)).bytes).toEqual(TWO);
  await expect.poll(stored).toHaveLength(3);
  const key = stored()[0]?.slice(-32);
  for (const photo of [ticket.photo, { ...ticket.photo, key }, key, "file:x", 1, []])
    expectViolations(await api.post("/tickets", { photo }), "/photo type");
});

test("a file goes to an input, to children, and to another record that shares its bytes", async () => {
  const { api, stored } = await serveFiles(DESK);
  const ticket = await api.create("/tickets", formOf({ photo: fileOf(ONE), "notes[0][file]": fileOf(TWO) }));
  await api.post(`/tickets/${ticket.id}/copy`);
  await api.patch(`/tickets/${ticket.id}`, { photo: null });
  expect((await api.post(`/tickets/${ticket.id}/sign`, formOf({ page: fileOf("x") }))).status).toBe(422);
  await api.post(`/tickets/${ticket.id}/sign`, formOf({ page: fileOf(THREE) }));
  await expect.poll(stored).toHaveLength(3);
  const notes = await api.all("/notes");
  const read = await Promise.all(notes.map(async ({ id }) => (await api.get(`/notes/${id}/file`)).bytes));
  expect(read).toEqual(expect.arrayContaining([ONE, TWO]));
  expect((await api.get(`/tickets/${ticket.id}/attachments/0`)).bytes).toEqual(THREE);
  await api.delete(`/tickets/${ticket.id}`);
  await expect.poll(stored).toEqual([]);
});

test("a refused request names its cause, and keeps nothing", async () => {
  const { api, stored, faults } = await serveFiles(DESK);
  const post = (parts) => api.post("/tickets", formOf({ photo: fileOf(ONE), ...parts }));
  expect(causeOf(await post({ attachments: fileOf(bytesOf(102_401)) }))).toBe("413 /attachments maxSize");
  expect(causeOf(await post({ photo: fileOf(ONE, "a.png", "text/html") }))).toBe("415 /photo accept");
  expect(causeOf(await post({ attachments: [1, 2, 3, 4].map((n) => fileOf(`${n}`)) }))).toBe(
    "422 /attachments maxItems",
  );
  expectViolations(await post({ photo: [fileOf(ONE), fileOf(TWO)] }), "/photo type");
  expectViolations(await post({ private: "perhaps" }), "/private type");
  expectError(await post({ scan: fileOf(ONE) }), 403, "forbidden");
  expectError(await post({ title: "x".repeat(1_100_000) }), 413, "body_too_large");
  expect((await post({ title: fileOf(ONE) })).body.detail).toBe('The file "title" is not valid UTF-8.');
  const head =
    '--b\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\nContent-Type: image/png\r\n\r\n';
  for (const body of [`${head}cut short`, "no part", `${head}x\r\n--b\r\nContent-Dis`])
    expectError(
      await api.post("/tickets", body, { "content-type": "multipart/form-data; boundary=b" }),
      400,
      "malformed_request",
    );
  await expect.poll(stored).toEqual([]);
  expect([await api.all("/tickets"), faults()]).toEqual([[], []]);
  expect((await post({ attachments: fileOf(bytesOf(102_400)) })).status).toBe(201);
});

test("what would be refused anyway is refused before its bytes are sent", async () => {
  const { api, url, service, as, stored } = await serveFiles(DESK);
  const [open, hidden] = [
    await api.create("/tickets"),
    await (await as({ roles: ["admin"] })).create("/tickets", { private: true }),
  ];
  const { secret } = await service.keys.create({ tenant: "acme" });
  const statusOf = (path, headers = {}) =>
    begin(url, "PUT", path, {
      authorization: `Bearer ${secret}`,
      "content-type": "image/png",
      "content-length": 1000,
      ...headers,
    }).status;
  expect(await statusOf(`/tickets/${open.id}/photo`, { authorization: "" })).toBe(401);
  expect(await statusOf(`/tickets/${hidden.id}/photo`)).toBe(404);
  expect(await statusOf(`/tickets/${open.id}/scan`)).toBe(403);
  expect(await statusOf(`/tickets/${open.id}/photo`, { "if-match": '"9-x"' })).toBe(412);
  expect(await statusOf(`/tickets/${open.id}/photo`, { "content-length": 30_000_000 })).toBe(413);
  expect(await statusOf(`/tickets/${open.id}/photo`, { "content-type": "text/html" })).toBe(415);
  expect(stored()).toEqual([]);
});

test("each tenant has its quota, which a replacement and a deletion give back at once", async () => {
  const { api, as, stored } = await serveFiles(`${DESK}limits: { storage: 10kb }`);
  const create = (bytes, caller = api) => caller.post("/tickets", formOf({ photo: fileOf(bytes) }));
  const { id } = (await create(TWO)).body;
  expect(causeOf(await create(ONE))).toBe("413  storage");
  expect((await create(ONE, await as({ tenant: "other" }))).status).toBe(201);
  expect((await api.put(`/tickets/${id}/photo`, fileOf(bytesOf(10_240)))).status).toBe(200);
  expect(causeOf(await api.post(`/tickets/${id}/attachments`, fileOf(THREE)))).toBe("413  storage");
  await api.delete(`/tickets/${id}`);
  const together = await Promise.all([1, 2, 3, 4].map(() => create(ONE)));
  expect(together.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([201, 201, 413, 413]);
  await expect.poll(stored).toHaveLength(3);
});

test("a repeat stores nothing, even at the quota, and other bytes are another request", async () => {
  const { api, stored } = await serveFiles(`${DESK}limits: { storage: 8kb }`);
  const send = (bytes) => api.post("/tickets", formOf({ photo: fileOf(bytes) }), { "idempotency-key": "k" });
  const [first, second] = [await send(TWO), await send(TWO)];
  expect([second.status, second.body, stored().length]).toEqual([201, first.body, 1]);
  expectError(await send(ONE), 422, "idempotency_mismatch");
  const append = (bytes) =>
    api.post(`/tickets/${first.body.id}/attachments`, fileOf(bytes), { "idempotency-key": "a" });
  const replies = await Promise.all([append(THREE), append(THREE), append(THREE)]);
  expect(replies.map(({ body }) => body.attachments.length)).toEqual([1, 1, 1]);
  expectError(await append("other"), 422, "idempotency_mismatch");
  await expect.poll(stored).toHaveLength(2);
});

test.each([
  ["a stranger's", "", (key) => [{}, { "idempotency-key": key }]],
  ["one with its key in the form", ", idempotency: { header: false, field: ik }", (ik) => [{ ik }, {}]],
])("a repeat gets its reply at the quota and past its If-Match: %s", async (_, idempotency, keyed) => {
  const { url, stored } = await serveFiles(`ninefold: 1
resources: { doc: { fields: { body: { type: file } } } }
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true }
  public: { tenant: acme, operations: [doc.create, doc.update] }
limits: { storage: 8kb${idempotency} }`);
  const twice = async (method, path, bytes, more = {}) => {
    const [parts, headers] = keyed(randomUUID());
    const form = formOf({ body: fileOf(bytes), ...parts });
    const send = () => client(url).send(method, path, form, { ...headers, ...more });
    const [first, second] = [await send(), await send()];
    expect([second.headers.get("idempotent-replayed"), second.body]).toEqual(["true", first.body]);
    return first;
  };
  const { body, headers } = await twice("POST", "/docs", TWO);
  await twice("PATCH", `/docs/${body.id}`, ONE, { "if-match": headers.get("etag") });
  await expect.poll(stored).toHaveLength(1);
});

test("the quota refuses no write that fits once it is done", async () => {
  const { api } = await serveFiles(`ninefold: 1
auth: none
resources:
  doc: { fields: { body: { type: file }, all: { type: array, items: { type: file } } } }
  desk:
    fields: { doc: { type: ref, to: doc } }
    actions:
      swap: { input: { f: { type: file, required: true } }, effects: [{ update: =self.doc, set: { body: =input.f } }] }
      measure: { input: { f: { type: file, required: true } }, returns: { type: integer, computed: =input.f.size } }
limits: { storage: 12000b }`);
  const doc = await api.create("/docs", formOf({ body: fileOf(TWO) }));
  const { id } = await api.create("/desks", { doc: doc.id });
  const run = (name, size) => api.post(`/desks/${id}/${name}`, formOf({ f: fileOf(bytesOf(size)) }));
  expect((await run("swap", 8000)).status).toBe(200);
  expect((await api.get(`/docs/${doc.id}`)).body.body.size).toBe(8000);
  expect((await run("measure", 9000)).body).toBe(9000);
  expect(causeOf(await run("measure", 12_001))).toBe("413  storage");
  await api.create("/docs", formOf({ all: [fileOf(bytesOf(3000)), fileOf(bytesOf(3000))] }));
});

test("what the quota is certain to refuse is refused before its bytes are sent", async () => {
  const { api, url } = await serveFiles(`${OPEN}limits: { storage: 8kb }`);
  await api.create("/docs", formOf({ body: fileOf(TWO) }));
  const { id } = await api.create("/docs");
  expect(await begin(url, "PUT", `/docs/${id}/body`, { "content-length": 5000 }).status).toBe(413);
});

test("an equal file is no change, and no second item", async () => {
  const { api, stored } = await serveFiles(DESK.replace("maxItems: 3", "uniqueItems: true"));
  const files = () => formOf({ photo: fileOf(ONE), attachments: fileOf(THREE, "attachments") });
  const ticket = await api.create("/tickets", files());
  const path = `/tickets/${ticket.id}`;
  expect((await api.patch(path, files())).body).toEqual(ticket);
  expect(await api.all(`${path}/history`)).toHaveLength(1);
  expectViolations(await api.post(`${path}/attachments`, fileOf(THREE)), "/attachments uniqueItems");
  await expect.poll(stored).toHaveLength(2);
  expect((await api.get(`${path}/photo`)).bytes).toEqual(ONE);
  for (let times = 0; times < 2; times++) await api.post(`${path}/sign`, formOf({ page: fileOf(TWO) }));
  const changes = (await api.all(`${path}/history`)).filter((entry) => entry.changes?.attachments?.from);
  expect(changes).toHaveLength(1);
});

test("a part with an unknown name is refused as that, or skipped where unknown fields are", async () => {
  const [strict, lenient] = [
    await serveFiles(DESK),
    await serveFiles(`${OPEN}endpoints: { request: { unknownFields: ignore } }`),
  ];
  for (const file of [fileOf(ONE), fileOf(bytesOf(1_500_000))]) {
    expectViolations(
      await strict.api.post("/tickets", formOf({ phtoo: file })),
      "/phtoo additionalProperties",
    );
    const doc = await lenient.api.create("/docs", formOf({ bdoy: file, body: fileOf(THREE) }));
    expect(doc.body).toEqual(shownAs(THREE));
  }
  const nested = formOf({ "notes[0][flie]": fileOf(ONE) });
  expectViolations(await strict.api.post("/tickets", nested), "/notes/0/flie additionalProperties");
});

test("forms that are under way reserve nothing for text that they do not have", async () => {
  const { api, url, stored } = await serveFiles(`${OPEN}limits: { body: 128mb }`);
  const headers = { "content-type": "multipart/form-data; boundary=b" };
  for (let count = 0; count < 4; count++)
    begin(url, "POST", "/docs", headers).sending.write(
      '--b\r\nContent-Disposition: form-data; name="body"; filename="a"\r\n\r\nsome',
    );
  await expect.poll(stored).toHaveLength(4);
  const title = "x".repeat(50_000);
  expect((await api.create("/docs", formOf({ title, body: fileOf(ONE) }))).title).toBe(title);
});

test("history and events tell of a file, and never of its key", async () => {
  const { api, as, stored } = await serveFiles(DESK);
  const { id } = await api.create("/tickets", formOf({ photo: fileOf(ONE) }));
  const key = stored()[0]?.slice(-32);
  await api.put(`/tickets/${id}/photo`, fileOf(TWO));
  const [history, events] = [
    await api.all(`/tickets/${id}/history`),
    await (await as({ roles: ["admin"] })).all("/events"),
  ];
  expect(history.map(({ changes }) => changes.photo)).toContainEqual({
    from: shownAs(ONE),
    to: shownAs(TWO, "photo"),
  });
  expect(events.map(({ data }) => data.photo)).toContainEqual(shownAs(ONE));
  expect(JSON.stringify([history, events])).not.toContain(key);
});

test("the time limits measure a stall, and not the transfer", async () => {
  const { api, service, stored } = await serveFiles(`${OPEN}limits: { timeout: 1s }`);
  const server = await listen(service.handle, { clientTimeout: 400 });
  onTestFinished(() => server.close());
  const { id } = await api.create("/docs");
  const [steady, stalled, left] = [1, 2, 3].map(() => begin(server.url, "PUT", `/docs/${id}/body`));
  stalled?.sending.write("some");
  left?.sending.write("some");
  for (let step = 0; step < 8; step++) await sleep(200, steady?.sending.write("x"));
  left?.sending.destroy();
  steady?.sending.end();
  expect([await steady?.status, await stalled?.status]).toEqual([200, 503]);
  await expect.poll(stored).toHaveLength(1);
  expect((await api.get(`/docs/${id}/body`)).text).toBe("xxxxxxxx");
});

test("a store that fails gives 503, and the rest of the service goes on", async () => {
  const { api, folder, faults } = await serveFiles(OPEN);
  rmSync(folder, { recursive: true });
  writeFileSync(folder, "");
  expectError(
    await api.post("/docs", formOf({ title: "lost", body: fileOf(bytesOf(2_000_000)) })),
    503,
    "unavailable",
  );
  expect(faults().join()).toContain(`The folder ${folder} has failed`);
  await api.create("/docs", { title: "plain" });
  expect((await api.all("/docs")).map(({ title }) => title)).toEqual(["plain"]);
});

test("an author's own routes take and give a file, under other names", async () => {
  const { api } = await serveFiles(`${OPEN}endpoints:
  batch: true
  routes:
    POST /batch: $batch.run
    POST /raw: { operation: doc.create, file: body, request: { query: [title] } }
    POST /form: { operation: doc.create, request: { wrap: doc, names: { body: upload } } }
    POST /plain: { operation: doc.create, request: { formats: json } }
    GET /docs/{id}/content: { operation: doc.get, file: body, headers: { Cache-Control: "max-age=5", X-Title: =self.title } }
`);
  const { id } = await api.create("/raw?title=Plan", fileOf(ONE));
  const { bytes, headers } = await api.get(`/docs/${id}/content`);
  expect([bytes, headers.get("x-title"), headers.get("cache-control")]).toEqual([ONE, "Plan", "max-age=5"]);
  expect((await api.create("/form", formOf({ "doc[upload]": fileOf(TWO) }))).body).toEqual(shownAs(TWO));
  expectError(await api.post("/plain", formOf({ body: fileOf(TWO) })), 415, "unsupported_media_type");
  const batch = await api.post("/batch", { requests: [{ method: "GET", path: `/docs/${id}/content` }] });
  expect(batch.body.detail).toContain("cannot be part of a batch");
});

test("an error case can name the rules of files", async () => {
  const cases = "errors: { cases: [{ rule: [maxSize, accept, storage], status: 400 }] }";
  const { api } = await serveFiles(OPEN.replace("type: file", "type: file, maxSize: 1kb") + cases);
  expect(causeOf(await api.post("/docs", formOf({ body: fileOf(ONE) })))).toBe("400 /body maxSize");
});
