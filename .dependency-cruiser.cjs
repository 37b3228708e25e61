// Each folder of src/, and the folders that it may import. Every folder may import model/.
const MAY_IMPORT = {
  model: [],
  values: [],
  net: [],
  expression: ["values"],
  versions: ["values", "expression"],
  spec: ["values", "expression"],
  diff: ["values", "expression", "versions", "spec"],
  store: ["values"],
  render: ["values", "expression", "versions"],
  migrate: ["values", "expression", "store", "engine"],
  transfer: ["values", "store", "migrate"],
  auth: ["values", "expression", "store", "net"],
  engine: ["values", "expression", "store", "net"],
  http: ["values", "expression", "versions", "render", "engine", "auth", "net"],
  workers: ["values", "expression", "versions", "render", "engine", "store", "net"],
  service: ["values", "store", "migrate", "engine", "auth", "net", "http", "workers"],
  sandbox: ["values", "store", "engine", "auth", "net", "http", "workers", "service"],
};

module.exports = {
  forbidden: [
    { name: "no-cycles", severity: "error", from: {}, to: { circular: true } },
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
      name: `${folder}-imports`,
      severity: "error",
      from: { path: `^src/${folder}/` },
      to: { path: "^src/", pathNot: `^src/(${[folder, "model", ...allowed].join("|")})/` },
    })),
    {
      name: "folder-without-rule",
      severity: "error",
      from: { path: "^src/[^/]+/", pathNot: `^src/(cli|${Object.keys(MAY_IMPORT).join("|")})/` },
      to: {},
    },
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
