// The folders of src/. Each may import only those before it.
const LAYERS = ["core", "compiler", "store", "runtime", "data", "tools", "server", "testing", "cli"];

// The same inside a folder.
const INSIDE = {
  core: ["model", "values", "expression", "versions", "render", "wire"],
  runtime: ["net", "engine", "code", "auth", "accounts", "files", "workers"],
  data: ["migrate", "transfer", "seed", "people"],
  tools: ["openapi", "describe", "client", "diff", "import"],
  server: ["http", "service", "console"],
  testing: ["sandbox", "scenarios", "verify"],
};

function forbid(name, from, to) {
  return { name, severity: "error", from: { path: from }, to: { path: to } };
}

function inOrder(parent, folders) {
  return folders
    .slice(0, -1)
    .map((folder, index) =>
      forbid(
        `${folder}-imports`,
        `^${parent}/${folder}/`,
        `^${parent}/(${folders.slice(index + 1).join("|")})/`,
      ),
    );
}

module.exports = {
  forbidden: [
    { name: "no-cycles", severity: "error", from: {}, to: { circular: true } },
    ...inOrder("src", LAYERS),
    ...Object.entries(INSIDE).flatMap(([layer, folders]) => inOrder(`src/${layer}`, folders)),
    forbid("store-knows-no-spec-text", "^src/store/", "^src/compiler/"),
    forbid("tools-need-only-a-model", "^src/tools/", "^src/(store|runtime|data)/"),
    forbid("http-knows-no-sql", "^src/server/http/", "^src/store/"),
    forbid(
      "one-way-into-the-engine",
      "^src/(server|testing|cli)/",
      "^src/runtime/engine/(?!(engine|call|system|fire)\\.ts)",
    ),
    forbid("folder-without-rule", `^src/(?!(${LAYERS.join("|")})/)[^/]+/`, "."),
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
