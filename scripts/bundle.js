// Builds src/cli/ twice: into dist/cli/ as a bundle that starts quickly, and into dist/cli-modules/ file by file, for
// the commands that load the rest of Allot. The server gets a bundle of its own, in dist/server/. The bin,
// src/cli/main.ts, chooses among them.
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { Script } from 'node:vm';
import { build } from 'esbuild';

const COMMANDS =
  'submit run jobs show why events logs wait cancel hold release update retry history usage queues nodes gpus drain undrain'.split(
    ' ',
  );
/** Other packages stay in node_modules, and are loaded when a command first needs them. */
const PACKAGES = /^(commander|p-retry|is-network-error|lossless-json)$/;
const BUNDLE = 'dist/cli/bundle.js';
/** The server's packages that come as hundreds of ES modules, and those that must share its copy of zod. */
const SERVER_PACKAGES = /^(zod|kysely|fastify-type-provider-zod)(\/|$)/;
const HISTORY_THREAD = 'runtime/history/worker-main';

process.chdir(`${import.meta.dirname}/..`);
for (const folder of ['dist/cli', 'dist/cli-modules', 'dist/server']) rmSync(folder, { recursive: true, force: true });

/** Where a module would be if it were not bundled, from dist/cli/. */
const placeOf = (source) =>
  `../${relative('src', source)
    .replace(/^cli\//, 'cli-modules/')
    .replace(/\.ts$/, '.js')}`;
const plugin = (setup) => [{ name: 'allot', setup }];
const common = { platform: 'node', target: 'node20.20', logLevel: 'warning' };

const sources = readdirSync('src/cli', { recursive: true }).filter(
  (name) => name.endsWith('.ts') && name !== 'main.ts',
);
await build({ ...common, entryPoints: sources.map((name) => `src/cli/${name}`), outdir: 'dist/cli-modules' });

await build({
  ...common,
  entryPoints: ['src/cli/main.ts'],
  outdir: 'dist/cli',
  bundle: true,
  define: { BUNDLED_COMMANDS: JSON.stringify(COMMANDS) },
  plugins: plugin(({ onResolve }) => {
    onResolve({ filter: /^\.\/execute\.js$/ }, () => ({ path: placeOf('src/cli/execute.ts'), external: true }));
  }),
});
writeFileSync('dist/cli/package.json', '{ "type": "commonjs" }\n');

await build({
  ...common,
  entryPoints: ['src/cli/execute.ts'],
  outfile: BUNDLE,
  bundle: true,
  // A function of what CommonJS would give it, since only a script can be handed its bytecode.
  banner: { js: '(function (require, __dirname) { "use strict"; const module = {};' },
  footer: { js: 'return module.exports; })' },
  supported: { 'dynamic-import': false },
  minifyWhitespace: true,
  lineLimit: 200,
  plugins: plugin(({ onResolve, onLoad }) => {
    onResolve({ filter: /./ }, ({ path, kind, importer }) => {
      const isCommand = kind === 'dynamic-import' && importer.endsWith('src/cli/program.ts');
      const isPackage = kind !== 'entry-point' && !path.startsWith('.');
      const external = isCommand ? !COMMANDS.includes(basename(path, '.js')) : isPackage && !PACKAGES.test(path);
      return external ? { external } : undefined;
    });
    onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const from = (place) => `require('node:path').join(__dirname, ${JSON.stringify(place)})`;
      const contents = readFileSync(path, 'utf8')
        .replaceAll('import.meta.dirname', from(dirname(placeOf(path))))
        .replaceAll('import.meta.url', `require('node:url').pathToFileURL(${from(placeOf(path))}).href`);
      return { contents, loader: 'ts' };
    });
  }),
});

// V8 compiles a function when it is first called, so the bytecode is saved after the commonest commands have been run
// as far as they get without a server.
const script = new Script(readFileSync(BUNDLE, 'utf8'));
const { execute } = script.runInThisContext()(createRequire(resolve(BUNDLE)), resolve('dist/cli'));
const empty = mkdtempSync(join(tmpdir(), 'allot-build-'));
const { write } = process.stderr;
process.stderr.write = () => true;
try {
  for (const [name, ...words] of [['jobs'], ['submit', '--time', '1h', 'true']])
    await execute([name, '--data-dir', empty, ...words]);
} finally {
  Object.assign(process.stderr, { write });
  process.exitCode = 0;
  rmSync(empty, { recursive: true });
}
writeFileSync(`${BUNDLE}.cache`, script.createCachedData());

// `allot serve`, and the history's thread, which starts again after each idle spell. Each module costs time to load and
// memory to keep. The bundle is split so that a back end or a database driver is still loaded only where it is used.
await build({
  ...common,
  entryPoints: { 'server/execute': 'src/cli/execute.ts', [HISTORY_THREAD]: `src/${HISTORY_THREAD}.ts` },
  outdir: 'dist',
  chunkNames: 'server/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  minifyWhitespace: true,
  lineLimit: 200,
  plugins: plugin((builder) => {
    builder.onResolve({ filter: /./ }, ({ path, kind, importer }) => {
      const isCommand = kind === 'dynamic-import' && importer.endsWith('src/cli/program.ts');
      const isPackage = kind !== 'entry-point' && !path.startsWith('.');
      const external = isCommand ? path !== './serve.js' : isPackage && !SERVER_PACKAGES.test(path);
      return external ? { external } : undefined;
    });
    builder.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const url = `new URL(${JSON.stringify(placeOf(path))}, import.meta.url)`;
      const contents = readFileSync(path, 'utf8')
        .replaceAll('import.meta.url', `${url}.href`)
        .replaceAll('import.meta.dirname', `(import.meta.dirname + ${JSON.stringify(`/${dirname(placeOf(path))}`)})`);
      return { contents, loader: 'ts' };
    });
  }),
});
