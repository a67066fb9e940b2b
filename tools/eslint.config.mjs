import js from '@eslint/js';
import globals from 'globals';

// What scripts have beside ECMAScript.
const WEB = `AbortController AbortSignal Blob CryptoKey DOMException Event EventTarget File FormData
  Headers Request Response TextDecoder TextEncoder URL URLSearchParams atob btoa clearInterval
  clearTimeout console crypto fetch performance queueMicrotask setInterval setTimeout structuredClone`;

const readonly = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, 'readonly']));

export default [
  { ignores: ['build/', '.deps/'] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-unused-vars': ['error', { ignoreRestSiblings: true }],
    },
  },
  { files: ['**/*.mjs'], languageOptions: { globals: globals.node } },
  { files: ['**/*.js'], languageOptions: { globals: readonly(WEB) } },
  {
    // Each of these is the body of a function: see src/script/js_files.c.
    files: ['src/script/**/*.js'],
    languageOptions: { sourceType: 'commonjs', globals: readonly('native') },
    rules: { 'no-control-regex': 'off', 'no-redeclare': ['error', { builtinGlobals: false }] },
  },
  { files: ['src/script/web/*.js'], languageOptions: { globals: readonly('share allowOverrides ExactNumber') } },
];
