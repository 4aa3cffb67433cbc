// Replays three public traces and holds the results to independent figures: npm run bench:replay -- --traces DIR
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { Command } from 'commander';
import type { Report } from '../../src/replay/report.js';
import { convertAlibaba } from './alibaba.js';

type Result = Report & { readonly skipped: number; readonly seconds: number; readonly peakRssMiB: number };
type Check = readonly [figure: keyof Result, target: string, isMet: (value: number) => boolean];

const ROOT = join(import.meta.dirname, '../..');
/** The converted files stay here, for other replays. */
const OUTPUT = join(ROOT, 'build/replay');
/** The mean and longest waits and the slowdown under EASY backfill, from a calculation that shares nothing with Allot. */
const EASY = { 'in-order': [6856, 262_194, 91], 'shortest-first': [5962, 286_718, 68.2] } as const;
/** Makes the command say how much memory it took, as the last line of its standard error. */
const TELL_PEAK = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';
const SHOWN: readonly (keyof Result)[] = [
  'jobs',
  'skipped',
  'coreSeconds',
  'meanWaitSeconds',
  'maxWaitSeconds',
  'meanBoundedSlowdown',
  'seconds',
  'peakRssMiB',
];

const format = (value: number): string => value.toLocaleString('en', { maximumFractionDigits: 1 });
const exactly = (figure: keyof Result, wanted: number): Check => [figure, format(wanted), (value) => value === wanted];
const about = (figure: keyof Result, wanted: number, within: number): Check => [
  figure,
  format(wanted),
  (value) => Math.abs(value - wanted) <= within,
];
const under = (figure: keyof Result, most: number): Check => [figure, `under ${format(most)}`, (value) => value < most];

const command = new Command('npm run bench:replay --')
  .requiredOption('--traces <dir>', 'holds the files that docs/performance.md names, at any depth')
  .parse();
const traces = resolve(process.env.INIT_CWD ?? '', command.opts<{ traces: string }>().traces);
if (!existsSync(traces)) command.error(`error: there is no directory ${traces}`);
const files = readdirSync(traces, { recursive: true, encoding: 'utf8' });

function find(name: string): string {
  const found = files.find((path) => basename(path) === name);
  return found === undefined ? command.error(`error: ${traces} holds no ${name}`) : join(traces, found);
}

function save(name: string, text: string): string {
  mkdirSync(OUTPUT, { recursive: true });
  writeFileSync(join(OUTPUT, name), text);
  return join(OUTPUT, name);
}

/** The time is that of the whole command. */
function measure(title: string, args: readonly string[], checks: readonly Check[]): Result {
  const began = performance.now();
  const line = ['--import', TELL_PEAK, join(ROOT, 'dist/cli/main.js'), 'replay', ...args, '--json'];
  const { status, stdout, stderr } = spawnSync(process.execPath, line, { encoding: 'utf8' });
  if (status !== 0) command.error(`${title} failed:\n${stderr}`);
  const [seconds, peakRssMiB] = [(performance.now() - began) / 1000, Number(stderr.trim().split('\n').at(-1)) / 1024];
  const result = { ...(JSON.parse(stdout) as Result), seconds, peakRssMiB };
  console.log(title);
  for (const figure of SHOWN) {
    const value = result[figure] as number;
    const [, target, isMet] = checks.find(([name]) => name === figure) ?? [];
    const verdict = isMet ? `  ${isMet(value) ? 'meets' : 'MISSES'} ${target ?? ''}` : '';
    if (isMet?.(value) === false) process.exitCode = 1;
    console.log(`  ${figure.padEnd(20)}${format(value).padStart(18)}${verdict}`);
  }
  return result;
}

function backfill(mode: string): string[] {
  const root = { name: 'root', submitacl: '*', properties: { 'allot.backfill': mode }, queues: [{ name: 'default' }] };
  return ['--config', save(`${mode}.yaml`, JSON.stringify({ partitions: [{ name: 'default', queues: [root] }] }))];
}

function asEasy(mode: keyof typeof EASY): Check[] {
  const [mean, longest, slowdown] = EASY[mode];
  return [
    about('meanWaitSeconds', mean, 0.5),
    exactly('maxWaitSeconds', longest),
    about('meanBoundedSlowdown', slowdown, 0.05),
  ];
}

/** The same log with a thousand times the processors, in the machine and in each job (columns 5 and 8). */
function thousandfold(path: string): string {
  const grow = (field: string, at: number): string =>
    (at === 4 || at === 7) && Number(field) > 0 ? `${field}000` : field;
  return readFileSync(path, 'utf8')
    .replace(/^; *Max(Procs|Nodes): *\d+/gm, '$&000')
    .replace(/^ *\d.*/gm, (row) => row.trim().split(/\s+/).map(grow).join(' '));
}

const kth = find('KTH-SP2-1996.swf');
const pods = save('alibaba-jobs.csv', convertAlibaba(find('openb_pod_list_default.csv')));
const ownNodes = save('alibaba-nodes.csv', convertAlibaba(find('openb_node_list_all_node.csv')));

const allOfKth = [exactly('jobs', 28_489), exactly('coreSeconds', 2_024_618_666), under('seconds', 20)];
const { seconds } = measure('KTH, in-order', [kth, ...backfill('in-order')], [...allOfKth, ...asEasy('in-order')]);
measure('KTH, shortest-first', [kth, ...backfill('shortest-first')], [...allOfKth, ...asEasy('shortest-first')]);
measure(
  'KTH, smart',
  [kth, ...backfill('smart')],
  [...allOfKth, under('meanBoundedSlowdown', 45.5), under('maxWaitSeconds', 327_000)],
);
measure(
  'KTH a thousand times larger, in-order',
  [save('kth-thousandfold.swf', thousandfold(kth)), ...backfill('in-order')],
  [
    exactly('coreSeconds', 2_024_618_666_000),
    ...asEasy('in-order'),
    under('seconds', 2 * seconds),
    under('peakRssMiB', 500),
  ],
);
measure(
  'Atlas, in-order',
  [find('LLNL-Atlas-2006.swf'), ...backfill('in-order')],
  [
    exactly('jobs', 39_207),
    exactly('coreSeconds', 108_249_345_064),
    about('meanWaitSeconds', 29, 0.5),
    exactly('maxWaitSeconds', 25_669),
    under('seconds', 2 * seconds),
  ],
);

const whole = [exactly('jobs', 8152 - 897), exactly('skipped', 897), exactly('coreSeconds', 2_506_537_593)];
measure('Alibaba on its own nodes', [pods, '--nodes', ownNodes], whole);
measure(
  'Alibaba on five nodes',
  [pods, '--nodes', '5:vcore=128,memory=1Ti,nvidia.com/gpu=8'],
  [...whole, ['meanWaitSeconds', 'over 0', (value) => value > 0]],
);
