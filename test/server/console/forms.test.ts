import { expect, test } from "vitest";
import { useBrowser } from "../../support/browser.js";
import { sandboxConsole } from "../../support/console.js";
import { example } from "../../support/files.js";

const openConsole = useBrowser();

const THINGS = `ninefold: 1
auth: none
resources:
  thing:
    fields:
      name: { type: string }
      day: { type: date }
      at: { type: timestamp }
      tags: { type: array, items: { type: string, maxLength: 3 } }
      notes: { type: map, values: { type: string } }
      data: { type: json }
      stop: { type: json, oneOf: [{ type: string }, { type: object, fields: { a: { type: integer }, b: { type: integer } } }] }
      big: { type: int64 }
      ratio: { type: number }
`;
const STORED = {
  name: "a",
  day: "2030-01-31",
  at: "2030-01-31T09:30:15.250Z",
  tags: [""],
  data: { a: 1, b: 2 },
  stop: { a: 1 },
};

async function editThing() {
  const served = await sandboxConsole(THINGS);
  const { id } = await served.wire.create("/things", STORED);
  const browser = await openConsole(served.url, `records/thing/${id}`);
  await browser.click("Edit");
  const expectWrong = (label, text) =>
    browser.expectText(text, browser.field(label).locator("xpath=ancestor::*[@class='field'][1]"));
  const read = () => served.wire.get(`/things/${id}`);
  const save = async () => {
    await browser.submit("Save");
    await browser.dialog.waitFor({ state: "detached" });
    return read();
  };
  return { ...served, ...browser, id, expectWrong, read, save };
}

test("a form stores exactly what was typed, or says by the field why not", async () => {
  const { fill, click, submit, field, expectWrong, expectText, read, save } = await editThing();
  const before = (await read()).text;
  await fill("day", "2030-02-31");
  await fill("at", "2030-01-31 09:");
  await submit("Add to tags");
  for (const at of [1, 2]) {
    await submit("Add to notes");
    await fill(`notes key ${at}`, "same");
    await fill(`notes ${at}`, `value ${at}`);
  }
  await fill("data", '{"a": 1, "a": 2}');
  await fill("ratio", "0.12345678901234567890123");
  await submit("Save");
  await expectWrong("day", "must be a real date");
  await expectWrong("at", "must be a real date and a time");
  await expectWrong("tags 2", "is empty");
  await expectWrong("notes 2", "has the key of an earlier row");
  await expectWrong("data", 'has the key "a" twice');
  await expectWrong("ratio", "cannot hold");
  await expect.poll(() => field("day").evaluate((input) => input.matches(":focus"))).toBe(true);
  expect((await read()).text).toBe(before);

  await fill("day", "2030-02-28");
  await fill("at", "2030-01-31 11:00+01:00");
  await fill("tags 2", "long");
  await fill("notes key 2", "other");
  await fill("data", '{"a": null}');
  await fill("stop", '{"b": "two"}');
  await fill("ratio", "");
  await fill("big", "9007199254740993");
  await fill("name", " two\nlines ");
  await submit("Save");
  await expectWrong("stop", /b must be/);
  await expectWrong("tags 2", "at most 3");
  await submit("Add to tags");
  await submit("Remove tags 1");
  await expectWrong("tags 1", "at most 3");
  expect(await field("tags 2").getAttribute("aria-invalid")).toBe("false");
  await submit("Remove tags 1");
  await submit("Remove tags 1");
  await fill("stop", '{"b": 2}');
  const { body, text } = await save();
  expect(body).toMatchObject({
    name: " two\nlines ",
    day: "2030-02-28",
    at: "2030-01-31T10:00:00.000Z",
    tags: [],
  });
  expect([body.notes, body.data, body.stop]).toEqual([
    { same: "value 1", other: "value 2" },
    { a: null },
    { b: 2 },
  ]);
  expect(text).toContain('"big":9007199254740993');
  await expectText("9007199254740993");

  await click("Edit");
  await fill("stop", '"end"');
  expect((await save()).text.replace(/"updated_at".*/, "")).toBe(
    text.replace('{"b":2}', '"end"').replace(/"updated_at".*/, ""),
  );
});

