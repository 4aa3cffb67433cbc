// Runs the checks on an application and an ask that the engine never learns of.
import { Limit } from '../../resources/limit.js';
import { Size } from '../../resources/size.js';
import { readRequest } from '../commands/gpus.js';
import { applicantOf, preview } from '../commands/submit.js';
import { ApplicationRecord } from '../model/application-record.js';
import { Application } from '../model/application.js';
import { Ask } from '../model/ask.js';
import { Budget, chooseGroup, limitsOn } from '../model/budget.js';
import { inEachFlavor } from '../model/flavors.js';
import type { Partition } from '../model/partition.js';
import { planLeaf, type Queue } from '../model/queue.js';
import { WholeGang } from '../model/whole-gang.js';
import { DEFAULT_PARTITION, reject, type World } from '../model/world.js';
import type { Request } from '../policies/admission/feasibility.js';
import { place, type Applicant } from '../policies/admission/placement-rules.js';
import { keyOf } from '../policies/fair-share/account.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import { isSmart, SmartOrder } from '../policies/run-times/smart-order.js';
import type { DryRun, TrialApplication, TrialAsk } from '../public/explanation.js';
import { explainKinds } from './explanation.js';

const TRIAL_ID = '(dry run)';
/** No size in the catalogue has it. */
const TRIAL_SIZE_ID = -1;

export function dryRun(world: World, trial: TrialApplication, { count: given, ...wanted }: TrialAsk): DryRun {
  const count = given ?? wanted.gang?.size ?? 1;
  const { user, groups, queue, partition: name = DEFAULT_PARTITION } = trial;
  const spec = { id: TRIAL_ID, user, groups, queue, partition: name };
  const admission = preview(world, spec, wanted.resources, wanted.gang, wanted);
  if (!admission.ok) return admission;
  const partition = world.partitions.get(name) as Partition;
  const { resources, traits } = readRequest(partition, wanted.resources, wanted) as Request;
  // The preview has found a node with every type, so the engine learns of no new one here.
  const size = Size.of(TRIAL_SIZE_ID, resources, world.types, traits);
  if (size.types.length === 0) return reject('invalid-resources', 'an ask needs a positive amount of some resource');

  const applicant = applicantOf(spec);
  const { arrivals } = world;
  const application = standIn(planLeaf(partition, admission.queue), applicant, trial.submittedAt);
  const first = new Ask(
    application,
    { ...wanted, application: TRIAL_ID, key: '', createdAt: trial.submittedAt },
    size,
    arrivals,
  );
  first.phase = 'pending';
  if (wanted.gang !== undefined) {
    const gang = (first.gang = new WholeGang(application, wanted.gang.name, wanted.gang.size));
    gang.topology = wanted.gang.topology;
    gang.pending.add((gang.leader = first));
    first.count = gang.pendingTasks = gang.size;
  }
  world.arrivals = arrivals;
  application.priorities.add(first.priority, 1);
  if (isSmart(application)) application.precedence = partition.stateOf(SmartOrder).precedenceWith(first, count);

  const explanation = explainKinds(application, [{ first, count }]);
  const isBlocked = explanation.waiting.some(({ obstacles }) => obstacles.length > 0);
  const placed = place(partition, applicant, false);
  return {
    ...admission,
    createsQueue: !partition.queues.has(admission.queue),
    passedOver: 'passedOver' in placed ? placed.passedOver : [],
    roomFor: isBlocked ? 0 : Math.min(count, roomFor(first)),
    explanation,
  };
}

/** It answers to the budgets that the application would, but is a member of none and is in no queue. */
function standIn(leaf: Queue, { user, groups }: Applicant, submittedAt: number | undefined): Application {
  const { world, name } = leaf.partition;
  const at = Math.min(submittedAt ?? Infinity, world.clock.now);
  const record = new ApplicationRecord(world, TRIAL_ID, name, user, groups, at);
  record.state = 'Accepted';
  const application = new Application(record, leaf, submittedAt !== undefined);
  application.userBudgets = limitsOn(leaf, user, chooseGroup(leaf, groups)).map(
    ({ holder, name, queue, config }) =>
      queue.limits.budgets.get(`${holder}:${name}`) ??
      new Budget(holder, name, queue, new Limit(config.maxResources, world.types), config.maxApplications),
  );
  application.budgets = [...application.userBudgets, ...leaf.budgets];
  if (leaf.settings.fairShareHalfLifeMs > 0)
    application.account = leaf.partition
      .stateOf(FairShare)
      .accounts.get(keyOf({ kind: 'user', within: leaf.path, name: user }));
  return application;
}

function roomFor(ask: Ask): number {
  const rooms = inEachFlavor(ask, () => Math.max(0, roomAsItIs(ask)));
  // Flavors by memory have cards in common, and those by model have none.
  if ((ask.size.gpus?.memoryBytes ?? 0) > 0) return Math.max(...rooms);
  return Math.min(
    roomAsItIs(ask),
    rooms.reduce((sum, room) => sum + room),
  );
}

function roomAsItIs(ask: Ask): number {
  const { size, application } = ask;
  const timesIn = (roomOf: (type: number) => number): number =>
    Math.min(...size.types.map((type) => Math.floor(roomOf(type) / size.of(type))));
  let onNodes = 0;
  for (const node of application.partition.nodes.values()) {
    if (node.isOpen && node.canTake(ask)) onNodes += node.room.times(size);
  }
  return Math.min(onNodes, ...application.budgets.map((budget) => timesIn((type) => budget.room(type, false))));
}
