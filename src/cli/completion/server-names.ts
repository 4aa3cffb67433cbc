import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Gpu, JobSummary, Node, Queue } from '../../api/native/types.js';
import type { Client } from '../client/client.js';
import { connect } from '../client/connect.js';
import { Failure } from '../failure.js';

export interface Candidate {
  readonly word: string;
  readonly about: string;
}

const TIMEOUT_MS = 2000;
const [MOST_JOBS, MOST_NAMES] = [100, 1000];
/** Other users choose these names, and bash would put any character on the line unquoted. */
const PLAIN_WORD = /^\w[\w.:#/@-]*$/;

const SOURCES: Readonly<Record<string, (client: Client) => Promise<Candidate[]>>> = {
  async job(client) {
    const { items } = await client.list<JobSummary>({ path: ['jobs'] }, { most: MOST_JOBS });
    return items.map(({ id, state, name }) => ({ word: id, about: `${state} ${name ?? ''}` }));
  },
  async queue(client) {
    const { items } = await client.list<Queue>({ path: ['queues'] }, { most: MOST_NAMES });
    return items.map(({ path }) => ({ word: path, about: '' }));
  },
  async gpu(client) {
    const { items } = await client.list<Gpu>({ path: ['gpus'] }, { most: MOST_NAMES });
    return items.map(({ number, id, model }) => ({ word: number ?? id, about: model ?? '' }));
  },
  async model(client) {
    const { items } = await client.list<Gpu>({ path: ['gpus'] }, { most: MOST_NAMES });
    return Array.from(new Set(items.flatMap(({ model }) => model ?? [])), (word) => ({ word, about: '' }));
  },
  async node(client) {
    const { items } = await client.list<Node>({ path: ['nodes'] }, { most: MOST_NAMES });
    return items.map(({ id }) => ({ word: id, about: '' }));
  },
};

/** None if the server is away or slow, or if it has no list of such values. */
export async function namesFromServer(command: Command, valueName: string): Promise<Candidate[]> {
  const source = SOURCES[valueName];
  if (source === undefined) return [];
  try {
    const found = await Promise.race([source(connect(command)), sleep(TIMEOUT_MS, [], { ref: false })]);
    return found.filter(({ word }) => PLAIN_WORD.test(word));
  } catch (error) {
    if (error instanceof Failure) return [];
    throw error;
  }
}
