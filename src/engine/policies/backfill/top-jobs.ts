// The main pass. It goes through the jobs in order of service: the first that can act does, and each blocked one before
// it becomes a top job, with a planned start that later jobs must not delay. That ends once `depth` of them wait for
// nodes and `depth` for quota. A top job keeps its place until it starts, or until a job comes that outranks it.
import type { Flavor } from '../../../resources/size.js';
import { ActionSearch } from '../../checks/action-search.js';
import { Job } from '../../checks/check.js';
import { isAdmitted, mayHaveRoom, mayHaveRoomLater } from '../../checks/limits.js';
import { budgetWithSlotsKept, hasQuota } from '../../checks/plan.js';
import { decide } from '../../checks/table.js';
import { Openings } from '../../ledger/openings.js';
import { placeOnEmptyNodes } from '../../ledger/placement.js';
import { NO_PLAN, timelineOf, type Plan, type PlannedStart } from '../../ledger/timeline.js';
import type { Ask } from '../../model/ask.js';
import type { Budget } from '../../model/budget.js';
import { inEachFlavor, inSomeFlavor } from '../../model/flavors.js';
import type { Partition } from '../../model/partition.js';
import type { Queue } from '../../model/queue.js';
import { requestOf } from '../../model/whole-gang.js';
import { firstTaskOf } from '../../pending/arrays.js';
import { classOf, MAIN_PASS, Trait, type AskClass, type Shape, type Variant } from '../../pending/classes.js';
import { refile } from '../../pending/filing.js';
import type { Position } from '../../pending/order.js';
import { workOf, type QueueWork } from '../../pending/pending-queue.js';
import { positionOf } from '../../pending/ranks.js';
import { planStart } from './planned-start.js';

export class MainPass {
  readonly #partition: Partition;
  /** One for each place in the plan, as each remembers what it has refused beside the starts before that place. */
  readonly #searches: ContenderSearch[] = [];
  readonly #plain: ActionSearch;

  constructor(partition: Partition) {
    this.#partition = partition;
    this.#plain = new ActionSearch(partition, MAIN_PASS);
  }

