import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// These replace a module or register something for good, so each needs a process to itself.
const ISOLATED = ["test/runtime/outbound-proxy.test.ts", "test/server/tracing.test.ts"];

// These start processes, browsers or compilers, or work through many cases or rows. `npm test` leaves them out.
const SLOW = [
  "cli/*",
  "compiler/text-keys",
  "data/files.both",
  "data/migration-{conversions,edits,walks}.both",
  "examples/{github,helpdesk.both,ledger.both,shop,stripe,twilio}",
  "faults/**/*",
  "runtime/accounts/{browser,erasure.both,login.both,providers.both}",
  "runtime/actions-in-code.both",
  "runtime/auth/{awaiting-code,code}",
  "runtime/{erasure,removal,schedules,trash}.both",
  "server/console/{access,browser,finding,forms,operators,pages,recovery}",
  "server/files/multipart",
  "server/queries/{exports,model,reports}.both",
  "server/{extremes.both,proxies,serve,waiting.both}",
  "store/{folder,races.both,s3.both,s3-failures}",
  "testing/{int64,programs}",
  "tools/client/{accounts,calls,code-types,generate,queries}",
  "tools/diff/random-edits",
  "tools/import/command",
  "tools/openapi/{document,property}",
  "tools/{recovery,stand-ins}",
].map((name) => `test/${name}.test.ts`);

const ON_SQLITE = { env: { TZ: "UTC" }, provide: { database: "sqlite" } };

// *.both.test.ts runs on both databases, *.postgres.test.ts on PostgreSQL, and the rest on SQLite.
const PROJECTS = {
  quick: {
    ...ON_SQLITE,
    include: ["test/**/*.test.ts"],
    exclude: ["**/*.postgres.test.ts", ...ISOLATED, ...SLOW],
  },
  slow: { ...ON_SQLITE, include: SLOW, globalSetup: "test/support/s3-server.ts" },
  isolated: { ...ON_SQLITE, include: ISOLATED, isolate: true },
  // Tests of expressions and times run once more, on a host whose clocks change.
  "daylight-saving": {
    include: [
      "test/core/{expression,values}/*.test.ts",
      "test/{core,runtime}/{rule-parity,rules,timers}.both.test.ts",
    ],
    env: { TZ: "America/New_York" },
    provide: { database: "sqlite", daylightSaving: true },
  },
  unbatched: {
    ...ON_SQLITE,
    include: ["test/**/*.both.test.ts"],
    exclude: [
      // The setup does not reach a command's process.
      "test/{cli,faults}/**",
      // These only read, or their work is outside the engine. Other files take the same writes through it.
      "test/core/{checked-json,int64}.*",
      "test/{data,testing}/**",
      "test/runtime/{accounts/login,actions-in-code,email-servers,secrets}.*",
      "test/server/files/**",
      "test/server/queries/{exports,model,reports}.*",
      "test/server/{extremes,stream-load,waiting}.*",
      "test/store/s3.*",
    ],
    setupFiles: "test/support/unbatched.ts",
  },
  postgres: {
    include: ["test/**/*.{both,postgres}.test.ts"],
    globalSetup: ["test/support/postgres-server.ts", "test/support/s3-server.ts"],
    setupFiles: "test/support/postgres-skip.ts",
    provide: { database: "postgres" },
  },
};

export default defineConfig({
  test: {
    // Tests spend much of their time waiting, so there is one worker more than there are cores.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    // Loading the source takes longer than most files' tests, so files share it.
    isolate: false,
    restoreMocks: true,
    unstubEnvs: true,
    // The commands that tests start must not send through this machine's proxy.
    env: { HTTP_PROXY: "", HTTPS_PROXY: "", NO_PROXY: "", http_proxy: "", https_proxy: "", no_proxy: "" },
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 20_000 } },
    reporters: process.env.NO_SKIPS ? ["default", "./.ci/no-skips.js"] : ["default"],
    projects: Object.entries(PROJECTS).map(([name, test]) => ({ extends: true, test: { name, ...test } })),
  },
});
