# The page's scripts share their top-level names, which the type checker follows and eslint cannot.
root: true
extends: eslint:recommended
env: { browser: true, es6: true }
parserOptions: { ecmaVersion: 2020 }
rules:
  no-undef: "off"
  no-unused-vars: [error, { vars: local }]
  eqeqeq: error
  no-var: error
  no-eval: error
  semi: error
  max-len: [error, 100]
  no-restricted-properties:
    - error
    - { property: innerHTML, message: Names from a profile must stay text. }
    - { property: outerHTML, message: Names from a profile must stay text. }
    - { property: insertAdjacentHTML, message: Names from a profile must stay text. }