  /** The job that acts, if one can. If none can, the plan is complete and up to date. */
  next(): Job | undefined {
    const partition = this.#partition;
    const timeline = timelineOf(partition);
    for (const { ask } of timeline.plan) if (!qualifies(classOf(ask), ask)) dropTopJob(ask);
    const mayPlan = (workOf(partition.root).passes[MAIN_PASS].traits & Trait.mayBeTopJob) !== 0;
    if (!mayPlan && timeline.plan.length === 0) return this.#plain.first(NO_PLAN);

    const depth = partition.root.settings.backfillDepth;
    for (let place = 0, atLimit = 0; ; place++) {
      const search = (this.#searches[place] ??= new ContenderSearch(partition, MAIN_PASS));
      search.hasPlaceForNodes = place - atLimit < depth;
      search.hasPlaceForQuota = atLimit < depth;
      const kept = place === 0 ? NO_PLAN : timeline.plan.slice(0, place);
      for (const { ask, isAtLimit } of timeline.plan.slice(place)) {
        const hasPlace = isAtLimit ? search.hasPlaceForQuota : search.hasPlaceForNodes;
        if (!hasPlace || budgetWithSlotsKept(ask, kept) !== undefined) dropTopJob(ask);
      }
      const job = search.contender(kept, timeline.plan[place]?.ask);
      if (job === undefined) return undefined;
      const later = timeline.plan.slice(place).filter(({ ask }) => ask !== job.ask);
      if (job.action !== undefined) return sparing(later, job);
      const start = keepStart(job, kept, later);
      if (start === undefined) {
        dropTopJob(job.ask);
        place--;
        continue;
      }
      const planned = atPlannedNodes(job, start);
      if (planned !== undefined) return planned;
      if (start.isAtLimit) atLimit++;
    }
  }
}

/** A job that outranks top jobs need not make way for them, but it does where that costs it nothing. */
function sparing(later: Plan, job: Job): Job {
  if (later.length === 0 || job.action !== 'start') return job;
  const beside = decide(classOf(job.ask) as AskClass, [...job.plan, ...later], job.ask);
  if (beside.action === 'start')
    [job.node, job.placements, job.charge] = [beside.node, beside.placements, beside.charge];
  return job;
}

function keepStart({ ask: head, purpose }: Job, kept: Plan, later: Plan): PlannedStart | undefined {
  const timeline = timelineOf(head.application.partition);
  const known = timeline.plan[kept.length];
  if (known?.ask === head && timeline.freshStarts > kept.length) return known;
  const ask = purpose === 'gang' ? head : firstTaskOf(head);
  const wasTopJob = ask.isTopJob;
  const start = earliestStart(ask, known?.ask === ask ? known.isAtLimit : !hasQuota(ask, kept), kept, later);
  if (start === undefined) return undefined;
  // Searches know a plan by its last start, so one that comes out the same spares them a fresh look at everything.
  const isSame = known !== undefined && known.follows === kept.at(-1) && known.isLike(start);
  start.follows = kept.at(-1);
  timeline.setStart(ask, isSame ? known : start, kept.length);
  if (!wasTopJob || ask !== head) refile(ask);
  // An array that led a gang has just handed its place in the plan to its first task.
  if (wasTopJob && ask !== head) refile(head);
  return start;
}

/** In the flavor that starts first, of those that will have quota. */
function earliestStart(ask: Ask, isAtLimit: boolean, kept: Plan, later: Plan): PlannedStart | undefined {
  const starts = inEachFlavor(ask, (flavor) => {
    const start = flavor === undefined || hasQuotaLater(ask) ? planStart(ask, isAtLimit, kept, later) : undefined;
    if (start !== undefined) start.flavor = flavor;
    return start;
  });
  const timeOf = (start: PlannedStart | undefined): number => start?.startsBy ?? (start ? Number.MAX_VALUE : Infinity);
  return starts.reduce((a, b) => (timeOf(b) < timeOf(a) ? b : a));
}

/** A search that reaches its bound can miss the way in which unlike members fit, though the planned start has found it. */
function atPlannedNodes({ ask, plan }: Job, { request, placements }: PlannedStart): Job | undefined {
  const job = request.dependsOnOrder ? decide(classOf(ask) as AskClass, plan, ask, placements) : undefined;
  return job?.action === 'start' ? job : undefined;
}

export function dropTopJob(ask: Ask): void {
  timelineOf(ask.application.partition).setStart(ask);
  refile(ask);
}

/** Whether keeping room for the job would be sure to let it start. */
function qualifies(askClass: AskClass | undefined, ask: Ask): boolean {
  if (askClass === undefined || (askClass.shape.traits & Trait.mayBeTopJob) === 0) return false;
  const { application, gang } = ask;
  if (askClass.purpose === 'gang' ? gang?.request === undefined : application.backoff !== undefined) return false;
  const hasDrainTimes = application.partition.drainingNodes.size > 0;
  return (
    isAdmitted(application) &&
    inSomeFlavor(
      ask,
      (flavor) => hasQuotaLater(ask) && (fitsEmptyNodes(askClass.variantFor(ask, flavor), ask) || hasDrainTimes),
    )
  );
}

/** Whether time limits will free enough under all its limits. */
function hasQuotaLater({ application, demand }: Ask): boolean {
  return application.budgets.every(
    (budget) =>
      !budget.isQuota || demand.types.every((type) => budget.roomLater(type, budget.timeLimited) >= demand.of(type)),
  );
}

/** Nodes with a drain time do not count. */
function fitsEmptyNodes(variant: Variant, ask: Ask): boolean {
  const { layoutChanges } = ask.application.partition;
  if (variant.fitsEmptyNodesAt !== layoutChanges)
    variant.fitsEmptyNodes = placeOnEmptyNodes(requestOf(ask)) !== undefined;
  variant.fitsEmptyNodesAt = layoutChanges;
  return variant.fitsEmptyNodes;
}

/** Looks for the job that takes the next place in the plan, or acts instead. */
class ContenderSearch extends ActionSearch {
  hasPlaceForNodes = false;
  hasPlaceForQuota = false;
  /** Made once a job has turned out to be too large for the nodes, as all are while the nodes are drained. */
  #empty: { readonly openings: Openings; readonly layoutChanges: number } | undefined = undefined;

