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

const JOBS = `ninefold: 1
auth: none
resources:
  customer: { fields: { email: { type: string, format: email, unique: true } } }
  job:
    fields:
      title: { type: string, maxLength: 80 }
      notes: { type: string }
      customer: { type: ref, to: customer }
      price: { type: decimal, scale: 2, maximum: 100 }
      serial: { type: int64 }
      site: { type: object, fields: { street: { type: string } } }
`;

/** Keeps back the requests that match, until the function that it gives is called. */
async function hold(page, url) {
  let release!: () => void;
  const held = new Promise<void>((resolve) => (release = resolve));
  await page.route(url, (route) => held.then(() => route.continue()));
  return release;
}

test("Enter makes a line, typing that runs on writes nothing, and a typed ref is its only match", async () => {
  const { url, wire, api } = await sandboxConsole(JOBS);
  const ada = await wire.create("/customers", { email: "ada@example.com" });
  const nada = await wire.create("/customers", { email: "nada@example.com" });
  const { id } = await wire.create("/jobs", { title: "Bell", notes: "a\r\nb", site: { street: "Elm Row" } });
  const { page, requested, open, click, submit, fill, field, dialog, card, expectText } = await openConsole(
    url,
    `records/job/${id}`,
  );
  const { keyboard } = page;
  const countRuns = () => requested.filter((one) => one.includes("/api/run")).length;
  await click("Edit");
  await fill("customer", "example");
  await fill("price", "1,50");
  await submit("Save");
  await expectText(/matches more than one customer[^]*must be a number without commas/, dialog);
  await submit("Close");
  await click("Edit");
  await fill("customer", "other");
  await submit("Start over");
  expect(await field("customer").inputValue()).toBe("");

  await field("notes").press("Control+End");
  await keyboard.type("\nc");
  await fill("street", "Oak");
  await keyboard.type("\nLane");
  await fill("serial", " 9007199254740993 ");
  // Save comes before the matches do.
  const release = await hold(page, /api\/records\?/);
  await fill("customer", "ada@example.com");
  await keyboard.press("Tab");
  await field("notes").press("Control+Enter");
  expect(countRuns()).toBe(0);
  release();
  await expectText("ada@example.com", card("Fields"));
  await page.locator("main:focus").waitFor();
  await keyboard.type(" and so on\n more\n");
  expect([await dialog.count(), countRuns()]).toEqual([0, 1]);
  expect((await wire.get(`/jobs/${id}`)).body).toMatchObject({
    title: "Bell",
    notes: "a\r\nb\r\nc",
    customer: ada.id,
    site: { street: "Oak\nLane" },
  });
  const count = async (q) => (await api.get(`/count?resource=job&q=${q}`)).body.total;
  expect(await Promise.all(["oak+bell", "9007199254740993", "street"].map(count))).toEqual([1, 1, 0]);

  await open("Jobs");
  await page.getByLabel("Filter by").selectOption("customer");
  await fill("Value", "nobody");
  await keyboard.press("Tab");
  await click("Filter");
  await expectText("The value matches no customer.");
  expect(page.url()).not.toContain("where");
  await fill("Value", "nada");
  await keyboard.press("Tab");
  await click("Filter");
  await expectText(/customer is nada@example\.com[^]*Nothing matches/);
  expect(page.url()).toContain(nada.id);

  // Search boxes follow Back.
  for (const box of [page.locator("main input[type=search]"), field("Search")]) {
    for (const text of ["one", "two"]) {
      await box.fill(text);
      await keyboard.press("Enter");
      await page.waitForURL(new RegExp(`q=${text}`));
      // A new page takes the focus.
      if (text === "one" && page.url().includes("#/search")) await page.locator("main:focus").waitFor();
    }
    for (const text of ["one", ""]) {
      await page.goBack();
      await expect.poll(() => box.inputValue()).toBe(text);
    }
  }
});

test("a dialog stays while it writes, and an answer that comes after Back is a notice that moves nobody", async () => {
  const { url, wire } = await sandboxConsole(JOBS);
  const { page, open, click, submit, fill, field, dialog, notice, expectText } = await openConsole(
    url,
    "records/customer",
  );
  const send = async (price) => {
    const release = await hold(page, /api\/run/);
    await fill("price", price);
    await Promise.all([page.waitForRequest(/api\/run/), page.keyboard.press("Enter")]);
    return release;
  };
  const leave = async () => {
    await page.goBack();
    await dialog.waitFor({ state: "detached" });
  };
  await open("Jobs");
  await click("New job");
  let release = await send("101");
  for (const key of ["Escape", "Escape", "Escape", "7", "Enter"]) await page.keyboard.press(key);
  await dialog.getByRole("button", { name: "Close" }).click({ force: true });
  release();
  await expectText("Nothing was stored", dialog);
  expect(await field("price").inputValue()).toBe("101");

  release = await send("102");
  await leave();
  release();
  await expectText(/New job: price must be at most 100/, notice);

  await open("Jobs");
  await click("New job");
  expect(await field("price").inputValue()).toBe("102");
  release = await send("5");
  await leave();
  await open("Jobs");
  await click("New job");
  await expectText("its answer is still to come", dialog);
  expect(await field("price").count()).toBe(0);
  await submit("Done");
  await open("Customers");
  release();
  await expectText("New job: done.", notice);
  expect(page.url()).toMatch(/records\/customer$/);
  await open("Jobs");
  await click("New job");
  expect(await field("price").inputValue()).toBe("");
  expect(await wire.all("/jobs")).toMatchObject([{ price: "5.00" }]);
});
