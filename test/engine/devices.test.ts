import { describe, expect, test } from 'vitest';
import { wordObstacle } from '../../src/diagnostics/wording/obstacles.js';
import type { Constraints, DeviceSpec, EngineOptions } from '../../src/engine/index.js';
import { Cluster, GiB, must, queues } from './cluster.js';

const GPU = 'nvidia.com/gpu';
const H100 = 'gpu.allot/h100';
const gpus = (amount: number) => ({ [GPU]: amount });
const cards = (count: number, model: string, memoryGiB = 80): DeviceSpec[] =>
  Array.from({ length: count }, (_, at) => ({ id: `${model}-${at}`, model, memoryBytes: memoryGiB * GiB }));

function clusterOf(nodes: Record<string, DeviceSpec[]>, children: object[] = [{ name: 'a' }], options?: EngineOptions) {
  const cluster = new Cluster(queues(children, { root: { properties: { 'preemption.delay': '1s' } } }), {}, options);
  for (const [id, devices] of Object.entries(nodes))
    must(cluster.engine.addNode({ id, capacity: { vcore: 64_000 }, devices }));
  return cluster;
}

const cardsOf = (cluster: Cluster, application: string) =>
  cluster.engine.application(application)!.asks.map(({ devices }) => devices?.map(({ id }) => id).join());

const whyOf = ({ engine }: Cluster, application: string) =>
  engine.why(application)!.waiting[0]!.obstacles.map((obstacle) => wordObstacle(obstacle, { now: engine.now }).message);

/** Recovers tasks that hold these shares, by key. */
function running(
  cluster: Cluster,
  application: string,
  node: string,
  held: Record<string, [card: string, share: number]>,
) {
  for (const [key, [id, share]] of Object.entries(held))
    cluster.ask(application, key, gpus(share), { node, devices: [{ id, share }] });
}

describe('shares', () => {
  test('fill one card before the next, add up exactly, and are named by the start', () => {
    const cluster = clusterOf({ n: cards(2, 'h100') });
    cluster.job('tenths', 'a', 11, gpus(0.1));
    cluster.settle();
    expect(cardsOf(cluster, 'tenths')).toEqual([...Array(10).fill('h100-0'), 'h100-1']);
    expect(cluster.decisions[0]).toMatchObject({ kind: 'start', devices: [{ id: 'h100-0', share: 0.1 }] });
    expect(cluster.queue('root.a')!.allocated).toEqual({ [GPU]: 1.1, [H100]: 1.1 });
    cluster.release('tenths', 'tenths-10');
    expect(cluster.queue('root.a')!.allocated).toEqual({ [GPU]: 1n, [H100]: 1n });
  });

  test('parts of several cards are not one, and why says so', () => {
    const cluster = clusterOf({ n: cards(3, 'h100') });
    cluster.submit('halves', 'a');
    running(cluster, 'halves', 'n', { x: ['h100-0', 0.5], y: ['h100-1', 0.5], z: ['h100-2', 0.5] });
    cluster.job('more', 'a', 1, gpus(0.6));
    cluster.job('whole', 'a', 1, gpus(1));
    cluster.settle();
    expect(whyOf(cluster, 'more')).toEqual(['node n: 1.5 GPUs are free, but no card has 0.6']);
    expect(whyOf(cluster, 'whole')).toEqual(['node n: 1.5 GPUs are free, but no card is wholly free']);
    cluster.release('halves', 'y');
    cluster.settle();
    expect(cardsOf(cluster, 'more')).toEqual(['h100-1']);
  });

  test('an amount of memory is a share of the card that it gets, within the limit', () => {
    const nodes = { small: cards(1, 't4', 16), large: cards(1, 'h100') };
    const cluster = clusterOf(nodes, [{ name: 'a' }, { name: 'b', resources: { max: gpus(1) } }]);
    cluster.job('fill', 'a', 6, {}, { gpuMemoryBytes: 10 * GiB });
    cluster.job('limited', 'b', 5, {}, { gpuMemoryBytes: 10 * GiB });
    cluster.settle();
    const shares = (id: string) =>
      cluster.engine.application(id)!.asks.flatMap(({ devices = [] }) => devices.map(({ share }) => share));
    expect([...shares('fill'), ...shares('limited')].sort()).toEqual([...Array(8).fill(0.125), 0.625]);
    expect(Number(cluster.queue('root.b')!.allocated[GPU])).toBeLessThanOrEqual(1);
  });

  test.each([
    [gpus(1.5), {}, 'a task takes whole GPUs or a share of one, and 1.5 is neither'],
    [gpus(0.0001), {}, 'at most three decimals'],
    [{ vcore: 1 }, { gpuModels: ['h100'] }, 'names a model of GPU, but asks for no GPU'],
    [gpus(1), { gpuMemoryBytes: -1 }, 'not an amount of GPU memory'],
  ])('%j with %j is refused', (resources, needs, message) => {
    const cluster = clusterOf({ n: cards(2, 'h100') });
    cluster.submit('job', 'a');
    expect(cluster.engine.ask({ application: 'job', key: 'k', resources, ...needs })).toMatchObject({
      message: expect.stringContaining(message),
    });
  });

  test('a node that only counts its GPUs takes neither a share nor a task that names a model', () => {
    const cluster = new Cluster(queues([{ name: 'a' }]), { n: gpus(2) });
    cluster.job('half', 'a', 1, gpus(0.5));
    cluster.job('whole', 'a', 1, gpus(1));
    cluster.settle();
    expect(cluster.decisions).toEqual([{ kind: 'start', application: 'whole', key: 'whole-0', node: 'n' }]);
    expect(whyOf(cluster, 'half')).toEqual([
      'node n: its GPUs are only counted, so they have no model and cannot be shared',
    ]);
  });
});

