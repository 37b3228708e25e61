import { describe, expect, test } from "vitest";
import { expectError } from "../../support/client.js";
import { itemSpec, redeploy } from "../../support/migration.js";
import { mistakesOf } from "../../support/mistakes.js";
import { serve } from "../../support/service.js";

const BLOG = `ninefold: 1
resources:
  person:
    id: { kind: client }
    children: { followers: { resource: follow, by: whom } }
  follow:
    fields:
      who: { type: string, required: true }
      whom: { type: ref, to: person, required: true }
  tag:
    id: { kind: counter }
    fields: { name: { type: string }, hidden: { type: boolean, required: true, default: false } }
  tagging:
    fields: { post: { type: ref, to: post }, tag: { type: ref, to: tag } }
  post:
    fields:
      title: { type: string, filter: true }
      state: { type: string, enum: [draft, live], default: live }
      author: { type: ref, to: person }
      topics: { type: array, items: { type: ref, to: tag } }
      grade: { type: integer, read: ="staff" in caller.roles }
      size: { type: object, fields: { words: { type: integer, filter: true }, pages: { type: integer } } }
    children: { tags: { resource: tagging, as: tag, limit: 2 } }
endpoints:
  list: { or: true, fields: true }
  resources:
    post: { list: { filters: { tag: tags.name, topic: topics.name, state: { default: live } } } }
  routes:
    POST /people: person.create
    POST /follows: follow.create
    POST /tags: tag.create
    POST /taggings: tagging.create
    POST /posts: post.create
    GET /posts: post.list
    POST /posts/query: post.list
    GET /posts/{id}: post.get
    GET /feed: { operation: post.list, where: "=self.author.followers.exists(f, f.who == caller.id) && self.created_at <= now" }
    GET /graded/{least}: { operation: post.list, params: { least: { any: true } }, where: =self.grade >= int(request.params.least) }
    PATCH /mine/{id}: { operation: post.update, where: =self.author == caller.id }
auth:
  schemes: { key: { type: apiKey } }
  roles: [staff]
  allow: { "*": true, tag.get: =!self.hidden || "staff" in caller.roles }
`;

const titles = async (api, path) => (await api.all(path)).map(({ title }) => title);

describe("a route's condition", () => {
  test("makes a feed, which pages although it reads the time", async () => {
    const { api, as } = await serve(BLOG);
    for (const id of ["ann", "bob", "cy"]) {
      await api.create("/people", { id });
      await api.create("/posts", { title: id, author: id });
    }
    for (const whom of ["bob", "cy"]) await api.create("/follows", { who: "ann", whom });
    expect(await titles(await as({ subject: "ann" }), "/feed?limit=1")).toEqual(["cy", "bob"]);
    expect(await titles(await as({ subject: "bob" }), "/feed")).toEqual([]);
  });

  test("hides other records from a write, and tests no field that the caller cannot read", async () => {
    const { api, as } = await serve(BLOG);
    await api.create("/people", { id: "ann" });
    const { id } = await api.create("/posts", { title: "a", author: "ann", grade: 3 });
    expectError(await api.patch(`/mine/${id}`, { title: "b" }), 404, "not_found");
    expect((await (await as({ subject: "ann" })).patch(`/mine/${id}`, { title: "c" })).body.title).toBe("c");
    expect(await titles(await as({ roles: ["staff"] }), "/graded/3")).toEqual(["c"]);
    expectError(await api.get("/graded/3"), 403, "forbidden");
  });
});

test("children of a join show and filter as what they point to, as far as the caller sees that", async () => {
  const { api, as } = await serve(BLOG);
  const staff = await as({ roles: ["staff"] });
  const post = await staff.create("/posts", { title: "tagged" });
  for (const name of ["secret", "red", "blue", "green"]) {
    const tag = await staff.create("/tags", { name, hidden: name === "secret" });
    await staff.create("/taggings", { post: post.id, tag: tag.id });
    await staff.create("/posts", { title: name, topics: [tag.id] });
  }
  const { body } = await api.get(`/posts/${post.id}?expand=tags&fields=tags.name`);
  expect(body).toEqual({ tags: [{ name: "red" }, { name: "blue" }] });
  expect(await titles(api, "/posts?tag[all]=red&tag[all]=green")).toEqual(["tagged"]);
  expect(await titles(api, "/posts?topic[in]=red&topic[in]=secret")).toEqual(["red"]);
  expect(await titles(api, "/posts?tag=secret")).toEqual([]);
  expect(await titles(staff, "/posts?tag=secret")).toEqual(["tagged"]);
});

describe("alternatives", () => {
  test("come in a query or a body, and turn a filter's default off", async () => {
    const { api } = await serve(BLOG);
    await api.create("/posts", { title: "a", size: { words: 5 } });
    await api.create("/posts", { title: "b", size: { words: 50 } });
    await api.create("/posts", { title: "c", state: "draft" });
    expect(await titles(api, "/posts?or[0][title]=a&or[1][title]=c")).toEqual(["a"]);
    expect(await titles(api, "/posts?or[0][title]=a&or[1][state]=draft&limit=1")).toEqual(["c", "a"]);
    const or = [{ title: "a", "size.words": { gt: 9 } }, { title: { in: ["b"] } }];
    expect((await api.post("/posts/query", { or })).body.data).toMatchObject([{ title: "b" }]);
  });

  test.each([
    ["or[0][titel]=a", '"or[0][titel]" is not known here'],
    ["or=a", "Write or[0][FILTER]=VALUE"],
    ["or[0][size.words]=x", '"or[0][size.words]" must be an integer'],
    [Array.from({ length: 11 }, (_, at) => `or[${at}][title]=a`).join("&"), "at most 10 alternatives"],
    ["fields=titel", 'Did you mean "title"?'],
    ["fields=author.id", "which this reply does not show"],
  ])("and picks refuse %s", async (query, message) => {
    const reply = await (await serve(BLOG)).api.get(`/posts?${query}`);
    expectError(reply, 400, "malformed_request");
    expect(reply.body.detail).toContain(message);
  });
});

