import { expect, test } from 'vitest';
import { basesOf, hopelessnessIn, nameOf, surveyRules } from '../../src/engine/forecast/index.js';
import type { AskSpec, Constraints, Engine } from '../../src/engine/index.js';
import { Cluster, cpu, guaranteed, queues } from '../engine/cluster.js';
import { approximate, project } from './project.js';

const HOUR = 3_600_000;
const at = (hours: number) => ({ kind: 'expected', at: hours * HOUR });
const behind = (blocker: string | undefined) => ({ kind: 'unknown', blocker });

function site(nodes: Record<string, number>, children: object[] = [{ name: 'a' }], constraints?: Constraints) {
  const sized = Object.fromEntries(Object.entries(nodes).map(([id, cores]) => [id, cpu(cores)]));
  const cluster = new Cluster(queues(children), sized, { constraints });
  const { engine } = cluster;
  function job(id: string, cores: number, hours?: number, { queue = 'a', ...more }: More = {}) {
    cluster.submit(id, queue);
    cluster.ask(id, 'task', cpu(cores), { timeLimitMs: hours && hours * HOUR, ...more });
    engine.schedule();
  }
  return { cluster, engine, job };
}

/** The exact forecast and the approximate one must both say so. */
function expectFromBoth(engine: Engine, outlooks: object, premises?: Parameters<typeof project>[1]) {
  expect(project(engine, premises)).toEqual(outlooks);
  expect(approximate(engine, Object.keys(outlooks), premises)).toEqual(outlooks);
}

type More = Partial<AskSpec> & { queue?: string };

test('a job without a time limit leaves unknown only the starts that need its room', () => {
  const { engine, job } = site({ n: 4 });
  job('endless', 1);
  job('hour', 3, 1);
  job('small', 2, 1);
  job('whole', 4, 1);
  job('huge', 5, 1);
  expectFromBoth(engine, { small: at(1), whole: behind('endless'), huge: { kind: 'never' } });
});

test('the job to blame is one whose end lets it start', () => {
  const { engine, job } = site({ m: 1, n: 4 });
  job('elsewhere', 1);
  job('here', 4);
  job('next', 4);
  job('last', 4, 1);
  expect(project(engine)).toEqual({ next: behind('here'), last: behind('next') });
});

test('a job that may preempt starts when its delay is over, though nothing has a time limit', () => {
  const { engine, job } = site({ n: 4 }, [{ name: 'a' }, { name: 'owed', ...guaranteed(2) }]);
  for (const id of ['endless', 'other']) job(id, 2);
  job('preempts', 2, 1, { queue: 'owed', priority: 1 });
  expect(project(engine).preempts).toEqual({ kind: 'expected', at: 30_000 });
});

test('a job that no node could take is known without a forecast, though the nodes together have room', () => {
  const { engine, job } = site({ m: 4, n: 4 });
  for (const id of ['runs', 'too', 'waits']) job(id, 4, 1);
  job('huge', 5, 1);
  expect(['waits', 'huge'].map((application) => hopelessnessIn(engine)({ application }))).toEqual([false, true]);
});

test.for([undefined, 10])('with limits of %s hours, the likely starts follow from how long past jobs ran', (hours) => {
  const { engine, job } = site({ n: 4 });
  expect(basesOf(engine)).toEqual(['limits']);
  for (let past = 0; past < 20; past++) {
    job(`past${past}`, 4, hours);
    engine.advanceTo(engine.now + HOUR);
    engine.release(`past${past}`, 'task');
  }
  for (const id of ['runs', 'next', 'last']) job(id, 4, hours);
  expect(basesOf(engine)).toEqual(['limits', 'likely']);
  const byLimits = hours ? { next: at(30), last: at(40) } : { next: behind('runs'), last: behind('next') };
  expectFromBoth(engine, byLimits);
  expectFromBoth(engine, { next: at(21), last: at(22) }, { basis: 'likely' });

  // A job that has outrun its prediction is not taken to end at any moment.
  engine.advanceTo(23 * HOUR);
  expect(project(engine, { basis: 'likely' }).next).toEqual(at(26));
});

