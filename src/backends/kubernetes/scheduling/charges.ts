// Sees to it that each allocated claim counts once: for one pod in a queue, or else as usage outside any queue.
import { isDeepStrictEqual } from 'node:util';
import type { ForeignUsageSpec } from '../../../engine/index.js';
import type { ClaimState, Consumer } from '../devices/claims.js';
import { costOf, holdingsIn } from '../devices/costs.js';
import type { Devices } from '../devices/devices.js';
import { FINALIZER } from '../devices/model.js';
import { MultiMap } from '../filters/collections.js';
import type { Context } from './context.js';
import { onNode } from './requests.js';
import { claimTags } from './tags.js';
import type { Task } from './task.js';

/** How long a stopped pod keeps its room while the controller manager has yet to free its claims. */
const FREED_WITHIN_MS = 30_000;
/** How long a waiting pod has to be placed on the devices that its claim has already, before it loses them. */
const PLACED_WITHIN_MS = 3000;

interface Entry {
  /** The node that its devices are local to. */
  readonly node: string;
  foreign: ForeignUsageSpec | undefined;
}

export class Charges {
  readonly #context: Context;
  readonly #devices: Devices;
  readonly #taskOf: (uid: string) => Task | undefined;
  readonly #entries = new Map<ClaimState, Entry>();
  readonly #byNode = new MultiMap<string, ClaimState>();
  readonly #stranded = new Set<ClaimState>();
  readonly #spent = new Set<ClaimState>();
  #isRestored = false;

  constructor(context: Context, taskOf: (uid: string) => Task | undefined) {
    this.#context = context;
    this.#devices = context.filters.devices;
    this.#taskOf = taskOf;
  }

  /** Call it once all pods are restored, since until then any claim may look unused. */
  resume(): void {
    this.#isRestored = true;
  }

  /** Call it after each look at a task. `isCharged` says whether the engine has it on a node, in a queue. */
  settle(consumer: Consumer, isCharged: boolean): void {
    for (const claim of consumer.claims) {
      if (isCharged) claim.payer ??= consumer;
      else if (claim.payer === consumer) {
        claim.payer = undefined;
        for (const { uid } of claim.consumers) this.#touch(uid);
      }
      this.review(claim);
    }
    this.#devices.dropIfUnused(consumer);
  }

  /**
   * For a stopped pod that has gone: until when it keeps its room, if it does. Its claims are freed a little later, and
   * whoever has preempted it would otherwise take its devices for lost, and look for further victims.
   */
  lingersUntil(task: Task): number | undefined {
    const { pod } = task;
    const consumer = this.#devices.consumer(pod.uid);
    if (consumer === undefined || pod.node === undefined || !(task.isEvicted || pod.isTerminating)) return undefined;
    const isGone = (uid: string): boolean => this.#devices.consumer(uid)?.isOver ?? true;
    const isToBeFreed = (claim: ClaimState): boolean =>
      claim.payer === consumer &&
      Boolean(claim.stored?.allocation && claim.stored.reservedFor.length > 0) &&
      claim.isFreedWithout(isGone);
    if (!consumer.claims.some(isToBeFreed)) return undefined;
    const { now } = this.#context.engine;
    if (task.lingersUntil === undefined) this.#context.later(FREED_WITHIN_MS + 10, () => this.#touch(pod.uid));
    task.lingersUntil ??= now + FREED_WITHIN_MS;
    return now < task.lingersUntil ? task.lingersUntil : undefined;
  }

  /** Call it when the engine has been given the node, or other devices for it. */
  nodeChanged(node: string): void {
    for (const claim of [...this.#byNode.get(node)]) this.review(claim, true);
  }

  review(claim: ClaimState, isStale = false): void {
    if (!this.#isRestored) return;
    const allocation = claim.stored?.allocation;
    const node = allocation && this.#devices.homeOf(allocation);
    const known = this.#entries.get(claim);
    const foreign = node === undefined ? undefined : this.#foreignUsageOf(claim, node);
    if (known !== undefined) this.#byNode.delete(known.node, claim);
    if (node === undefined) this.#entries.delete(claim);
    else {
      this.#entries.set(claim, { node, foreign });
      this.#byNode.add(node, claim);
    }
    if (foreign === undefined) {
      if (known?.foreign !== undefined) this.#context.engine.removeForeignUsage(known.foreign.key);
    } else if (isStale || !isDeepStrictEqual(foreign, known?.foreign)) this.#context.engine.setForeignUsage(foreign);
    this.#freeIfStranded(claim);
    this.#deleteIfSpent(claim);
  }

  /** A waiting pod must be offered its claim's devices, so the engine has those as free. The filters keep others off. */
  #foreignUsageOf(claim: ClaimState, node: string): ForeignUsageSpec | undefined {
    const isQueued = ({ uid }: Consumer): boolean => {
      const task = this.#taskOf(uid);
      return task?.pod.managed !== undefined && task.foreign === undefined;
    };
    if (claim.payer !== undefined || claim.has(isQueued) || !this.#context.hasNode(node)) return undefined;
    const holdings = holdingsIn(this.#devices.inventory, [claim]);
    if (holdings.length === 0) return undefined;
    const { resources, devices } = onNode(this.#context, node, costOf(holdings));
    return { key: `claim/${claim.key}`, node, resources, devices, tags: claimTags(claim.key) };
  }

  /** The controller manager of 1.34 leaves the claim for a pod's extended resources allocated until it is deleted. */
  #deleteIfSpent(claim: ClaimState): void {
    const isSpent = (): boolean => {
      if (claim.stored?.isOwn !== true) return false;
      const owner = this.#devices.consumer(claim.stored.owner ?? '');
      return owner === undefined || (owner.isOver && !owner.isBinding);
    };
    if (this.#spent.has(claim) || !isSpent()) return;
    this.#spent.add(claim);
    void this.#context.actions.freeClaim(claim, [], isSpent).then(() => this.#spent.delete(claim));
  }

  #freeIfStranded(claim: ClaimState): void {
    if (this.#stranded.has(claim) || this.#strandedBy(claim).length === 0) return;
    this.#stranded.add(claim);
    this.#context.later(PLACED_WITHIN_MS, () => {
      this.#stranded.delete(claim);
      const isDue = (): boolean => this.#strandedBy(claim).length > 0;
      if (isDue()) void this.#context.actions.freeClaim(claim, this.#strandedBy(claim), isDue);
    });
  }

  /**
   * The waiting pods that the claim ties to devices which nobody uses, as an earlier leader may have left it. They might
   * fit elsewhere, and meanwhile those devices are charged to no queue.
   */
  #strandedBy(claim: ClaimState): Consumer[] {
    const { stored, payer, consumers } = claim;
    if (stored === undefined || payer !== undefined) return [];
    if (claim.has(({ node, isBinding, isBound }) => node !== undefined || isBinding || isBound)) return [];
    const waiting = [...consumers].filter(({ uid }) => this.#taskOf(uid)?.isWaiting);
    if (!stored.reservedFor.every(({ uid }) => waiting.some((each) => each.uid === uid))) return [];
    const isLeftOver = waiting.some(({ uses }) => uses.every(({ key }) => key !== claim.key));
    return isLeftOver || (stored.allocation !== undefined && stored.finalizers.includes(FINALIZER)) ? waiting : [];
  }

  #touch(uid: string): void {
    const task = this.#taskOf(uid);
    if (task !== undefined) this.#context.touch(task);
  }
}
