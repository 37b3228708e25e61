import type { Model } from "../model/model.js";
import type { Engine } from "../engine/engine.js";
import { openAuthenticator, type Presented } from "./authenticator.js";
import type { Identity } from "./credentials.js";
import type { Keyring } from "./keyring.js";

export type Authenticate = (request: Presented["request"]) => Promise<Identity>;

/** Sees headers only. `openAuthenticator` sees the whole exchange. */
export function createAuthenticator(model: Model, keys: Keyring, sandbox: boolean): Authenticate {
  const opening = openAuthenticator({ model } as Engine, keys, { sandbox });
  return async (request) => (await opening)({ request, path: "", query: "" });
}