test("typing outlasts a closed form, a conflict and a server that is away", async () => {
  const { page, wire, id, stop, fill, click, submit, open, field, dialog, expectText, read, save } =
    await editThing();
  await fill("name", "mine");
  await page.keyboard.press("Escape");
  await dialog.waitFor({ state: "detached" });
  await click("Edit");
  await wire.patch(`/things/${id}`, { day: "2031-01-01" });
  await submit("Save");
  await expectText(/has changed since[^]*day is now\s+2031-01-01/, dialog);
  expect([await field("name").inputValue(), (await read()).body.name]).toEqual(["mine", "a"]);
  expect((await save()).body).toMatchObject({ ...STORED, name: "mine", day: "2031-01-01" });

  await click("Edit");
  await fill("name", "later");
  await stop();
  await submit("Save");
  await expectText("No answer came", dialog);
  expect(await field("name").inputValue()).toBe("later");
  await submit("Close");
  await open("Events");
  await expectText(/^(?![^]*live)[^]*offline/);
});

test("a refusal is in the spec's words, a double tap does nothing, and buttons keep their places", async () => {
  const { url, wire } = await sandboxConsole(example("booking"));
  const room = await wire.create("/rooms", { name: "Attic", seats: 4 });
  const { page, click, submit, fill, field, dialog, card, expectText } = await openConsole(
    url,
    `records/room/${room.id}`,
  );
  await click("New booking");
  await expect.poll(() => field("room").inputValue()).toBe("Attic");
  await fill("starts_at", "2090-01-01 09:00");
  await fill("ends_at", "2090-01-01 10:00");
  await fill("people", "9");
  await submit("Create");
  await expectText(/On behalf of\s+required[^]*is required/, dialog);
  await fill("On behalf of", "ada");
  await submit("Create");
  await expectText("The room has too few seats.", page.locator(".field:has([aria-invalid=true]:focus)"));
  await fill("people", "4");
  await submit("Create");
  await expectText(/status\s+held/, card("Fields"));

  const buttons = page.locator(".page-head button");
  const places = () => Promise.all([0, 1, 2].map((at) => buttons.nth(at).boundingBox()));
  const before = await places();
  await buttons.getByText("Confirm").dblclick();
  // The second tap of two, as if the dialog's button had come up under it.
  await dialog.getByRole("button", { name: "Confirm" }).dispatchEvent("click", { detail: 2 });
  expect((await wire.all("/bookings"))[0].status).toBe("held");
  await dialog.getByRole("button", { name: "Confirm" }).dblclick();
  await expectText(/status\s+confirmed/, card("Fields"));
  expect([await places(), await dialog.count()]).toEqual([before, 0]);
  expect((await wire.all("/bookings"))[0].status).toBe("confirmed");
});

test("a prefilled request has all that is required, and a diagram only what can happen", async () => {
  const { url, api } = await sandboxConsole(example("stripe"));
  const { page, open, click, expectText } = await openConsole(url, "api?route=POST+/v1/payment_intents");
  await expectText(/currency body · string · required/);
  await click("Send");
  await expectText(/^200/, page.getByRole("status", { name: "Answer" }));
  const [{ transitions }] = (await api.get("/spec")).body.resources.find(
    ({ name }) => name === "payment_intent",
  ).machines;
  expect(transitions.find(({ name }) => name === "confirm").to).toEqual([
    "requires_payment_method",
    "requires_action",
    "processing",
    "requires_capture",
    "succeeded",
  ]);
  await open("States");
  const label = await page.locator(".label text", { hasText: "attach" }).boundingBox();
  expect(label!.height).toBeGreaterThanOrEqual(12);
});
