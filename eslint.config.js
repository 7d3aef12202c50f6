import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/target/"] },
  js.configs.recommended,
  { ignores: ["harness/cli/src/**"], languageOptions: { globals: globals.node } },
  { files: ["harness/cli/src/**/*.js"], languageOptions: { globals: globals.browser } },
];
