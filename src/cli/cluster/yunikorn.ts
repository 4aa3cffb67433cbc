// Compares a shadow's queues and usage with YuniKorn's. A pod does not show its queue, so only YuniKorn's API can say.
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, parseNumberAndBigInt } from 'lossless-json';
import { z } from 'zod';
import type { JobSummary, Queue } from '../../api/native/types.js';
import { withoutModels } from '../../resources/models.js';
import { formatResources, type Totals } from '../../resources/quantity.js';
import type { Client } from '../client/client.js';
import { listExactly } from '../client/exact-json.js';
import { Failure } from '../failure.js';

interface Pair {
  readonly allot: string;
  readonly yunikorn: string;
}

export interface StateDifferences {
  readonly compared: { readonly jobs: number; readonly queues: number };
  readonly placements: readonly (Pair & { readonly job: string })[];
  readonly usage: readonly (Pair & { readonly queue: string })[];
}

const SECOND_LOOK_MS = 2000;
const TIMEOUT_MS = 60_000;

const queueTree = z.object({
  queuename: z.string(),
  allocatedResource: z.record(z.string(), z.bigint()).nullish(),
  get children() {
    return z.array(queueTree).nullish();
  },
});
const applications = z.array(z.object({ applicationID: z.string(), queueName: z.string() })).nullable();

/** The two are not read at one instant, so only what differs on a second look as well is reported. */
export async function compareWithYuniKorn(client: Client, url: string): Promise<StateDifferences> {
  const first = await compareOnce(client, url);
  if (first.placements.length + first.usage.length === 0) return first;
  await sleep(SECOND_LOOK_MS);
  const { compared, placements, usage } = await compareOnce(client, url);
  const [jobs, queues] = [
    new Set(first.placements.map(({ job }) => job)),
    new Set(first.usage.map(({ queue }) => queue)),
  ];
  return {
    compared,
    placements: placements.filter(({ job }) => jobs.has(job)),
    usage: usage.filter(({ queue }) => queues.has(queue)),
  };
}

async function compareOnce(client: Client, url: string): Promise<StateDifferences> {
  const [ourQueues, root, { items }, active] = await Promise.all([
    listExactly<Queue>(client, 'queues'),
    read(url, 'queues', queueTree),
    client.list<JobSummary>({ path: ['jobs'], query: { state: ['waiting', 'running'] } }),
    read(url, 'applications/active', applications),
  ]);
  const placed = new Map(active?.map(({ applicationID, queueName }) => [applicationID, queueName.toLowerCase()]));
  const jobs = items.flatMap(({ id, queue }) => {
    const yunikorn = placed.get(id.slice(id.indexOf('/') + 1));
    return yunikorn === undefined ? [] : [{ job: id, allot: queue.toLowerCase() || 'none', yunikorn }];
  });
  const ours = new Map(
    ourQueues.filter(({ partition }) => partition === 'default').map(({ path, allocated }) => [path, allocated]),
  );
  const theirs = new Map(usageBelow(root));
  const queues = [...new Set([...ours.keys(), ...theirs.keys()])].map((queue) => {
    return { queue, allot: wordUsage(ours.get(queue)), yunikorn: wordUsage(theirs.get(queue)) };
  });
  const differs = ({ allot, yunikorn }: Pair): boolean => allot !== yunikorn;
  const compared = { jobs: jobs.length, queues: queues.length };
  return { compared, placements: jobs.filter(differs), usage: queues.filter(differs) };
}

function usageBelow({ queuename, allocatedResource, children }: z.output<typeof queueTree>): [string, Totals][] {
  return [[queuename.toLowerCase(), allocatedResource ?? {}], ...(children ?? []).flatMap(usageBelow)];
}

/** Exact, and the same for the same amounts. YuniKorn does not count models. */
function wordUsage(usage: Totals = {}): string {
  const used = Object.entries(withoutModels(usage)).filter(([, amount]) => amount !== 0n);
  return formatResources(Object.fromEntries(used.sort(([a], [b]) => (a < b ? -1 : 1)))) || 'nothing';
}

async function read<Shape>(url: string, route: string, shape: z.ZodType<Shape>): Promise<Shape> {
  const address = `${url}/ws/v1/partition/default/${route}`;
  let text: string;
  try {
    const answer = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!answer.ok) throw new Error(`it answered ${answer.status}`);
    text = await answer.text();
  } catch (error) {
    throw new Failure(`Cannot read ${address}: ${(((error as Error).cause ?? error) as Error).message}`);
  }
  try {
    return shape.parse(parse(text, null, parseNumberAndBigInt));
  } catch {
    throw new Failure(`${address} does not answer as YuniKorn does`);
  }
}