describe('models', () => {
  const limited = [{ name: 'a', resources: { max: { [H100]: 1 } } }];

  test.each([
    ['name it', { gpuModels: ['h100'] }, {}, 1n],
    ['ask for its resource', {}, { [H100]: 1 }, 1n],
    ['name it among others', { gpuModels: ['h100', 't4'] }, {}, 3n],
    ['name none', {}, {}, 3n],
  ])('a queue limited to one H100 gets one, if its tasks %s', (_, needs, more, inAll) => {
    const cluster = clusterOf({ fast: cards(4, 'h100'), mixed: [...cards(2, 'h100'), ...cards(2, 't4')] }, limited);
    cluster.job('job', 'a', 6, { ...gpus(1), ...more }, needs);
    cluster.advance('1m');
    expect(cluster.queue('root.a')!.allocated).toMatchObject({ [H100]: 1n, [GPU]: inAll });
    expect(whyOf(cluster, 'job')[0]).toBe('queue limit on root.a: 1 of 1 h100 GPUs in use, this needs 1');
    expect(cluster.reservations()).not.toHaveProperty('fast');
  });

  test('a task behind its user limit starts when a node of another model joins', () => {
    const cluster = clusterOf({ fast: cards(4, 'h100') }, [
      { name: 'a', limits: [{ users: ['*'], maxresources: { [H100]: 1 } }] },
    ]);
    cluster.job('job', 'a', 2, gpus(1));
    cluster.settle();
    expect(cluster.outstanding()).toEqual([]);
    must(cluster.engine.addNode({ id: 'slow', capacity: {}, devices: cards(1, 't4') }));
    cluster.settle();
    expect(cardsOf(cluster, 'job')).toEqual(['h100-0', 't4-0']);
  });

  test('why names only those who hold a card that the task could use', () => {
    const cluster = clusterOf({ n: [...cards(1, 'h100'), ...cards(2, 't4', 16)] });
    for (const application of ['large', 'small', 'waits']) cluster.submit(application, 'a');
    running(cluster, 'large', 'n', { x: ['h100-0', 0.5] });
    running(cluster, 'small', 'n', { y: ['t4-0', 0.5], z: ['t4-1', 0.5] });
    cluster.ask('waits', 'w', gpus(1), { gpuModels: ['t4'] });
    cluster.settle();
    expect(cluster.engine.why('waits')!.waiting[0]!.obstacles).toMatchObject([
      { kind: 'no-node', holders: { count: 1, largest: [{ application: 'small' }] } },
    ]);
  });

  test('a gang mixes models unless a limit names one', () => {
    const nodes = { fast: cards(2, 'h100'), slow: cards(2, 't4') };
    const [free, bound] = [clusterOf(nodes), clusterOf(nodes, limited)];
    for (const cluster of [free, bound]) {
      cluster.job('job', 'a', 0, {});
      cluster.ask('job', 'rank-', gpus(1), { count: 4, gang: { name: 'all', size: 4 } });
      cluster.settle();
    }
    expect([free.running('job').length, bound.running('job').length]).toEqual([4, 0]);
    expect(bound.engine.preview({ id: 'next', user: 'alice', queue: 'root.a' }, gpus(1), { size: 4 })).toMatchObject({
      message: expect.stringContaining('the whole gang cannot mix models of GPU that its queue limits or guarantees'),
    });
  });

  test('running work is charged for a model that is learnt later', () => {
    const cluster = new Cluster(queues(limited), { n: gpus(4) });
    cluster.job('job', 'a', 2, gpus(1));
    cluster.settle();
    must(cluster.engine.setDevices('n', cards(4, 'h100')));
    cluster.ask('job', 'third', gpus(1));
    cluster.settle();
    expect(cardsOf(cluster, 'job')).toEqual(['h100-0', 'h100-1', undefined]);
    expect(cluster.queue('root.a')!.allocated[H100]).toBe(2n);
  });

  test.each([
    [gpus(1), { gpuModels: ['b200'] }, 'needs a GPU of model b200, and the models here are h100'],
    [{}, { gpuMemoryBytes: 100 * GiB }, 'needs a GPU with 100Gi of memory, and the largest has 80Gi'],
    [gpus(2), {}, 'needs gpu.allot/h100=2, and the max of root.a is 1'],
  ])('a preview of %j with %j says why it can never run', (resources, needs, cause) => {
    const { engine } = clusterOf({ n: cards(4, 'h100') }, limited);
    expect(engine.preview({ id: 'job', user: 'alice', queue: 'root.a' }, resources, undefined, needs)).toMatchObject({
      message: `it can never run: it ${cause}`,
    });
  });
});

