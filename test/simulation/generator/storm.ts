// The first part of a run: work, time and faults in random order. Each step is chosen by looking at the cluster.
import type { AskRef } from '../../../src/engine/index.js';
import { CONSTRAINTS } from '../backend.js';
import { GPU } from '../reference/amounts.js';
import type { Rig } from '../rig.js';
import type { Task } from '../sight.js';
import type { Step } from '../steps.js';
import { inBaseUnits, MODELS, type Climate, type Feature } from './climate.js';
import type { Configurations } from './configurations.js';
import type { Random } from './random.js';
import { Workload } from './workload.js';

type Move = [weight: number, make: () => Iterable<Step>, needs?: Feature];

export function* storm(rig: Rig, climate: Climate, configurations: Configurations, random: Random): Generator<Step> {
  const workload = new Workload(rig, climate, random);
  const rack = () => random.maybe(0.9, () => ({ rack: random.pick(['r0', 'r0', 'r1', 'r2']) })) ?? {};
  const anyCard = () => ({
    model: random.maybe(0.9, () => random.pick(MODELS)),
    memoryBytes: random.pick([40, 80, 80]),
  });
  const node = (id: string): Step => {
    const types = Object.keys(climate.unit).filter((type) => type !== 'gpu' || random.chance(0.6));
    const units = types.map((type) => [
      type,
      random.chance(0.5) ? climate.nodeUnits : random.between(2, climate.nodeUnits),
    ]);
    const capacity = inBaseUnits(climate, Object.fromEntries(units));
    const attributes = climate.has.wholeGangs ? { ...rack(), shelf: `${id.charCodeAt(id.length - 1) % 3}` } : undefined;
    if (!climate.has.devices || random.chance(0.1)) return { kind: 'node', node: { id, capacity, attributes } };
    const { [GPU]: count = 0, ...rest } = capacity;
    const usual = anyCard();
    const cards = Array.from({ length: count }, () =>
      climate.has.mixedNodes && random.chance(0.4) ? anyCard() : usual,
    );
    return {
      kind: 'node',
      node: { id, capacity: rest, attributes, devices: cards.map((card, at) => ({ ...card, id: `${at}` })) },
    };
  };
  const anyNode = () => `n${random.between(0, climate.nodes)}`;
  const onOne = <T>(items: readonly T[], make: (item: T) => Iterable<Step>) =>
    items.length > 0 ? make(random.pick(items)) : [];
  const onTask = (matters: (task: Task) => unknown, make: (task: Task, ref: AskRef) => Step) => () =>
    onOne(rig.sight.tasks.filter(matters), (task) => [
      make(task, { application: task.application.id, key: task.view.key }),
    ]);
  const onApplication = (kind: 'removeApp' | 'releaseAll' | 'completeApp' | 'withdraw') => () =>
    onOne(rig.sight.applications, ({ id }) => [{ kind, id }]);
  const advance =
    (...seconds: number[]) =>
    (): Step[] => [{ kind: 'advance', durationMs: 1000 * random.pick(seconds) }];
  const isFull = () => rig.sight.tasks.length >= climate.mostTasks;
  const endTask = onTask(
    () => true,
    (_, ref) => ({ kind: 'release', ...ref }),
  );
  const isEvicting = ({ view }: Task) => view.evicting;
  const isRunning = ({ view }: Task) => view.node;
  const requeue = (_: Task, ref: AskRef): Step => ({
    kind: 'requeue',
    ...ref,
    delayMs: random.pick([0, 0, 1000, 5000, 20_000]),
  });

  const expectRelease = (_: Task, ref: AskRef): Step => ({
    kind: 'expectRelease',
    ...ref,
    withinMs: 1000 * random.pick([1, 3, 10, 40]),
  });
  const constrain = (_: Task, ref: AskRef): Step => ({
    kind: 'constrain',
    ...ref,
    constraint: random.pick([...CONSTRAINTS, undefined]),
  });
  const timeLimit = (_: Task, { application: id, key }: AskRef): Step => ({
    kind: 'timeLimit',
    id,
    key: random.maybe(0.3, () => key),
    timeLimitMs: 1000 * random.pick([2, 20, 60, 600]),
  });
  const drainTime = () => rig.engine.now + 1000 * random.pick([0, 15, 40, 70, 150, 700]);
  const leavingUsage = () => ({
    key: `f${random.between(0, 2)}`,
    node: anyNode(),
    resources: workload.size(),
    goneBy: rig.engine.now + 1000 * random.pick([2, 10, 40]),
  });

  function* changeHog(): Generator<Step> {
    for (let count = 0; count < 4; count++) yield* onApplication('removeApp')();
    yield* workload.hog();
  }

  const moves: Move[] = [
    [2.5, changeHog, 'contention'],
    // More changes at once than the engine's log of changed nodes can hold.
    [climate.nodes > 64 ? 1.5 : 0, () => Array.from({ length: 70 }, () => node(anyNode()))],
    [9, () => (isFull() ? endTask() : workload.application())],
    [10, () => (isFull() ? endTask() : onOne(rig.sight.applications, (each) => workload.asks(each)))],
    [8, onTask(isRunning, (_, ref) => ({ kind: 'release', ...ref }))],
    [2, endTask],
    [1, onApplication('removeApp')],
    [1, onApplication('releaseAll')],
    [14, () => [{ kind: 'schedule' }]],
    [4, () => [{ kind: 'schedule', rounds: random.between(1, 3) }]],
    [14, advance(1, 1, 1, 2, 2, 3, 5, 10, 15, 31)],
    [
      2.5,
      () => (rig.sight.tasks.some(({ view }) => view.reservedNode) ? advance(3600)() : advance(60, 900)()),
      'longWaits',
    ],
    [1.5, () => [{ kind: 'confirmReleases', enabled: random.chance(0.25) }], 'lateConfirmations'],
    [5, onTask(isEvicting, (_, ref) => ({ kind: 'confirm', ...ref }))],
    [2, onTask(isEvicting, requeue)],
    [3, onTask(isRunning, requeue), 'failedBinds'],
    [
      3,
      onTask(
        () => true,
        ({ spec }) => ({ kind: 'ask', ask: { ...spec, node: undefined, resources: workload.size() } }),
      ),
      'resizes',
    ],
    [
      1,
      onTask(
        ({ view }) => !view.node,
        ({ spec, name }) => ({
          kind: 'ask',
          ask: { ...spec, resources: rig.backend.asked.get(name)!, node: anyNode() },
        }),
      ),
      'recoveries',
    ],
    [3, () => [node(anyNode())], 'nodeFaults'],
    [1, () => [{ kind: 'removeNode', id: anyNode() }], 'nodeFaults'],
    [2.5, () => [{ kind: random.pick(['drain', 'undrain', 'undrain'] as const), id: anyNode() }], 'nodeFaults'],
    [
      1.5,
      () => [
        { kind: 'foreign', usage: { key: `f${random.between(0, 2)}`, node: anyNode(), resources: workload.size() } },
      ],
      'nodeFaults',
    ],
    [
      climate.has.nodeFaults || climate.has.gracePeriods ? 1.5 : 0,
      () => [{ kind: 'release', key: `f${random.between(0, 2)}` }],
    ],
    [1, () => [{ kind: 'relabel', id: anyNode() }], 'constraints'],
    [2.5, () => [{ kind: 'config', configuration: configurations.next() }], 'reloads'],
    [0.6, () => [{ kind: 'restart' }], 'restarts'],
    [climate.has.smart ? 8 : 1, onApplication('completeApp'), 'timeLimits'],
    [2, onTask((task) => isRunning(task) && !task.view.placeholder, expectRelease), 'gracePeriods'],
    [5, onTask(({ view }) => view.evicting === 'preempted', expectRelease), 'gracePeriods'],
    [1, () => [{ kind: 'foreign', usage: leavingUsage() }], 'gracePeriods'],
    [1, () => [{ kind: 'attributes', id: anyNode(), attributes: rack() }], 'lateChanges'],
    [2, onTask(({ name, view }) => !view.node && !rig.sight.swapping.includes(name), constrain), 'lateChanges'],
    [2, onApplication('withdraw'), 'controls'],
    [3, onTask(isRunning, timeLimit), 'controls'],
    [
      2,
      onTask(isRunning, (_, ref) => ({ kind: 'priority', id: ref.application, priority: random.between(-2, 3) })),
      'controls',
    ],
    [3, () => [{ kind: 'drainTime', id: anyNode(), at: random.maybe(0.75, drainTime) }], 'drainTimes'],
    [
      3,
      () => [
        {
          kind: 'gpu',
          node: anyNode(),
          id: `${random.between(0, 2)}`,
          health: random.pick(['healthy', 'healthy', 'drained', 'busy', 'failed'] as const),
        },
      ],
      'failingGpus',
    ],
  ];
  const possible = moves.filter(([, , needs]) => needs === undefined || climate.has[needs]);
  const totalWeight = possible.reduce((sum, [weight]) => sum + weight, 0);

  for (let number = 0; number < climate.nodes; number++) yield node(`n${number}`);
  if (climate.has.lateConfirmations) yield { kind: 'confirmReleases', enabled: false };
  if (climate.has.contention) yield* workload.hog();
  for (let count = 0; count < climate.commands; count++) {
    let roll = random.fraction() * totalWeight;
    yield* possible.find(([weight]) => (roll -= weight) < 0)?.[1]() ?? [];
  }
}
