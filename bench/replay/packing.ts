// The packing experiment of Weng et al., "Beware of Fragmentation", through `allot replay`:
//   npm run bench:packing -- TRACE_DIR
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { Command, Option } from 'commander';
import { stringify } from 'csv-stringify/sync';
import { Random } from '../../test/simulation/generator/random.js';
import { convertAlibaba, gpusOf, readCsv, requestOf, type Row } from './alibaba.js';

const ROOT = join(import.meta.dirname, '../..');
const OUTPUT = join(ROOT, 'build/packing');
const NODES = 'openb_node_list_gpu_node.csv';
const PODS = /^openb_pod_list_(.+)\.csv$/;
/** Pods come until they have asked for this many times the GPUs that there are. */
const DEMAND = 1.3;
/** Far longer than the arrivals take, so that no pod ends before the last has had its chance. */
const RUN_SECONDS = 365 * 86_400;
const FIRST_SEED = 42;
/** The percentages to pass, by the name of the pod list. */
const AIMS = new Map([
  ['default', 96],
  ['gpuspec33', 94.55],
]);

const command = new Command('npm run bench:packing --')
  .argument('<dir>', `holds ${NODES} and the pod lists, at any depth`)
  .addOption(new Option('--seeds <count>', 'how many runs to take the mean of').default(10).argParser(Number))
  .addOption(new Option('--apart <seconds>', 'the time between two pods').default(1).argParser(Number))
  .option('--config <file>', 'the queues (default: those of a replay that is given none)')
  .parse();
const { seeds, apart, config } = command.opts<{ seeds: number; apart: number; config?: string }>();
if (!(Number.isInteger(seeds) && seeds > 0 && apart >= 0 && apart <= 60))
  command.error('error: use 1 or more seeds, and from 0 to 60 seconds');
const given = (path: string): string => resolve(process.env.INIT_CWD ?? '', path);
const traces = given(command.args[0] ?? '');
if (!existsSync(traces)) command.error(`error: there is no directory ${traces}`);
const files = readdirSync(traces, { recursive: true, encoding: 'utf8' }).map((path) => join(traces, path));
const nodeList = files.find((path) => basename(path) === NODES) ?? command.error(`error: ${traces} holds no ${NODES}`);
const podLists = files.filter((path) => PODS.test(basename(path))).sort();
if (podLists.length === 0) command.error(`error: ${traces} holds no list of pods`);

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);
const capacity = sum(readCsv(nodeList).map(({ gpu }) => Number(gpu)));

function save(name: string, text: string): string {
  mkdirSync(OUTPUT, { recursive: true });
  writeFileSync(join(OUTPUT, name), text);
  return join(OUTPUT, name);
}

/** All the pods in random order, and then more that are drawn from them. */
function arrivalsOf(pods: readonly Row[], random: Random): Row[] {
  const drawn = pods.map((pod) => ({ pod, place: random.fraction() }));
  const arrivals = drawn.sort((a, b) => a.place - b.place).map(({ pod }) => pod);
  let asked = sum(arrivals.map(gpusOf));
  for (let pod = random.pick(pods); asked + gpusOf(pod) <= DEMAND * capacity; pod = random.pick(pods)) {
    arrivals.push(pod);
    asked += gpusOf(pod);
  }
  return arrivals;
}

/** The GPUs of the pods that started before any ended, in percent of all, and the time of the whole command. */
function measure(pods: readonly Row[], nodes: string): { percent: number; seconds: number } {
  const rows = pods.map((pod, job) => ({ job, submitted: job * apart, runtime: RUN_SECONDS, ...requestOf(pod) }));
  const [jobs, starts] = [save('jobs.csv', stringify(rows, { header: true })), join(OUTPUT, 'starts.csv')];
  const args = [
    jobs,
    '--nodes',
    nodes,
    '--starts',
    starts,
    ...(config === undefined ? [] : ['--config', given(config)]),
  ];
  const began = performance.now();
  const { status, stderr } = spawnSync(process.execPath, [join(ROOT, 'dist/cli/main.js'), 'replay', ...args]);
  const seconds = (performance.now() - began) / 1000;
  if (status !== 0) command.error(`The replay failed:\n${stderr.toString()}`);
  const started = readCsv(starts).filter(({ started }) => started !== '' && Number(started) < RUN_SECONDS);
  return { percent: (100 * sum(started.map(({ job }) => gpusOf(pods[Number(job)] ?? {})))) / capacity, seconds };
}

const nodes = save('nodes.csv', convertAlibaba(nodeList));
for (const path of podLists) {
  const [, name = ''] = PODS.exec(basename(path)) ?? [];
  const pods = readCsv(path);
  const runs = Array.from({ length: seeds }, (_, run) =>
    measure(arrivalsOf(pods, new Random(FIRST_SEED + run)), nodes),
  );
  const percents = runs.map(({ percent }) => percent);
  const [mean, aim] = [sum(percents) / seeds, AIMS.get(name)];
  const range = `${Math.min(...percents).toFixed(2)} to ${Math.max(...percents).toFixed(2)}`;
  const verdict = aim === undefined ? '' : `, which ${mean > aim ? 'meets' : 'MISSES'} ${aim}%`;
  const slowest = Math.max(...runs.map(({ seconds }) => seconds)).toFixed(1);
  console.log(`${name}: ${mean.toFixed(2)}% allocated (${range})${verdict}; the slowest run took ${slowest} s`);
  if (mean <= (aim ?? 0)) process.exitCode = 1;
}
