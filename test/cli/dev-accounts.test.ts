import { execSync } from "node:child_process";
import { expect, test } from "vitest";
import { desk, PASSWORD, succeed } from "../support/accounts.js";
import { client } from "../support/client.js";
import { scratchFile } from "../support/files.js";
import { startServer } from "../support/process.js";

test("dev's first requests work for a spec with accounts, and it prints their mails", async () => {
  const spec = scratchFile("service.yaml", desk().replace("maxLength: 50", "required: true"));
  const { url, output } = await startServer(["dev", spec]);
  await expect.poll(() => output.stdout).toContain("Mails show here");
  const [list, person] = output.stdout
    .match(/^ {2}curl .*/gm)!
    .map((line) => JSON.parse(execSync(`${line} -s`, { encoding: "utf8" })));
  expect(list.data).toEqual([]);
  const ada = client(url, person.headers);
  await ada
    .create("/auth/tenants", { name: "Ac\u001b[2Jme" })
    .then(({ id }) => ada.with({ Tenant: id }).create("/auth/invitations", { email: "bob@example.com" }));
  await succeed(
    client(url).post("/auth/signup", { email: "eve@example.com", password: PASSWORD, name: "Eve" }),
  );
  await expect.poll(() => output.stdout).toMatch(/Email to eve@example.com: Confirm[^]*\/verify\?token=\w+/);
  await expect.poll(() => output.stdout).toContain("Email to bob@example.com");
  expect(output.stdout).not.toContain("\u001b");
});
