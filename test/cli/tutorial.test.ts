import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratch } from "../support/files.js";
import { launch, listening, ninefold, startServer } from "../support/process.js";

const PAGE = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8");
const blocks = (language) =>
  [...PAGE.matchAll(new RegExp(`\`\`\`${language}\\n(.*?)\`\`\``, "gs"))].map(([, text]) => text);
const commandsOf = (block) =>
  block
    .trim()
    .split("\n")
    .map((line) => line.replace("npx ninefold ", "").split(" "));

test("the tutorial leads from an empty folder to a verified webhook, and then to serve", async () => {
  const cwd = scratch();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(join(ROOT, "node_modules/standardwebhooks"), join(cwd, "node_modules/standardwebhooks"));
  const [start, create, subscribe, finish, production] = blocks("sh");
  const [init, dev] = commandsOf(start);
  expect((await ninefold(init, { cwd })).code).toBe(0);
  const server = await startServer(dev, { cwd });
  await expect.poll(() => server.output.stdout).toMatch(/sk_\w+/);
  const env: any = { URL: server.url, KEY: /sk_\w+/.exec(server.output.stdout)?.[0] };
  const curl = async (line) => JSON.parse((await launch("sh", ["-c", line], { cwd, env }).ended).stdout);

  const task = await curl(create);
  expect(task.status).toBe("open");
  env.TASK = task.id;

  // The receiver takes a free port, and so has to start before its secret is known.
  const program = blocks("js")[0]
    .replace("process.env.SECRET", '(await import("node:fs")).readFileSync("secret", "utf8")')
    .replace(
      '4001, "127.0.0.1"',
      '0, "127.0.0.1", function () { console.log(`listening on http://127.0.0.1:${this.address().port}`); }',
    );
  writeFileSync(join(cwd, "receiver.mjs"), program);
  const receiver = await listening(launch(process.execPath, ["receiver.mjs"], { cwd }));
  writeFileSync(
    join(cwd, "secret"),
    (await curl(subscribe.replace("http://127.0.0.1:4001", receiver.url))).secret,
  );

  expect((await curl(finish)).status).toBe("done");
  await expect.poll(() => receiver.output.stdout).toContain("verified task.finished Read on");
  expect((await curl(finish)).status).toBe(409);

  const [keys, serve] = commandsOf(production);
  env.KEY = (await ninefold(keys, { cwd })).stdout.trim();
  env.URL = (await startServer(serve, { cwd })).url;
  expect((await curl(create)).title).toBe("Read on");
});
