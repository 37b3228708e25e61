import { join } from "node:path";
import { throttling } from "@octokit/plugin-throttling";
import { RequestError } from "@octokit/request-error";
import { Octokit } from "@octokit/rest";
import { verify } from "@octokit/webhooks-methods";
import { expect, test } from "vitest";
import { example, ROOT, scratch, scratchFile } from "../support/files.js";
import { startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

const HELLO = { owner: "mona", repo: "hello" };
const FIRST = { ...HELLO, issue_number: 1 };
const SECRET = "a secret that the caller picks";
const SECONDS = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);

const log = { debug() {}, info() {}, warn() {}, error() {} };
const connect = (baseUrl, auth) => new Octokit({ baseUrl, auth, log });

async function start(spec = example("github")) {
  const served = await serve(spec);
  const tokenOf = async (subject, id) =>
    (await served.service.keys.create({ tenant: "acme", subject, claims: { id } })).secret;
  const token = await tokenOf("mona", 1);
  const mona = connect(served.url, token);
  const hubot = connect(served.url, await tokenOf("hubot", 2));
  await mona.repos.createForAuthenticatedUser({ name: "hello" });
  await mona.repos.createForAuthenticatedUser({ name: "other" });
  return { ...served, token, mona, hubot };
}

async function refusal(call, status) {
  const error = await call.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(RequestError);
  expect(error.status, error.message).toBe(status);
  return error.response.data;
}

const subscribe = (sdk, url, events, more = {}) =>
  sdk.repos.createWebhook({
    ...HELLO,
    events,
    config: { url, content_type: "json", secret: SECRET },
    ...more,
  });

test("an issue has the vendor's fields, and a number within its repository", async () => {
  const { mona, hubot, url, faults } = await start();
  const labels = ["bug", { name: "help wanted" }, "bug"];
  const { status, headers, data } = await hubot.issues.create({ ...HELLO, title: 404, labels });
  const own = `${url}/repos/mona/hello/issues/1`;
  expect({ status, location: headers.location }).toEqual({ status: 201, location: own });
  expect(data).toMatchObject({
    id: expect.any(Number),
    node_id: expect.any(String),
    number: 1,
    title: "404",
    body: null,
    state: "open",
    state_reason: null,
    locked: false,
    active_lock_reason: null,
    comments: 0,
    assignees: [],
    milestone: null,
    user: { login: "hubot", id: 2, type: "User", url: `${url}/users/hubot` },
    labels: [
      { id: expect.any(Number), name: "bug", color: "ededed", description: null },
      { id: expect.any(Number), name: "help wanted" },
    ],
    url: own,
    comments_url: `${own}/comments`,
    repository_url: `${url}/repos/mona/hello`,
    created_at: SECONDS,
    updated_at: SECONDS,
    closed_at: null,
  });
  expect((await mona.issues.get(FIRST)).data).toEqual(data);

  const elsewhere = await mona.issues.create({ ...HELLO, repo: "other", title: "Elsewhere" });
  const second = await mona.issues.create({ ...HELLO, title: "Second", labels: ["bug"] });
  expect([elsewhere.data.number, second.data.number]).toEqual([1, 2]);
  expect(second.data.labels).toEqual([data.labels[0]]);
  expect((await mona.issues.update({ ...FIRST, body: "Text" })).data.labels).toEqual(data.labels);
  expect((await mona.issues.update({ ...FIRST, body: null, labels: [] })).data).toMatchObject({
    body: null,
    labels: [],
  });
  expect(faults()).toEqual([]);
});

