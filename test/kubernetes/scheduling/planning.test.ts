// Whole gangs and time limits, on one control plane.
import { beforeAll, describe } from 'vitest';
import { hasControlPlane } from '../support/index.js';
import { testBrokenGangs } from './broken-gangs.js';
import { testGangApis } from './gang-apis.js';
import { queuesFile } from './manifests.js';
import { testPriorities } from './priorities.js';
import { useSite } from './site.js';
import { testNodes } from './nodes.js';
import { testStopping } from './stopping.js';
import { testTimeLimits } from './time-limits.js';
import { startBindWebhook } from './webhook.js';
import { testWholeGangs } from './whole-gangs.js';

const site = useSite(
  queuesFile([
    { name: 'batch' },
    { name: 'planned', properties: { 'allot.backfill': 'in-order' } },
    { name: 'owed', resources: { guaranteed: { vcore: 8 } }, properties: { 'preemption.delay': '100ms' } },
    { name: 'fragile', properties: { 'allot.gang.timeout': '1s' } },
    { name: 'ranked', properties: { 'allot.preemption': 'priority', 'preemption.delay': '100ms' } },
    ...Object.entries({ entitled: 'guarantee', insistent: 'priority' }).map(([name, policy]) => ({
      ...{ name, resources: { guaranteed: { 'nvidia.com/gpu': 4 } } },
      properties: { 'allot.preemption': policy, 'preemption.delay': '100ms' },
    })),
    { name: 'brief', properties: { 'allot.time.default': '200ms', 'allot.time.max': '1s' } },
    { name: 'strict', properties: { 'allot.grace.max': '1s' } },
    { name: 'hourly', properties: { 'allot.time.max': '1h' } },
  ]),
  { controllers: ['daemonset'] },
);
let webhook: Awaited<ReturnType<typeof startBindWebhook>>;
beforeAll(async () => {
  if (hasControlPlane) webhook = await startBindWebhook(site.cluster);
});

describe('whole gangs', () => testWholeGangs(site, (judge) => (webhook.judge = judge)));
describe('gang APIs', () => testGangApis(site));
describe('broken gangs', () => testBrokenGangs(site));
describe('preemption by priority', () => testPriorities(site));
describe('stopping', () => testStopping(site));
describe('nodes', () => testNodes(site));
// These come last, since they replace the queues.
describe('time limits', () => testTimeLimits(site));
