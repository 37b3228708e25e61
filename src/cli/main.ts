#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { CommanderError } from "commander";
import { Refusal, SetupError, Unavailable } from "../core/model/errors.js";
import { createProgram } from "./program.js";

// Requests that wait together look long-lived to V8, which then makes all later ones where only a full collection frees them.
setFlagsFromString("--no-allocation-site-pretenuring");

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    const expected = error instanceof SetupError || error instanceof Unavailable || error instanceof Refusal;
    console.error(...(expected ? [error.message] : ["Ninefold itself failed. Please report this:\n", error]));
    process.exitCode = 1;
  }
}
