// A claim's spec, read once.
import { createHash } from 'node:crypto';
import { amountOf } from './amounts.js';
import { problemIn } from './cel/selector.js';
import type { Inventory } from './inventory.js';
import type { Meter } from './meter.js';
import type { RawClaimSpec, RawConfig, RawDeviceToleration, RawExactRequest, RawRequest, RawSelector } from './raw.js';

/** What the API server lets one allocation hold. */
export const MOST_DEVICES = 32;

export interface Claim {
  /** For messages only. */
  readonly name: string;
  /** The same for all claims with the same spec. */
  readonly key: string;
  /** The alternatives of each, best first. */
  readonly requests: readonly (readonly Alternative[])[];
  readonly constraints: readonly Constraint[];
  readonly config: readonly RawConfig[];
  /** What in it Allot cannot allocate, in any cluster. */
  readonly problem: string | undefined;
}

export interface Alternative {
  /** As a result names it: `gpu`, or `gpu/big`. */
  readonly name: string;
  readonly request: string;
  readonly className: string;
  readonly selectors: readonly RawSelector[];
  readonly count: number | 'all';
  readonly isAdmin: boolean;
  readonly tolerations: readonly RawDeviceToleration[];
  readonly capacity: ReadonlyMap<string, bigint>;
}

export interface Constraint {
  readonly kind: 'match' | 'distinct';
  readonly attribute: string;
  readonly requests: readonly string[];
}

const EXACT_FIELDS = 'name deviceClassName selectors allocationMode count adminAccess tolerations capacity';

export function readClaim(name: string, { devices = {} }: RawClaimSpec): Claim {
  const problems: string[] = [];
  /** A later Kubernetes may add a field that narrows what is asked for, so none is passed over. */
  const expect = (place: string, object: object, fields: string): void => {
    const unknown = Object.keys(object).find((field) => !fields.split(' ').includes(field));
    if (unknown !== undefined) problems.push(`${place} has the field ${unknown}, which Allot does not know`);
  };

  const readAlternative = (request: string, fullName: string, raw: RawExactRequest): Alternative => {
    const { allocationMode = 'ExactCount', capacity = {} } = raw;
    expect(`request ${fullName}`, raw, EXACT_FIELDS);
    expect(`the capacity of request ${fullName}`, capacity, 'requests');
    if (allocationMode !== 'ExactCount' && allocationMode !== 'All')
      problems.push(`request ${fullName} has the allocation mode ${allocationMode}, which Allot does not know`);
    return {
      name: fullName,
      request,
      className: raw.deviceClassName,
      selectors: raw.selectors ?? [],
      count: allocationMode === 'All' ? 'all' : (raw.count ?? 1),
      isAdmin: raw.adminAccess === true,
      tolerations: raw.tolerations ?? [],
      capacity: new Map(Object.entries(capacity.requests ?? {}).map(([key, text]) => [key, amountOf(text)])),
    };
  };

  const readRequest = (raw: RawRequest): Alternative[] => {
    const { name: request, exactly, firstAvailable = [] } = raw;
    expect(`request ${request}`, raw, 'name exactly firstAvailable');
    if (exactly !== undefined) return [readAlternative(request, request, exactly)];
    if (firstAvailable.length === 0) problems.push(`request ${request} is of a kind that Allot does not know`);
    return firstAvailable.map((one) => readAlternative(request, `${request}/${one.name}`, one));
  };

  expect('it', devices, 'requests constraints config');
  const requests = (devices.requests ?? []).map(readRequest);
  const constraints = (devices.constraints ?? []).map((raw): Constraint => {
    const attribute = raw.matchAttribute ?? raw.distinctAttribute ?? '';
    expect('a constraint', raw, 'requests matchAttribute distinctAttribute');
    if (attribute === '') problems.push('a constraint is of a kind that Allot does not know');
    return { kind: raw.matchAttribute === undefined ? 'distinct' : 'match', attribute, requests: raw.requests ?? [] };
  });
  const least = requests.reduce((sum, alternatives) => sum + Math.min(...alternatives.map(leastCountOf)), 0);
  if (least > MOST_DEVICES) problems.push(`it asks for ${least} devices, and a claim can hold ${MOST_DEVICES}`);
  const key = createHash('sha256').update(JSON.stringify(devices)).digest('base64url');
  return { name, key, requests, constraints, config: devices.config ?? [], problem: problems[0] };
}

export function leastCountOf({ count }: Alternative): number {
  return count === 'all' ? 1 : count;
}

/** Whether a constraint or a configuration that lists these requests is for the alternative. */
export function appliesTo(requests: readonly string[], { name, request }: Alternative): boolean {
  return requests.length === 0 || requests.includes(name) || requests.includes(request);
}

/** The class's selectors come first, so that they guard the request's. */
export function selectorsOf(inventory: Inventory, { className, selectors }: Alternative): readonly RawSelector[] {
  return [...(inventory.deviceClass(className)?.selectors ?? []), ...selectors];
}

/** Why the claims can be allocated on no node. */
export function errorIn(inventory: Inventory, claims: readonly Claim[], meter: Meter): string | undefined {
  for (const claim of claims) {
    if (claim.problem !== undefined) return `claim ${claim.name}: ${claim.problem}`;
    for (const alternative of claim.requests.flat()) {
      meter.spend(5 + alternative.selectors.length);
      if (inventory.deviceClass(alternative.className) === undefined)
        return `claim ${claim.name}: the device class ${alternative.className} does not exist`;
      for (const selector of selectorsOf(inventory, alternative)) {
        const problem = problemIn(selector, meter);
        if (problem !== undefined) return selectorError(claim, alternative, problem);
      }
    }
  }
  return undefined;
}

export function selectorError(claim: Claim, { name, className }: Alternative, problem: string): string {
  return `claim ${claim.name}: a selector of request ${name}, or of its class ${className}, fails: ${problem}`;
}
