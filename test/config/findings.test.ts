import { expect, test } from 'vitest';
import { formatFinding, parseConfiguration } from '../../src/config/index.js';
import { containing, errors, partition, queues, textAt, warnings } from './support.js';

const MISTAKES = `partitions:
  - name: default
    placementrules:
      - name: provded
    queues:
      - name: root
        queues:
          - name: etl
            maxApplications: 3
            parent: "true"
            resources:
              guaranteed: {vcore: 3}
              max: {vcore: 2, memory: 5GB}
          - nmae: web
`;

test.each([
  ['as typed', MISTAKES],
  ['with CRLF and a BOM', `\uFEFF${MISTAKES.replaceAll('\n', '\r\n')}`],
  ['with CR', MISTAKES.replaceAll('\n', '\r')],
])('every mistake in a file %s is listed once, with its place and cause', (_, text) => {
  const { ok, findings } = parseConfiguration(text);
  expect(ok).toBe(false);
  expect(findings.map((finding) => formatFinding('q.yaml', finding))).toEqual([
    'q.yaml:4:15: error: unknown rule "provded"; did you mean "provided"?',
    'q.yaml:9:13: error: unknown key "maxApplications"; did you mean "maxapplications"?',
    'q.yaml:10:21: error: "parent" must be true or false, not the quoted text "true"',
    'q.yaml:12:35: error: the guarantee of root.etl (vcore=3) is above its max (vcore=2)',
    expect.stringContaining('q.yaml:13:39: error: "5GB" is not a quantity of memory: "GB" is not a unit'),
    'q.yaml:14:13: error: unknown key "nmae"; did you mean "name"?',
  ]);
  expect(findings[4].path).toBe('partitions[0].queues[0].queues[0].resources.max.memory');
});

test('a max with only zeros draws a warning, but not if its other entry could not be read', () => {
  const withMax = (vcore) => queues(`{name: a, resources: {max: {vcore: ${vcore}, memory: 0}}}`);
  expect(warnings(withMax(0))).toEqual(containing('a max with only zeros is ignored'));
  expect(parseConfiguration(withMax('plenty')).findings).toMatchObject([{ severity: 'error' }]);
});

test('a mistake in an anchored value is listed once, however many aliases use it', () => {
  const text = queues('{name: a, resources: &size {max: {vcore: lots}}}', '{name: b, resources: *size}');
  expect(parseConfiguration(text).findings.map((finding) => textAt(text, finding))).toEqual([
    expect.stringMatching(/^lots/),
  ]);
});

test('text from the file cannot control the terminal', () => {
  const [finding] = parseConfiguration(queues('{name: "a\\e[2J\\x9b\\u202e"}')).findings;
  expect(formatFinding('q\u001b.yaml', finding)).toMatch(/^q\\u001b\.yaml:2:\d+: error: "a\\u001b\[2J\\u009b\\u202e"/);
});

const limit = (name, rest) => `limits: [{users: ["${name}"], ${rest}}]`;
const nested = (a, b, c) => queues(`{name: a, ${a}, queues: [{name: b, ${b}, queues: [{name: c, ${c}}]}]}`);
const rules = (list) =>
  partition(`placementrules: [${list}]\nqueues: [{name: etl}, {name: Web}, {name: pool, parent: y}]`);

test.each([
  [partition('queues: [{name: root, resources: {max: {}}}]'), 'root may not set "max"'],
  [partition('queues:'), 'a partition needs "queues"'],
  [queues('etl'), 'an item of "queues" must be a mapping'],
  [queues('{name: a, max: 1}'), 'expected one of name, parent, queues, resources'],
  [nested('resources: {max: {gpu: 0}}', 'parent: y', 'resources: {max: {gpu: 1}}'), 'above the max of root.a (gpu=0)'],
  [nested('resources: {max: {gpu: 1}}', 'parent: y', 'resources: {guaranteed: {gpu: 2}}'), 'add up to gpu=2'],
  [
    nested(
      limit('al', 'maxresources: {gpu: 1}'),
      limit('al', 'maxresources: {vcore: 1}'),
      limit('al', 'maxresources: {gpu: 2}'),
    ),
    'above the limit for user "al" on root.a (gpu=1)',
  ],
  [queues('{name: a, limits: [{users: ["*", bob], maxapplications: 1}]}'), 'put the wildcard last'],
  [queues('{name: a, limits: [{maxapplications: 1}]}'), 'at least one of "users" and "groups"'],
  [queues('{name: a, submitacl: "alice  ops"}'), 'more than one space'],
  [rules('{name: recovery}'), 'unknown rule "recovery"'],
  [rules('{name: fixed}'), 'needs a "value"'],
  [rules('{name: fixed, value: pool}'), 'is a parent queue'],
  [rules('{name: fixed, value: Web}'), 'spelt in lower case'],
  [rules('{name: fixed, value: root.etl, parent: {name: user}}'), 'cannot have a parent rule'],
  [rules('{name: user, filter: {users: ["*"]}}'), 'write ".*"'],
  [rules('{name: user, filter: {users: ["(?=a)"]}}'), 'not a valid RE2 expression'],
  [rules('{name: user, filter: {type: block}}'), 'expected one of allow, deny'],
])('%j is refused with one error: %s', (text, cause) => {
  expect(errors(text)).toEqual(containing(cause));
});

