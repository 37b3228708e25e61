import { statSync } from "node:fs";
import { loadNow } from "./awaiting.js";
import type { LoadedModule } from "./load.js";
import { outlineModule, refuseCall } from "./outline.js";

/** `run` loads the user's file, as a service needs. `read` only parses it, and `skip` does not look at it. */
export type CodeUse = "run" | "read" | "skip";

export interface OpenedCode extends LoadedModule {
  readonly ran: boolean;
}

/** Gives nothing if there is no such file. `willCall` is false if only its names are needed. */
export type OpenCode = (file: string, willCall: boolean) => OpenedCode | undefined;

/** It opens the file once, however often the spec is compiled. */
export function createOpener(use: CodeUse): OpenCode {
  let opened: OpenedCode | undefined;
  return (file, willCall) => {
    if (use === "skip") return { exports: {}, sources: [], unseen: refuseCall, ran: false };
    if (opened === undefined && statSync(file, { throwIfNoEntry: false })?.isFile() === true)
      opened = { ...(use === "run" ? loadNow(file, willCall) : outlineModule(file)), ran: use === "run" };
    return opened;
  };
}
