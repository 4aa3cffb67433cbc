// Seeded nodes and pods with preferences of every kind. Each pod fits some node, wherever the others have gone.
import { node, pod } from '../support/objects.js';
import { plain, type Dice } from './dice.js';
import { HOST, randomExpression, randomTolerations, ZONE, ZONES } from './nodes.js';

export const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';
export const NAMESPACES = ['red', 'blue'];
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const TOPOLOGIES = [HOST, ZONE, 'rack'];
const APPS = ['web', 'db', 'cache'];
const PODS_PER_TEAM = 30;

export function nodeWithSoftTaints(dice: Dice, index: number) {
  const labels = {
    pool: `pool${index % 2}`,
    [ZONE]: index < 2 ? ZONES[index] : dice.maybe(0.9, () => dice.pick(ZONES)),
    rack: dice.maybe(0.8, () => dice.pick(['r1', 'r2', 'r3', 'r4'])),
    generation: dice.maybe(0.8, () => dice.pick(['2', '10', 'new'])),
  };
  const taint = (key: string) => ({ key, value: dice.pick([undefined, 'yes']), effect: 'PreferNoSchedule' });
  const taints = dice.maybe(0.4, () => dice.some(['gpu', 'spot']).map(taint));
  return plain(node(`node${index}`, { pods: '10000' }, { labels, spec: { taints } }));
}

/** Its terms select only the pods of its own team, so that each team begins on nodes that are empty to it. */
export function podWithPreferences(dice: Dice, index: number, schedulerName: string) {
  const team = `team${Math.floor(index / PODS_PER_TEAM)}`;
  const selector = () =>
    dice.pick([
      { matchLabels: { [team]: dice.pick(APPS) } },
      { matchExpressions: [{ key: team, operator: 'In', values: dice.some(APPS) }] },
      { matchExpressions: [{ key: team, operator: 'Exists' }] },
    ]);
  const weighted = (odds: number, make: () => object) =>
    dice.maybe(odds, () => dice.several(1, 3, () => ({ weight: dice.pick([1, 2, dice.between(1, 100)]), ...make() })));
  const podTerm = () => ({
    podAffinityTerm: {
      labelSelector: selector(),
      topologyKey: dice.pick(TOPOLOGIES),
      namespaceSelector: dice.maybe(0.3, () => dice.pick([{}, { matchLabels: { colour: dice.pick(NAMESPACES) } }])),
      [dice.pick(['matchLabelKeys', 'mismatchLabelKeys'])]: dice.maybe(0.2, () => ['rev']),
    },
  });
  // kube-scheduler does not place a pod that would compare a label with a word.
  const nodeTerm = () => {
    const expressions = dice.several(1, 2, () => randomExpression(dice));
    const matchExpressions = expressions.filter(
      ({ operator, values }) => !/^.t$/.test(operator) || values[0] !== 'new',
    );
    return { preference: { matchExpressions } };
  };
  const spread = (topologyKey: string) => ({
    topologyKey,
    labelSelector: dice.chance(0.95) ? selector() : {},
    maxSkew: dice.pick([1, 1, 2, 5]),
    whenUnsatisfiable: 'ScheduleAnyway',
    nodeAffinityPolicy: dice.pick([undefined, 'Ignore']),
  });
  // These must share a pool with each other, and so they draw the pods that only have their label.
  const isClose = dice.chance(0.15);
  const close = { labelSelector: { matchLabels: { close: team } }, topologyKey: 'pool' };
  const spec = {
    schedulerName,
    nodeSelector: dice.maybe(isClose ? 0 : 0.2, () => ({ pool: dice.pick(['pool0', 'pool1']) })),
    tolerations: dice.maybe(0.5, () => randomTolerations(dice)),
    affinity: {
      nodeAffinity: { [PREFERRED]: weighted(0.4, nodeTerm) },
      podAffinity: { [PREFERRED]: weighted(0.25, podTerm), [REQUIRED]: isClose ? [close] : undefined },
      podAntiAffinity: { [PREFERRED]: weighted(0.25, podTerm) },
    },
    topologySpreadConstraints: dice.maybe(0.4, () => dice.some(TOPOLOGIES).map(spread)),
  };
  const labels = {
    [team]: dice.pick(APPS),
    rev: dice.pick(['1', '2']),
    close: isClose || dice.chance(0.3) ? team : undefined,
  };
  return plain(pod(`pod${index}`, { namespace: NAMESPACES[Number(dice.chance(0.2))], requests: {}, labels, spec }));
}
