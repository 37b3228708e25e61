// There is no container engine here, so folders stand for the stages of the file in docs/guides/deployment.md.
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, matchesGlob, relative } from "node:path";
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { ROOT, scratch } from "../support/files.js";
import { launch, listening } from "../support/process.js";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const blockOf = (language) =>
  new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "s").exec(read("docs/guides/deployment.md"))?.[1] ?? "";

async function shell(line, cwd) {
  const env = {
    npm_config_offline: "true",
    npm_config_audit: "false",
    npm_config_cache: join(cwd, "../cache"),
  };
  const { code, stderr } = await launch("sh", ["-c", line], { cwd, env }).ended;
  expect(code, `${line}\n${stderr}`).toBe(0);
}

/** Packs the build. Its dependencies are linked in above the folders that use it, so that nothing is fetched. */
async function pack(base) {
  const { dependencies, devDependencies: _, scripts: __, ...manifest } = JSON.parse(read("package.json"));
  const folder = join(base, "packed");
  // Each file is copied several times, so those that no service reads are left out.
  const filter = (path) => !/^(docs|examples)$|\.(d\.ts|map)$/.test(relative(ROOT, path));
  for (const name of manifest.files)
    cpSync(join(ROOT, name), join(folder, name), { recursive: true, filter });
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  for (const name of Object.keys(dependencies)) {
    mkdirSync(dirname(join(base, "node_modules", name)), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), join(base, "node_modules", name));
  }
  await shell("npm pack", folder);
  return folder;
}

test("the container file's steps give a service that runs, from a folder made as the README says", async () => {
  const [home, image] = [scratch(), scratch()];
  const packed = await pack(home);
  const project = join(home, "shop");
  mkdirSync(join(project, "lib"), { recursive: true });
  await shell(/^.*npm install .*\.tgz$/m.exec(read("README.md"))![0].replace("PATH/TO", packed), project);
  const files = {
    "service.yaml": `ninefold: 1
auth: none
service: { code: { file: code.ts, functions: { greet: { returns: { type: string } } } } }
resources: { note: { fields: { text: { type: string, default: =greet() } } } }`,
    "code.ts": 'export { greet } from "./lib/greet.js";',
    "lib/greet.ts": 'export const greet = (): string => "hello";',
    ".env": "SECRET=1",
    "data.db": "",
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
  // Only the project's own folder is in reach of a build.
  rmSync(packed, { recursive: true });
  rmSync(join(home, "cache"), { recursive: true });
  symlinkSync(join(home, "node_modules"), join(image, "node_modules"));

  const ignored = blockOf("gitignore").trim().split("\n");
  const filter = (path) => !ignored.some((pattern) => matchesGlob(relative(project, path), pattern));
  const stages: string[] = [];
  let [command, env] = [[] as string[], {}];
  for (const line of blockOf("dockerfile").split("\n")) {
    const [word, ...rest] = line.split(" ");
    const stage = stages.at(-1)!;
    if (word === "FROM") mkdirSync((stages[stages.length] = join(image, `stage${stages.length}`)));
    else if (line.startsWith("COPY --from=build /app ./"))
      cpSync(stages[0]!, stage, { recursive: true, verbatimSymlinks: true });
    else if (word === "COPY")
      for (const name of [".", ...readdirSync(project)]) {
        if (!rest.slice(0, -1).some((source) => source === name || matchesGlob(name, source))) continue;
        cpSync(join(project, name), join(stage, name), { recursive: true, filter });
      }
    else if (line.startsWith("RUN npm")) await shell(rest.join(" "), stage);
    else if (word === "ENV")
      env = Object.fromEntries(rest.map((pair) => pair.replace("/data", image).split("=")));
    else if (word === "CMD") command = JSON.parse(rest.join(" "));
  }
  const cwd = stages.at(-1)!;
  const { url } = await listening(
    launch(command[0], command.slice(1), {
      cwd,
      env: { ...env, NINEFOLD_HOST: "127.0.0.1", NINEFOLD_PORT: "0" },
    }),
  );
  expect((await client(url).create("/notes")).text).toBe("hello");
  expect(existsSync(join(image, "data.db"))).toBe(true);
  expect([".env", "data.db"].filter((name) => existsSync(join(cwd, name)))).toEqual([]);
});
