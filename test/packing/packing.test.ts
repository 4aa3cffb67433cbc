import { describe, expect, test } from 'vitest';
import { Engine, type AskSpec, type Constraints, type NodeSpec } from '../../src/engine/index.js';
import { worthOfGaps } from '../../src/engine/policies/packing/share-prices.js';
import { GPU } from '../../src/resources/gpus.js';
import { keepTwins } from '../estimates/twins.js';
import { configurationOf, queues } from '../replay/support.js';
import { Random } from '../simulation/generator/random.js';

const GiB = 2 ** 30;
const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));

function node(id: string, gpus: number, { model = 'a100', cores = 64, ...rest } = {}): NodeSpec {
  const devices = gpus > 0 ? times(gpus, (card) => ({ id: `${card}`, model, memoryBytes: 80 * GiB })) : undefined;
  return { id, capacity: { vcore: 1000 * cores, memory: 512 * GiB }, devices, ...rest };
}

function cluster(nodes: readonly NodeSpec[], properties = 'allot.packing: gpu', constraints?: Constraints) {
  const engine = new Engine(configurationOf(queues('{ name: a }', properties)), { constraints });
  for (const each of nodes) engine.addNode(each);
  let jobs = 0;
  const ask = (gpus: number, cores = 1, more: Partial<AskSpec> = {}): string => {
    const application = `job-${jobs++}`;
    engine.submit({ id: application, user: 'alice', queue: 'root.a' });
    const resources = { vcore: 1000 * cores, memory: GiB, [GPU]: gpus };
    expect(engine.ask({ application, key: 'task-', resources, ...more })).toEqual({ ok: true });
    return application;
  };
  const settle = () => {
    engine.schedule();
    engine.takeEvents();
    return engine.takeDecisions().flatMap((decision) => (decision.kind === 'start' ? decision : []));
  };
  /** The nodes on which its tasks start at once. */
  const run = (...parts: Parameters<typeof ask>): string[] => {
    ask(...parts);
    return settle().map((start) => start.node);
  };
  return { engine, ask, settle, run };
}

const fourNodes = times(4, (index) => node(`n${index}`, 8));

describe('from a cold start', () => {
  const counted = fourNodes.map(({ id, capacity }) => ({ id, capacity: { ...capacity, [GPU]: 8 } }));

  test.each([
    ['devices', fourNodes, 1],
    ['devices', fourNodes, 15],
    ['counted GPUs', counted, 1],
  ])('four tasks of one GPU share a node of %s, and leave the rest whole (%#)', (_, nodes, cores) => {
    const { run } = cluster(nodes);
    expect(times(4, () => run(1, cores)).flat()).toEqual(['n0', 'n0', 'n0', 'n0']);
    expect(times(3, () => run(8)).flat()).toEqual(['n1', 'n2', 'n3']);
  });

  test('without the property, the node policy spreads them', () => {
    const { run } = cluster(fourNodes, '');
    expect(times(4, () => run(1)).flat()).toEqual(['n0', 'n1', 'n2', 'n3']);
  });

  test('the configuration of an empty file packs', () => {
    expect(configurationOf('').partitions[0].root.template.settings.packing).toBe('gpu');
  });

  test('shares fill one card before they take another', () => {
    const { ask, settle } = cluster(fourNodes);
    const cards = [0.5, 0.25, 0.25, 0.5].map((share) => ask(share) && settle()[0]);
    expect(cards.map(({ node, devices }) => `${node}:${devices[0].id}`)).toEqual(['n0:0', 'n0:0', 'n0:0', 'n0:1']);
  });

  test('work without GPUs goes to the nodes without them, in the order of the node policy', () => {
    const { run } = cluster([node('a', 8), node('b', 0), node('c', 0)]);
    expect(times(5, () => run(0, 32)).flat()).toEqual(['b', 'c', 'b', 'c', 'a']);
  });
});

test('work without GPUs leaves the cores that free GPUs need', () => {
  const { run } = cluster([node('few-cores', 4, { cores: 32 }), node('many-cores', 8, { cores: 128 })]);
  run(1, 8);
  expect(run(0, 24)).toEqual(['many-cores']);
  expect(times(11, () => run(1, 8)).flat()).toHaveLength(11);
});

