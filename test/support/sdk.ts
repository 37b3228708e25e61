import { expect } from "vitest";

/** Expects the call to throw this class of an SDK, with these members, and gives the error. */
export async function refused(call: Promise<unknown>, kind, members) {
  const error: any = await call.then(
    () => undefined,
    (reason) => reason,
  );
  expect(error, String(error)).toBeInstanceOf(kind);
  const found = Object.fromEntries(Object.keys(members).map((name) => [name, error[name]]));
  expect(found, error.message).toEqual(members);
  return error;
}

/** Matches the present time in whole Unix seconds. */
export const justNow = expect.toSatisfy(
  (time) => Number.isInteger(time) && Math.abs(time - Date.now() / 1000) < 120,
);
