// With INSTALLED=FOLDER it runs in that folder, on the package that is installed there.
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runSql } from "../support/database.js";
import { ROOT, scratch } from "../support/files.js";
import { mailbox } from "../support/mailbox.js";
import { CLI, launch, listening } from "../support/process.js";

const { INSTALLED } = process.env;
const PAGE = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8");
const blocks = (language) =>
  [...PAGE.matchAll(new RegExp(`\`\`\`${language}\\n(.*?)\`\`\``, "gs"))].map(([, text]) => text);

test("the tutorial leads from an empty folder to a product that is tested and served", async () => {
  const [cwd, env] = [INSTALLED ?? scratch(), {} as any];
  mkdirSync(join(cwd, "node_modules"), { recursive: true });
  symlinkSync(join(ROOT, "node_modules/standardwebhooks"), join(cwd, "node_modules/standardwebhooks"));
  const command = INSTALLED ? "node_modules/.bin/ninefold" : `"${process.execPath}" "${CLI}"`;
  const shell = (text) => launch("sh", ["-ec", text.replaceAll("npx ninefold", command)], { cwd, env });
  async function run(text) {
    const { code, stdout, stderr } = await shell(text).ended;
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }
  const curl = async (text) => JSON.parse(await run(text));
  async function serve(line) {
    const server = await listening(shell(`exec ${line.trim()} --port 0`));
    env.URL = `${server.url}/v1`;
    return server;
  }
  const [start, signUp, logIn, formTeam, create, subscribe, finish, report, check, deploy, backUp] =
    blocks("sh");
  async function addTask(readMail) {
    await run(signUp);
    await expect.poll(readMail).toMatch(/token=\w+/);
    env.LINK = /token=(\w+)/.exec(readMail())![1];
    env.TOKEN = (await curl(logIn)).token;
    await curl(formTeam);
    const task = await curl(create);
    expect(task).toMatchObject({ status: "open", attachment: { name: "service.yaml" } });
    env.TASK = task.id;
  }

  const [init, dev] = start.split("\n");
  await run(init);
  const sandbox = await serve(dev);
  writeFileSync(join(cwd, "service.yaml"), blocks("yaml")[0]);
  await expect.poll(async () => (await fetch(`${env.URL}/auth/me`)).status).toBe(401);
  await addTask(() => sandbox.output.stdout);

  // The receiver takes a free port, and so has to start before its secret is known.
  const program = blocks("js")[0]
    .replace("process.env.SECRET", '(await import("node:fs")).readFileSync("secret", "utf8")')
    .replace(
      '4001, "127.0.0.1"',
      '0, "127.0.0.1", function () { console.log(`listening on http://127.0.0.1:${this.address().port}`); }',
    );
  writeFileSync(join(cwd, "receiver.mjs"), program);
  const receiver = await listening(launch(process.execPath, ["receiver.mjs"], { cwd }));
  const { secret } = await curl(subscribe.replace("http://127.0.0.1:4001", receiver.url));
  writeFileSync(join(cwd, "secret"), secret);
  expect((await curl(finish)).status).toBe("done");
  await expect.poll(() => receiver.output.stdout).toContain("verified task.finished Read on");
  expect((await curl(finish)).status).toBe(409);
  expect((await curl(report)).data).toEqual([{ status: "done", tasks: 1 }]);
  await sandbox.stop();

  writeFileSync(join(cwd, "scenarios.yaml"), blocks("yml")[0]);
  expect(await run(check)).toMatch(/2 passed, 0 failed[^]*No faults, 0 warnings/);

  const { url, messages } = await mailbox();
  Object.assign(env, { SMTP: url, NINEFOLD_ENCRYPTION_KEY: "a key for tests that is long enough to pass" });
  await serve(deploy);
  await addTask(() => messages[0]?.text ?? "");
  await run(backUp);
  expect(await runSql(join(cwd, "backup.db"), "SELECT title FROM task")).toEqual([{ title: "Read on" }]);
});
