// Compiles src/ into dist/, bundles the command line and the web UI, and leaves the command runnable. `npm run check` checks types.
import { spawnSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { BUILD_MARK, isBuildStale } from './staleness.js';

process.chdir(`${import.meta.dirname}/..`);
// npm runs `prepare` before every `npx allot` in a checkout, and twice for an install from git.
if (process.env.npm_command === 'exec' && existsSync(BUILD_MARK)) process.exit(0);
if (process.env.npm_lifecycle_event === 'prepare' && !isBuildStale()) process.exit(0);

const compiler = ['node_modules/typescript/bin/tsc', '--project', 'tsconfig.build.json'];
const { status } = spawnSync(process.execPath, compiler, { stdio: 'inherit' });
if (status !== 0) process.exit(status ?? 1);

// The compiler leaves what it made of sources that have gone, and that would be packed.
for (const name of readdirSync('dist', { recursive: true })) {
  const source = name.replace(/\.(js|d\.ts)$/, '.ts');
  if (/^(?!web\/).*\.ts$/.test(source) && !existsSync(`src/${source}`)) rmSync(`dist/${name}`);
}

await import('./bundle.js');
chmodSync('dist/cli/main.js', 0o755);

const { build } = await import('vite');
// A test runner's NODE_ENV would give React's development build.
process.env.NODE_ENV = 'production';
await build({ root: 'web' });
writeFileSync(BUILD_MARK, '');
