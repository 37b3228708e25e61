import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createOpenApi } from "../../../src/index.js";
import { expectError } from "../../support/client.js";
import { example, examplePath, ROOT, scratch } from "../../support/files.js";
import { launch, ninefold } from "../../support/process.js";
import { compile, serve } from "../../support/service.js";
import { createJudge } from "./conformance.js";
import { listOperations, resolve } from "./generate.js";
import { AWKWARD, EXAMPLES, REFERENCE } from "./specs.js";

const orders = compile(example("orders"));
const exportOf = (model, version?): any => createOpenApi(model, version);
const namesOf = (document, operation) => operation.parameters.map((one) => resolve(document, one).name);

function codesOf(document, operation, status, codeOf = ({ code }: any) => code) {
  const [{ schema }] = Object.values<any>(resolve(document, operation.responses[status]).content);
  return (schema.anyOf ?? [schema])
    .map((one) => codeOf(resolve(document, one).properties))
    .flatMap((code) => code.enum ?? code.const);
}

test("every export passes Redocly's recommended rules", async () => {
  const cwd = scratch();
  const files = [...EXAMPLES, ...AWKWARD, ...REFERENCE].map(({ name, model, version }) => {
    const file = `${name} ${version}.json`.replaceAll(" ", "-");
    writeFileSync(join(cwd, file), JSON.stringify(createOpenApi(model, version)));
    return file;
  });
  const env = { REDOCLY_TELEMETRY: "off", REDOCLY_SUPPRESS_UPDATE_NOTICE: "true" };
  const cli = join(ROOT, "node_modules/@redocly/cli/bin/cli.js");
  const { code, stdout, stderr } = await launch(
    process.execPath,
    [cli, "lint", "--format=stylish", ...files],
    { cwd, env },
  ).ended;
  expect(code, stdout + stderr).toBe(0);
  expect(stderr.match(/validated in/g)).toHaveLength(files.length);
}, 180_000);

describe("the export of orders", () => {
  const document = exportOf(orders);
  const { paths, components, webhooks } = document;

  test("takes only what a request may write", () => {
    const { CreateOrderRequest: create, UpdateOrderRequest: update } = components.schemas;
    expect(Object.keys(create.properties)).toEqual([
      "customer",
      "amount",
      "currency",
      "note",
      "tags",
      "metadata",
    ]);
    expect(create).toMatchObject({ required: ["customer", "amount"], additionalProperties: false });
    expect(update.required).toBeUndefined();
    expect(paths["/v1/orders/{id}/pay"].post.requestBody).toBeUndefined();
  });

  test("gives each operation the errors that it can reach, by status", () => {
    const refund = paths["/v1/refunds"].post;
    expect(codesOf(document, refund, 422)).toContain("refund_too_large");
    expect(codesOf(document, refund, 409)).toContain("order_not_paid");
    expect(codesOf(document, paths["/v1/orders/{id}/pay"].post, 409)).not.toContain("order_not_paid");
    expect(paths["/v1/orders"].get.responses[409]).toBeUndefined();
  });

  test("has security, headers, list parameters and webhooks", () => {
    expect(components.securitySchemes).toEqual({ key: { type: "http", scheme: "bearer" } });
    expect(namesOf(document, paths["/v1/orders"].post)).toEqual([
      "expand",
      "Idempotency-Key",
      "Orders-Version",
    ]);
    expect(namesOf(document, paths["/v1/orders"].get)).toEqual(
      expect.arrayContaining(["limit", "cursor", "sort", "amount[gte]"]),
    );
    const { post } = webhooks["order.paid"];
    expect(namesOf(document, post)).toContain("webhook-signature");
    expect(resolve(document, post.requestBody.content["application/json"].schema).properties).toMatchObject({
      type: { const: "order.paid" },
      data: { $ref: "#/components/schemas/Order" },
    });
  });

  test("shows an older version in its own words", () => {
    const older = exportOf(orders, "2026-06-01");
    const { properties } = older.components.schemas.Order;
    expect(properties).toHaveProperty("total");
    expect(properties).not.toHaveProperty("amount");
    expect(properties).not.toHaveProperty("tags");
    expect(properties.status.enum).toContain("cancelled");
    expect(namesOf(older, older.paths["/v1/orders"].get)).toContain("total[gte]");
    expect(older.components.parameters.OrdersVersion).toMatchObject({
      required: true,
      schema: { const: "2026-06-01" },
    });
    expect(older.paths["/v1/orders"].get.deprecated).toBe(true);
  });

  test("is strict enough to catch a reply that differs", async () => {
    const { api } = await serve(example("orders"));
    const reply = await api.post("/v1/customers", { email: "a@example.test" });
    const judge = (change) => createJudge(document)(paths["/v1/customers"].post, { ...reply, ...change });
    expect(judge({})).toBeUndefined();
    expect(judge({ status: 202 })).toBeDefined();
    for (const wrong of [{ email: 1 }, { id: undefined }, { stray: 1 }])
      expect(judge({ text: JSON.stringify({ ...reply.body, ...wrong }) })).toBeDefined();
  });
});

