import { expect, test } from "vitest";
import { createOpenApi } from "../../../src/index.js";
import { compile } from "../../support/service.js";
import { resolve } from "./generate.js";

const ITEM =
  "{ type: object, fields: { name: { type: string, required: true }, pin: { type: string, required: true, writeOnly: true } } }";

const document: any = createOpenApi(
  compile(`
ninefold: 1
auth: none
resources:
  box:
    fields: { one: ${ITEM}, list: { type: array, items: ${ITEM} } }
    operations: { update: { input: { extra: { type: object, fields: { name: { type: string, required: true } } } } } }
endpoints:
  routes: { POST /boxes: box.create, "PUT /boxes/{id}": box.update, "PATCH /boxes/{id}": box.update }`),
);

const inputsOf = ({ requestBody }) =>
  resolve(document, requestBody.content["application/json"].schema).properties;

test("a required secret member is demanded of a create, and not of an update that may keep it", () => {
  const { put, patch } = document.paths["/boxes/{id}"];
  const [created, replaced, patched] = [document.paths["/boxes"].post, put, patch].map(inputsOf);
  expect([created.one.required, created.list.items.required]).toEqual([
    ["name", "pin"],
    ["name", "pin"],
  ]);
  for (const { required } of [replaced.one, replaced.list.items, patched.list.items, replaced.extra])
    expect(required).toEqual(["name"]);
  expect(replaced.one.properties.pin.description).toMatch(/stays/);
  for (const { list } of [replaced, patched])
    expect(list.items.properties.pin.description).toMatch(/Send it again.*array/);
  expect(created.list.items.properties.pin.description).toBeUndefined();
});
