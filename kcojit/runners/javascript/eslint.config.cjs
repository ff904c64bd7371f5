"use strict";

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "commonjs", globals: globals.node },
    rules: { curly: "error", eqeqeq: "error", "no-shadow": "error", "prefer-const": "error" },
  },
];
