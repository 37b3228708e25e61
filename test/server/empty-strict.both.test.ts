import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { serveOpen } from "../support/service.js";

test.each(["rfc3339", "unix"])(
  "empty: strict clears text and maps, and refuses an empty number, boolean or %s time",
  async (time) => {
    const served = await serveOpen(`
resources:
  item:
    fields:
      name: { type: string }
      notes: { type: map, values: { type: string } }
      tags: { type: array, items: { type: string } }
      count: { type: integer }
      weight: { type: number }
      price: { type: decimal, scale: 2 }
      open: { type: boolean }
      at: { type: timestamp }
      day: { type: date }
endpoints:
  time: { input: ${time} }
  request: { formats: form, empty: strict }
`);
    const api = served.api.with({ "content-type": "application/x-www-form-urlencoded" });
    const { id } = await api.create("/items", "name=a&count=3&notes[a]=1&notes[b]=2");
    const path = `/items/${id}`;
    for (const name of ["count", "weight", "price", "open", "at", "day"]) {
      for (const reply of [await api.post("/items", `${name}=`), await api.patch(path, `${name}=`)])
        expect(reply, name).toMatchObject({ status: 422, body: { errors: [{ pointer: `/${name}` }] } });
    }
    expectViolations(await api.patch(path, "name=&count="), "/count type");
    const { body } = await api.patch(path, "name=&notes[a]=&tags[0]=&tags[1]=x");
    expect([body.name, body.count, body.notes, body.tags]).toEqual([null, 3, { b: "2" }, ["", "x"]]);
    expect(await api.all("/items")).toHaveLength(1);
  },
);
