// npm run soak: hands one seed after another to its processes for as long as asked, and stops at the first failure.
import { fork } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { Command, InvalidArgumentError, Option } from 'commander';
import { missingFrom, type Tally } from './run.js';
import type { Played } from './soak-process.js';

const PROGRESS_EVERY_MS = 30_000;

const number = (pattern: RegExp, what: string) => (text: string) => {
  if (!pattern.test(text)) throw new InvalidArgumentError(`It must be ${what}.`);
  return Number(text);
};

const options = new Command('npm run soak --')
  .description('Holds the engine against the reference scheduler and the invariants, on random runs.')
  .option(
    '--steps <count>',
    'stop after the run that reaches this many steps',
    number(/^[1-9]\d{0,14}$/, 'a positive whole number'),
  )
  .addOption(
    new Option('--minutes <time>', 'stop after the run that reaches this time (default: 1)')
      .argParser(number(/^(?=.*[1-9])\d+(\.\d+)?$/, 'a positive number'))
      .conflicts('steps'),
  )
  .option('--seed <number>', 'the first seed (default: a random one)', number(/^\d{1,15}$/, 'a whole number'))
  .option('--processes <count>', 'how many play seeds at once', number(/^[1-9]\d{0,2}$/, 'from 1 to 999'), 1)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse()
  .opts<{ steps?: number; minutes?: number; seed?: number; processes: number }>();

const {
  seed: firstSeed = randomInt(2 ** 40),
  steps: wanted = Infinity,
  minutes = options.steps ? Infinity : 1,
} = options;
const tally: Tally = new Map();
const began = performance.now();
const elapsed = () => performance.now() - began;
let [seed, steps, reportedAt] = [firstSeed, 0, 0];
const progress = () => `${steps} steps in ${seed - firstSeed} runs, ${Math.round(elapsed() / 1000)} s`;

async function playSeeds(): Promise<void> {
  // Nearly all that a step allocates dies at once, so a large young generation saves most collections.
  const child = fork(new URL('soak-process.js', import.meta.url), {
    execArgv: ['--max-semi-space-size=64'],
  });
  child.once('exit', (code) => {
    if (code !== 0) throw new Error('a process of the soak has died');
  });
  do {
    child.send(seed++);
    const [played] = (await once(child, 'message')) as [Played];
    steps += played.steps;
    for (const [kind, count] of played.tally) tally.set(kind, (tally.get(kind) ?? 0) + count);
    if (played.failure !== undefined) {
      console.error(played.failure);
      process.exitCode = 1;
    }
    if (elapsed() - reportedAt >= PROGRESS_EVERY_MS) {
      reportedAt = elapsed();
      console.log(progress());
    }
  } while (!process.exitCode && steps < wanted && elapsed() < minutes * 60_000);
  child.disconnect();
}

console.log(`Starting at seed ${firstSeed}.`);
await Promise.all(Array.from({ length: options.processes }, playSeeds));

for (const kind of [...new Set([...tally.keys(), ...missingFrom(tally)])].sort()) {
  console.log(`${String(tally.get(kind) ?? 'never').padStart(10)}  ${kind}`);
}
console.log(`${process.exitCode ? 'Failed' : 'Passed'}: ${progress()}.`);
