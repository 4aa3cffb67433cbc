// The contract on the back ends that run jobs over an executor, through their servers' API.
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { startDemo, type Access } from '../../bench/web/servers.js';
import { TestServer } from '../cli/harness.js';
import { contractOf, type Driver } from './suite.js';

function driverOf({ url, token }: Access, queue?: string): Driver {
  async function send(path: string, method = 'GET', body?: object) {
    const headers = { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const answer = await response.json();
    expect(response.ok, JSON.stringify(answer)).toBe(true);
    return answer;
  }
  return {
    async submit({ exitCode, array = 1, throttle, timeLimitMs = 600_000, ...options }) {
      const script = exitCode === undefined ? 'sleep 300' : `sleep 0; exit ${exitCode}`;
      const launch = { command: ['sh', '-c', script], cwd: '/', env: { PATH: process.env.PATH } };
      const tasks = throttle === undefined ? array : `0-${array - 1}%${throttle}`;
      const job = { ...launch, ...options, queue, timeLimitMs, array: tasks, resources: { vcore: 100 } };
      return (await send('/jobs', 'POST', job)).id;
    },
    hold: (id) => send(`/jobs/${id}/hold`, 'POST'),
    release: (id) => send(`/jobs/${id}/release`, 'POST'),
    setTimeLimit: (id, timeLimitMs) => send(`/jobs/${id}`, 'PATCH', { timeLimitMs }),
    cancel: (id, task) => send(`/jobs/${id}/cancel`, 'POST', task === undefined ? undefined : { tasks: String(task) }),
    read: (path) => send(path),
  };
}

describe('on this machine', () => {
  const server = new TestServer();
  beforeAll(() => server.start().then(() => undefined));
  afterAll(() => server.remove());
  contractOf(() => driverOf(server.credentials));
});

describe('in the demo', () => {
  let demo: Awaited<ReturnType<typeof startDemo>>;
  beforeAll(async () => void (demo = await startDemo(['--nodes', '12', '--jobs', '100'])));
  afterAll(() => demo.stop());
  contractOf(() => driverOf(demo, 'research.language'));
});
