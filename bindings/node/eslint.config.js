// Lints all the JavaScript and TypeScript in the repository. Paths start at its root: run `npm run lint`.
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  globalIgnores(["**/target/", "**/dist/", "**/.venv/"]),
  js.configs.recommended,
  {
    languageOptions: { globals: globals.nodeBuiltin },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  { files: ["examples/{cockpit,chat}/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/web/**"], languageOptions: { globals: { ...globals.browser, ...globals.node } } },
  { files: ["**/*.{ts,tsx,mts,cts}"], extends: [typescript.configs.strict] },
  {
    files: ["bindings/node/src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeCheckedOnly],
    languageOptions: { parserOptions: { project: ["tsconfig.json", "tsconfig.web.json"], tsconfigRootDir: import.meta.dirname } },
  },
);
