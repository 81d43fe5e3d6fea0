// The patterns are relative to the repository's root, where `make lint-dashboard` runs ESLint.

import js from "@eslint/js";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error", "no-shadow": "error" } },
  {
    files: ["gateway/dashboard/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...markupSinks.map((property) => ({ property, message: "Build elements with h(), so that names stay text." })),
      ],
    },
  },
  { files: ["test/browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
