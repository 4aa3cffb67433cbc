import { Option, type Command } from 'commander';
import type { Share, Usage } from '../api/native/types.js';
import { USAGE_HEADINGS } from '../history/model.js';
import { USAGE_STEPS } from '../history/queries/steps.js';
import type { Prices } from '../resources/prices.js';
import type { Client } from './client/client.js';
import { addClientCommand, connect } from './client/connect.js';
import { exactParser, printExactJson } from './client/exact-json.js';
import { Failure } from './failure.js';
import { addPeriodOptions, requireOrder, type Period } from './reports/period.js';
import { notesOnPrices } from './reports/price-notes.js';
import { usageLines } from './reports/usage-table.js';
import { withWarning } from './reports/warning.js';
import { note, printLines } from './terminal/output.js';
import { oneOf, parseNonEmpty } from './values.js';

interface UsageOptions extends Period {
  readonly by: string;
  readonly step?: string;
  readonly user?: string;
  readonly queue?: string;
  readonly prices?: string;
  readonly shares?: boolean;
  readonly json?: boolean;
  readonly csv?: boolean;
}

const NOT_FOR_SHARES = ['by', 'since', 'until', 'step', 'prices', 'csv'];

export function addUsageCommand(program: Command): void {
  const command = addClientCommand(program, 'usage', 'say who used how many resource-hours, and how long they waited');
  command.addOption(oneOf('--by <what>', 'what each row is for', USAGE_HEADINGS).default('user'));
  addPeriodOptions(
    command,
    "the period's start (default: 30 days before its end)",
    'its end, which is not included (default: now)',
  )
    .addOption(oneOf('--step <step>', 'rows for each of these, in UTC', USAGE_STEPS))
    .option('--user <user>', "only this user's", parseNonEmpty)
    .option('--queue <queue>', 'only in this queue or below it', parseNonEmpty)
    .option('--prices <file>', 'add the cost, from lines such as "nvidia.com/gpu: 2.50" for an hour', parseNonEmpty)
    .addOption(
      new Option('--shares', 'show instead the shares by which users and queues now take turns').conflicts(
        NOT_FOR_SHARES,
      ),
    )
    .option('--json', 'print a JSON object, or an array with --shares')
    .addOption(new Option('--csv', 'print CSV that is safe to open in a spreadsheet').conflicts('json'))
    .action(async (options: UsageOptions) => {
      if (options.shares) return reportShares(connect(command), options);
      requireOrder(options, command);
      const prices = options.prices === undefined ? undefined : await readPrices(options.prices);
      const client = connect(command);
      await withWarning(client, () => report(client, options, prices));
    });
}

async function report(client: Client, options: UsageOptions, prices: Prices | undefined): Promise<number> {
  const { by, since, until, step, user, queue, json, csv } = options;
  const price = Array.from(prices ?? [], (entry) => entry.join('='));
  const request = { path: ['usage'], query: { by, since, until, step, user, queue, price } };
  const usage = await client.json<Usage>(request, json ? await exactParser() : undefined);
  if (json) await printExactJson(usage);
  else if (csv)
    process.stdout.write((await import('../api/native/usage-csv.js')).usageCsv(usage, prices !== undefined));
  else printLines(usageLines(usage, step));

  if (prices) for (const line of notesOnPrices(usage, prices)) note(line);
  return usage.since;
}

async function reportShares(client: Client, { user, queue, json }: UsageOptions): Promise<void> {
  const parse = json ? await exactParser() : undefined;
  const { items } = await client.list<Share>({ path: ['shares'], query: { user, queue } }, { parse });
  if (json) await printExactJson(items);
  else printLines((await import('./reports/shares-table.js')).shareLines(items));
}

async function readPrices(path: string): Promise<Prices> {
  const [{ readPricesFile }, { formatFinding }] = await Promise.all([
    import('../config/prices-file.js'),
    import('../config/findings.js'),
  ]);
  const result = await readPricesFile(path);
  if ('prices' in result) return result.prices;
  throw new Failure(result.findings.map((finding) => formatFinding(path, finding)).join('\n'));
}
