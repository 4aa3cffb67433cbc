// Admits an application, or says where it would go.
import { USER_NAME } from '../../config/model.js';
import type { Resources } from '../../resources/quantity.js';
import { Size } from '../../resources/size.js';
import { attach, sweepSoon } from '../cycle/queue-sweep.js';
import { ApplicationRecord, transition } from '../model/application-record.js';
import { Application } from '../model/application.js';
import { assignGroup, joinBudgets, track } from '../model/budget.js';
import type { Partition } from '../model/partition.js';
import { DEFAULT_GANG_TIMEOUT_MS, PlaceholderGang } from '../model/placeholders.js';
import { planLeaf, Queue, templateFor } from '../model/queue.js';
import { DEFAULT_PARTITION, OK, reject, type World } from '../model/world.js';
import { resetSchedulingKey } from '../pending/groups.js';
import { gangNeverFits, gangRefusal, neverFits } from '../policies/admission/feasibility.js';
import { place, type Applicant } from '../policies/admission/placement-rules.js';
import { creationTime, isForced, quotaIn, readTags, statedQuotaIn, type Tags } from '../policies/admission/tags.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import type {
  Admission,
  ApplicationSpec,
  GangSpec,
  GpuNeeds,
  Outcome,
  Rejection,
  WholeGangSpec,
} from '../public/commands.js';
import { applyQuota } from './configuration.js';
import { problemWithGpuAmount, readRequest } from './gpus.js';
import { problemWith, problemWithNewTypes, requestedSize } from './sizes.js';

const LONGEST_ID = 1024;

export function submit(world: World, spec: ApplicationSpec): Admission {
  // No record or event is made, as either would be taken for news of the live application.
  if (world.applications.has(spec.id)) return duplicate(spec);
  if (spec.id.length > LONGEST_ID) return idTooLong();
  if (!Number.isFinite(spec.submittedAt ?? 0)) return reject('invalid-request', 'submittedAt is not a time');
  const { clock, events } = world;
  const applicant = applicantOf(spec);
  const submittedAt = Math.min(spec.submittedAt ?? Infinity, clock.now);
  const partitionName = spec.partition ?? DEFAULT_PARTITION;
  const record = new ApplicationRecord(world, spec.id, partitionName, applicant.user, applicant.groups, submittedAt);
  events.push({ kind: 'application-submitted', at: clock.now, application: record.facts });

  const partition = world.partitions.get(partitionName);
  if (partition === undefined) return refuse(record, unknownPartition(spec));
  const leaf = findLeaf(partition, spec, applicant);
  if (!(leaf instanceof Queue)) return refuse(record, leaf);
  attach(leaf);
  if (applicant.tags.size > 0) applyQuota(leaf, quotaIn(applicant.tags));
  const gang = spec.gang === undefined ? undefined : makeGang(leaf, spec.gang, applicant.tags, submittedAt);
  if (gang !== undefined && !(gang instanceof PlaceholderGang)) {
    sweepSoon(leaf);
    return refuse(record, gang);
  }

  record.queue = leaf.path;
  record.facts = { id: spec.id, partition: partitionName, user: record.user, queue: leaf.path, group: undefined };
  const application = new Application(record, leaf, spec.submittedAt !== undefined);
  application.gang = gang;
  track(partition, 'user', record.user, 1);
  assignGroup(application);
  joinBudgets(application);
  partition.stateOf(FairShare).join(application);
  resetSchedulingKey(application);
  leaf.applications.add(application);
  world.applications.set(spec.id, application);
  world.changed?.add(application);
  events.push({ kind: 'application-placed', at: clock.now, application: record.facts });
  return { ok: true, queue: leaf.path };
}

