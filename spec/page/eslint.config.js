import js from "@eslint/js";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "srcdoc"];

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      // tsc finds unknown names in the page, and a test with one fails.
      "no-undef": "off",
    },
  },
  {
    files: ["lua/**"],
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: `Identifier[name=/^(${MARKUP.join("|")})$/]`,
          message: "What comes from the world must stay text.",
        },
      ],
    },
  },
];