test('a task that takes any model leaves the one that waiting tasks name', () => {
  const { ask, settle } = cluster([node('a', 4, { model: 'h100' }), node('b', 8, { model: 't4' })]);
  times(8, () => ask(1));
  times(4, () => ask(1, 1, { gpuModels: ['h100'] }));
  expect(settle().map((start) => start.node)).toEqual([...times(8, () => 'b'), ...times(4, () => 'a')]);
});

test('a demand that has ended is forgotten', () => {
  const { engine, ask, run, settle } = cluster([node('a', 4, { model: 'h100' }), node('b', 8, { model: 't4' })]);
  const probe = (): string => {
    const application = ask(1);
    const [start] = settle();
    engine.completeApplication(application);
    return start.node;
  };
  engine.completeApplication(ask(1, 1, { gpuModels: ['h100'], count: 1000 }));
  expect(probe()).toBe('b');
  for (let array = 0; array < 80; array++) engine.completeApplication(ask(1, 1, { count: 1000 }));
  expect(run(1)).toEqual(['a']);
});

test('a task that asks for memory is packed by the share that this comes to', () => {
  const { ask, settle } = cluster(fourNodes);
  times(4, () => ask(0, 1, { gpuMemoryBytes: 20 * GiB }));
  expect(settle()).toMatchObject(times(4, () => ({ node: 'n0', devices: [{ id: '0', share: 0.25 }] })));
});

test('a gang takes the fullest nodes of its topology domain that keep its members together', () => {
  const nodes = times(6, (index) => node(`n${index}`, 8, { attributes: { rack: index < 4 ? 'a' : 'b' } }));
  const { run } = cluster(nodes);
  for (const [id, gpus] of Object.entries({ n1: 7, n2: 4, n3: 6, n4: 4, n5: 8 })) run(gpus, 1, { requiredNode: id });
  const gang = (size: number, topology?: string) => run(1, 1, { count: size, gang: { name: 'all', size, topology } });
  expect(gang(10, 'rack')).toEqual([...times(8, () => 'n0'), 'n3', 'n3']);
  expect(gang(3)).toEqual(['n2', 'n2', 'n2']);
});

test('a gang is not packed out of the rack that it prefers', () => {
  const nodes = times(4, (index) => node(`n${index}`, 8, { attributes: { rack: index < 2 ? 'a' : `b${index}` } }));
  const { run } = cluster(nodes);
  for (const [id, gpus] of Object.entries({ n0: 3, n1: 3, n2: 4, n3: 4 })) run(gpus, 1, { requiredNode: id });
  const gang = { name: 'all', size: 2, preferredTopology: ['rack'] };
  expect(run(4, 1, { count: 2, gang }).sort()).toEqual(['n0', 'n1']);
});

test('a large gang of shares fills nodes one after another', () => {
  const { run } = cluster(times(200, (index) => node(`n${index}`, 8)));
  const nodes = run(0.5, 1, { count: 320, gang: { name: 'all', size: 320 } });
  expect([nodes.length, new Set(nodes).size]).toEqual([320, 20]);
});

test('packing keeps to a constraint, even one that allows few of many nodes', () => {
  const refusal = (_: string, id: string) => (['n170', 'n171'].includes(id) ? undefined : 'another pool');
  const constraints = { refusal, assume() {}, forget() {} };
  const { run } = cluster(
    times(300, (index) => node(`n${index}`, 8)),
    undefined,
    constraints,
  );
  run(1);
  expect(times(9, () => run(1, 1, { constraint: 'pool' })).flat()).toEqual([...times(8, () => 'n170'), 'n171']);
});

test('packing passes over a node that lacks some other resource', () => {
  const withNic = (id: string): NodeSpec => ({ ...node(id, 8), capacity: { ...node(id, 8).capacity, nic: 8 } });
  const { run } = cluster([node('a', 8), withNic('b'), withNic('c')]);
  run(6);
  expect(times(2, () => run(1, 1, { resources: { vcore: 1000, nic: 1, [GPU]: 1 } })).flat()).toEqual(['b', 'b']);
});

