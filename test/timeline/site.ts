// The real HTTP server and history threads, over a store that the test fills with made-up jobs.
import { parse } from 'lossless-json';
import { pino } from 'pino';
import { expect, onTestFinished } from 'vitest';
import { readServiceSettings } from '../../src/config/settings.js';
import type { RunUpdate } from '../../src/history/model.js';
import { History } from '../../src/runtime/history/index.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { as, openApi } from '../api/site.js';
import { configurationOf } from '../diagnostics/site.js';
import { connectTo, newSpool } from '../history/support/databases.js';
import { allocation, GPU, HOUR, MINUTE, run, startWriting, T0, DAY } from '../history/support/records.js';

export const [V1, GENERIC, V2] = ['/ws/v1/timeline', '/ws/v1/applicationhistory', '/ws/v2/timeline'];
export const GIB = 2 ** 30;

/** Integers past 2^53 come back as bigints. */
const exactly = (text: string) =>
  parse(text, null, (digits) => (/^-?\d+$/.test(digits) && !Number.isSafeInteger(+digits) ? BigInt(digits) : +digits));

export async function openTimeline(location: string, { runs = [] as RunUpdate[], settings = {}, ...more } = {}) {
  const perform = connectTo(location);
  const write = await startWriting(perform);
  await write({ runs });
  const { created_at: cluster } = await perform('readState', undefined);
  const runtime = new Runtime(configurationOf([]), { settings: readServiceSettings(settings) });
  const logs: { level: number; msg: string; type?: string }[] = [];
  const logger = pino({ level: 'debug' }, { write: (line) => void logs.push(JSON.parse(line)) });
  const history = new History({ location, spool: newSpool() }, runtime, logger);
  onTestFinished(async () => {
    await history.close();
    runtime.stop();
  });
  const api = await openApi({ runtime, history, logger, anonymousRead: true, ...more });

  async function send(path: string, user?: string, init: RequestInit = {}) {
    const headers = {
      ...(user && as(user)),
      ...(init.body && { 'content-type': 'application/json' }),
      ...init.headers,
    };
    const response = await fetch(`http://127.0.0.1:${api.port}${path}`, { ...init, headers });
    const text = await response.text();
    return { status: response.status, headers: response.headers, text, body: text && exactly(text) };
  }
  async function get(path: string, user?: string) {
    const { status, text, body } = await send(path, user);
    expect(status, `${path}: ${text}`).toBe(200);
    return body;
  }
  const asBody = (value: unknown) => (typeof value === 'string' ? value : JSON.stringify(value));
  const post = (user: string | undefined, body: unknown) =>
    send(`${V1}/`, user, { method: 'POST', body: asBody(body) });
  return {
    ...{ api, runtime, perform, write, logs, cluster, send, get, post },
    status: async (path: string, user?: string) => (await send(path, user)).status,
    /** The message of a 400. */
    async refusal(path: string) {
      const { status, body } = await send(path);
      expect(status, path).toBe(400);
      return body.message;
    },
    /** The error codes of the entities that were refused, by id. */
    async put(user: string, ...entities: unknown[]) {
      const { status, text, body } = await post(user, `{"entities":[${entities.map(asBody).join(',')}]}`);
      expect(status, text).toBe(200);
      return Object.fromEntries(body.errors.map(({ entity, errorcode }) => [entity, errorcode]));
    },
    putDomain: async (user: string, domain: object) =>
      (await send(`${V1}/domain`, user, { method: 'PUT', body: JSON.stringify(domain) })).status,
    ...idsOf(cluster),
  };
}

export function idsOf(cluster: number) {
  const padded = (number: number, width: number) => String(number).padStart(width, '0');
  return {
    app: (run: number) => `application_${cluster}_${padded(run, 4)}`,
    attempt: (run: number) => `appattempt_${cluster}_${padded(run, 4)}_000001`,
    container: (run: number, number: number) => `container_${cluster}_${padded(run, 4)}_01_${padded(number, 6)}`,
  };
}

/** Runs 1 to 5, in the order of their submission. */
export function sampleRuns(): RunUpdate[] {
  const resources = { memory: 4 * GIB, vcore: 1500, [GPU]: 2, pods: 1 };
  const preemptedFor = { application: 'urgent', key: '0' };
  return [
    run('spark-abc', {
      name: 'train',
      queue: 'root.ml',
      tags: { namespace: 'ml' },
      priority: 5,
      end: { outcome: 'succeeded', exitCode: 0 },
      allocations: [
        allocation(T0 + MINUTE, T0 + 2 * MINUTE, { key: 'first', resources, outcome: 'preempted', preemptedFor }),
        allocation(T0 + 3 * MINUTE, T0 + 5 * MINUTE, { key: 'second', name: 'ml/worker', resources }),
      ],
    }),
    run('etl-1', {
      name: 'etl',
      user: 'bob',
      submittedAt: T0 + HOUR,
      end: {},
      allocations: Array.from({ length: 10 }, () =>
        allocation(T0 + HOUR, T0 + HOUR + MINUTE, { resources: { vcore: 100, memory: 1, pods: 1 }, outcome: 'failed' }),
      ),
    }),
    run('turned-away', {
      submittedAt: T0 + 2 * HOUR,
      end: { at: T0 + 2 * HOUR, outcome: 'rejected', message: 'no queue' },
    }),
    run('spark-def', { name: 'train', submittedAt: T0 + DAY, end: { at: T0 + DAY + HOUR, outcome: 'cancelled' } }),
    run('live', {
      name: 'a!b*/c',
      submittedAt: T0 + 2 * DAY,
      allocations: [
        allocation(T0 + 2 * DAY, undefined, { resources }),
        allocation(T0 + 2 * DAY + 1, undefined, { resources }),
      ],
    }),
  ];
}
