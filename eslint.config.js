import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { ignores: ["harness/cli/src/**"], languageOptions: { globals: globals.node } },
  // The browser tests hand functions to the page, which run there.
  {
    files: ["harness/cli/src/**/*.js", "harness/cli/tests/browser/*.js"],
    languageOptions: { globals: globals.browser },
  },
];