describe('health', () => {
  test('only healthy cards are given out, and what runs on another goes on', () => {
    const devices = cards(4, 'h100');
    const cluster = clusterOf({ n: devices });
    cluster.job('old', 'a', 1, gpus(0.5));
    cluster.settle();
    const healths = ['drained', 'failed', 'busy', 'healthy'] as const;
    must(
      cluster.engine.setDevices(
        'n',
        devices.map((card, at) => ({ ...card, health: healths[at] })),
      ),
    );
    cluster.job('new', 'a', 3, gpus(0.5));
    cluster.settle();
    expect([cardsOf(cluster, 'old'), cardsOf(cluster, 'new')]).toEqual([['h100-0'], ['h100-3', 'h100-3', undefined]]);
    expect(cluster.engine.node('n')).toMatchObject({ capacity: { [GPU]: 3n }, available: { vcore: 64_000n } });
    expect(whyOf(cluster, 'new')).toEqual([
      'node n: no GPUs are free, this needs 0.5; 1 GPU is drained; 1 GPU is out of order; 1 GPU is in use outside Allot',
    ]);
    must(cluster.engine.setDevices('n', devices));
    cluster.settle();
    expect(cardsOf(cluster, 'new')[2]).toBe('h100-0');
  });

  test('a task on a failed card keeps no healthy one idle, and the card leaves capacity when it ends', () => {
    const devices = cards(2, 'h100');
    const cluster = clusterOf({ n: devices });
    cluster.job('old', 'a', 1, gpus(1));
    cluster.settle();
    must(cluster.engine.setDevices('n', [{ ...devices[0]!, health: 'failed' }, devices[1]!]));
    cluster.job('new', 'a', 2, gpus(1));
    cluster.settle();
    expect(cardsOf(cluster, 'new')).toEqual(['h100-1', undefined]);
    cluster.release('old', 'old-0');
    cluster.settle();
    expect(cardsOf(cluster, 'new')).toEqual(['h100-1', undefined]);
    expect(cluster.engine.node('n')).toMatchObject({ capacity: { [GPU]: 1n } });
  });

  test.each(['drained', 'busy', 'failed'] as const)(
    'a node is not kept for a task that needs a card which is %s',
    (health) => {
      const devices = cards(3, 'h100');
      const withheld = (...places: number[]) =>
        devices.map((card, at) =>
          places.includes(at) ? { ...card, health: at === 2 ? ('drained' as const) : health } : card,
        );
      const cluster = clusterOf({ n: withheld(2) });
      cluster.job('old', 'a', 1, gpus(1));
      cluster.job('pair', 'a', 1, gpus(2));
      cluster.settle();
      cluster.advance('5s');
      expect(cluster.engine.partitions()[0]!.reservations).toBe(1);
      must(cluster.engine.setDevices('n', withheld(1, 2)));
      cluster.release('old', 'old-0');
      cluster.job('single', 'a', 1, gpus(1));
      cluster.advance('5s');
      expect(cardsOf(cluster, 'single')).toEqual(['h100-0']);
    },
  );

  test('a task does not inherit a card that has failed under its placeholder', () => {
    const devices = cards(2, 'h100');
    const cluster = clusterOf({ n: devices });
    cluster.onEviction = 'hold';
    cluster.submit('job', 'a', { gang: { total: gpus(1) } });
    cluster.ask('job', 'held', gpus(1), { placeholder: true, taskGroup: 'workers' });
    cluster.settle();
    expect(cluster.state('job')).toBe('Running');
    cluster.ask('job', 'real', gpus(1), { taskGroup: 'workers' });
    cluster.settle();
    must(cluster.engine.setDevices('n', [{ ...devices[0]!, health: 'failed' }, devices[1]!]));
    must(cluster.engine.confirmRelease('job', 'held'));
    cluster.settle();
    expect(cardsOf(cluster, 'job')).toEqual(['h100-1']);
  });
});

