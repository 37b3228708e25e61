const CORE = [
  "values",
  "expression",
  "versions",
  "render",
  "wire",
  "store",
  "net",
  "engine",
  "operate",
  "code",
  "auth",
];

// Each folder of src/, and the folders that it may import. Every folder may import model/.
const MAY_IMPORT = {
  model: [],
  values: [],
  net: [],
  expression: ["values"],
  versions: ["values", "expression"],
  wire: ["versions"],
  spec: ["values", "expression", "versions", "code"],
  diff: ["values", "expression", "versions", "spec"],
  openapi: ["values", "expression", "versions", "wire"],
  describe: ["values", "expression", "versions", "openapi"],
  client: ["values", "expression", "versions", "openapi"],
  import: ["values", "spec"],
  store: ["values"],
  render: ["values", "expression", "versions"],
  migrate: ["values", "expression", "store", "engine"],
  transfer: ["values", "expression", "store", "engine", "migrate"],
  engine: ["values", "expression", "store", "net"],
  operate: ["values", "expression", "store", "engine"],
  code: ["values", "engine", "operate"],
  auth: ["values", "expression", "store", "net", "engine", "code"],
  seed: ["values", "expression", "spec", "store", "engine", "operate", "auth"],
  http: ["values", "expression", "versions", "render", "wire", "engine", "auth", "net"],
  workers: ["values", "expression", "versions", "render", "engine", "store", "net", "code", "auth"],
  console: [...CORE, "spec", "http", "workers", "service", "openapi", "describe"],
  service: [...CORE, "openapi", "migrate", "http", "workers"],
  sandbox: [...CORE, "spec", "migrate", "seed", "http", "workers", "service"],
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
      name: "compiler-knows-neither-http-nor-sql",
      severity: "error",
      from: { path: "^src/spec/" },
      to: { path: "^src/(http|store)/", reachable: true },
    },
    {
      name: "folder-without-rule",
      severity: "error",
      from: { path: "^src/[^/]+/", pathNot: `^src/(cli|${Object.keys(MAY_IMPORT).join("|")})/` },
      to: {},
    },
  ],
  options: { doNotFollow: { path: "node_modules" }, tsPreCompilationDeps: true },
};