test("closing is a field of an update, is independent of the lock, and may be repeated", async () => {
  const { mona } = await start();
  await mona.issues.create({ ...HELLO, title: "One" });
  const update = async (changes) => (await mona.issues.update({ ...FIRST, ...changes })).data;
  const closed = await update({ state: "closed", state_reason: "not_planned", title: "Won't fix" });
  expect(closed).toMatchObject({
    state: "closed",
    state_reason: "not_planned",
    title: "Won't fix",
    closed_at: SECONDS,
  });
  expect(await update({ state: "closed" })).toEqual(closed);

  expect((await mona.issues.lock({ ...FIRST, lock_reason: "too heated" })).status).toBe(204);
  expect((await mona.issues.lock(FIRST)).status).toBe(204);
  expect(await update({ state: "open" })).toMatchObject({
    state: "open",
    state_reason: "reopened",
    closed_at: null,
    locked: true,
    active_lock_reason: "too heated",
  });
  expect((await mona.issues.unlock(FIRST)).status).toBe(204);
  expect(await update({ state: "closed", state_reason: null })).toMatchObject({
    state_reason: "completed",
    locked: false,
    active_lock_reason: null,
  });
});

test("a refused transition or input is a RequestError, and changes nothing", async () => {
  const { mona, hubot, url, faults } = await start();
  const { data } = await mona.issues.create({ ...HELLO, title: "One" });
  await refusal(hubot.issues.update({ ...FIRST, state: "closed" }), 403);
  await refusal(hubot.issues.lock(FIRST), 403);
  expect(
    await refusal(mona.issues.update({ ...FIRST, title: "Two", state: "merged" as any }), 422),
  ).toMatchObject({
    message: "Validation Failed",
    errors: [{ resource: "Issue", field: "state", code: "invalid" }],
  });
  await refusal(mona.issues.update({ ...FIRST, state: "closed", state_reason: "reopened" }), 422);
  await refusal(mona.issues.lock({ ...FIRST, lock_reason: "bored" as any }), 422);
  expect((await refusal(mona.issues.create(HELLO as any), 422)).errors).toEqual([
    { resource: "Issue", field: "title", code: "missing_field" },
  ]);
  for (const label of [true, null, {}, { name: true }, [], ""]) {
    await refusal(mona.issues.create({ ...HELLO, title: "Bad", labels: [label as any] }), 422);
  }
  expect(await refusal(mona.issues.get({ ...FIRST, repo: "other" }), 404)).toEqual({
    message: "Not Found",
    documentation_url: "https://docs.github.com/rest",
    status: "404",
  });
  await refusal(mona.issues.listForRepo({ owner: "hubot", repo: "hello" }), 404);
  await refusal(mona.repos.createForAuthenticatedUser({ name: "hello" }), 422);
  expect((await refusal(connect(url, "ghp_wrong").issues.get(FIRST), 401)).message).toBe("Bad credentials");
  await refusal(mona.issues.get({ ...FIRST, headers: { "x-github-api-version": "2001-01-01" } }), 400);
  expect((await mona.issues.listForRepo({ ...HELLO, state: "all" })).data).toEqual([data]);
  expect(faults()).toEqual([]);
});

test("comments are counted, and a lock keeps out all but collaborators", async () => {
  const { mona, hubot, url } = await start();
  await mona.issues.create({ ...HELLO, title: "One" });
  const { data } = await hubot.issues.createComment({ ...FIRST, body: "Me too" });
  const comment = { ...HELLO, comment_id: data.id };
  expect(data).toMatchObject({
    body: "Me too",
    user: { login: "hubot" },
    url: `${url}/repos/mona/hello/issues/comments/${data.id}`,
    issue_url: `${url}/repos/mona/hello/issues/1`,
  });
  expect((await hubot.issues.updateComment({ ...comment, body: "+1" })).data.body).toBe("+1");
  await refusal(hubot.issues.getComment({ ...comment, repo: "other" }), 404);

  await mona.issues.lock(FIRST);
  expect((await refusal(hubot.issues.createComment({ ...FIRST, body: "No" }), 403)).message).toMatch(
    /locked/,
  );
  await mona.issues.createComment({ ...FIRST, body: "Owner" });
  await refusal(hubot.repos.addCollaborator({ ...HELLO, username: "hubot" }), 403);
  await mona.repos.addCollaborator({ ...HELLO, username: "hubot" });
  await hubot.issues.createComment({ ...FIRST, body: "Collaborator" });
  expect((await mona.issues.get(FIRST)).data.comments).toBe(3);

  expect((await mona.issues.deleteComment(comment)).status).toBe(204);
  expect((await mona.issues.listComments(FIRST)).data.map(({ body }) => body)).toEqual([
    "Owner",
    "Collaborator",
  ]);
  expect((await mona.issues.get(FIRST)).data.comments).toBe(2);
});

