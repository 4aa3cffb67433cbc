import { describe, expect, test } from 'vitest';
import {
  allocate,
  extendedClaim,
  holdingsOf,
  Inventory,
  leastCost,
  readClaim,
  Usage,
  type Preference,
} from '../../../src/backends/kubernetes/devices/allocation/index.js';
import { EXPRESSIONS, SUBJECT } from './expressions.js';
import { cel, deviceClass, exactly, GPU, gpu, gpus, MEMORY, nvidiaClass, OF_GPU, slice } from './manifests.js';

const NODE = { name: 'n1', labels: { rack: 'a' } };
const SHARED = { allowMultipleAllocations: true };
const one = (more?: object) => ({ requests: [exactly('gpu', more)] });
const memory = (amount: string) => one({ capacity: { requests: { memory: amount } } });
const times = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, at) => make(at));
const read = (specs: object[]) => specs.map((devices, index) => readClaim(`claim${index}`, { devices }));

function site(...slices) {
  const [inventory, usage] = [new Inventory(), new Usage()];
  inventory.setClass(nvidiaClass(GPU, 'gpu', { extendedResourceName: 'nvidia.com/gpu' }));
  for (const each of slices) inventory.setSlice(each);
  const attempt = (specs: object[], preference?: Preference) =>
    allocate(inventory, read(specs), NODE, usage, preference);
  /** The devices' names, or the reason. What is allocated stays in use. */
  const take = (specs: object[], preference?: Preference) => {
    const outcome = attempt(specs, preference);
    if (outcome.kind !== 'allocated') return outcome.reason;
    for (const { allocation } of outcome.claims) usage.add(allocation);
    return outcome.claims.flatMap(({ allocation }) => allocation.devices.results.map(({ device }) => device));
  };
  return { inventory, usage, attempt, take, names: (node = NODE) => inventory.devicesOf(node).map(({ name }) => name) };
}