test("an ancestor's limit for the same name is the bound, even past a nearer wildcard", () => {
  const text = nested(
    limit('al', 'maxapplications: 9'),
    limit('*', 'maxapplications: 1'),
    limit('al', 'maxapplications: 5'),
  );
  expect(errors(text)).toEqual([]);
});

test.each([
  [queues('{name: a, properties: {preemption.dealy: 1s}}'), 'did you mean "preemption.delay"?'],
  [queues('{name: a, properties: {allot.starting.timout: 1s}}'), 'did you mean "allot.starting.timeout"?'],
  [queues('{name: a, properties: {preemption.delay: 10}}'), '"10" is ignored, so preemption.delay is 30s'],
  [queues('{name: a, properties: {application.sort.policy: FAIR}}'), 'in lower case'],
  [queues('{name: a, properties: {priority.offset: 2147483648}}'), 'priority.offset is 0'],
  [queues('{name: a, properties: {application.sort.policy: stateaware}}'), 'allot.starting.timeout'],
  [queues('{name: a, properties: {quota.preemption.delay: 1m}}'), 'quotapreemptionenabled'],
  [queues('{name: a, properties: {allot.backfill.depth: 2}}'), 'set it on root'],
  [partition('queues: [{name: root, childtemplate: {properties: {allot.backfill.depth: 2}}}]'), 'set it on root'],
  [partition('queues: [{name: root, properties: {allot.backfill.depth: 0}}]'), 'from 1 to 100'],
  [partition('queues: [{name: root, properties: {allot.backfill.depth: 101}}]'), 'allot.backfill.depth is 1'],
  [queues('{name: a, childtemplate: {maxapplications: 1}}'), 'template on a leaf is ignored'],
  [queues('{name: a, resources: {max: {gpu: 0}}}'), 'limits nothing'],
  [queues('{name: a, submitacl: "alice,*"}'), '"*" is ignored'],
  [queues('{name: a, submitacl: "alice, bob"}'), '"bob" names no user'],
  [queues('{name: a, maxapplications: 010}'), 'is read as 8'],
  [queues('{name: a}', '~'), 'an empty item'],
  [partition('queues: [{name: root}, {name: a}]'), 'root.root'],
  [partition('queues: []\nusergroupresolver: {type: LDAP}'), 'did you mean "ldap"?'],
  [rules('{name: user, value: x}'), 'ignores "value"'],
  [rules('{name: user, filter: {users: [bob, "a.*"]}}'), 'the only item of its list'],
  [rules('{name: user, filter: {type: deny}}'), 'never applies'],
  [rules('{name: user, filter: {type: DENY, users: [bob]}}'), 'YuniKorn takes "DENY" for allow'],
  [rules('{name: fixed, value: rootless, create: true}'), 'not under root'],
  [`${queues()}---\n[broken`, 'only the first YAML document'],
  ['partitions: []', 'no partitions'],
])('%j is accepted with one warning: %s', (text, cause) => {
  expect(warnings(text)).toEqual(containing(cause));
});

test('stateaware needs no warning where the Starting state is on, in a template too', () => {
  const sorted = 'properties: {application.sort.policy: stateaware}';
  const text = queues(
    `{name: a, properties: {allot.starting.timeout: 5m}, childtemplate: {${sorted}}, queues: [{name: b, ${sorted}}]}`,
  );
  expect(warnings(text)).toEqual([]);
});