describe("a service with its own wire format", () => {
  const document = exportOf(AWKWARD[0].model);
  const { paths, components } = document;

  test("has its envelopes, shapes and times", () => {
    expect(components.schemas.TeamReply.properties).toMatchObject({
      team: { $ref: "#/components/schemas/Team" },
      at: { type: "integer" },
    });
    const { properties, required } = components.schemas.Team;
    expect(Object.keys(properties)).toEqual(expect.arrayContaining(["object", "tagLine", "token"]));
    expect(properties).not.toHaveProperty("pin");
    expect(required).not.toContain("token");
  });

  test("has its wrapping, renaming and encodings", () => {
    const { content } = paths["/{version}/teams/{team}/members"].post.requestBody;
    expect(Object.keys(content)).toHaveLength(3);
    expect(content["application/x-www-form-urlencoded"].encoding.member.style).toBe("deepObject");
    const { properties } = resolve(document, content["application/json"].schema);
    expect(properties.member.required).toEqual(["fullName"]);
    expect(properties.meta.properties).toHaveProperty("born");
  });

  test("puts an error under each status that a case can give it", () => {
    const create = paths["/{version}/teams/{team}/members"].post;
    const codes = (status) => codesOf(document, create, status, ({ error }) => error.properties.code);
    expect(codes(422)).toContain(21604);
    expect(codes(400)).toContain("validation_failed");
    expect(codes(404)).toEqual(["not_found", "no_team"]);
  });

  test("keeps apart the names that would collide", () => {
    const ids = listOperations(document).map(({ operationId }) => operationId);
    expect(new Set(ids).size).toBe(ids.length);
    expect(Object.keys(paths["/{version}/teams/{slug}"])).toEqual(["put", "get", "delete"]);
    expect(components.schemas.Event.properties).toHaveProperty("title");
  });

  test("does not offer an older version the parent's ref inside its children", async () => {
    const { api } = await serve(AWKWARD[0].spec);
    const { members } = exportOf(AWKWARD[0].model, "v1").components.schemas.CreateTeamRequest.properties;
    expect(members.items.required).toEqual(["name"]);
    expect(members.items.properties).not.toHaveProperty("team");
    await api.create("/v1/teams", { slug: "abc", members: [{ name: "Ada" }] });
  });
});

test("/_openapi.json needs no credentials, and takes a version from the query or the header", async () => {
  const { anonymous } = await serve(example("orders"));
  const older = exportOf(orders, "2026-06-01");
  expect((await anonymous.get("/_openapi.json")).body).toEqual(exportOf(orders));
  expect((await anonymous.get("/_openapi.json?version=2026-06-01")).body).toEqual(older);
  expect((await anonymous.get("/_openapi.json", { "Orders-Version": "2026-06-01" })).body).toEqual(older);
  expectError(await anonymous.get("/_openapi.json?version=1999"), 400, "unknown_version");
});

test("the command prints a version's document, and names the versions when given another", async () => {
  const run = (version) => ninefold(["openapi", examplePath("orders"), "--api-version", version]);
  const [older, unknown] = await Promise.all([run("2026-06-01"), run("1999")]);
  expect(JSON.parse(older.stdout)).toEqual(exportOf(orders, "2026-06-01"));
  expect(unknown).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("2026-12-01, 2026-06-01"),
  });
});

describe("the export of files", () => {
  const { model } = AWKWARD.find(({ name }) => name === "files")!;
  const document = exportOf(model);
  const { paths } = document;
  const bodyOf = (operation, type) => resolve(document, operation.requestBody.content[type].schema);

  test("leaves the plain id to the record's own route, wherever that stands", () => {
    expect(
      listOperations(document)
        .map(({ operationId }) => String(operationId))
        .toSorted(),
    ).toEqual([
      "createAlbum",
      "createScan",
      "createScanWithSheet",
      "downloadAlbumCover",
      "downloadAlbumPages",
      "downloadScanSheet",
      "getAlbum",
      "listAlbums",
      "signAlbum",
      "signAlbumWithPage",
      "updateAlbum",
      "updateAlbumViaPutAlbumsById",
      "uploadAlbumCover",
      "uploadAlbumPages",
    ]);
    expect(exportOf(model, "1").paths["/albums/{id}/front"].get.operationId).toBe("downloadAlbumFront");
  });

  test("has bytes only where a request can bring them", () => {
    const [create, update] = [paths["/albums"].post, paths["/albums/{id}"].patch];
    expect(Object.keys(bodyOf(create, "application/json").properties)).toEqual(["title", "about"]);
    expect(bodyOf(create, "multipart/form-data").properties.cover.format).toBe("binary");
    expect(create.requestBody.content["multipart/form-data"].encoding).toMatchObject({
      cover: { contentType: "image/*" },
      scans: { style: "deepObject" },
    });
    expect(bodyOf(update, "application/json").properties.cover).toMatchObject({
      type: ["object", "null"],
      required: ["name", "sha256"],
    });
    expect(Object.keys(paths["/scans"].post.requestBody.content)).toEqual(["multipart/form-data"]);
    expect(Object.keys(paths["/albums/{id}/cover"].put.requestBody.content)).toEqual(["image/*"]);
    expect(paths["/sheets"].post.parameters).toContainEqual(
      expect.objectContaining({ name: "label", required: true }),
    );
  });

  test("tells of ranges, links and refusals", () => {
    const { get, put } = paths["/albums/{id}/cover"];
    expect(Object.keys(get.responses)).toEqual(expect.arrayContaining(["200", "206", "304", "416", "503"]));
    expect(namesOf(document, get)).toEqual(["id", "Range", "If-Range", "If-None-Match", "Api-Version"]);
    expect(codesOf(document, put, 413)).toEqual(["body_too_large", "file_too_large"]);
    const expand = put.parameters.find(({ name }) => name === "expand");
    expect(expand.schema.items.examples).toEqual(["scans", "cover", "pages"]);
  });
});
