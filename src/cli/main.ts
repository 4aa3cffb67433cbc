#!/usr/bin/env node
// The bin. Loading modules is most of a short command's time, so those that only talk to a server run from one file,
// with the bytecode that the build saved. scripts/bundle.js makes that, and turns this file into CommonJS, which spares
// Node its loader of ES modules.
import { readFileSync } from 'node:fs';
import { Script } from 'node:vm';

type Program = typeof import('./execute.js');

/** scripts/bundle.js fills it in. */
declare const BUNDLED_COMMANDS: readonly string[];
const SERVER_BUNDLE = '../server/execute.js';

function loadBundle(): Program {
  const filename = `${__dirname}/bundle.js`;
  // Another version of V8 refuses the bytecode, and compiles the text.
  const script = new Script(readFileSync(filename, 'utf8'), {
    filename,
    cachedData: readFileSync(`${filename}.cache`),
  });
  return (script.runInThisContext() as (load: NodeJS.Require, directory: string) => Program)(require, __dirname);
}

async function load(command: string): Promise<Program> {
  if (BUNDLED_COMMANDS.includes(command)) return loadBundle();
  return command === 'serve' ? (import(SERVER_BUNDLE) as Promise<Program>) : import('./execute.js');
}

async function main(): Promise<void> {
  const program = await load(process.argv[2] ?? '');
  await program.execute(process.argv.slice(2));
}

// A command that is left waiting for nothing must not look as if it had succeeded.
const fail = (): void => void (process.exitCode = 1);
process.once('beforeExit', fail);
void main().then(() => process.off('beforeExit', fail));
