// npm run endure -- NAME: long or rough treatment of the built product. docs/endurance.md says what each proves.
import { Command, Option } from 'commander';
import { wholeNumber } from '../../src/cli/values.js';
import { Postgres } from '../../test/history/support/postgres.js';
import { describeMachine, printVerdicts } from '../measures.js';
import { churn, type ChurnOptions } from './churn.js';
import { faults } from './faults/index.js';
import { fuzzParsers } from './fuzz/parsers.js';
import { fuzzRoutes } from './fuzz/routes.js';
import { kills } from './kills.js';
import { oversize } from './oversize/index.js';

const count = wholeNumber(1, 1e9);
const seedOption = new Option('--seed <number>', 'of the random choices')
  .argParser(wholeNumber(0, 2 ** 31 - 1))
  .default(1);
const program = new Command('npm run endure --')
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .hook('preAction', () => console.log(describeMachine()));

program
  .command('churn')
  .description('keep a server busy, and see that its memory and file descriptors stay flat')
  .option('--minutes <count>', 'how long', count, 30)
  .option('--rate <count>', 'activities a second', count, 20)
  .option('--fill <count>', 'jobs that run first, to fill the bounded stores', wholeNumber(0, 1e9), 132_000)
  .action(async (options: ChurnOptions) => printVerdicts(await churn(options)));

program
  .command('kills')
  .description(
    'kill a busy server at random moments, and then its supervisor too; see that no job runs twice or vanishes',
  )
  .option('--kills <count>', 'in each of the two rounds', count, 50)
  .addOption(seedOption)
  .action(async ({ kills: times, seed }: { kills: number; seed: number }) => {
    printVerdicts([...(await kills('server', times, seed)), ...(await kills('server or supervisor', times, seed))]);
  });

program
  .command('faults')
  .description('a full disk, a damaged database, a port in use and a clock that jumps')
  .argument('[names...]', 'only those whose names have one of these words')
  .action(async (words: string[]) => printVerdicts(await faults(words)));

program
  .command('parsers')
  .description('give spoilt input to every parser, and see that none crashes or hangs')
  .option('--inputs <count>', 'for each parser', count, 10_000)
  .addOption(seedOption)
  .action(async ({ inputs, seed }: { inputs: number; seed: number }) => printVerdicts(await fuzzParsers(inputs, seed)));

program
  .command('routes')
  .description('send odd requests to every route, with the history in SQLite and then in PostgreSQL')
  .option('--requests <count>', 'for each route; five times as many if it takes a body', count, 200)
  .addOption(seedOption)
  .action(async ({ requests, seed }: { requests: number; seed: number }) => {
    const onSqlite = await fuzzRoutes(requests, seed);
    const postgres = await Postgres.create();
    const onPostgres = await fuzzRoutes(requests, seed, await postgres.newDatabase()).finally(() => postgres.remove());
    printVerdicts([...onSqlite, ...onPostgres]);
  });

program
  .command('oversize')
  .description('alias bombs, deep nesting, and huge files, arrays and gangs, under a memory cap')
  .action(async () => printVerdicts(await oversize()));

await program.parseAsync();
