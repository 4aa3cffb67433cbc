// The routes as `allot serve` offers them, read by the programs that are meant to.
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { queuesYaml, startServer } from '../cli/harness.js';
import { needsPrometheus } from '../support/prometheus.js';

/** Of its four cores, one job runs on three, one has ended and one waits. */
async function busyServer() {
  const server = await startServer({ config: queuesYaml('{name: ml-team}') });
  const job = (vcore: number, more = {}) => server.post({ queue: 'ml-team', resources: { vcore }, ...more });
  await server.reaches(await job(1000), 'succeeded');
  const secrets = {
    command: ['sh', '-c', `${server.gate('end')} # secret`],
    env: { PATH: process.env.PATH, KEY: 'secret' },
  };
  await server.reaches(await job(3000, secrets), 'running');
  await job(2000, secrets);
  const read = async (path: string) => (await server.read(path)).text();
  return { server, read };
}

test('promtool objects only to names that come from YuniKorn', async (context) => {
  needsPrometheus(context);
  const metrics = await (await busyServer()).read('/ws/v1/metrics');
  expect(metrics).toMatch(/^allot_/m);
  const { all, exitCode } = await execa('promtool', ['check', 'metrics'], { input: metrics, reject: false, all: true });
  // 3 is for matters of style; text that cannot be parsed gives 1.
  expect(exitCode, all).toBe(3);
  const inherited = [
    /^yunikorn_\w+_milliseconds use base unit "seconds"/,
    /^yunikorn_scheduler_(application|\w+_node_usage)_total non-counter metrics should not have "_total" suffix/,
    /^yunikorn_\w+_queue_container counter metrics should have "_total" suffix/,
  ];
  expect(all.split('\n').filter((line) => !inherited.some((objection) => objection.test(line)))).toEqual([]);
});

test('jobs are shown without their command or environment', async () => {
  const { read } = await busyServer();
  const dump = await read('/debug/fullstatedump');
  expect(JSON.parse(dump).applications).toMatchObject([
    { applicationState: 'Running' },
    { applicationState: 'Accepted' },
    { applicationState: 'Completed' },
  ]);
  expect(dump + (await read('/ws/v1/events/batch')) + (await read('/ws/v1/metrics'))).not.toContain('secret');
});

test('jobs that have ended are among the completed applications, and are counted so', async () => {
  const { server, read } = await busyServer();
  await server.ok('cancel', '3');
  const completed = JSON.parse(await read('/ws/v1/partition/default/applications/completed'));
  expect(completed).toMatchObject([
    { applicationID: '1', applicationState: 'Completed', maxUsedResource: { vcore: 1000 } },
    { applicationID: '3', applicationState: 'Completed' },
  ]);
  const metrics = await read('/ws/v1/metrics');
  expect(metrics).toContain('yunikorn_queue_app_total{partition="default",queue="root.ml-team",state="completed"} 2');
  expect(metrics).toContain('yunikorn_scheduler_application_total{state="running"} 1');
});

test('allot nodes --utilization draws a histogram of each resource', async () => {
  const { server } = await busyServer();
  const lines = (await server.ok('nodes', '--utilization')).split('\n');
  expect(lines.slice(0, 2)).toEqual(['RESOURCE  USAGE    NODES', 'vcore     0-10%    0']);
  expect(lines[8]).toBe(`          70-80%   1      ${'█'.repeat(40)}`);
  expect(lines[11]).toMatch(/^memory +0-10% +1 +█+$/);
  const [{ id }] = await server.json('nodes');
  const vcore = (await server.json('nodes', '--utilization')).find(({ resource }) => resource === 'vcore');
  expect(vcore).toMatchObject({ partition: 'default', notComputable: [] });
  expect(vcore.buckets.filter(({ nodes }) => nodes.length > 0)).toEqual([{ id: '70-80%', nodes: [id] }]);
});