test('packing takes nothing that is kept for a top job', () => {
  const { run } = cluster([node('a', 8), node('b', 8)], 'allot.packing: gpu, allot.backfill: in-order');
  run(7, 1, { requiredNode: 'a', timeLimitMs: 1000 });
  run(2, 1, { requiredNode: 'b', timeLimitMs: 9000 });
  expect(run(8)).toEqual([]);
  expect(run(1, 1, { timeLimitMs: 5000 })).toEqual(['b']);
});

test('asks that wait for GPUs close only two nodes, so shares still find the gaps on the others', () => {
  const { engine, ask, settle } = cluster(times(10, (index) => node(`n${index}`, 1)));
  times(20, () => ask(0.7));
  settle();
  engine.advanceTo(5000);
  settle();
  times(10, () => ask(0.3));
  expect(settle()).toHaveLength(8);
});

test('a share is priced at what it uses up of a card', () => {
  const worth = worthOfGaps(
    new Map([
      [810, 100],
      [470, 50],
      [160, 10],
    ]),
  );
  // The gaps beside 0.81 hold every 0.16, and two of 0.47 fill a card.
  expect([190, 470, 530, 810, 1000].map((free) => Number(worth[free].toFixed(6)))).toEqual([0, 0.5, 0.5, 1, 1]);
});

/** Shares, whole cards and several, some with named models, and work that needs cores alone. */
function drawTask(random: Random): [gpus: number, cores: number, more: Partial<AskSpec>] {
  const gpus = random.pick([0, 0.15, 0.3, 0.3, 0.45, 0.45, 0.65, 0.8, 1, 1, 1, 1, 2, 4]);
  const cores = random.between(1, gpus === 0 ? 24 : Math.ceil(12 * gpus));
  return [gpus, cores, { gpuModels: gpus > 0 && random.chance(0.15) ? ['t4'] : undefined }];
}

const mixedNodes = (count: number): NodeSpec[] =>
  times(count, (index) =>
    index % 3 === 0 ? node(`n${index}`, 4, { model: 't4' }) : node(`n${index}`, 8, { cores: 80 }),
  );

test.each([1, 2])('on mix %i, more of the GPUs are in use by the time that ten tasks have been refused', (seed) => {
  const usedUnder = (properties: string): number => {
    const random = new Random(seed);
    const { engine, ask, settle } = cluster(mixedNodes(120), properties);
    for (let refused = 0; refused < 10;) {
      const application = ask(...drawTask(random));
      if (settle().length > 0) continue;
      engine.completeApplication(application);
      refused++;
    }
    expect(engine.audit()).toEqual([]);
    return Number(engine.partitions()[0].allocated[GPU]) / 800;
  };
  const [packed, spread] = [usedUnder('allot.packing: gpu'), usedUnder('')];
  expect(packed).toBeGreaterThan(Math.max(0.96, spread + 0.1));
});

test('a copy of the engine packs as the original does', () => {
  const random = new Random(3);
  const { engine, ask, settle } = cluster(mixedNodes(90), 'allot.packing: gpu, allot.backfill: in-order');
  const counts = { copies: 0, decisions: 0 };
  const running: string[] = [];
  const add = (): void => {
    const [gpus, cores, more] = drawTask(random);
    const gang = random.chance(0.1) && { count: 3, gang: { name: 'all', size: 3 } };
    running.push(ask(gpus, cores, { ...more, ...gang }));
  };
  times(450, add);
  settle();
  keepTwins(engine, random, counts);
  for (let step = 0; step < 120; step++) {
    add();
    if (random.chance(0.5)) engine.completeApplication(running.splice(random.between(0, running.length - 1), 1)[0]);
    if (random.chance(0.05)) engine.setDrained(`n${random.between(0, 89)}`, random.chance(0.5));
    settle();
  }
  expect(engine.audit()).toEqual([]);
  expect(counts.decisions).toBeGreaterThan(50);
});
