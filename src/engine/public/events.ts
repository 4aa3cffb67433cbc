import type { Amounts, Resources, Totals } from '../../resources/quantity.js';
import type { AskRef } from './commands.js';
import type { EvictionCause } from './decisions.js';
import type { PreemptionFailure, WaitReason, WaitTimes } from './reasons.js';
import type { ApplicationState } from './views.js';

/** How an allocation ended. `returned` means that its ask waits again. */
export type ReleaseCause = EvictionCause | 'stopped' | 'node-removed' | 'returned';

/** Who an event is about. All the events of one application share this object. */
export interface ApplicationFacts {
  readonly id: string;
  readonly partition: string;
  readonly user: string;
  /** Undefined until it is placed, and if it is rejected. */
  readonly queue: string | undefined;
  /** The group that is charged, if a group limit applies. */
  readonly group: string | undefined;
}

interface OfApplication {
  readonly application: ApplicationFacts;
}

interface OfAsk extends OfApplication {
  readonly key: string;
  readonly resources: Resources;
}

interface OfAllocation extends OfAsk {
  readonly node: string;
  readonly placeholder: boolean;
}

/** An event of an array can stand for several of its tasks. `key` is then that of the first, and `keysOf` gives all. */
interface OfTasks extends OfAsk {
  readonly count: number;
}

interface OfWait {
  /** Since it was added, or last allocated. Undefined if nothing has held it back. */
  readonly waits?: WaitTimes | undefined;
}

interface OfQueue {
  readonly partition: string;
  readonly queue: string;
  readonly isDynamic: boolean;
}

/** Something that has happened in the engine. More kinds and fields may be added. */
export type EngineEvent = { readonly at: number } & (
  | (OfApplication & { readonly kind: 'application-submitted' | 'application-placed' })
  /** `state` is the one that it was in: a final one, unless it was removed. */
  | (OfApplication & { readonly kind: 'application-left'; readonly state: ApplicationState })
  | (OfApplication & {
      readonly kind: 'application-state';
      readonly state: ApplicationState;
      readonly previous: ApplicationState;
      readonly message: string | undefined;
    })
  | (OfTasks & { readonly kind: 'ask-added' })
  | (OfTasks & OfWait & { readonly kind: 'ask-withdrawn' | 'ask-timed-out' })
  | (OfAsk & { readonly kind: 'ask-resized'; readonly previous: Resources; readonly node: string | undefined })
  | { readonly kind: 'ask-rejected'; readonly ask: AskRef; readonly message: string }
  /**
   * A check has refused it. Alike asks share that verdict, so only the first in line is named, and those that join
   * the line later. It is not repeated while the reason stays the same.
   */
  | (OfAsk & { readonly kind: 'blocked'; readonly reason: WaitReason })
  /** `recovered` means that the back end reported it as already running. */
  | (OfAllocation & OfWait & { readonly kind: 'allocated'; readonly waitedMs: number; readonly recovered: boolean })
  | (OfAllocation & { readonly kind: 'released'; readonly cause: ReleaseCause; readonly ranMs: number })
  | (OfAsk & { readonly kind: 'reserved' | 'unreserved'; readonly node: string })
  /** `by` is absent when a queue is being shrunk to its maximum. */
  | (OfAsk & { readonly kind: 'preempted'; readonly node: string; readonly by: AskRef | undefined })
  | (OfAsk & { readonly kind: 'preemption-failed'; readonly cause: PreemptionFailure })
  | (OfAsk & { readonly kind: 'placeholder-too-small'; readonly placeholder: Resources })
  /** A node that is added drained is then reported as drained. `total` is the partition's capacity afterwards. */
  | {
      readonly kind: 'node-added' | 'node-resized' | 'node-removed';
      readonly partition: string;
      readonly node: string;
      readonly capacity: Resources;
      readonly total: Amounts;
    }
  | { readonly kind: 'node-rejected'; readonly node: string; readonly message: string }
  | { readonly kind: 'node-drained' | 'node-undrained'; readonly node: string }
  | {
      readonly kind: 'foreign-added' | 'foreign-removed';
      readonly node: string;
      readonly key: string;
      readonly resources: Resources;
    }
  | (OfQueue & { readonly kind: 'queue-added' | 'queue-draining' | 'queue-removed' })
  /** Holds only what a reload or a quota tag has changed. */
  | (OfQueue & {
      readonly kind: 'queue-changed';
      readonly max?: Amounts;
      readonly guaranteed?: Amounts;
      readonly isLeaf?: boolean;
    })
  /** Quota preemption has run, to take `amount` from the queue. */
  | (OfQueue & { readonly kind: 'queue-shrunk'; readonly amount: Totals })
  /** A user or a charged group has its first live application in the partition, or has lost its last. */
  | {
      readonly kind: 'tracker-added' | 'tracker-removed';
      readonly partition: string;
      readonly holder: 'user' | 'group';
      readonly name: string;
    }
  | { readonly kind: 'configuration-loaded'; readonly checksum: string }
);
