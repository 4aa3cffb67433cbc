// A gang that has lost a member holds its room in vain, so the tasks that would make it whole go before all new work.
import type { Job } from '../../checks/check.js';
import { decideAlone } from '../../checks/table.js';
import { nodeIndexOf } from '../../ledger/node-index.js';
import { NO_PLAN } from '../../ledger/timeline.js';
import type { Ask } from '../../model/ask.js';
import type { Node } from '../../model/node.js';
import type { Partition } from '../../model/partition.js';
import { waitingGangOf, type GangRequest, type WholeGang } from '../../model/whole-gang.js';
import { classOf, Trait } from '../../pending/classes.js';

export class SuccessorPass {
  readonly #partition: Partition;
  /** The successors that lacked room, until the next gain. */
  readonly #refused = new Set<Ask | GangRequest>();
  #gains = -1;

  constructor(partition: Partition) {
    this.#partition = partition;
  }

  /** The oldest that can start or, failing that, reserve a node. It need not keep clear of the plan. */
  next(): Job | undefined {
    const { brokenGangs, gains } = this.#partition;
    if (this.#refused.size > 0 && (gains !== this.#gains || brokenGangs.size === 0)) this.#refused.clear();
    if (brokenGangs.size === 0) return undefined;
    this.#gains = gains;
    for (const ask of [...brokenGangs].flatMap(successorsIn).sort(byArrival)) {
      const askClass = classOf(ask);
      const request = waitingGangOf(ask)?.request;
      if (askClass === undefined || this.#refused.has(request ?? ask)) continue;
      const mayReserve = askClass.purpose === 'place' && ask.reservation === undefined;
      const job = decideAlone(askClass, NO_PLAN, ask, undefined, mayReserve ? Trait.mayReserve | Trait.isSuccessor : 0);
      if (job.action === 'reserve')
        job.node = nodeIndexOf(this.#partition).bestToReserve(job.nodeSearch, (node) => mayBeFreed(node, job));
      if (job.action !== undefined && (job.node ?? job.placements) !== undefined) return job;
      if (job.refusal?.invitesPreemption === true && request?.dependsOnOrder !== true)
        this.#refused.add(request ?? ask);
    }
    return undefined;
  }
}

/** The rest of its gang will not end before it has run. */
function mayBeFreed(node: Node, { ask, size }: Job): boolean {
  const room = node.roomBeside('neverEnds');
  for (const other of node.allocations) if (other.gang === ask.gang && !other.neverEnds) room.take(other.size);
  return room.fits(size);
}

const byArrival = (a: Ask, b: Ask): number => a.sequence - b.sequence;

function successorsIn({ isRunning, leader, pending, needed }: WholeGang): Ask[] {
  if (!isRunning) return leader === undefined ? [] : [leader];
  let left = needed;
  return [...pending].sort(byArrival).filter(({ count }) => (left -= count) + count > 0);
}
