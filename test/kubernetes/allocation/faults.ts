// Checks a case's allocations against the API's rules, with none of the allocator's code. It does not read selectors.
import { readQuantity } from '../../../src/backends/kubernetes/cluster/quantity.js';
import { COMMON, type Case } from './cases.js';
import { GPU } from './manifests.js';

const idOf = ({ pool, device }) => `${pool}/${device}`;
const ofKind = (objects, wanted: string) => objects.filter(({ kind }) => kind === wanted);

/** `claims` are the pod's, as they are stored once allocated. */
export function faultsIn({ setting }: Case, claims): string[] {
  const devices = new Map(
    ofKind([...COMMON, ...setting], 'ResourceSlice').flatMap(({ spec }) =>
      spec.devices.map((device) => [idOf({ pool: spec.pool.name, device: device.name }), device]),
    ),
  );
  const resultsOf = ({ status }) => status.allocation.devices.results;
  const faults = claims.flatMap((claim) => faultsOfClaim(claim.spec.devices, resultsOf(claim), devices, setting));

  const held = [...ofKind(setting, 'ResourceClaim'), ...claims].flatMap(resultsOf).filter((one) => !one.adminAccess);
  const quarters: string[] = [];
  for (const id of new Set(held.map(idOf))) {
    const { allowMultipleAllocations, capacity, consumesCounters = [] } = devices.get(id);
    const holders = held.filter((result) => idOf(result) === id);
    if (!allowMultipleAllocations && holders.length > 1) faults.push(`${id} is given twice`);
    const consumed = holders.reduce((sum, one) => sum + readQuantity(one.consumedCapacity?.memory ?? '0'), 0n);
    if (consumed > readQuantity(capacity?.memory.value ?? '0')) faults.push(`${id} is over-full`);
    for (const { counterSet, counters } of consumesCounters)
      quarters.push(...Object.keys(counters).map((name) => `${counterSet}/${name}`));
  }
  return new Set(quarters).size < quarters.length ? [...faults, 'partitions overlap'] : faults;
}

function faultsOfClaim({ requests, constraints = [] }, results, devices, setting): string[] {
  const faults: string[] = [];
  const under = (names: string[]) =>
    results.filter(({ request }) => names.some((name) => name === request || request.startsWith(`${name}/`)));
  for (const { name, exactly, firstAvailable } of requests) {
    const own = under([name]);
    const asked = exactly ?? firstAvailable.find((one) => `${name}/${one.name}` === own[0]?.request);
    if (own.length === 0 || own.length !== (asked.count ?? own.length)) faults.push(`${name} has the wrong number`);
    for (const result of own) {
      const rules = ofKind(setting, 'DeviceTaintRule').filter(({ spec }) => idOf(spec.deviceSelector) === idOf(result));
      const taints = [...(devices.get(idOf(result)).taints ?? []), ...rules.map(({ spec }) => spec.taint)];
      const tolerates = (taint) => (toleration) =>
        ['key', 'value', 'effect'].every((field) => (toleration[field] ?? taint[field]) === taint[field]);
      if (!taints.every((taint) => asked.tolerations?.some(tolerates(taint)))) faults.push(`${name} has a taint`);
    }
  }
  for (const { requests: names = requests.map(({ name }) => name), matchAttribute, distinctAttribute } of constraints) {
    const attribute = (matchAttribute ?? distinctAttribute).replace(`${GPU}/`, '');
    const values = under(names).map((result) => JSON.stringify(devices.get(idOf(result)).attributes?.[attribute]));
    const expected = matchAttribute === undefined ? values.length : Math.min(values.length, 1);
    if (values.includes(undefined) || new Set(values).size !== expected)
      faults.push(matchAttribute === undefined ? 'not distinct' : 'no match');
  }
  return faults;
}
