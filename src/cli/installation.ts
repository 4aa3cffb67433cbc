import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { quoteWords } from './terminal/format.js';

const packageRoot = join(import.meta.dirname, '../..');
const entryPoint = join(packageRoot, 'dist/cli/main.js');

export function packageVersion(): string {
  return (JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8')) as { version: string }).version;
}

/** What the user must type in a shell, in this directory, to run this very program. */
export function invocation(): string {
  const isThisProgram = (path: string): boolean => existsSync(path) && realpathSync(path) === entryPoint;
  // npm adds these for the programs that it runs; the user's shell does not have them.
  const onPath = (process.env.PATH ?? '').split(delimiter).filter((path) => !path.endsWith('node_modules/.bin'));
  if (onPath.some((directory) => isThisProgram(join(directory, 'allot')))) return 'allot';
  // Anywhere else, npx would fetch whichever package is named allot.
  if (`${process.cwd()}/`.startsWith(`${packageRoot}/`) || isThisProgram('node_modules/.bin/allot')) return 'npx allot';
  return quoteWords(['node', entryPoint]);
}