describe('preemption', () => {
  test('clears one card, however the shares are spread by age', () => {
    const cluster = clusterOf({ n: cards(4, 'h100') }, [
      { name: 'a' },
      { name: 'b', resources: { guaranteed: gpus(1) } },
    ]);
    cluster.submit('small', 'a');
    for (let at = 0; at < 16; at++) running(cluster, 'small', 'n', { [`k${at}`]: [`h100-${at % 4}`, 0.25] });
    cluster.job('whole', 'b', 1, gpus(1));
    cluster.advance('5s');
    expect(cluster.decided('evict').sort()).toEqual(['k11', 'k15', 'k3', 'k7']);
    expect(cardsOf(cluster, 'whole')).toEqual(['h100-3']);
  });

  test('a guarantee of one model takes that much of it and no other, for tasks that name none', () => {
    const children = [{ name: 'a' }, { name: 'b', resources: { guaranteed: { [H100]: 1 } } }];
    const cluster = clusterOf({ fast: cards(2, 'h100'), slow: cards(2, 't4') }, children);
    cluster.job('hog', 'a', 4, gpus(1));
    cluster.settle();
    cluster.job('owed', 'b', 3, gpus(1));
    cluster.advance('2m');
    expect(cluster.queue('root.b')!.allocated).toEqual({ [GPU]: 1n, [H100]: 1n });
    expect(cluster.decided('evict')).toHaveLength(1);
  });

  test('a queue keeps the model that it is guaranteed, and loses what it holds beyond', () => {
    const children = [
      { name: 'a', resources: { guaranteed: { [H100]: 1 } } },
      { name: 'b', resources: { guaranteed: gpus(3) } },
    ];
    const cluster = clusterOf({ n: cards(3, 'h100') }, children);
    cluster.job('hog', 'a', 3, gpus(1));
    cluster.settle();
    cluster.job('owed', 'b', 3, gpus(1));
    cluster.advance('2m');
    expect([cluster.running('hog').length, cluster.running('owed').length]).toEqual([1, 2]);
  });
});