test("the pager keeps its filters over several pages", async () => {
  const { mona, clock, url } = await start();
  for (let number = 1; number <= 12; number++) {
    await mona.issues.create({
      ...HELLO,
      title: `#${number}`,
      labels: number % 2 ? ["bug", "a b"] : ["bug"],
    });
  }
  await mona.issues.create({ ...HELLO, repo: "other", title: "Elsewhere", labels: ["bug", "a b"] });
  clock.advance(3_600_000);
  const since = new Date(clock.now() - 60_000).toISOString();
  await mona.issues.update({ ...HELLO, issue_number: 5, state: "closed" });

  async function walk(filter) {
    const pages: number[][] = [];
    for await (const page of mona.paginate.iterator(mona.issues.listForRepo, {
      ...HELLO,
      per_page: 2,
      ...filter,
    })) {
      pages.push(page.data.map(({ number }) => number));
    }
    return pages;
  }
  expect(await walk({ labels: "bug,a b" })).toEqual([[11, 9], [7, 3], [1]]);
  expect(await walk({ labels: "a b", state: "all", sort: "updated", direction: "asc" })).toEqual([
    [1, 3],
    [7, 9],
    [11, 5],
  ]);
  expect(await walk({ state: "all", direction: "asc", per_page: 7 })).toEqual([
    [1, 2, 3, 4, 5, 6, 7],
    [8, 9, 10, 11, 12],
  ]);
  expect(await walk({ state: "closed" })).toEqual([[5]]);
  expect(await walk({ state: "all", since })).toEqual([[5]]);
  const { headers } = await mona.issues.listForRepo({ ...HELLO, per_page: 5 });
  expect(headers.link).toContain(`<${url}/repos/mona/hello/issues?per_page=5&page=3>; rel="last"`);
});

test("a repository's hook gets its events, which the vendor's verifier accepts", async () => {
  const { mona, hubot, faults } = await start();
  const [hook, comments, never] = await Promise.all([receiver(), receiver(), receiver()]);
  const { data: created } = await subscribe(mona, hook.url, ["*"]);
  expect(JSON.stringify(created)).not.toContain(SECRET);
  await subscribe(mona, comments.url, ["issue_comment"]);
  await subscribe(mona, never.url, ["*"], { repo: "other" });
  await subscribe(mona, never.url, ["*"], { active: false });
  await refusal(subscribe(hubot, never.url, ["*"]), 403);

  await hubot.issues.create({ ...HELLO, title: "One", labels: ["bug"] });
  await mona.issues.update({ ...FIRST, title: "Two" });
  const { data: comment } = await hubot.issues.createComment({ ...FIRST, body: "Héllo" });
  await hubot.issues.updateComment({ ...HELLO, comment_id: comment.id, body: "Bye" });
  await hubot.issues.deleteComment({ ...HELLO, comment_id: comment.id });
  for (const state of ["closed", "closed", "open"] as const) await mona.issues.update({ ...FIRST, state });
  await mona.issues.lock(FIRST);
  await mona.issues.unlock(FIRST);

  const nameOf = ({ headers, body }) => `${headers["x-github-event"]}.${JSON.parse(body).action}`;
  const ofComments = ["created", "deleted", "edited"].map((action) => `issue_comment.${action}`);
  const ofIssues = ["closed", "edited", "locked", "opened", "reopened", "unlocked"].map(
    (action) => `issues.${action}`,
  );
  await expect.poll(() => hook.requests.map(nameOf).toSorted()).toEqual([...ofComments, ...ofIssues]);
  await expect.poll(() => comments.requests.map(nameOf).toSorted()).toEqual(ofComments);
  expect(never.requests).toEqual([]);

  const events = Object.fromEntries(
    hook.requests.map((request) => [nameOf(request), JSON.parse(request.body)]),
  );
  expect(events["issues.opened"]).toMatchObject({
    issue: { number: 1, title: "One", state: "open", labels: [{ name: "bug" }] },
    repository: { name: "hello", full_name: "mona/hello", owner: { login: "mona" } },
    sender: { login: "hubot", id: 2 },
  });
  expect(events["issues.edited"].changes).toEqual({ title: { from: "One" } });
  expect(events["issues.edited"].sender.login).toBe("mona");
  expect(events["issue_comment.created"]).not.toHaveProperty("changes");
  expect(events["issue_comment.edited"]).toMatchObject({
    changes: { body: { from: "Héllo" } },
    comment: { id: comment.id, body: "Bye" },
    issue: { number: 1, state: "open", comments: 1, user: { login: "hubot" }, created_at: SECONDS },
    repository: { full_name: "mona/hello" },
  });
  for (const { headers, body } of hook.requests) {
    expect(headers["x-github-delivery"]).toMatch(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/);
    expect(headers["x-github-hook-id"]).toBe(String(created.id));
    expect(await verify(SECRET, body, headers["x-hub-signature-256"])).toBe(true);
    expect(await verify(SECRET, body.replace("hello", "hullo"), headers["x-hub-signature-256"])).toBe(false);
  }
  expect(faults()).toEqual([]);
});

