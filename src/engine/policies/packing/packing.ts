// `allot.packing: gpu`. Once the checks have let a job start, it is moved to where it strands the least GPU, judged by
// the tasks that have come of late. It decides only where a job starts, never whether.
import { GPU, resourceOfModel, WHOLE_GPU } from '../../../resources/gpus.js';
import { GpuNeed, type Size } from '../../../resources/size.js';
import { budgetShortOf, chargeOn } from '../../checks/charge.js';
import type { Job } from '../../checks/check.js';
import { withinDomainsOf } from '../../ledger/nearness.js';
import { isKept, timelineOf, type Placement, type Plan } from '../../ledger/timeline.js';
import { Trial } from '../../ledger/trial.js';
import type { Application } from '../../model/application.js';
import type { Ask } from '../../model/ask.js';
import type { CardPreference } from '../../model/cards.js';
import type { Node } from '../../model/node.js';
import type { Partition } from '../../model/partition.js';
import { requestOf, sumOf, type MemberGroup } from '../../model/whole-gang.js';
import { Measure, type Mix, type Need } from './measure.js';
import { ShapeCounts, type Shape } from './shapes.js';
import { MEBIBYTE } from './stock.js';
import { StockIndex, type Choice } from './stock-index.js';

/** The mix is made anew once this part of the tasks that are counted has come since, or sooner if a shape is new. */
const STALE_AFTER = 1 / 4;
const STALE_AFTER_NEW_SHAPE = 1 / 32;
const MOST_IN_MIX = 64;
/** A shape that only a tenth of the GPUs can serve weighs five times as much. */
const SCARCITY = 0.7;
/** Added to each supply, so that a model with a card or two does not outweigh all else. */
const SPARE_SUPPLY = 8 * WHOLE_GPU;
/** On a cluster that is nearly full, a longer search would mostly come back to the node that the checks have found. */
const FEW_LOOKS = 16;
/** Until a GPU task has been seen, other work leaves room for this one. */
const FIRST_GUESS: Shape = {
  cards: 1,
  each: WHOLE_GPU,
  models: undefined,
  memoryBytes: 0,
  vcore: 4000,
  memory: 16 * 2 ** 30,
  tasks: 1,
};

export interface SavedPacking {
  readonly shapes: readonly Shape[];
  readonly tasks: number;
  readonly unmixed: number;
  readonly hasNewShape: boolean;
  readonly searches: number;
  readonly mix: Mix | undefined;
}

export function isPacked({ leaf }: Application): boolean {
  return leaf.settings.packing === 'gpu';
}

export class Packing {
  readonly #partition: Partition;
  readonly #counts = new ShapeCounts();
  readonly #index: StockIndex;
  #measure: Measure | undefined = undefined;
  /** How many tasks have been counted since the mix was made. */
  #unmixed = 0;
  #hasNewShape = false;
  #searches = 0;

  constructor(partition: Partition) {
    this.#partition = partition;
    this.#index = new StockIndex(partition);
  }

  /** A task counts as it arrives, and again as it starts. So the mix has what waits, and what a deep backlog now starts. */
  noteArrival({ asked, count }: Ask): void {
    // The share that an amount of memory comes to is not known before the card is.
    if (asked.gpus !== undefined && (asked.gpus.memoryBytes === 0 || asked.gpus.each === WHOLE_GPU))
      this.#count(asked, asked, count);
  }

