// What a waiting pod needs of a node's devices, and whether a node can meet that.
import { GPU } from '../../../resources/gpus.js';
import type { Node } from '../filters/model.js';
import { namesNodes, selectsNode } from '../filters/selectors.js';
import { allocate, extendedClaim, leastCost, readClaim } from './allocation/index.js';
import type { Claim, Holding, Inventory, Preference, Usage } from './allocation/index.js';
import { ClaimState, type Consumer, type Plan } from './claims.js';
import type { ClaimUse, ExtendedRequests } from './model.js';

/** The API server's limit. */
const MOST_RESERVATIONS = 256;
const NO_GPUS: Preference = ({ isGpu }) => (isGpu ? undefined : 0);

export interface DeviceNeeds {
  /** What rules out every node. */
  readonly fault: string | undefined;
  /** A claim that is unallocated and has no other pod is given by its spec, so that alike pods are judged once. */
  readonly claims: readonly (Claim | ClaimState)[];
  readonly extended: ExtendedRequests | undefined;
  /** Equal for needs that every node treats alike. */
  toJSON(): unknown;
}

function withKey(needs: Omit<DeviceNeeds, 'toJSON'>): DeviceNeeds {
  const { fault, claims, extended } = needs;
  const { initContainers = [], containers = [] } = extended?.pod ?? {};
  const requests = [...initContainers, ...containers].flatMap(({ resources }) =>
    Object.entries(resources?.requests ?? {}),
  );
  const keys = claims.map((claim) => [claim instanceof ClaimState, claim.name, claim.key]);
  return { ...needs, toJSON: () => [fault, keys, requests, extended?.gpus] };
}

/** `trouble` says why the cluster's devices are not known, if they are not. */
export function needsOf(inventory: Inventory, consumer: Consumer, trouble: string | undefined): DeviceNeeds {
  const { uses, extended } = consumer;
  const unmet = (fault: string): DeviceNeeds => withKey({ fault, claims: [], extended });
  if (uses.length > 0 && trouble !== undefined) return unmet(trouble);
  const claims = new Map<ClaimState, Claim | ClaimState>();
  const pending: Claim[] = [];
  for (const use of uses) {
    const claim = consumer.claims.find(({ key }) => key === use.key);
    if (claim === undefined) return unmet(`its resource claim ${use.name} has not been made from its template yet`);
    const fault = faultOf(claim, use, consumer);
    if (fault !== undefined) return unmet(`resource claim ${claim.name} ${fault}`);
    const spec = claim.stored?.allocation ? undefined : claim.stored && { ...claim.stored.spec, name: use.name };
    if (spec !== undefined) pending.push(spec);
    claims.set(claim, spec === undefined || claim.consumers.size > 1 ? claim : spec);
  }
  const leftover = consumer.claims.find((claim) => !claims.has(claim) && claim.stored !== undefined);
  if (leftover !== undefined) return unmet(`resource claim ${leftover.name} is left from an earlier attempt`);
  const fault = pending.length > 0 ? leastCost(inventory, pending).error : undefined;
  return withKey({ fault, claims: [...claims.values()], extended });
}

function faultOf({ stored }: ClaimState, { isGenerated }: ClaimUse, { uid }: Consumer): string | undefined {
  if (stored === undefined) return 'does not exist';
  if (stored.isTerminating) return 'is being deleted';
  if (isGenerated && stored.owner !== uid) return 'was not made for this pod';
  const isFull = stored.reservedFor.length >= MOST_RESERVATIONS && stored.reservedFor.every((each) => each.uid !== uid);
  return isFull ? `is used by ${MOST_RESERVATIONS} pods, which is the most` : undefined;
}

/** Whether a claim has the devices of one node already. */
export function isTiedToNode({ claims }: DeviceNeeds): boolean {
  return claims.some(
    (claim) => claim instanceof ClaimState && namesNodes(claim.stored?.allocation?.nodeSelector?.nodeSelectorTerms),
  );
}

export interface Choice extends Plan {
  /** Undefined for a claim that was given by its spec, or that stands for extended resources. */
  readonly claim: ClaimState | undefined;
  readonly holdings: readonly Holding[];
}

export interface Question {
  readonly claims: DeviceNeeds['claims'];
  readonly extended: ExtendedRequests | undefined;
  readonly node: Node;
  readonly usage: Usage;
  /** The only GPUs that it may have, best first. */
  readonly gpus?: readonly string[] | undefined;
}

/** Devices for those of the claims that have none, or else why the node is refused. */
export function chooseDevices(inventory: Inventory, question: Question): readonly Choice[] | string {
  const { claims, extended, node, usage, gpus } = question;
  const pending: Pick<Choice, 'claim' | 'spec' | 'extended'>[] = [];
  for (const claim of claims) {
    if (!(claim instanceof ClaimState)) pending.push({ claim: undefined, spec: claim });
    else if (claim.allocated !== undefined) {
      const terms = claim.allocated.allocation.nodeSelector?.nodeSelectorTerms;
      if (!selectsNode(terms, node)) return 'its resource claim has devices that cannot be reached from there';
    } else if (claim.stored === undefined) return 'its resource claim has gone';
    else pending.push({ claim, spec: claim.stored.spec });
  }
  const hasPlugin = (resource: string): boolean => node.pluginResources.includes(resource);
  if (extended !== undefined && !extended.names.every(hasPlugin)) {
    const isUnserved = extended.gpus > 0 && !hasPlugin(GPU) && inventory.classOfResource(GPU) === undefined;
    if (isUnserved && inventory.devicesOf(node).some(({ isGpu }) => isGpu))
      return 'its GPUs can only be had by a claim';
    const made = extendedClaim(inventory, extended.pod, hasPlugin);
    if (made)
      pending.push({ claim: undefined, spec: readClaim('for its extended resources', made.spec), extended: made });
  }
  if (pending.length === 0) return [];

  // The plugin does not know what claims hold, so it would give the same cards out again.
  const preference = hasPlugin(GPU) ? NO_GPUS : gpus && among(gpus);
  const specs = pending.map(({ spec }) => spec);
  const outcome = allocate(inventory, specs, node, usage, preference);
  if (outcome.kind === 'allocated') return outcome.claims.map((found, at) => ({ ...pending[at], ...found }) as Choice);
  const isPluginsFault = hasPlugin(GPU) && allocate(inventory, specs, node, usage).kind === 'allocated';
  return isPluginsFault ? 'a device plugin gives out its GPUs, so a claim cannot have them' : outcome.reason;
}

function among(gpus: readonly string[]): Preference {
  const ranks = new Map(gpus.map((id, rank) => [id, rank]));
  return ({ id, isGpu }) => (isGpu ? ranks.get(id) : 0);
}