export function preview(
  world: World,
  spec: ApplicationSpec,
  resources: Resources | undefined,
  wholeGang?: Omit<WholeGangSpec, 'name'>,
  needs?: GpuNeeds,
): Admission {
  const partition = world.partitions.get(spec.partition ?? DEFAULT_PARTITION);
  if (partition === undefined) return unknownPartition(spec);
  if (world.applications.has(spec.id)) return duplicate(spec);
  if (spec.id.length > LONGEST_ID) return idTooLong();
  const applicant = applicantOf(spec);
  const leaf = findLeaf(partition, spec, applicant);
  if (!(leaf instanceof Queue)) return leaf;
  const gang = isForced(applicant.tags) ? undefined : spec.gang;
  const ofGang = gang && (problemWith(gang.total) ?? gangRefusal(leaf, gang, applicant.tags));
  const admission = { ok: true, queue: leaf.path } as const;
  const request = resources && readRequest(partition, resources, needs);
  if (request === undefined || 'ok' in request) return ofGang ?? request ?? admission;
  const ofAsk = problemWithGpuAmount(request.resources) ?? neverFits(leaf, applicant, request);
  return ofGang ?? ofAsk ?? (wholeGang && gangNeverFits(leaf, applicant, request, wholeGang)) ?? admission;
}

export function setQuota(world: World, partition: string, path: string, tags: ApplicationSpec['tags']): Outcome {
  const leaf = world.partitions.get(partition)?.queues.get(path);
  if (leaf?.isLeaf !== true) return reject('invalid-request', `there is no leaf queue ${path}`);
  const template = templateFor(leaf);
  const { resources = template, maxApplications = template.maxApplications } = statedQuotaIn(readTags(tags));
  const problem = problemWithNewTypes(world, Object.keys({ ...resources.max, ...resources.guaranteed }));
  if (problem === undefined) applyQuota(leaf, { resources, maxApplications });
  return problem ?? OK;
}

function unknownPartition(spec: ApplicationSpec): Rejection {
  return reject('unknown-partition', `there is no partition ${spec.partition ?? DEFAULT_PARTITION}`);
}

function idTooLong(): Rejection {
  return reject('invalid-request', `an application's id may have at most ${LONGEST_ID} characters`);
}

function duplicate(spec: ApplicationSpec): Rejection {
  return reject('duplicate-id', `there is already a live application ${spec.id}`);
}

function refuse(record: ApplicationRecord, rejection: Rejection): Rejection {
  transition(record, 'refused', rejection.message);
  record.world.archive.add(record);
  return rejection;
}

export function applicantOf(spec: ApplicationSpec): Applicant {
  const tags = readTags(spec.tags);
  const isNameless = spec.user === '' && isForced(tags);
  const user = isNameless ? 'nobody' : spec.user;
  const groups =
    spec.groups !== undefined && spec.groups.length > 0 ? [...spec.groups] : [isNameless ? 'nogroup' : user];
  return { user, groups, tags, queue: spec.queue ?? '' };
}

function findLeaf(partition: Partition, spec: ApplicationSpec, applicant: Applicant): Queue | Rejection {
  const { user, tags } = applicant;
  const forced = tags.size > 0 && isForced(tags);
  if (!forced && (user === '' || ((spec.groups?.length ?? 0) > 0 && !USER_NAME.test(user)))) {
    const rule = 'it starts with a letter or _, then has letters, digits or :#/_.@-';
    return reject('invalid-user', `${JSON.stringify(user)} is not a valid user name: ${rule}`);
  }
  const placed = place(partition, applicant, forced);
  if ('error' in placed) return reject('placement-failed', placed.error);
  const quota = forced || tags.size === 0 ? undefined : quotaIn(tags).resources;
  const problem = quota && problemWithNewTypes(partition.world, Object.keys({ ...quota.max, ...quota.guaranteed }));
  return problem ?? planLeaf(partition, placed.path);
}

function makeGang(leaf: Queue, spec: GangSpec, tags: Tags, submittedAt: number): PlaceholderGang | Rejection {
  const { world } = leaf.partition;
  const total = requestedSize(world, spec.total);
  if (!(total instanceof Size))
    return isForced(tags) ? new PlaceholderGang(undefined, false, DEFAULT_GANG_TIMEOUT_MS) : total;
  const refusal = isForced(tags) ? undefined : gangRefusal(leaf, spec, tags);
  if (refusal !== undefined) return refusal;
  const age = world.clock.now - Math.min(submittedAt, creationTime(tags) ?? Infinity);
  const timeoutMs = spec.timeoutMs !== undefined && spec.timeoutMs > 0 ? spec.timeoutMs : DEFAULT_GANG_TIMEOUT_MS;
  return new PlaceholderGang(total, spec.style === 'hard', Math.max(1, timeoutMs - age));
}