test("fields picks what each record shows, and never what a rule hides", async () => {
  const { api } = await serve(BLOG);
  await api.create("/posts", { title: "a", grade: 1, size: { words: 5, pages: 1 } });
  expect(await api.all("/posts?fields=title,grade&fields=size.pages")).toEqual([
    { title: "a", size: { pages: 1 } },
  ]);
});

test("the new parameters are unknown until the spec asks for them", async () => {
  const { api } = await serve(itemSpec("n: { type: integer, filter: true }"));
  for (const query of ["q=a", "fields=n", "or[0][n]=1", "sort=relevance"])
    expectError(await api.get(`/items?${query}`), 400, "malformed_request");
  expect((await api.get("/items", { accept: "text/csv" })).body.data).toEqual([]);
  expectError(await api.post("/batch", { requests: [] }), 404, "not_found");
});

test("members and entries that become filters are found in the records that were there", async () => {
  const spec = (flag) =>
    itemSpec(
      `at: { type: object, fields: { city: { type: string ${flag} }, geo: { type: object, fields: { lat: { type: decimal, scale: 1 ${flag} } } } } }, meta: { type: map, values: { type: integer } ${flag} }`,
    );
  let server = await serve(spec(""));
  const made = await server.api.create("/items", {
    at: { city: "Oslo", geo: { lat: "59.9" } },
    meta: { "a.b": 1 },
  });
  await server.api.create("/items", { at: { geo: { lat: "100.0" } } });
  server = await redeploy(server, spec(", filter: true"));
  const { api } = server;
  for (const query of ["at.city=Oslo", "at.geo.lat[lt]=60", "meta[a.b]=1", "meta[a.b][set]=true"])
    expect(await api.all(`/items?${query}`), query).toEqual([made]);
  await api.patch(`/items/${made.id}`, { at: { city: null }, meta: { "a.b": 2 } });
  for (const query of ["at.city=Oslo", "meta[a.b]=1"]) expect(await api.all(`/items?${query}`)).toEqual([]);
  expect((await api.get("/items?meta=1")).body.detail).toContain("needs a key, as in meta[KEY]=VALUE");
});

test("an older version filters a member by its own name and words", async () => {
  const { api } = await serve(
    itemSpec(
      "at: { type: object, fields: { kind: { type: string, enum: [home, office, shop], filter: true } } }",
      `versions:
  current: v2
  older: { v1: { differs: [{ field: item.at.kind, shownAs: { shop: office } }, { field: item.at.kind, named: sort_of }] } }`,
    ),
  );
  for (const kind of ["home", "office", "shop"]) await api.create("/items", { at: { kind } });
  expect(await api.with({ "api-version": "v1" }).all("/items?at.sort_of=office")).toHaveLength(2);
});

test.each([
  ["tag: tags.name", "tag: tags.nme", 'Did you mean "name"?'],
  ["tag: tags.name", "tag: size.pages", 'Give post.size.pages "filter: true".'],
  ["tag: tags.name", "tag: title.x", "a path ends there"],
  ["tag: tags.name", "tag: author.followers.whom.followers.whom.id", "at most 4 refs or children"],
  ["tag: tags.name", "fields: title", 'two parameters named "fields"'],
  ["tag: tags.name", "tag: topics.name, far: author.followers.whom.followers.who", "and to many again"],
  ["pages: { type: integer }", "Words: { type: integer, filter: true }", "only by case"],
  ["as: tag", "as: post", "has no ref to post"],
  ["=self.author == caller.id", "=size(self.title) > 1", "The database has to apply this rule"],
  ["post.create", "{ operation: post.create, where: =true }", 'takes no condition in "where"'],
])("%s as %s is a mistake", (from, to, message) => {
  expect(mistakesOf(BLOG.replace(from, to)).join()).toContain(message);
});

test("a condition is not passed by what the caller cannot see, nor by a PUT that creates", async () => {
  const { api, as } = await serve(`ninefold: 1
resources:
  post: { id: { kind: client }, fields: { owner: { type: string } }, children: { blocks: { resource: block } } }
  block: { fields: { post: { type: ref, to: post }, who: { type: string, required: true } } }
endpoints:
  routes:
    POST /blocks: block.create
    GET /feed: { operation: post.list, where: &open "=!self.blocks.exists(b, b.who == caller.id)" }
    PATCH /open/{id}: { operation: post.update, where: *open }
    PUT /mine/{id}: { operation: post.update, where: =self.owner == caller.id }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, block.get: false } }
`);
  const [ann, bob] = [await as({ subject: "ann" }), await as({ subject: "bob" })];
  expectError(await bob.send("PUT", "/mine/a", { owner: "ann" }), 404, "not_found");
  expect((await ann.send("PUT", "/mine/a", { owner: "ann" })).status).toBe(201);
  await api.create("/blocks", { post: "a", who: "bob" });
  expect([(await ann.all("/feed")).length, (await bob.all("/feed")).length]).toEqual([1, 0]);
  expectError(await bob.patch("/open/a", { owner: "bob" }), 404, "not_found");
});