describe('selectors', () => {
  const { attempt } = site(slice('n1', [SUBJECT]));
  const judge = (expression: string) => attempt([one({ selectors: cel(expression) })]);

  test.each(EXPRESSIONS)('%s: %s', (expression, kind) => {
    expect(judge(expression)).toMatchObject({ kind });
  });

  test.each([
    `['a', 'b'].join('-') == 'a-b' && type(${OF_GPU}.index) == int && ${MEMORY} == quantity('81920Mi')`,
    `[3, 1, 3].distinct().sort().reverse() == [3, 1] && ${OF_GPU}.index.includes(3)`,
  ])('%s holds, though Kubernetes 1.34 would not accept it', (expression) => {
    expect(judge(expression).kind).toBe('allocated');
  });

  test.each([
    [`url('https://a').getHost() == 'a'`, 'does not support the function'],
    [`duration('1s') > duration('0s')`, 'does not support the function duration'],
    [`true || '%d'.format([1]) == '1'`, 'does not support the function format'],
    [`${OF_GPU}.absent == 1`, 'No such key: absent'],
    [`device.driver ==`, 'Unexpected token'],
  ])('%s names its fault', (expression, fault) => {
    expect(judge(expression)).toEqual({ kind: 'error', reason: expect.stringContaining(fault) });
  });

  const list = `[${times(100, String).join()}]`;
  const doubled = (start: string, twice: string) =>
    `cel.bind(x, ${start}, ${`cel.bind(x, ${twice}, `.repeat(40)}x == x${')'.repeat(41)}`;
  test.each([
    ['nested loops', `cel.bind(l, ${list}, l.all(a, l.all(b, l.all(c, l.all(d, l.all(e, true))))))`],
    [
      'loops that go on after errors',
      `cel.bind(l, ${list}, l.exists(a, l.exists(b, l.exists(c, 1 / 0 == c))) || true)`,
    ],
    ['a doubling string', doubled(`'a'`, 'x + x')],
    ['a doubling list', doubled('[1]', 'x + x')],
    ['a doubling tree', doubled('[1]', '[x, x]')],
    ['a growing replacement', doubled(`'aa'`, `x.replace('a', x)`)],
    ['a long pattern', `'a'.matches('${'a{1000}'.repeat(1000)}')`],
  ])('%s cannot stall the scheduler', (_, expression) => {
    expect(judge(expression)).toEqual({ kind: 'error', reason: expect.stringContaining('costs too much') });
  });

  test('a pattern does not backtrack, and a long list of choices is affordable', () => {
    expect(judge(`'${'a'.repeat(60)}!'.matches('^(a+)+$')`).kind).toBe('refused');
    const uuids = [...times(190, (at) => `'GPU-${String(at).padStart(36, '0')}'`), `'GPU-gpu-0'`];
    expect(judge(`${OF_GPU}.uuid in [${uuids.join()}]`).kind).toBe('allocated');
    const choices = uuids.map((uuid) => `u == ${uuid}`).join(' || ');
    expect(judge(`cel.bind(u, ${OF_GPU}.uuid, ${choices})`).kind).toBe('allocated');
  });

  test.each([
    [`${OF_GPU}.uuid == 'GPU-gpu-1'`],
    [`${OF_GPU}.?uuid.orValue('') == 'GPU-gpu-1'`],
    [`${OF_GPU}.exists(name, value, value == 'GPU-gpu-1')`],
    [`cel.bind(u, ${OF_GPU}.uuid, [u] == ['GPU-gpu-1'])`],
    [`${OF_GPU} == {'type': 'gpu', 'productName': 'NVIDIA H100', 'uuid': 'GPU-gpu-1'}`],
  ])('%s tells apart devices of one kind', (expression) => {
    expect(site(slice('n1', gpus(3))).take([one({ selectors: cel(expression) })])).toEqual(['gpu-1']);
  });
});

describe('the inventory', () => {
  const part = (name: string, device: string, generation: number, resourceSliceCount = 2) =>
    slice(name, [gpu(device)], { nodeName: 'n1', pool: { name: 'p', generation, resourceSliceCount } });

  test('offers a pool only when its latest generation is complete and has no device twice', () => {
    const { inventory, names, take } = site(part('b', 'y', 1));
    expect(take([one()])).toBe(`no ${GPU} devices, and a pool of ${GPU} devices is incomplete`);
    expect(inventory.setSlice(part('a', 'x', 1))).toEqual(['n1']);
    expect(names()).toEqual(['x', 'y']);
    inventory.setSlice(part('c', 'z', 2));
    expect(names()).toEqual([]);
    expect(inventory.device(`${GPU}/p/x`)).toMatchObject({ isGpu: true, memoryBytes: 80 * 2 ** 30 });
    inventory.setSlice(part('d', 'z', 2));
    expect(take([one()])).toContain('is invalid');
    inventory.setSlice(part('d', 'w', 2));
    expect(names()).toEqual(['z', 'w']);
    for (const name of 'abcd') inventory.removeSlice(name);
    expect([...names(), ...inventory.kinds()]).toEqual([]);
  });

  test('knows which nodes reach a device, and which a change touches', () => {
    const { inventory, names } = site();
    const rack = { nodeSelectorTerms: [{ matchExpressions: [{ key: 'rack', operator: 'In', values: ['a'] }] }] };
    const each = [gpu('here', 'T4', '1', { nodeName: 'n1' }), gpu('there', 'T4', '1', { nodeName: 'n2' })];
    expect(inventory.setSlice(slice('a', each, { nodeName: undefined, perDeviceNodeSelection: true }))).toEqual([
      'n1',
      'n2',
    ]);
    expect(inventory.setSlice(slice('b', [gpu('rack')], { nodeName: undefined, nodeSelector: rack }))).toBe('all');
    inventory.setSlice(slice('c', [gpu('any')], { nodeName: undefined, allNodes: true }));
    expect(names()).toEqual(['here', 'rack', 'any']);
    expect(names({ name: 'n2', labels: { rack: 'b' } })).toEqual(['there', 'any']);
  });

  test('a rule taints devices until it is removed', () => {
    const { inventory, take } = site(slice('n1', gpus(2)), slice('n2', gpus(2)));
    const spec = { deviceSelector: { pool: 'n1', device: 'gpu-0' }, taint: { key: 'ecc', effect: 'NoSchedule' } };
    expect(inventory.setTaintRule({ metadata: { name: 'rule' }, spec })).toEqual(['n1']);
    expect(take([one({ count: 2 })])).toBe(`${GPU} devices have an untolerated taint`);
    inventory.removeTaintRule('rule');
    expect(take([one({ count: 2 })])).toEqual(['gpu-0', 'gpu-1']);
  });

  test('a channel of a compute domain is no GPU', () => {
    const channel = { name: 'channel-0', attributes: { type: { string: 'channel' } } };
    const { inventory } = site(slice('n1', [channel], { driver: 'compute-domain.nvidia.com' }));
    expect(inventory.devicesOf(NODE)).toMatchObject([{ isGpu: false }]);
  });
});

describe('allocation', () => {
  test('follows the preference, but the order of alternatives first', () => {
    const { take } = site(slice('n1', [gpu('a', 'T4'), gpu('b'), gpu('c'), gpu('d')]));
    const offered =
      (...names: string[]) =>
      ({ name }) =>
        names.includes(name) ? names.indexOf(name) : undefined;
    const big = { name: 'big', deviceClassName: GPU, selectors: cel(`${OF_GPU}.productName != 'T4'`) };
    const either = { requests: [{ name: 'gpu', firstAvailable: [big, { name: 'any', deviceClassName: GPU }] }] };
    expect(take([either], offered('a', 'd', 'b'))).toEqual(['d']);
    expect(take([either], offered('a'))).toEqual(['a']);
    expect(take([one({ count: 2 })], offered('b'))).toBe(`too few ${GPU} devices that are free may be given out`);
    expect(take([one({ adminAccess: true, allocationMode: 'All' })], offered())).toEqual(['a', 'b', 'c', 'd']);
    expect(take([one({ count: 2 })])).toEqual(['b', 'c']);
  });

  test('shares fill a card exactly, never count as more than it, and are given back', () => {
    const { attempt, usage, take, inventory } = site(slice('n1', gpus(1, 'T4', '15Gi', SHARED)));
    const thirds = attempt(times(3, () => memory('5Gi')));
    expect(thirds.claims.map(({ holdings }) => holdings[0].share)).toEqual([0.333, 0.333, 0.333]);
    for (const { allocation } of thirds.claims) usage.add(allocation);
    expect(take([memory('1')])).toBe(`no ${GPU} devices are free`);
    usage.remove(thirds.claims[0].allocation);
    expect(take([memory('16Gi')])).toBe(`no ${GPU} devices have the capacity asked for`);
    expect(attempt([memory('1')]).claims[0].holdings).toMatchObject([{ share: 0.001, isGpu: true }]);
    inventory.setSlice(slice('n1', gpus(1, 'T4', '15Gi')));
    expect(take([one()])).toBe(`no ${GPU} devices are free`);
  });

  test('a share stays a share when its slice has gone, and counts as a card if the slice was never seen', () => {
    const { attempt, inventory } = site(slice('n1', gpus(1, 'T4', '16Gi', SHARED)));
    const [claim] = read([memory('4Gi')]);
    const { allocation } = attempt([memory('4Gi')]).claims[0];
    inventory.removeSlice('n1');
    expect(holdingsOf(inventory, claim, allocation)).toMatchObject([{ isGpu: true, share: 0.25 }]);
    expect(holdingsOf(new Inventory(), claim, allocation)).toMatchObject([{ isGpu: true, share: 1 }]);
  });

  test('the devices of one request differ, even where they could be shared', () => {
    const numa = times(4, (at) =>
      gpu(`gpu-${at}`, 'T4', '16Gi', { ...SHARED, attributes: { numa: { int: at >> 1 } } }),
    );
    const { take } = site(slice('n1', numa));
    const two = one({ count: 2, capacity: { requests: { memory: '1Gi' } } });
    expect(take([two])).toEqual(['gpu-0', 'gpu-1']);
    expect(take([{ ...two, constraints: [{ distinctAttribute: `${GPU}/numa` }] }])).toEqual(['gpu-0', 'gpu-2']);
  });

  test('a device that must be prepared comes last, and its result has its conditions and the tolerations', () => {
    const conditions = { bindingConditions: ['attached'], bindingFailureConditions: ['failed'] };
    const { attempt } = site(slice('n1', [gpu('remote', 'T4', '1', conditions), gpu('ready')]));
    const tolerations = [{ key: 'ecc', operator: 'Exists', tolerationSeconds: 5 }];
    expect(attempt([one({ count: 2, tolerations })]).claims[0].allocation.devices.results).toMatchObject([
      { device: 'ready', tolerations },
      { device: 'remote', ...conditions },
    ]);
  });

  test('one claim given twice is allocated twice', () => {
    const { inventory, usage } = site(slice('n1', gpus(2)));
    const [claim] = read([{ ...one(), constraints: [{ matchAttribute: `${GPU}/uuid` }] }]);
    expect(allocate(inventory, [claim, claim], NODE, usage).claims.map(({ holdings }) => holdings.length)).toEqual([
      1, 1,
    ]);
  });

  test('finds that alike devices are too few without trying each order of them', () => {
    const numa = times(64, (at) => gpu(`gpu-${at}`, 'T4', '1', { attributes: { numa: { int: at % 4 } } }));
    const together = {
      requests: times(17, (at) => exactly(`r${at}`)),
      constraints: [{ matchAttribute: `${GPU}/numa` }],
    };
    expect(site(slice('n1', numa)).take([together])).toBe(`too few free devices have the same ${GPU}/numa`);
    const tooFew = 'too few devices are free for all the requests together';
    expect(site(slice('n1', gpus(30))).take(times(31, () => one()))).toBe(tooFew);
    expect(site(slice('n1', gpus(8, 'T4', '16Gi', SHARED))).take(times(25, () => memory('5Gi')))).toBe(tooFew);
    expect(site(slice('n1', gpus(33))).take([one({ allocationMode: 'All' })])).toContain('more than 32 devices');
  });

  test('gives up on a hard search, and still allocates where it is easy', () => {
    const uneven = times(14, (at) => gpu(`gpu-${at}`, 'T4', `${1000 + at}`, SHARED));
    const { inventory, usage } = site(slice('n1', uneven), slice('n2', gpus(15, 'T4', '1000', SHARED)));
    const claims = read(times(15, (at) => memory(`${600 + at}`)));
    expect(allocate(inventory, claims, NODE, usage).reason).toBe('the search for devices took too long');
    expect(allocate(inventory, claims, { name: 'n2', labels: {} }, usage).kind).toBe('allocated');
  });

  test.each([
    [one({ deviceClassName: 'absent' }), 'the device class absent does not exist'],
    [one({ allocationMode: 'Some' }), 'the allocation mode Some'],
    [one({ nearTo: 'nic' }), 'the field nearTo'],
    [one({ selectors: [{ wasm: {} }] }), 'of a kind that Allot does not know'],
    [one({ count: 33 }), 'asks for 33 devices'],
    [{ requests: [{ name: 'gpu' }] }, 'request gpu is of a kind'],
    [{ ...one(), constraints: [{ cel: {} }] }, 'a constraint has the field cel'],
  ])('%j is an error on every node', (spec, reason) => {
    const { inventory, attempt } = site();
    expect(attempt([spec])).toEqual({ kind: 'error', reason: expect.stringContaining(reason) });
    expect(leastCost(inventory, read([spec])).error).toContain(reason);
  });
});

describe('the least cost', () => {
  const nics = slice('nics', [{ name: 'nic-0' }], { driver: 'nic.example.com' });
  const { inventory } = site(slice('n1', gpus(2)), slice('n2', gpus(2, 'Tesla T4', '16Gi', SHARED)), nics);
  inventory.setClass(deviceClass('nic', `device.driver == 'nic.example.com'`));
  const cost = (...specs: object[]) => leastCost(inventory, read(specs));
  const either = (...all: object[]) => ({
    requests: [
      { name: 'r', firstAvailable: all.map((more, at) => ({ name: `a${at}`, deviceClassName: GPU, ...more })) },
    ],
  });

  test('is over models, shares and alternatives', () => {
    const large = { selectors: cel(`${MEMORY}.isGreaterThan(quantity('40Gi'))`) };
    expect(cost(one({ ...large, count: 2 }))).toEqual({ gpus: 2, byClass: {}, productNames: ['NVIDIA H100'] });
    expect(cost(memory('4Gi'))).toMatchObject({ gpus: 0.25, productNames: ['NVIDIA H100', 'Tesla T4'] });
    expect(cost(either({ count: 4 }, { allocationMode: 'All' })).gpus).toBe(1);
    expect(cost(one({ selectors: cel(`${OF_GPU}.uuid == 'x'`) })).productNames).toHaveLength(2);
    expect(cost(one({ deviceClassName: 'nic', count: 2 }), one({ adminAccess: true }))).toEqual({
      gpus: 0,
      byClass: { nic: 2 },
    });
    expect(cost(either({}, { deviceClassName: 'nic' }))).toMatchObject({ gpus: 0, byClass: {} });
  });

  test('need not be asked again when a node of a known kind comes', () => {
    const { revision } = inventory;
    inventory.setSlice(slice('n3', gpus(8)));
    expect(inventory.revision).toBe(revision);
    inventory.setSlice(slice('n3', gpus(8, 'NVIDIA B200')));
    expect(inventory.revision).toBeGreaterThan(revision);
    expect(cost(one()).productNames).toContain('NVIDIA B200');
    inventory.removeSlice('n3');
    expect(cost(one()).productNames).not.toContain('NVIDIA B200');
  });
});

test('extended resources that the node lacks become a claim', () => {
  const { inventory } = site();
  const requests = { cpu: '1', 'nvidia.com/gpu': '2', 'example.com/other': '1' };
  const pod = { containers: [{ name: 'idle' }, { name: 'main', resources: { requests } }] };
  const name = 'container-1-request-2';
  expect(extendedClaim(inventory, pod, () => false)).toEqual({
    spec: { devices: { requests: [exactly(name, { allocationMode: 'ExactCount', count: 2 })] } },
    requestMappings: [{ containerName: 'main', resourceName: 'nvidia.com/gpu', requestName: name }],
  });
  expect(extendedClaim(inventory, pod, () => true)).toBeUndefined();
});
