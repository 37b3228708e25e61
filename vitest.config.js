import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// These replace a module or register something for good, so each needs a process to itself.
const ISOLATED = ["test/runtime/outbound-proxy.test.ts", "test/server/tracing.test.ts"];

// *.both.test.ts runs on both databases, *.postgres.test.ts on PostgreSQL, and the rest on SQLite.
// Tests of expressions and times run once more, on a host whose clocks change.
export default defineConfig({
  test: {
    // Tests spend much of their time waiting, so no core is kept free.
    maxWorkers: Math.min(availableParallelism(), 8),
    // Loading the source takes longer than most files' tests, so files share it.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    // The commands that tests start must not send through this machine's proxy.
    env: { HTTP_PROXY: "", HTTPS_PROXY: "", NO_PROXY: "", http_proxy: "", https_proxy: "", no_proxy: "" },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000 } },
    projects: [
      {
        extends: true,
        test: {
          name: "sqlite",
          include: ["test/**/*.test.ts"],
          exclude: ["**/*.postgres.test.ts", ...ISOLATED],
          env: { TZ: "UTC" },
          provide: { database: "sqlite" },
        },
      },
      {
        extends: true,
        test: {
          name: "isolated",
          include: ISOLATED,
          isolate: true,
          env: { TZ: "UTC" },
          provide: { database: "sqlite" },
        },
      },
      {
        extends: true,
        test: {
          name: "daylight-saving",
          include: [
            "test/core/{expression,values}/*.test.ts",
            "test/{core,runtime}/{rule-parity,rules,timers}.both.test.ts",
          ],
          env: { TZ: "America/New_York" },
          provide: { database: "sqlite", daylightSaving: true },
        },
      },
      {
        extends: true,
        test: {
          name: "unbatched",
          include: ["test/**/*.both.test.ts"],
          setupFiles: "test/support/unbatched.ts",
          env: { TZ: "UTC" },
          provide: { database: "sqlite" },
        },
      },
      {
        extends: true,
        test: {
          name: "postgres",
          include: ["test/**/*.{both,postgres}.test.ts"],
          globalSetup: "test/support/postgres-server.ts",
          setupFiles: "test/support/postgres-skip.ts",
          provide: { database: "postgres" },
        },
      },
    ],
  },
});
