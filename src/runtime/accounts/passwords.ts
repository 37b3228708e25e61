// Passwords and short codes. They are hashed in Node's thread pool, a few at a time.
import { availableParallelism } from "node:os";
import { hash, verify } from "@node-rs/argon2";
import { refuseInput } from "../../core/model/errors.js";
import { Shares } from "../../core/model/shares.js";
import { missing } from "../../core/values/violations.js";
import { randomText } from "../../core/values/random.js";
import { countCodePoints } from "../../core/values/text.js";
import { networkOfRequest, schemeOf, textOf, type Request } from "./flow.js";

/** Argon2id is the library's default. */
const COST = { memoryCost: 19_456, timeCost: 2, parallelism: 1 };

/** It leaves a core to requests, and one of the pool's four threads to files and DNS. */
const AT_ONCE = Math.max(1, Math.min(3, availableParallelism() - 1));

/** Networks take turns. */
const turns = new Shares(AT_ONCE, AT_ONCE);

async function inTurn<T>(request: Request | undefined, task: () => Promise<T>): Promise<T> {
  const network = request === undefined ? "" : networkOfRequest(request);
  await turns.take(network, 1, request?.actor.deadline);
  return await task().finally(() => turns.give(network));
}

/** Keyboards differ in how they compose the same letters. */
function normalise(password: string): string {
  return password.normalize("NFKC");
}

export function hashPassword(password: string, request?: Request): Promise<string> {
  return inTurn(request, () => hash(normalise(password), COST));
}

/** Without a hash it takes as long, so that time does not tell whether there is one. */
export async function isPassword(request: Request, stored: unknown, password: string): Promise<boolean> {
  if (typeof stored === "string" && stored.startsWith("$argon2"))
    return await inTurn(request, () => verify(stored, normalise(password)));
  await hashPassword(randomText(16), request);
  return false;
}

/** Few of the common ones are long. What people type to fill the length is a run of keys, or a repeat. */
const RUNS = ["0123456789", "abcdefghijklmnopqrstuvwxyz", "qwertyuiopasdfghjklzxcvbnm"].flatMap((run) =>
  [run, Array.from(run).toReversed().join("")].map((one) => one + one),
);

/** The shortest start of the text that, repeated and cut off, gives all of it. */
function findUnit(text: string): string {
  let length = 1;
  while (!text.startsWith(text.slice(length))) length++;
  return text.slice(0, length);
}

let common: Promise<ReadonlySet<string>> | undefined;

async function isGuessable(password: string, known: readonly string[]): Promise<boolean> {
  common ??= import("@zxcvbn-ts/language-common").then(
    ({ dictionary }) => new Set(dictionary["passwords-common"]),
  );
  const [folded, list] = [password.toLowerCase(), await common];
  const unit = findUnit(folded);
  return (
    countCodePoints(unit) < 4 ||
    list.has(unit) ||
    list.has(folded) ||
    RUNS.some((run) => run.includes(unit)) ||
    known.some((text) => text.toLowerCase() === folded)
  );
}

/** Gives the input of this name, or refuses it as a new password of the account with this address. */
export async function readNewPassword(request: Request, name: string, email: unknown): Promise<string> {
  const sent = textOf(request, name);
  if (sent === undefined) throw refuseInput([missing([name])]);
  const { model } = request.engine;
  const [password, { minLength, guessable }] = [normalise(sent), schemeOf(model).password];
  if (countCodePoints(password) < minLength)
    throw refuseInput([
      { path: [name], code: "minLength", detail: `must have at least ${minLength} characters` },
    ]);
  if (!guessable && (await isGuessable(password, [email as string, model.service.name])))
    throw refuseInput([{ path: [name], code: "format", detail: "is too common or too easy to guess" }]);
  return sent;
}

export async function hashNewPassword(request: Request, name: string, email: unknown): Promise<string> {
  return await hashPassword(await readNewPassword(request, name, email), request);
}

/** The same for `password`, which may be left out where people can log in without one. */
export async function hashFirstPassword(request: Request, email: unknown): Promise<string | undefined> {
  const isSpared = request.input.password === undefined && schemeOf(request.engine.model).link;
  return isSpared ? undefined : await hashNewPassword(request, "password", email);
}
