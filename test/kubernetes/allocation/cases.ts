// Seeded cases. Each is one node with its devices, the claims that already hold some, and one pod with claims of its own.
import { Dice, plain } from '../filters/dice.js';
import { node, pod } from '../support/index.js';
import { EXPRESSIONS, SUBJECT } from './expressions.js';
import {
  apiVersion,
  cel,
  claim,
  deviceClass,
  exactly,
  GPU,
  gpu,
  MEMORY,
  MIG,
  nvidiaClass,
  OF_GPU,
  slice,
} from './manifests.js';

const NIC = 'nic.example.com';
const FABRIC = 'fabric.example.com';
const ROOT = 'resource.kubernetes.io/pcieRoot';
const opaque = (from: string) => ({ driver: GPU, parameters: { from } });

/** What all the cases share. */
export const COMMON = [
  nvidiaClass(GPU, 'gpu', { extendedResourceName: 'nvidia.com/gpu', config: [{ opaque: opaque('class') }] }),
  nvidiaClass(MIG, 'mig'),
  deviceClass(NIC, `device.driver == '${NIC}'`),
  deviceClass(FABRIC, `device.driver == '${FABRIC}'`),
  slice('fabric', [{ name: 'link', allowMultipleAllocations: true }], {
    driver: FABRIC,
    nodeName: undefined,
    allNodes: true,
  }),
];

const MODELS = [
  ['NVIDIA H100 80GB HBM3', '80Gi', '9.0.0'],
  ['NVIDIA A100-SXM4-40GB', '40Gi', '8.0.0'],
  ['Tesla T4', '16Gi', '7.5.0'],
];
const POLICIES = [
  undefined,
  { default: '4Gi', validRange: { min: '1Gi', step: '3Gi' } },
  { default: '8Gi', validRange: { min: '2Gi', max: '12Gi' } },
  { default: '4Gi', validValues: ['4Gi', '8Gi', '16Gi'] },
];
const SELECTORS = [
  `${OF_GPU}.productName.matches('[AH]100')`,
  `${OF_GPU}.productName != 'NVIDIA H100 80GB HBM3'`,
  `${MEMORY}.compareTo(quantity('40Gi')) >= 0`,
  `${OF_GPU}.cudaComputeCapability.isLessThan(semver('9.0.0'))`,
  `${OF_GPU}.index % 2 == 0`,
  `${OF_GPU}.uuid in ['GPU-gpu-0', 'GPU-gpu-1', 'GPU-gpu-4']`,
  `has(device.attributes['resource.kubernetes.io'].pcieRoot)`,
];
const TOLERATIONS = [
  { operator: 'Exists' },
  { key: 'ecc', value: 'high' },
  { key: 'ecc', operator: 'Exists', effect: 'NoSchedule' },
];

export interface Case {
  readonly name: string;
  readonly node: string;
  /** All but the pod and its claims. A claim among them has a status, which must be written apart. */
  readonly setting: readonly object[];
  readonly claims: readonly object[];
  /** What it asks for as an extended resource, with no claim. */
  readonly gpus?: number;
}

export function podOf({ name, node: host, claims, gpus }: Case, schedulerName: string) {
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [host] }] }];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  const resourceClaims = claims.map(({ metadata }, at) => ({ name: `c${at}`, resourceClaimName: metadata.name }));
  const requests = { cpu: '10m', ...(gpus && { 'nvidia.com/gpu': `${gpus}` }) };
  return pod(name, { requests, spec: { schedulerName, affinity, resourceClaims } });
}

/** They share one device, which has room for all. */
export function expressionCases(): Case[] {
  const policy = { default: '1Mi', validRange: { min: '1Mi' } };
  const device = {
    ...SUBJECT,
    allowMultipleAllocations: true,
    capacity: { memory: { value: '80Gi', requestPolicy: policy } },
  };
  return EXPRESSIONS.map(([expression], at) => ({
    name: `cel${at}`,
    node: 'cel',
    setting: at === 0 ? [node('cel'), slice('cel', [device])] : [],
    claims: [claim(`cel${at}`, { requests: [exactly('gpu', { selectors: cel(expression) })] })],
  }));
}

