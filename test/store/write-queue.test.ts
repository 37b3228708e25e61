import { expect, test } from "vitest";
import { WriteQueue } from "../../src/store/write-queue.js";

/** Every batch has time for only 60 writes, and 60 more tenants come meanwhile. Gives the longest wait, in batches. */
function findLongestWait(first: (queue: WriteQueue) => void) {
  const queue = new WriteQueue();
  const waiting = new Map<unknown, number>();
  let [round, count, longest] = [0, 0, 0];
  const arrive = (many) => {
    for (let at = 0; at < many; at++) {
      waiting.set(`t${count}`, round);
      void queue.add(async () => 0, `t${count++}`);
    }
  };
  arrive(150);
  first(queue);
  if (queue.waiting > 150) waiting.set(undefined, 0);
  for (; round < 100; round++) {
    const group = queue.take(200)!;
    const served = group.writes.slice(0, 60);
    for (const write of served) {
      write.outcome = { result: 0 };
      waiting.delete(write.scope);
    }
    arrive(served.length);
    queue.finish(group);
    for (const since of waiting.values()) longest = Math.max(longest, round - since);
  }
  return longest;
}

test("tenants that a batch had no time for keep their places", () => {
  expect(findLongestWait(() => undefined)).toBeLessThan(5);
});

test("a write that must run apart gets its turn while every batch is cut short", () => {
  expect(findLongestWait((queue) => void queue.add(async () => 0))).toBeLessThan(6);
});
