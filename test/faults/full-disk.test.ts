import { expect, test } from "vitest";
import { freshSqlite } from "../support/database.js";
import { limitFileSize } from "./faults.js";
import { call } from "./node.js";
import { NO_HARM, runTrial } from "./trial.js";

// prlimit is Linux's.
test.runIf(process.platform === "linux")(
  "while SQLite cannot write, writes get 503 and reads go on; then it recovers",
  async () => {
    const { harm } = await runTrial(
      freshSqlite(),
      limitFileSize(1, async ({ nodes: [node] }) => {
        // More than the rate limit's grant in hand.
        for (let read = 0; read < 300; read++) expect((await call(node, "/accounts")).status).toBe(200);
      }),
    );
    expect(harm).toEqual(NO_HARM);
  },
  240_000,
);
