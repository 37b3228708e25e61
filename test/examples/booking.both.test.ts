import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { example } from "../support/files.js";
import { serve } from "../support/service.js";

const at = (minutes) => new Date(Date.UTC(2099, 0, 1, 9, minutes)).toISOString();

async function serveRooms() {
  const running = await serve(example("booking"));
  const facilities = await running.as({ subject: "fac", roles: ["facilities"] });
  const { id: room } = await facilities.create("/rooms", { name: "Attic", seats: 4 });
  const [ann, bob] = [await running.as({ subject: "ann" }), await running.as({ subject: "bob" })];
  const book = (api, from, to) => api.post("/bookings", { room, starts_at: at(from), ends_at: at(to) });
  return { ...running, ann, bob, book };
}

test("of 50 concurrent overlapping bookings, one wins", async () => {
  const { ann, book } = await serveRooms();
  const replies = await Promise.all(Array.from({ length: 50 }, (_, index) => book(ann, index, index + 60)));
  expect(replies.filter(({ status }) => status === 201)).toHaveLength(1);
  expect(replies.filter(({ body }) => body.code === "room_taken")).toHaveLength(49);
  expect(await ann.all("/bookings")).toHaveLength(1);
});

test("an expired hold frees the room and cannot be confirmed, even before any worker has seen it", async () => {
  const { ann, bob, book, clock } = await serveRooms();
  const [{ body: lapsed }, { body: kept }] = [await book(ann, 0, 60), await book(ann, 60, 120)];
  expect((await ann.post(`/bookings/${kept.id}/confirm`)).body.status).toBe("confirmed");
  expectError(await book(bob, 0, 60), 409, "room_taken");
  // The timer worker looks only at tenants that the clock says are ahead.
  clock.ahead = () => [];
  clock.advance(600_000);
  expect((await book(bob, 0, 60)).status).toBe(201);
  expect((await ann.get(`/bookings/${lapsed.id}`)).body.status).toBe("expired");
  expectError(await ann.post(`/bookings/${lapsed.id}/confirm`), 409, "hold_gone");
  expectError(await book(bob, 60, 120), 409, "room_taken");
});
