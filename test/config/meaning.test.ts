import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { parseConfiguration } from '../../src/config/index.js';
import { DEFAULT_QUEUE_SETTINGS } from '../../src/config/model.js';
import { load, partition, queues } from './support.js';

test('an empty file lets anyone submit to a queue for their namespace', () => {
  for (const text of ['', '\n', '\uFEFF', '# nothing yet\n']) {
    expect(load(text)).toMatchObject({
      name: 'default',
      root: { name: 'root', isParent: true, submitAcl: { everyone: true } },
      placementRules: [{ name: 'tag', value: 'namespace', create: true }],
    });
  }
});

test('a partition that only lists queues gets a root, a provided rule and the defaults', () => {
  expect(load(partition('name: DEFAULT\nqueues: [{name: ETL}, {name: web}]'))).toMatchObject({
    name: 'default',
    root: { name: 'root', submitAcl: { everyone: false }, children: [{ name: 'etl' }, { name: 'web' }] },
    placementRules: [{ name: 'provided', create: false, filter: undefined }],
    preemption: true,
    quotaPreemption: false,
    nodeSort: { policy: 'fair', weights: { vcore: 1, memory: 1 } },
    groupResolver: '',
  });
});

test('weights replace the default ones, and one that is not finite counts as zero', () => {
  const { nodeSort } = load(
    partition('queues: []\nnodesortpolicy: {type: binpacking, resourceweights: {gpu: 2.5, disk: .nan}}'),
  );
  expect(nodeSort).toEqual({ policy: 'binpacking', weights: { gpu: 2.5, disk: 0 } });
});

test('quotas are exact, and a zero counts only beside a positive entry', () => {
  const [a, b] = load(
    queues(
      '{name: a, resources: {max: {memory: 9223372036854775807, gpu: 0}, guaranteed: {vcore: 1500m}}}',
      '{name: b, resources: {max: {gpu: 0}}}',
    ),
  ).root.children;
  expect([a.max, a.guaranteed, b.max]).toEqual([{ memory: 2n ** 63n - 1n, gpu: 0n }, { vcore: 1500n }, {}]);
});

test("names from JavaScript's objects are plain text", () => {
  const [queue] = load(
    queues('{name: a, resources: {max: {__proto__: 3}}, properties: {__proto__: x, priority.policy: constructor}}'),
  ).root.children;
  expect(Object.entries(queue.max)).toEqual([['__proto__', 3n]]);
  expect(queue.max.constructor).toBeUndefined();
  expect(Object.keys(queue.properties)).toEqual(['__proto__', 'priority.policy']);
  expect(queue.settings).toEqual(DEFAULT_QUEUE_SETTINGS);
});

test('children inherit properties, except priorities and fences; a bad value gives the default', () => {
  const [lab] = load(
    queues(`{name: lab, queues: [{name: a}, {name: b, properties: {preemption.delay: 0s, allot.starting.timeout: 0}}],
      properties: {application.sort.policy: fair, application.sort.priority: Disabled, priority.policy: fence,
      priority.offset: -7, preemption.policy: fence, preemption.delay: 1m, quota.preemption.delay: 2h,
      application.unschedasks.backoff: 5, application.unschedasks.backoff.delay: 1.5s, allot.starting.timeout: 5m}}`),
  ).root.children;
  const inherited = {
    ...DEFAULT_QUEUE_SETTINGS,
    applicationSort: 'fair',
    sortByPriority: false,
    preemptionDelayMs: 60_000,
    quotaPreemptionDelayMs: 7_200_000,
    backoffAfterAsks: 5,
    backoffDelayMs: 1500,
    startingTimeoutMs: 300_000,
  };
  expect(lab.settings).toEqual({ ...inherited, priorityFence: true, priorityOffset: -7, preemptionPolicy: 'fence' });
  expect(lab.children.map((child) => child.settings)).toEqual([
    inherited,
    { ...inherited, preemptionDelayMs: 30_000, startingTimeoutMs: 0 },
  ]);
});

