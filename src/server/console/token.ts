import { bearsToken } from "../http/bearer.js";
import type { WireRequest } from "../http/message.js";
import { Refusal, SetupError } from "../../core/model/errors.js";

/** A guard that admits only the bearer of the console's token. Without one, it admits nobody. */
export function requireToken(token: string | undefined): (request: WireRequest) => Refusal | undefined {
  if (token !== undefined && !/^[!-~]{32,}$/.test(token)) {
    throw new SetupError(
      'The console\'s token needs at least 32 visible ASCII characters, and no spaces. "openssl rand -hex 16" makes one.',
    );
  }
  return (request) =>
    token !== undefined && bearsToken(request, token)
      ? undefined
      : new Refusal("unauthenticated", "The console needs its token, or an operator's credentials.");
}
