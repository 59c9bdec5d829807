import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let the site work under any path.
  base: "./",
  worker: { format: "es" },
  build: { target: "es2022", assetsInlineLimit: 0, license: { fileName: "licenses.md" } },
  preview: { host: "localhost" },
});
