import { build } from "vite";

await build({
  configFile: false,
  root: "src/server/console/page",
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../../../../dist/server/console/page",
    emptyOutDir: true,
    assetsDir: "",
    // The page's Content-Security-Policy allows no data: URLs.
    assetsInlineLimit: 0,
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    // Preact and dagre are bundled, and their licences ask for their notices to go along.
    license: { fileName: "licenses.txt" },
  },
});
