import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { client, expectError, expectViolations } from "../support/client.js";
import { diff, edited } from "../support/edits.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

const FIRST = `
ninefold: 1
service: { name: parcels }
resources:
  sender: { fields: { name: { type: string, required: true } } }
  parcel:
    fields:
      sender: { type: ref, to: sender, required: true }
      kilos: { type: integer, minimum: 1, required: true, filter: true, sort: true }
      city: { type: string, maxLength: 10 }
      note: { type: string }
states:
  parcel:
    status:
      values: [waiting, sent]
      initial: waiting
      transitions:
        send:
          from: waiting
          to: sent
          input: { van: { type: string, required: true } }
          require: [{ that: "=input.van != 'none'", else: no_van }]
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, $event.*: true, $webhook.*: true } }
events:
  types: { parcel.sent: parcel.send, parcel.changed: parcel.update }
  body: { id: =event.id, type: =event.type, data: =record, previous: =previous }
errors: { codes: { no_van: { status: 409 } } }
versions: { current: v1 }
`;

const FIELDS = "resources > parcel > fields";
const STATUS = "states > parcel > status";

const SECOND = edited(FIRST, {
  "resources > sender > fields": { title: { type: "string", required: true, was: "name" } },
  [`${FIELDS} > speed`]: { type: "string", required: true, backfill: "slow" },
  "events > types": {
    "parcel.left": "parcel.send",
    "parcel.changed": "parcel.update",
    "parcel.made": "parcel.create",
  },
  "versions > current": "v2",
  "versions > older > v1 > differs": [
    { field: "sender.title", named: "name" },
    { field: "parcel.speed", absent: true, fill: "slow" },
    { event: "parcel.left", named: "parcel.sent" },
    { event: "parcel.made", absent: true },
  ],
});

const THIRD = edited(SECOND, {
  [`${FIELDS} > kilos`]: undefined,
  [`${FIELDS} > grams`]: {
    type: "decimal",
    scale: 0,
    minimum: 1,
    required: true,
    filter: true,
    sort: true,
    was: "kilos",
    backfill: "=old.kilos * 1000",
  },
  [`${STATUS} > values`]: ["waiting", "shipped"],
  [`${STATUS} > replaced`]: { sent: "shipped" },
  [`${STATUS} > transitions > send > to`]: "shipped",
  "versions > current": "v3",
  "versions > older > v2 > differs": [
    {
      field: "parcel.grams",
      named: "kilos",
      as: { type: "integer", minimum: 1 },
      down: "=int(value / 1000)",
      up: "=value * 1000",
    },
    { field: "parcel.status", values: { shipped: "sent" } },
  ],
});

const FOURTH = edited(THIRD, {
  [`${FIELDS} > city`]: undefined,
  [`${FIELDS} > address`]: {
    type: "object",
    fields: { city: { type: "string", maxLength: 10 } },
    was: "city",
    backfill: "=has(old.city) ? {'city': old.city} : null",
  },
  [`${STATUS} > transitions`]: {
    ship: {
      from: "waiting",
      to: "shipped",
      input: { vehicle: { type: "string", required: true } },
      require: [{ that: "=input.vehicle != 'none'", else: "no_vehicle" }],
    },
  },
  "events > types": {
    "parcel.shipped": "parcel.ship",
    "parcel.changed": "parcel.update",
    "parcel.made": "parcel.create",
  },
  "errors > codes": { no_vehicle: { status: 422 } },
  "versions > current": "v4",
  "versions > older > v3 > differs": [
    { field: "parcel.address.city", at: "city" },
    { input: "parcel.ship.vehicle", named: "van" },
    { route: "POST /parcels/{id}/ship", named: "POST /parcels/{id}/send" },
    { event: "parcel.shipped", named: "parcel.left" },
    { error: "no_vehicle", named: "no_van", status: 409 },
  ],
});

/** A client that knows only the first version, and names none. Gives the parcel that it sent. */
async function runClient(api, hooks, secret, kilos) {
  const sender = await api.create("/senders", { name: "Ada" });
  expectViolations(
    await api.post("/parcels", { sender: sender.id, kilos: 0, city: "a long way off" }),
    "/kilos minimum",
    "/city maxLength",
  );
  const { id, created_at } = await api.create("/parcels", { sender: sender.id, kilos, city: "Oslo" });
  const changed = (await api.patch(`/parcels/${id}`, { city: "Bergen" })).body;
  expectError(await api.post(`/parcels/${id}/send`, { van: "none" }), 409, "no_van");
  const sent = (await api.post(`/parcels/${id}/send`, { van: "blue" })).body;
  const updated_at = expect.any(String);
  expect(sent).toEqual({
    id,
    sender: sender.id,
    kilos,
    city: "Bergen",
    note: null,
    status: "sent",
    created_at,
    updated_at,
  });
  expect((await api.get(`/parcels/${id}?expand=sender`)).body).toEqual({ ...sent, sender });
  expect(await api.all(`/parcels?status=sent&kilos[gte]=${kilos}`)).toEqual([sent]);

  const delivered = () =>
    hooks.requests
      .map(({ body, headers }) => new Webhook(secret).verify(body, headers))
      .filter(({ data }) => data.id === id)
      .toSorted((a, b) => a.type.localeCompare(b.type));
  await expect.poll(delivered).toMatchObject([
    { type: "parcel.changed", previous: { city: "Oslo" } },
    { type: "parcel.sent", previous: { status: "waiting" } },
  ]);
  expect(delivered().map(({ data }) => data)).toEqual([changed, sent]);
  return sent;
}

test("a client of the first of four versions passes against the fourth, on data stored under the first", async () => {
  const hooks = await receiver();
  let served = await serve(FIRST);
  const { secret: key } = await served.service.keys.create({ tenant: "acme" });
  const connect = () => client(served.url, { authorization: `Bearer ${key}` });
  const { secret } = await connect().create("/webhooks", {
    url: hooks.url,
    events: ["parcel.sent", "parcel.changed"],
  });
  const parcels = [await runClient(connect(), hooks, secret, 1)];
  const events = await connect().all("/events?sort=created_at");

  for (const spec of [SECOND, THIRD, FOURTH]) {
    await served.stop();
    served = await serve(spec, { db: served.db });
    parcels.push(await runClient(connect(), hooks, secret, parcels.length + 1));
    expect(await connect().all("/parcels?sort=kilos")).toEqual(parcels);
    expect((await connect().all("/events?sort=created_at")).slice(0, events.length)).toEqual(events);
    expect(await connect().all("/events?type=parcel.sent")).toHaveLength(parcels.length);
    expect(served.faults()).toEqual([]);
  }
  expect(await connect().all("/webhooks")).toMatchObject([{ events: ["parcel.sent", "parcel.changed"] }]);
  const { body } = await served.api.get(`/parcels/${parcels[0].id}`);
  expect(body).toMatchObject({
    grams: "1000",
    address: { city: "Bergen" },
    speed: "slow",
    status: "shipped",
  });
});

test("diff finds no break along that history", () => {
  for (const spec of [SECOND, THIRD, FOURTH])
    expect(diff(FIRST, spec).changes.filter(({ severity }) => severity === "breaking")).toEqual([]);
});
