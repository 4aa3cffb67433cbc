/** Forbids a folder to import any part of src/ but itself and the given paths. */
const only = (folder, allowed) => ({
  name: `imports-of-${folder.replaceAll('/', '-')}`,
  severity: 'error',
  from: { path: `^src/${folder}/` },
  to: { path: '^src/', pathNot: [`^src/${folder}/`, ...allowed.map((path) => `^src/${path}`)] },
});

const basics = ['jobs/model/', 'resources/', 'config/', 'engine/(forecast/)?index\\.ts$'];

/** The engine's folders, from the top down. Each may import only those after it, and that goes for types too. */
const ENGINE_LAYERS = [
  'forecast',
  'copy',
  'explain|inspection',
  'commands',
  'cycle',
  'policies',
  'checks',
  'pending',
  'ledger',
  'model',
  'public|structures',
];

const engineLayers = ENGINE_LAYERS.slice(2).map((layer, index) => ({
  name: `engine-layer-${layer}`,
  severity: 'error',
  from: { path: `^src/engine/(${layer})/` },
  to: { path: '^src/engine/', pathNot: `^src/engine/(${ENGINE_LAYERS.slice(index + 2).join('|')})/` },
}));

export default {
  forbidden: [
    ...engineLayers,
    {
      // The engine's objects point at each other, so their types do too; no module may need another's code in a cycle.
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
    {
      name: 'engine-does-no-io',
      severity: 'error',
      from: { path: '^src/(engine|resources)/' },
      to: { dependencyTypes: ['core'] },
    },
    {
      name: 'engine-has-one-public-face',
      severity: 'error',
      from: { path: '^src/', pathNot: '^src/engine/' },
      to: { path: '^src/engine/', pathNot: ['^src/engine/(forecast/)?index\\.ts$', '^src/engine/structures/'] },
    },
    {
      name: 'no-development-packages',
      severity: 'error',
      from: { path: '^src/' },
      to: { dependencyTypes: ['npm-dev'] },
    },
    {
      // It shares the reading and wording of amounts with the command line, and nothing that needs Node.
      name: 'web-sees-only-the-native-api',
      severity: 'error',
      from: { path: '^web/' },
      to: {
        path: '^src/',
        pathNot: [
          '^src/api/native/types\\.ts$',
          '^src/(resources|jobs/model)/',
          '^src/diagnostics/wording/(units|past|changes)\\.ts$',
        ],
      },
    },
    {
      // Only the files that put a server together, and guard each API's routes, know that there are dialects.
      name: 'nothing-native-depends-on-a-dialect',
      severity: 'error',
      from: {
        pathNot: [
          '^src/api/(yunikorn|timeline)/',
          '^src/api/server/(index|guards|timeline)\\.ts$',
          '^src/cli/server/start\\.ts$',
        ],
      },
      to: { path: '^src/api/(yunikorn|timeline)/' },
    },
    { name: 'web-is-served-not-imported', severity: 'error', from: { path: '^src/' }, to: { path: '^web/' } },
    only('resources', []),
    only('config', ['resources/']),
    only('engine', ['resources/', 'config/model\\.ts$']),
    only('diagnostics', basics),
    only('sql', []),
    only('history', [...basics, 'jobs/model/', 'sql/']),
    only('runtime', [...basics, 'diagnostics/', 'history/', 'jobs/model/']),
    only('jobs/model', ['resources/']),
    only('jobs', [...basics, 'diagnostics/', 'runtime/', 'sql/', 'history/model\\.ts$']),
    only('replay', [...basics, 'jobs/', 'engine/structures/', 'diagnostics/', 'runtime/', 'history/']),
    only('backends/local', [...basics, 'jobs/', 'diagnostics/', 'runtime/', 'sql/', 'history/model\\.ts$']),
    only('backends/kubernetes', [...basics, 'jobs/', 'diagnostics/', 'runtime/', 'history/model\\.ts$']),
    only('backends/demo', [...basics, 'jobs/', 'diagnostics/', 'runtime/']),
    only('backends/simulated', [...basics, 'diagnostics/', 'runtime/']),
    only('api/http', ['runtime/']),
    only('api/native', [...basics, 'jobs/', 'replay/', 'diagnostics/', 'runtime/', 'history/']),
    only('api/yunikorn', [...basics, 'api/http/', 'jobs/', 'diagnostics/', 'runtime/', 'history/model\\.ts$']),
    only('api/timeline', [...basics, 'jobs/', 'runtime/', 'history/']),
    only('api/server', [
      'jobs/',
      'runtime/',
      'api/http/',
      'api/native/',
      'api/timeline/index\\.ts$',
      'api/yunikorn/index\\.ts$',
    ]),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default', 'types'] },
  },
};