test('a follower starts after the last task of the job that it follows', () => {
  const { cluster, engine, job } = site({ n: 4 });
  job('runs', 4, 1);
  cluster.submit('array', 'a');
  engine.ask({ application: 'array', key: 'task', count: 3, resources: cpu(3), timeLimitMs: HOUR });
  const follower = (id: string, after: string) => ({
    application: { id, user: 'ann', queue: 'root.a' },
    after: [after],
    ask: { resources: cpu(1), timeLimitMs: 2 * HOUR },
    count: 1,
  });
  const followers = [follower('second', 'array'), follower('third', 'second')];
  expectFromBoth(engine, { array: at(1), second: at(4), third: at(6) }, { followers });
});

test('a short job passes a planned one, and a long one does not', () => {
  const { engine, job } = site({ n: 4 }, [{ name: 'a', properties: { 'allot.backfill': 'in-order' } }]);
  job('ends-late', 2, 10);
  job('ends-soon', 2, 1);
  job('whole', 4, 1);
  job('long', 2, 100);
  job('short', 2, 0.5);
  expectFromBoth(engine, { whole: at(10), long: at(11), short: at(1) });
});

test('single asks have their own starts', () => {
  const { cluster, engine, job } = site({ n: 4 });
  job('runs', 4, 1);
  job('pair', 4, 2);
  cluster.ask('pair', 'other', cpu(4), { timeLimitMs: HOUR });
  const [task, other] = ['task', 'other'].map((key) => nameOf({ application: 'pair', key }));
  expectFromBoth(engine, { pair: at(1), [task!]: at(1), [other!]: at(3) }, { asksByKey: true });
});

test('a gang starts with its last placeholder, and then holds its room', () => {
  const { cluster, engine, job } = site({ n: 4 });
  job('short', 2, 0.1);
  cluster.submit('spark', 'a', { gang: { total: cpu(4) } });
  for (const key of ['p1', 'p2']) cluster.ask('spark', key, cpu(2), { placeholder: true, taskGroup: 'all' });
  job('after', 2, 1);
  expectFromBoth(engine, { spark: at(0.1), after: behind('spark') });
});

test('a backoff that comes round for ever does not keep the forecast going', () => {
  const { cluster, engine, job } = site({ m: 4, n: 4 }, [
    { name: 'a', properties: { 'application.unschedasks.backoff': '1' } },
  ]);
  job('huge', 5, 1);
  cluster.ask('huge', 'other', cpu(5));
  expect(project(engine)).toEqual({ huge: { kind: 'never' } });
});

test("a back end's rules hold in the forecast: for good, or while what ran on the node still does", () => {
  const refusals: Record<string, (node: string, mode: string) => boolean> = {
    'only-n': (node) => node !== 'n',
    nowhere: () => true,
    'port-taken-on-m': (node, mode) => node !== 'm' || mode === 'allocate',
    'needs-a-neighbour': (node, mode) => node !== 'idle' || mode === 'allocate',
  };
  const refusal: Constraints['refusal'] = (name, node, mode) => (refusals[name]!(node, mode) ? name : undefined);
  const { engine, job } = site({ idle: 4, m: 4, n: 4 }, undefined, { refusal, assume() {}, forget() {} });
  job('on-m', 1, 2, { node: 'm' });
  job('on-n', 4, 1, { node: 'n' });
  for (const constraint of Object.keys(refusals)) job(constraint, 1, 1, { constraint });

  const verdicts = [...surveyRules(engine, Object.keys(refusals), ['idle', 'm', 'n'])].filter((each) => !!each);
  expect(project(engine, { verdicts, asksByKey: true })).toMatchObject({
    [nameOf({ application: 'only-n', key: 'task' })]: at(1),
    nowhere: { kind: 'never' },
    'port-taken-on-m': at(2),
    'needs-a-neighbour': behind(undefined),
  });
});
