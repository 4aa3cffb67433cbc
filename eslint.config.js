import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

export default defineConfig(
  { ignores: ['dist', 'build', 'coverage'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { rules: { 'no-undef': 'off', eqeqeq: 'error' } },
  {
    files: ['src/**/*.ts', 'bench/**/*.ts', 'web/**/*.{ts,tsx}'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true, allowBoolean: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      // There are no enums, and looking for them is a tenth of the time.
      '@typescript-eslint/no-unsafe-enum-assignment': 'off',
    },
  },
  {
    // Their tables of functions are typed as a whole, which the rule does not see through tuples.
    files: ['bench/endure/activities.ts', 'bench/endure/oversize/files.ts'],
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'off' },
  },
  {
    // Names and logs are other people's text.
    files: ['web/**/*.{ts,tsx}'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector:
            ':matches(JSXIdentifier, Identifier)[name=/^(dangerouslySetInner|inner|outer|insertAdjacent)HTML$/]',
          message: 'Show text as text.',
        },
      ],
    },
  },
  {
    // The same input must give the same decisions, so that a replay is the real scheduler.
    files: ['src/engine/**/*.ts', 'src/resources/**/*.ts'],
    rules: {
      'no-restricted-globals': [
        'error',
        ...['Date', 'performance', 'process', 'console', 'Promise', 'setTimeout', 'setInterval', 'setImmediate'],
      ],
      'no-restricted-properties': ['error', { object: 'Math', property: 'random' }, { property: 'localeCompare' }],
      'no-restricted-syntax': [
        'error',
        {
          selector: "MethodDefinition[kind='get'][key.type='PrivateIdentifier']",
          message: 'Make it a method: Node 20 leaves compiled code to call a private getter.',
        },
      ],
    },
  },
);