test('a plan keeps the very card that a job waits for, and leaves the idle one to others', () => {
  const cluster = clusterOf({ n: cards(2, 'h100') }, [{ name: 'a', properties: { 'allot.backfill': 'in-order' } }]);
  cluster.submit('old', 'a');
  const holding = (id: string, timeLimitMs: number) => ({ node: 'n', devices: [{ id, share: 0.5 }], timeLimitMs });
  cluster.ask('old', 'soon', gpus(0.5), holding('h100-0', 60_000));
  cluster.ask('old', 'late', gpus(0.5), holding('h100-1', 3_600_000));
  cluster.job('whole', 'a', 1, gpus(1), { timeLimitMs: 600_000 });
  cluster.job('long', 'a', 2, gpus(0.5), { timeLimitMs: 7_200_000 });
  cluster.settle();
  expect(cardsOf(cluster, 'long')).toEqual(['h100-1', undefined]);
  cluster.advance('1m');
  expect(cardsOf(cluster, 'whole')).toEqual(['h100-0']);
});

test('a back end that can grant less does so where a limit forbids its first choice', () => {
  const grant: Constraints['grant'] = (_, __, offered) => ({
    devices: offered.slice(0, 2).map((id) => ({ id, share: 1 })),
  });
  const constraints = { refusal: () => undefined, assume() {}, forget() {}, grant };
  const cluster = clusterOf({ n: cards(8, 'h100') }, [{ name: 'a', resources: { max: { [H100]: 3 } } }], {
    constraints,
  });
  cluster.job('job', 'a', 3, gpus(1), { constraint: 'two or one' });
  cluster.settle();
  expect(cardsOf(cluster, 'job')).toEqual(['h100-0,h100-1', 'h100-2', undefined]);
});

test('what a back end grants is charged and held to the limits, in place of the least that was asked for', () => {
  const constraints: Constraints = {
    refusal: () => undefined,
    assume() {},
    forget() {},
    grant: (_, node, offered) => {
      const wanted = node === 'a-slow' ? 2 : 1;
      return offered.length < wanted ? null : { devices: offered.slice(0, wanted).map((id) => ({ id, share: 1 })) };
    },
  };
  const nodes = { 'a-slow': cards(6, 't4'), 'b-fast': cards(1, 'h100') };
  const cluster = clusterOf(nodes, [{ name: 'a', resources: { max: gpus(4) } }], { constraints });
  cluster.job('job', 'a', 3, gpus(1), { constraint: 'one H100 or two T4s' });
  cluster.settle();
  expect(cardsOf(cluster, 'job')).toEqual(['t4-0,t4-1', 't4-2,t4-3', undefined]);
  cluster.release('job', 'job-1');
  cluster.job('other', 'a', 1, gpus(1), { gpuModels: ['t4'], priority: 1 });
  cluster.settle();
  expect(cardsOf(cluster, 'job')).toEqual(['t4-0,t4-1', 'h100-0']);
  expect(cluster.queue('root.a')!.allocated[GPU]).toBe(4n);
});