  /** Moves a job that is about to start. A single task goes only to a node that `isAmong` accepts. */
  place(job: Job, isAmong: (node: Node) => boolean = () => true): void {
    if (this.#partition.gpuKinds.isEmpty || job.ask.hasClaim) return;
    const { ask, purpose } = job;
    const { plan } = timelineOf(this.#partition);
    if (job.placements !== undefined) this.#placeGang(job, plan);
    else if (purpose === 'place' || purpose === 'other-node') this.#placeTask(job, plan, isAmong);
    for (const { group, size, count } of job.placements ?? []) this.#count((group.asks[0] as Ask).asked, size, count);
    if (job.placements === undefined) this.#count(ask.asked, job.charge ?? job.size, 1);
  }

  save(): SavedPacking {
    const [shapes, tasks] = [this.#counts.list(), this.#counts.tasks];
    return {
      shapes,
      tasks,
      unmixed: this.#unmixed,
      hasNewShape: this.#hasNewShape,
      searches: this.#searches,
      mix: this.#measure?.mix,
    };
  }

  load({ shapes, tasks, unmixed, hasNewShape, searches, mix }: SavedPacking): void {
    this.#counts.load(shapes, tasks);
    this.#unmixed = unmixed;
    this.#hasNewShape = hasNewShape;
    this.#searches = searches;
    this.#measure = mix && new Measure(mix);
  }

  /** Nodes that the plan keeps are left to the checks. A job that they put on one takes only room that would stand idle. */
  #placeTask(job: Job, plan: Plan, isAmong: (node: Node) => boolean): void {
    const { ask, size, node: found } = job;
    if (found === undefined || isKept(found, plan) || found.capacity.gpus === undefined) return;
    const { constraint } = ask;
    const chargeFor = (node: Node, preference?: CardPreference): Size | undefined =>
      node.canTake(ask) ? chargeOn(job, node, preference) : undefined;
    const take = (choice: Choice | undefined): boolean => {
      const charge = choice && chargeFor(choice.stock.node, preferenceFor(choice));
      if (charge !== undefined) [job.node, job.charge] = [choice?.stock.node, charge];
      return charge !== undefined;
    };
    // Reading a node takes longer than judging its stock, so at first only the winner is checked in full.
    const isOffered = (node: Node): boolean => !isKept(node, plan) && isAmong(node);
    const mayUse = (node: Node): boolean => isOffered(node) && (constraint === undefined || node.canTake(ask));
    const need = needOf(size, 1);
    const [first] = this.#cheapest(need, mayUse, FEW_LOOKS);
    if (take(first) || (first === undefined && constraint === undefined)) return;
    // A short search can miss the few nodes that a constraint allows.
    const looks = constraint === undefined ? FEW_LOOKS : Infinity;
    take(this.#cheapest(need, (node) => isOffered(node) && chargeFor(node) !== undefined, looks)[0]);
  }

  /** The gang stays in the domains that the checks chose, and as they placed it if it does not fit otherwise. */
  #placeGang(job: Job, plan: Plan): void {
    const { placements: found = [] } = job;
    if (found.every(({ node }) => node.capacity.gpus === undefined) || found.some(({ node }) => isKept(node, plan)))
      return;
    const request = requestOf(job.ask);
    const isWithinDomains = withinDomainsOf(request, found);
    const mayUse = (node: Node): boolean => isWithinDomains(node) && !isKept(node, plan);
    const trial = new Trial(request);
    const isPlaced = [...mostOnOneNode(found)].every(([group, most]) => this.#placeGroup(group, most, mayUse, trial));
    const placements = trial.placementsSince(0);
    trial.undo();
    if (isPlaced && budgetShortOf(job, sumOf(placements, this.#partition.world.types)) === undefined)
      job.placements = placements;
  }

  /**
   * Members talk to each other, so they are not scattered over the gaps. A node is judged by as many of them as the
   * checks had put on one, or by fewer once no such node is left, and then gets all that it has room for.
   */
  #placeGroup(group: MemberGroup, most: number, mayUse: (node: Node) => boolean, trial: Trial): boolean {
    const tried = new Set<Node>();
    let together = group.size.gpus === undefined || group.size.gpus.each === WHOLE_GPU ? most : 1;
    const fits = (node: Node): boolean =>
      !tried.has(node) &&
      mayUse(node) &&
      trial.roomOn(node).times(group.size) >= together &&
      node.allows(group.constraint, 'allocate');
    for (let left = group.count; left > 0 && together > 0; left = trial.unplaced(group)) {
      together = Math.min(together, left);
      const choices = this.#cheapest(needOf(group.size, together), fits, Infinity, Math.floor(left / together));
      if (choices.length === 0) together >>= 1;
      for (const { stock } of choices) {
        tried.add(stock.node);
        trial.place(group, stock.node);
      }
    }
    return trial.unplaced(group) === 0;
  }

  #cheapest(need: Need, accepts: (node: Node) => boolean, looks: number, count = 1): readonly Choice[] {
    const staleAfter = this.#counts.tasks * (this.#hasNewShape ? STALE_AFTER_NEW_SHAPE : STALE_AFTER);
    if (this.#measure === undefined || this.#unmixed > staleAfter) {
      this.#measure = new Measure(this.#mix());
      this.#unmixed = 0;
      this.#hasNewShape = false;
    }
    return this.#index.cheapest({ measure: this.#measure, need, accepts, looks, count, turn: this.#searches++ });
  }

  #count(asked: Size, { gpus }: Size, count: number): void {
    if (gpus === undefined) return;
    if (this.#counts.add(asked, gpus.cards * gpus.each, count)) this.#hasNewShape = true;
    this.#unmixed += count;
  }

  /** A shape weighs by its number of tasks, and by how few of the GPUs can serve it. */
  #mix(): Mix {
    const all = this.#capacityOf(GPU);
    const seen = this.#counts.list();
    const weighed = (seen.length > 0 ? seen : [FIRST_GUESS]).flatMap((shape) => {
      const supply = shape.models?.reduce((sum, model) => sum + this.#capacityOf(resourceOfModel(model)), 0) ?? all;
      const scarcity = ((all + SPARE_SUPPLY) / (supply + SPARE_SUPPLY)) ** SCARCITY;
      return supply > 0 ? { ...shape, weight: shape.tasks * scarcity } : [];
    });
    const volumeOf = ({ weight, cards, each }: Mix['shapes'][number]): number => weight * cards * each;
    const shapes = weighed.sort((a, b) => volumeOf(b) - volumeOf(a)).slice(0, MOST_IN_MIX);
    const total = shapes.reduce((sum, { weight }) => sum + weight, 0);
    return {
      shapes: shapes.map((shape) => ({ ...shape, weight: shape.weight / total })),
      wholeNodeWeight: 1 / (this.#counts.tasks + 1),
    };
  }

  #capacityOf(name: string): number {
    const type = this.#partition.world.types.find(name);
    return type === undefined ? 0 : this.#partition.capacity.of(type);
  }
}

function needOf({ resources: { vcore = 0, memory = 0 }, gpus }: Size, tasks: number): Need {
  return {
    vcore: tasks * vcore,
    mebibytes: Math.floor((tasks * memory) / MEBIBYTE),
    gpus: gpus === undefined || tasks === 1 ? gpus : new GpuNeed(tasks * gpus.cards * gpus.each, gpus),
  };
}

/** By group. These groups, unlike those of the gang's request, are in the flavor that has passed the checks. */
function mostOnOneNode(placements: readonly Placement[]): Map<MemberGroup, number> {
  const most = new Map<MemberGroup, number>();
  let together = 0;
  placements.forEach(({ group, node, count }, at) => {
    const former = placements[at - 1];
    together = count + (former?.node === node && former.group === group ? together : 0);
    most.set(group, Math.max(together, most.get(group) ?? 0));
  });
  return most;
}

function preferenceFor({ stock, free }: Choice): CardPreference | undefined {
  const { cards } = stock.node.room;
  if (cards === undefined) return undefined;
  if (cards.onlyModel !== undefined) {
    // The fullest card with room comes first anyway, and that is a whole one if there are no gaps.
    return stock.gaps.length === 0 ? undefined : (at) => Number(cards.free[at] !== free);
  }
  return (at) => {
    const card = cards.list[at];
    return Number(card?.model !== stock.model || card.memoryBytes !== stock.memoryBytes || cards.free[at] !== free);
  };
}