test('the kind of backfill is inherited, but its depth belongs to root alone', () => {
  const { root } = load(
    partition(
      'queues: [{name: root, properties: {allot.backfill: smart, allot.backfill.depth: 100}, queues: [{name: a}]}]',
    ),
  );
  expect(root.settings).toMatchObject({ backfill: 'smart', backfillDepth: 100 });
  expect(root.children[0].settings).toMatchObject({ backfill: 'smart', backfillDepth: 1 });
  expect(root.template.settings).toMatchObject({ backfill: 'smart', backfillDepth: 1 });
});

test('turning preemption off reaches every configured queue below', () => {
  const text = queues('{name: a, properties: {preemption.policy: DISABLED}, queues: [{name: b, queues: [{name: c}]}]}');
  expect(load(text).root.children[0].children[0].children[0].settings.preemptionPolicy).toBe('disabled');
});

test("a dynamic leaf gets the nearest template whole, over its parent's allot.* properties only", () => {
  const [lab] = load(
    queues(`{name: lab, properties: {application.sort.policy: fair, allot.starting.timeout: 5m},
      childtemplate: {maxapplications: 2, resources: {max: {vcore: 4}}},
      queues: [{name: same, parent: true, childtemplate: {}},
      {name: own, parent: true, childtemplate: {properties: {allot.starting.timeout: 1m}}}]}`),
  ).root.children;
  const [same, own] = lab.children.map((child) => child.template);
  expect(same).toEqual({
    max: { vcore: 4000n },
    guaranteed: {},
    maxApplications: 2,
    properties: { 'allot.starting.timeout': '5m' },
    settings: { ...DEFAULT_QUEUE_SETTINGS, startingTimeoutMs: 300_000 },
  });
  expect([own.max, own.maxApplications, own.settings.startingTimeoutMs]).toEqual([{}, 0, 60_000]);
});

test.each([
  ['alice,bob ops', { everyone: false, users: ['alice', 'bob'], groups: ['ops'] }],
  [' ops', { everyone: false, users: [], groups: ['ops'] }],
  [' ', { everyone: false, users: [], groups: [] }],
  ['alice,*,9lives o.ps', { everyone: false, users: ['alice'], groups: [] }],
  ['alice *', { everyone: true }],
  ['*\n', { everyone: true }],
])('the ACL %j', (acl, expected) => {
  expect(load(queues(`{name: a, adminacl: ${JSON.stringify(acl)}}`)).root.children[0].adminAcl).toMatchObject(expected);
});

test("a partition's limits become root's", () => {
  const text = partition('queues: []\nlimits: [{limit: each, users: [alice, "*"], maxresources: {vcore: 2}}]');
  expect(load(text).root.limits).toEqual([
    { description: 'each', users: ['alice', '*'], groups: [], maxResources: { vcore: 2000n }, maxApplications: 0 },
  ]);
});

test('rules fold case, and a lone filter item may be an expression', () => {
  const [rule] = load(
    partition(`queues: []
placementrules:
- {name: Tag, value: Team, create: yes, parent: {name: user}, filter: {type: Deny, users: ["^svc-"], groups: [a, "b+"]}}`),
  ).placementRules;
  expect(rule).toEqual({
    name: 'tag',
    value: 'team',
    create: true,
    parent: { name: 'user', value: '', create: false },
    filter: { type: 'deny', matchesEveryone: false, users: { pattern: '^svc-' }, groups: { names: ['a'] } },
  });
});

test('the checksum covers comments but not a checksum in the file', () => {
  const checksum = (text) => parseConfiguration(text).configuration.checksum;
  const text = queues('{name: a}');
  expect(checksum(text)).toBe(createHash('sha256').update(text).digest('hex').toUpperCase());
  expect(checksum(`${text}checksum: ${checksum(text)}`)).toBe(checksum(text));
  expect(checksum(`${text}checksum: short\n`)).toBe(checksum(`${text}\n`));
  expect(checksum(`${text}# note\n`)).not.toBe(checksum(text));
});
