import js from '@eslint/js';
import globals from 'globals';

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
  { files: ['**/*.js'], languageOptions: { globals: { console: 'readonly', crypto: 'readonly' } } },
];
