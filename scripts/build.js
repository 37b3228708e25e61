import { execFileSync } from "node:child_process";
import { chmodSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

rmSync("dist", { recursive: true, force: true });
execFileSync(process.execPath, [fileURLToPath(import.meta.resolve("typescript/bin/tsc"))], {
  stdio: "inherit",
});
chmodSync("dist/cli/main.js", 0o755);

const { createJsonSchema } = await import("../dist/compiler/schema.js");
writeFileSync("dist/schema.json", `${JSON.stringify(createJsonSchema(), null, 2)}\n`);

await import("./build-console.js");
