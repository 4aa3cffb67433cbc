// Seeded nodes, and the rules by which pods and volumes choose among them.
import { node } from '../support/objects.js';
import { plain, type Dice } from './dice.js';

export const HOST = 'kubernetes.io/hostname';
export const ZONE = 'topology.kubernetes.io/zone';
export const REGION = 'topology.kubernetes.io/region';
export const OLD_ZONE = 'failure-domain.beta.kubernetes.io/zone';
export const ZONES = ['a', 'b', 'c'];
const VALUES = { [ZONE]: ZONES, rack: ['r1', 'r2', 'r3', 'r4'], generation: ['2', '10', '007', 'new', ''] };
const TAINT_KEYS = ['gpu', 'spot'];
const EFFECTS = ['NoSchedule', 'NoExecute', 'PreferNoSchedule'];

export function randomNode(dice: Dice, name: string) {
  const labels = {
    ...Object.fromEntries(
      Object.entries(VALUES).map(([key, values]) => [key, dice.maybe(0.8, () => dice.pick(values))]),
    ),
    [REGION]: dice.maybe(0.5, () => dice.pick(['north', 'south'])),
    [OLD_ZONE]: dice.maybe(0.2, () => dice.pick(ZONES)),
  };
  const taints = dice.maybe(0.4, () =>
    dice.some(TAINT_KEYS).map((key) => ({ key, value: dice.pick([undefined, 'yes']), effect: dice.pick(EFFECTS) })),
  );
  const room = {
    cpu: dice.pick(['1', '4', '8', '8', '8', '8']),
    'example.com/gpu': dice.maybe(0.5, () => dice.pick(['1', '4'])),
  };
  return plain(node(name, room, { labels, spec: { taints, unschedulable: dice.maybe(0.1, () => true) } }));
}

export function randomTolerations(dice: Dice) {
  return dice.several(1, 3, () => {
    const key = dice.pick([...TAINT_KEYS, ...TAINT_KEYS, 'node.kubernetes.io/unschedulable', undefined]);
    const operator = key === undefined ? 'Exists' : dice.pick(['Exists', 'Equal', undefined]);
    const value = operator === 'Exists' ? undefined : dice.pick([undefined, 'yes', 'no']);
    return { key, operator, value, effect: dice.maybe(0.4, () => dice.pick(EFFECTS)) };
  });
}

export function randomNodeSelector(dice: Dice) {
  const key = dice.pick(Object.keys(VALUES));
  return { [key]: dice.pick(VALUES[key]) };
}

export function randomExpression(dice: Dice) {
  const operator = dice.pick(['In', 'In', 'NotIn', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt']);
  if (operator === 'Gt' || operator === 'Lt') {
    return { key: 'generation', operator, values: [dice.pick(['2', '7', '9', '9', 'new'])] };
  }
  const key = dice.pick(Object.keys(VALUES));
  return { key, operator, values: operator.endsWith('In') ? dice.some(VALUES[key]) : undefined };
}

export function randomNodeTerms(dice: Dice, nodes: readonly string[]) {
  const byName = () => [{ key: 'metadata.name', operator: dice.pick(['In', 'NotIn']), values: [dice.pick(nodes)] }];
  const nodeSelectorTerms = dice.several(1, 2, () => ({
    matchExpressions: dice.maybe(0.85, () => dice.several(1, 2, () => randomExpression(dice))),
    matchFields: dice.maybe(0.2, byName),
  }));
  return { nodeSelectorTerms };
}