export function randomCase(seed: number): Case {
  const dice = new Dice(seed);
  const name = `case${seed}`;
  const style = dice.pick(['whole', 'whole', 'shared', 'partitioned']);
  const models = dice.some(MODELS);
  const root = () => dice.maybe(0.93, () => ({ string: `pci${dice.between(0, 1)}` }));
  const taints = () =>
    dice.maybe(0.08, () => [
      { key: 'ecc', value: dice.pick(['high', 'low']), effect: dice.pick(['NoSchedule', 'NoExecute']) },
    ]);

  const cards = dice.several(style === 'whole' ? 3 : 1, style === 'whole' ? 8 : 3, (index) => {
    const [product, memory, version] = dice.pick(models);
    const attributes = { index: { int: index }, cudaComputeCapability: { version }, [ROOT]: root() };
    const card = gpu(`gpu-${index}`, product, memory, { attributes, taints: taints() });
    if (style !== 'shared' || dice.chance(0.15)) return card;
    const capacity = { memory: { value: memory, requestPolicy: dice.pick(POLICIES) } };
    return { ...card, allowMultipleAllocations: true, capacity };
  });
  const quarters = (...all: number[]) => Object.fromEntries(all.map((at) => [`quarter-${at}`, { value: '1' }]));
  const partitionsOf = (card) =>
    [[0, 1, 2, 3], [0, 1], [2, 3], [0], [1], [2], [3]].map((parts) => {
      const consumesCounters = [{ counterSet: card.name, counters: quarters(...parts) }];
      if (parts.length === 4) return { ...card, consumesCounters };
      const own = {
        type: { string: 'mig' },
        profile: { string: `${parts.length}g` },
        parentUUID: card.attributes.uuid,
      };
      return {
        ...card,
        name: `${card.name}-${parts.join('')}`,
        attributes: { ...card.attributes, ...own },
        consumesCounters,
      };
    });
  const families = cards.map((card) => (style === 'partitioned' ? partitionsOf(card) : [card]));
  const devices = families.flat();

  const slices = [];
  const padded = (own: object[]) => [...spares(Math.max(3, devices.length), own[0]?.name ?? 'no'), ...own];
  if (style === 'partitioned')
    slices.push(
      slice(name, padded(devices), {
        sharedCounters: cards.map((card) => ({ name: card.name, counters: quarters(0, 1, 2, 3) })),
      }),
    );
  else if (dice.chance(0.8)) slices.push(slice(name, padded(devices)));
  else {
    const part = (suffix: string, own: object[], generation: number) =>
      slice(`${name}-${suffix}`, padded(own), { nodeName: name, pool: { name, generation, resourceSliceCount: 2 } });
    slices.push(part('a', devices.slice(0, 1), 2), part('b', devices.slice(1), 2), part('old', [gpu('gone')], 1));
  }
  const hasNics = dice.chance(0.35);
  if (hasNics) {
    const nodeSelector = {
      nodeSelectorTerms: [{ matchExpressions: [{ key: 'rack', operator: 'In', values: [name] }] }],
    };
    const reach = dice.pick([{ nodeName: name }, { nodeSelector }, { perDeviceNodeSelection: true }]);
    const own = () =>
      reach.perDeviceNodeSelection && dice.pick([{ nodeName: name }, { nodeSelector }, { nodeName: 'far' }]);
    const nics = dice.several(1, 3, (at) => ({
      name: `nic-${at}`,
      attributes: { [ROOT]: root() },
      bindsToNode: dice.maybe(0.2, () => true),
      ...own(),
    }));
    slices.push(slice(`${name}-nics`, nics, { driver: NIC, nodeName: undefined, ...reach }));
  }
  const rules = dice.chance(0.08) ? [taintRule(name, dice.pick(devices).name)] : [];

  const held = families.filter(() => dice.chance(0.42)).map((family) => dice.pick(family));
  const results = held.map((device, at) => ({
    ...{ request: 'gpu', driver: GPU, pool: name, device: device.name, adminAccess: dice.maybe(0.1, () => true) },
    ...(device.allowMultipleAllocations && {
      shareID: `00000000-0000-4000-8000-00000000000${at}`,
      consumedCapacity: { memory: dice.pick(['4Gi', '12Gi', device.capacity.memory.value]) },
    }),
  }));
  const holder = {
    ...claim(`${name}-holder`, { requests: [exactly('gpu')] }),
    status: { allocation: { devices: { results } } },
  };

  // Within one request, kube-scheduler 1.34.3 may give a shared device twice, and it does not apply `distinctAttribute`.
  // Allot does neither, so only requests for one device meet those.
  const exact = (isDistinct: boolean) => {
    if (dice.chance(0.04)) return { deviceClassName: FABRIC };
    const deviceClassName = dice.pick([
      GPU,
      ...(hasNics ? [NIC] : []),
      ...(style === 'partitioned' ? [MIG, MIG] : [GPU]),
    ]);
    const selectors = deviceClassName === MIG ? [`${OF_GPU}.profile == '1g'`, `${OF_GPU}.profile == '2g'`] : SELECTORS;
    const isShare = deviceClassName === GPU && dice.chance(style === 'shared' ? 0.7 : 0.05);
    const count = style === 'shared' && deviceClassName === GPU ? 1 : dice.pick([1, 1, 1, 1, 2, 2, 3]);
    return {
      deviceClassName: dice.chance(0.005) ? 'absent' : deviceClassName,
      selectors: dice.maybe(deviceClassName === NIC ? 0 : 0.3, () =>
        cel(dice.chance(0.06) ? `${OF_GPU}.absent == 1` : dice.pick(selectors)),
      ),
      ...(isDistinct ? {} : dice.chance(0.07) ? { allocationMode: 'All' } : { count }),
      tolerations: dice.maybe(0.2, () => [dice.pick(TOLERATIONS)]),
      capacity: isShare ? { requests: { memory: dice.pick(['500Mi', '5Gi', '8Gi', '13Gi', '30Gi']) } } : undefined,
    };
  };
  const request = (at: number, isDistinct: boolean) =>
    dice.chance(0.25)
      ? { name: `r${at}`, firstAvailable: dice.several(2, 3, (index) => ({ name: `a${index}`, ...exact(isDistinct) })) }
      : { name: `r${at}`, exactly: { ...exact(isDistinct), adminAccess: dice.maybe(0.06, () => true) } };
  const claims = dice.several(1, dice.pick([1, 2]), (at) => {
    const isDistinct = dice.chance(0.1);
    const requests = dice.several(isDistinct ? 2 : 1, isDistinct ? 3 : dice.pick([1, 2, 3]), (index) =>
      request(index, isDistinct),
    );
    const names = requests.flatMap((one) => [
      one.name,
      ...(one.firstAvailable ?? []).map((sub) => `${one.name}/${sub.name}`),
    ]);
    const some = () => dice.maybe(0.5, () => dice.some(names));
    const attribute = () =>
      dice.pick([ROOT, ROOT, `${GPU}/productName`, `${GPU}/uuid`, `${GPU}/cudaComputeCapability`]);
    const constraint = () => ({ requests: some(), [isDistinct ? 'distinctAttribute' : 'matchAttribute']: attribute() });
    return claim(`${name}-claim${at}`, {
      requests,
      constraints: dice.maybe(isDistinct ? 1 : 0.3, () => dice.several(1, dice.pick([1, 1, 2]), constraint)),
      config: dice.maybe(0.3, () =>
        dice.several(1, 2, (index) => ({ requests: some(), opaque: opaque(`claim${index}`) })),
      ),
    });
  });
  const setting = [
    node(name, {}, { labels: { rack: name } }),
    ...slices,
    ...rules,
    ...(held.length > 0 ? [holder] : []),
  ];
  const gpus = dice.maybe(style === 'shared' ? 0 : 0.1, () => dice.between(1, 3));
  return plain({ name, node: name, setting, claims: gpus !== undefined && dice.chance(0.7) ? [] : claims, gpus });
}

function taintRule(pool: string, device: string) {
  const spec = { deviceSelector: { driver: GPU, pool, device }, taint: { key: 'drained', effect: 'NoSchedule' } };
  return { apiVersion: apiVersion.replace('v1', 'v1alpha3'), kind: 'DeviceTaintRule', metadata: { name: pool }, spec };
}

/**
 * For a request's nth device, kube-scheduler 1.34.3 also checks the capacity of the slice's nth device, and crashes if
 * there is none. So each slice begins with devices that no class selects and that pass any such check.
 */
function spares(count: number, prefix: string) {
  return Array.from({ length: count }, (_, at) => ({
    name: `${prefix}-spare-${at}`,
    attributes: { type: { string: 'spare' } },
    capacity: { memory: { value: '1Pi' } },
  }));
}
