import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeEach, expect, test } from 'vitest';
import { parse } from 'yaml';
import { queuesYaml, ROOT, startServer } from '../cli/harness.js';
import { needsPrometheus, scrape } from '../support/prometheus.js';

const read = (file: string) => readFileSync(join(ROOT, 'deploy', file), 'utf8');
const dashboard = JSON.parse(read('grafana/dashboard.json'));
const alerts = parse(read('prometheus/alerts.yaml')).groups.flatMap(({ rules }) => rules);

const VARIABLES = { job: 'allot', partition: 'default', queue: '.*', __rate_interval: '1m' };
const filledIn = (query: string) => query.replace(/\$(\w+)/g, (_all, name) => VARIABLES[name]);

beforeEach(needsPrometheus);

test('promtool accepts the alerts, and each fires in a case of its tests', async () => {
  const promtool = execa({ cwd: join(ROOT, 'deploy/prometheus') });
  await promtool`promtool check rules alerts.yaml`;
  await promtool`promtool test rules alerts.test.yaml`;
  for (const { alert } of alerts) expect(read('prometheus/alerts.test.yaml')).toContain(alert);
});

test('what Prometheus scrapes feeds every alert and every panel', async () => {
  const server = await startServer({
    config: queuesYaml('{name: ml-team, resources: {guaranteed: {vcore: 2}}}'),
    flags: ['--capacity', 'vcore=4,memory=8Gi,nvidia.com/gpu=2'],
  });
  const job = (vcore: number, command = ['true']) =>
    server.post({ queue: 'ml-team', resources: { vcore, memory: 2 ** 30, 'nvidia.com/gpu': 1 }, command });
  await server.reaches(await job(1000), 'succeeded');
  await server.reaches(await job(3000, ['sh', '-c', server.gate('end')]), 'running');
  await job(2000);
  const valuesOf = await scrape(server.credentials.url, { authorization: { credentials: server.credentials.token } });

  expect(await valuesOf('yunikorn_root_ml_team_queue_container{state="released"}')).toEqual([1]);
  expect(await valuesOf('yunikorn_scheduler_vcore_node_usage_total{range="(70%,80%]"}')).toEqual([1]);

  for (const { expr } of alerts) {
    const selectors = expr.match(/\b(up|allot_\w+|yunikorn_\w+)(\{.*?\})?/g);
    for (const selector of selectors) expect(await valuesOf(selector), selector).not.toEqual([]);
  }
  for (const { query } of dashboard.templating.list.filter(({ type }) => type === 'query')) {
    const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(filledIn(query));
    expect(await valuesOf(`${series} unless on (${label}) vector(0)`), query).not.toEqual([]);
  }

  const shown = {};
  for (const { title, targets } of dashboard.panels) {
    for (const { expr } of targets) {
      shown[title] = await valuesOf(filledIn(expr));
      expect(shown[title], title).not.toEqual([]);
    }
  }
  expect(shown).toMatchObject({
    'GPUs allocated': [0.5],
    'Cores allocated': [0.75],
    'Memory allocated': [0.125],
    'Cores waited for, by queue': [2, 2],
    'Allocated over guaranteed': [1.5],
    'Waiting tasks': [1],
    Nodes: [1],
    History: [1],
  });
});