test.each([
  ["primary", "requests: 5000", "requests: 3"],
  ["secondary", "requests: 80", "requests: 1"],
])("the throttling plugin recognises the %s rate limit", async (kind, old, low) => {
  const { mona, url, token } = await start(example("github").replace(old, low));
  const { headers } = await mona.issues.create({ ...HELLO, title: "One" });
  expect(headers).toMatchObject({ "x-ratelimit-used": "3", "x-ratelimit-resource": "core" });

  const waits: unknown[] = [];
  const note = (name) => (seconds) => void waits.push([name, seconds > 0 && seconds <= 3602]);
  const throttle = { onRateLimit: note("primary"), onSecondaryRateLimit: note("secondary") };
  const throttled = new (Octokit.plugin(throttling))({ baseUrl: url, auth: token, log, throttle });
  await refusal(throttled.issues.create({ ...HELLO, title: "Two" }), 403);
  expect(waits).toEqual([[kind, true]]);
});

// Issues have no timers, so the pending work is a delivery's retry. The example has none of those either: this adds one.
test("records, numbers and a pending retry outlive a killed server", async () => {
  const spec = example("github").replace("retries: []", "retries: [1h]");
  const db = join(scratch(), "github.db");
  const seed = join(ROOT, "examples/github/seed.yaml");
  const flags = ["--db", db, "--seed", seed, "--allow-webhook-net", "127.0.0.0/8"];
  const first = await startServer(["serve", scratchFile("service.yaml", spec), ...flags]);
  let status = 500;
  const hook = await receiver(() => status);
  const before = connect(first.url, "ghp_example_mona");
  await subscribe(before, hook.url, ["issues"]);
  await before.issues.create({ ...HELLO, title: "One" });
  await expect.poll(() => hook.requests.length).toBe(1);
  await first.stop("SIGKILL");

  status = 200;
  const clock = { now: () => Date.now() + 7_200_000, ahead: () => ["default"] };
  const second = await serve(spec, { db, clock });
  await expect.poll(() => hook.requests.length).toBe(2);
  const [failed, retried] = hook.requests as any;
  expect(retried.headers["x-github-delivery"]).toBe(failed.headers["x-github-delivery"]);
  expect(await verify(SECRET, retried.body, retried.headers["x-hub-signature-256"])).toBe(true);
  expect(JSON.parse(retried.body)).toMatchObject({ action: "opened", issue: { title: "One" } });
  const after = connect(second.url, "ghp_example_mona");
  expect((await after.issues.create({ ...HELLO, title: "Two" })).data.number).toBe(2);
});
