import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { ignores: ["cli/src/**"], languageOptions: { globals: globals.node } },
  // The browser tests hand functions to the page, which run there.
  {
    files: ["cli/src/**/*.js", "cli/tests/browser/*.js"],
    languageOptions: { globals: globals.browser },
  },
];