  /** `topJob` has that place now. */
  contender(kept: Plan, topJob: Ask | undefined): Job | undefined {
    if (!this.hasPlaceForNodes && !this.hasPlaceForQuota) return undefined;
    this.wantsLater = true;
    if (topJob === undefined && this.hasPlaceForNodes) return this.first(kept);
    this.begin(kept);
    const root = workOf(this.partition.root);
    let best: Job | undefined;
    for (let job = this.#rivalIn(root, topJob); job !== undefined; job = this.#rivalIn(root, job.ask)) best = job;
    this.end();
    return best ?? (topJob && decide(classOf(topJob) as AskClass, kept, topJob));
  }

  override admits(queue: Queue, shape: Shape): boolean {
    if ((shape.traits & Trait.mayBeTopJob) !== 0) {
      if (!this.isFiltering) return true;
      const mayQualify = (budget: Budget): boolean =>
        this.hasPlaceForQuota || budget.isCluster
          ? mayHaveRoomLater(budget, shape)
          : mayHaveRoom(budget, shape, NO_PLAN);
      if (this.#mayEverFit(shape) && queue.budgets.every(mayQualify)) return true;
    }
    return this.hasPlaceForNodes && super.admits(queue, shape);
  }

  override accept(askClass: AskClass): Position | undefined {
    const { head } = askClass;
    if (head.isTopJob && this.plan.some(({ ask }) => ask === head)) return undefined;
    // With no place left for a job that has quota, only its position matters, and not whether it fits.
    const job = this.hasPlaceForNodes
      ? decide(askClass, this.plan)
      : new Job(head, askClass.purpose, this.plan, askClass.nodeSearch);
    if (job.action === undefined && !this.#mayTakePlace(askClass)) {
      if (askClass.fitsEmptyNodesAt >= 0 && !askClass.fitsEmptyNodes) this.#sumUpEmptyNodes();
      this.passOver(askClass, this.hasPlaceForNodes ? job : decide(askClass, this.plan));
      return undefined;
    }
    this.job = job;
    return askClass;
  }

  #mayEverFit({ amounts, count, durationMs }: Shape): boolean {
    return (
      this.#empty?.layoutChanges !== this.partition.layoutChanges ||
      this.#empty.openings.admit(amounts, count, durationMs)
    );
  }

  #sumUpEmptyNodes(): void {
    const { layoutChanges, nodes, world } = this.partition;
    if (this.#empty?.layoutChanges === layoutChanges) return;
    const openings = new Openings().reset(world.types.count, []);
    for (const node of nodes.values())
      if (!node.drained)
        openings.add(node.roomBeside('outlastsPlans').free, -Infinity, (node.drainsAt ?? Infinity) - world.clock.now);
    this.#empty = { openings, layoutChanges };
  }

  /** No time limit says when a slot is freed, so room that was kept for a job without one would only stand idle. */
  #mayTakePlace(askClass: AskClass): boolean {
    const { head } = askClass;
    if (!qualifies(askClass, head) || budgetWithSlotsKept(head, this.plan) !== undefined) return false;
    if (!this.hasPlaceForQuota && !hasQuota(head, this.plan)) return false;
    const hasNodes = (flavor: Flavor | undefined): boolean =>
      fitsEmptyNodes(askClass.variantFor(head, flavor), head) ||
      planStart(head, false, this.plan, NO_PLAN) !== undefined;
    return inSomeFlavor(head, (flavor) => (flavor === undefined || hasQuotaLater(head)) && hasNodes(flavor));
  }

  /** The first contender that goes before the job, in the queues up to its own. Without a job, the first of all. */
  #rivalIn(work: QueueWork, job: Ask | undefined): Job | undefined {
    const { queue } = work;
    const { classes, traits } = work.passes[MAIN_PASS];
    if (classes === 0 || (!this.hasPlaceForNodes && (traits & Trait.mayBeTopJob) === 0)) return undefined;
    const leaf = job?.application.leaf;
    const own = work.classes.size > 0 ? this.#contenderIn(work, queue === leaf ? job : undefined) : undefined;
    if (queue === leaf || (own !== undefined && (job === undefined || outranks(own.ask, job)))) return own;
    const isFork = job !== undefined && job.application.leaf.lineage.includes(queue);
    for (const child of work.children) {
      const isOnPath = isFork && job.application.leaf.lineage.includes(child.queue);
      if (isFork && !isOnPath && !mayOutrank(child.queue, job)) continue;
      const rival = this.#rivalIn(child, job);
      if (rival !== undefined || isOnPath) return rival;
    }
    return undefined;
  }

  #contenderIn(work: QueueWork, before: Ask | undefined): Job | undefined {
    if (!this.hasPlaceForNodes && !work.queue.lineage.some(hasQuotas)) return undefined;
    this.found = before && positionOf(before);

    this.job = undefined;
    work.searchOwn(this, MAIN_PASS);
    const job = this.job as Job | undefined;
    if (job === undefined || this.hasPlaceForNodes) return job;
    return hasQuota(job.ask, this.plan) ? undefined : decide(classOf(job.ask) as AskClass, this.plan, job.ask);
  }
}

function hasQuotas({ budget, limits }: Queue): boolean {
  return budget.isQuota || limits.budgets.size > 0;
}

/**
 * Between queues only priority and past usage count. Present usage shifts with every allocation, so by that a large job
 * would lose its turn each time that another queue's jobs had made way for it.
 */
function outranks(ask: Ask, other: Ask): boolean {
  const { lineage } = ask.application.leaf;
  const forkAt = lineage.findIndex((queue) => other.application.leaf.lineage.includes(queue));
  return isAhead(lineage[forkAt] as Queue, lineage[forkAt - 1], priorityUnder(lineage[forkAt] as Queue, ask), other);
}

/** Whether anything in a queue that branches off from the job's could outrank it. */
function mayOutrank(branch: Queue, job: Ask): boolean {
  return isAhead(branch.parent as Queue, branch, branch.priority, job);
}

function isAhead(fork: Queue, branch: Queue | undefined, priority: number, job: Ask): boolean {
  const lead = fork.settings.sortByPriority ? priority - priorityUnder(fork, job) : 0;
  if (lead !== 0) return lead > 0;
  const { shares } = fork.partition;
  const { lineage } = job.application.leaf;
  const jobsBranch = lineage[lineage.indexOf(fork) - 1];
  if (shares === undefined || branch === undefined || jobsBranch === undefined) return false;
  return (shares.shareOf(branch) ?? 0) < (shares.shareOf(jobsBranch) ?? 0);
}

function priorityUnder(fork: Queue, { application, priority: own }: Ask): number {
  let priority = own;
  for (let queue = application.leaf; queue !== fork; queue = queue.parent as Queue) priority = queue.lift(priority);
  return priority;
}
