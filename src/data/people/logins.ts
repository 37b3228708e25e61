// What a sandbox does to sessions, links and throttles, so that a test need not wait for them.
import { DIRECTORY, SESSION, THROTTLE, TOKEN } from "../../core/model/accounts.js";
import { Refusal } from "../../core/model/errors.js";
import { findAccount } from "../../runtime/accounts/accounts.js";
import { Book } from "../../runtime/engine/books.js";
import type { Engine } from "../../runtime/engine/engine.js";

/** One account's sessions and links expire now. Nobody else's do, as they would if the clock moved. */
export function expireLogins(engine: Engine, email: string): Promise<void> {
  return engine.write(engine.system(DIRECTORY), async (work) => {
    const account = await findAccount(work, email);
    if (account === undefined) throw new Refusal("not_found", "This address has no account.");
    for (const book of [new Book(work, SESSION), new Book(work, TOKEN)])
      for (const record of await book.having("account", account.id))
        await book.change(record, { expires_at: work.now });
  });
}

export function forgetThrottles(engine: Engine): Promise<void> {
  return engine.write(engine.system(DIRECTORY), async (work) => {
    const throttles = new Book(work, THROTTLE);
    await throttles.drop(await throttles.where(true));
  });
}
