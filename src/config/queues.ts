// The queue tree of one partition.
import { MAX_AMOUNT } from '../resources/quantity.js';
import { readAcl } from './acl.js';
import {
  checkWithin,
  hasPositive,
  readAmounts,
  readMax,
  show,
  toAmounts,
  toCount,
  type ResourceTypes,
  type WrittenAmounts,
} from './amounts.js';
import { quote, shorten } from './findings.js';
import { checkLimits, limitsOfRoot, readLimits, type LimitScope, type LimitedQueue } from './limits.js';
import { MAX_QUEUE_DEPTH, type QueueConfig } from './model.js';
import { nameProblem } from './names.js';
import { PropertySet, QUOTA_DELAY, warnOfRootOnly } from './properties.js';
import { NO_TEMPLATE, readTemplate, traitsOfDynamicLeaf, type Template } from './templates.js';
import type { Field } from './yaml/field.js';

const KEYS = [
  'name',
  'parent',
  'queues',
  'resources',
  'maxapplications',
  'properties',
  'submitacl',
  'adminacl',
  'limits',
  'childtemplate',
] as const;
const MAX_QUEUES = 200_000;
type QueueFields = Record<(typeof KEYS)[number], Field>;

export interface QueueContext {
  readonly types: ResourceTypes;
  /** Shared by the partitions of a file. */
  readonly count: { queues: number };
  readonly partitionLimits: Field;
  readonly quotaPreemption: boolean;
}

export interface WrittenQueue {
  readonly config: QueueConfig;
  /** Has `parent: true`, or is root. Rules are checked against this, whatever children the queue has. */
  readonly isDeclaredParent: boolean;
  /** By name as written. */
  readonly children: ReadonlyMap<string, WrittenQueue>;
  /** What it takes from its parent's guarantee: its own guarantee or, without one, the sum of its children's. */
  readonly promised: ReadonlyMap<string, bigint>;
}

/** A queue's place in the tree, and the quotas that its descendants are held against. */
interface Quotas extends LimitedQueue {
  readonly depth: number;
  readonly guaranteed: WrittenAmounts;
  readonly above: Quotas | undefined;
}

interface Inheritance {
  readonly quotas?: Quotas;
  readonly limits?: LimitScope;
  readonly properties: PropertySet;
  readonly template: Template;
}

export function readQueueTree(list: Field, context: QueueContext): WrittenQueue {
  const top = queuesIn(list, context);
  const inheritance = { properties: PropertySet.EMPTY, template: NO_TEMPLATE };
  const root = top.find((queue) => queue.name.text()?.toLowerCase() === 'root');
  if (root === undefined || top.length > 1) {
    root?.name.warn('this is not the only top queue, so a root is put above it and it becomes root.root');
    return readQueue(list.blank().record(KEYS), 'root', top, inheritance, context);
  }
  if (root.name.text() !== 'root') root.name.error('the top queue must be spelt "root", in lower case');
  return readQueue(root, 'root', queuesIn(root.queues, context), inheritance, context);
}

function queuesIn(list: Field, { count }: QueueContext): QueueFields[] {
  if (count.queues > MAX_QUEUES) return [];
  const items = list.list();
  count.queues += items.length;
  if (count.queues <= MAX_QUEUES) return items.map((item) => item.record(KEYS));
  list.error(`more than ${MAX_QUEUES} queues in one file`, 'key');
  return [];
}

function readQueue(
  fields: QueueFields,
  name: string,
  childFields: QueueFields[],
  inherited: Inheritance,
  context: QueueContext,
): WrittenQueue {
  const isRoot = inherited.quotas === undefined;
  const quotas = readQuotas(fields, name, inherited.quotas, context.types);
  const isDeclaredParent = fields.parent.boolean() === true || isRoot || fields.parent.isFaulty;
  const isParent = isDeclaredParent || childFields.length > 0;
  const properties = inherited.properties.read(fields.properties);
  if (!isRoot) warnOfRootOnly(fields.properties);
  if (!context.quotaPreemption && properties.settings.quotaPreemptionDelayMs > 0) {
    const message = `${QUOTA_DELAY} is ignored unless the partition sets preemption.quotapreemptionenabled`;
    fields.properties.entries().get(QUOTA_DELAY)?.warn(message, 'key');
  }
  const template = readTemplate(fields.childtemplate, { isParent, properties }, context.types) ?? inherited.template;
  const ownLimits = readLimits(fields.limits, context.types);
  const limits = isRoot ? limitsOfRoot(ownLimits, context.partitionLimits, context.types) : ownLimits;
  const scope = checkLimits(limits, quotas, inherited.limits);
  const children = readChildren(
    childFields,
    { quotas, limits: scope, properties: properties.forChildren, template },
    context,
  );
  const config: QueueConfig = {
    name: name.toLowerCase(),
    isParent,
    max: toAmounts(quotas.max),
    guaranteed: toAmounts(quotas.guaranteed),
    maxApplications: toCount(quotas.maxApplications),
    properties: properties.properties,
    settings: properties.settings,
    submitAcl: readAcl(fields.submitacl),
    adminAcl: readAcl(fields.adminacl),
    limits: limits.map((limit) => limit.config),
    template: traitsOfDynamicLeaf(template, properties),
    children: [...children.values()].map((child) => child.config),
  };
  return { config, isDeclaredParent, children, promised: checkGuarantees(quotas, children.values()) };
}

function readChildren(
  list: QueueFields[],
  inherited: Inheritance & { readonly quotas: Quotas },
  context: QueueContext,
): Map<string, WrittenQueue> {
  const children = new Map<string, WrittenQueue>();
  if (inherited.quotas.depth >= MAX_QUEUE_DEPTH) {
    list[0]?.name.error(`queues are nested more than ${MAX_QUEUE_DEPTH} deep, counting root`);
    return children;
  }
  const taken = new Set<string>();
  for (const fields of list) {
    const name = fields.name.text() ?? '';
    const problem = nameProblem('queue', name);
    if (name === '') fields.name.missing('a queue needs a "name"');
    else if (problem !== undefined) fields.name.error(problem);
    else if (taken.has(name.toLowerCase())) {
      fields.name.error(`${inherited.quotas.path} already has a queue named ${quote(name)}; case does not count`);
    }
    taken.add(name.toLowerCase());
    children.set(name, readQueue(fields, name, queuesIn(fields.queues, context), inherited, context));
  }
  return children;
}

function readQuotas(fields: QueueFields, name: string, above: Quotas | undefined, types: ResourceTypes): Quotas {
  const maxApplications = fields.maxapplications.unsigned() ?? 0n;
  const resources = fields.resources.record(['max', 'guaranteed']);
  if (above === undefined) {
    for (const field of [resources.max, resources.guaranteed].filter(({ isSet }) => isSet)) {
      field.error(`root may not set "${field.key}": it always has all that the nodes have`, 'key');
    }
    return { path: name, depth: 1, max: new Map(), guaranteed: new Map(), maxApplications, above };
  }
  const path = `${above.path}.${shorten(name.toLowerCase())}`;
  const max = readMax(resources.max, resources.max.entries(), types);
  const guaranteed = readAmounts(resources.guaranteed.entries(), types);
  checkWithin(guaranteed, `the guarantee of ${path}`, max, 'its max');
  for (let ancestor: Quotas | undefined = above; ancestor !== undefined; ancestor = ancestor.above) {
    checkWithin(max, `the max of ${path}`, ancestor.max, `the max of ${ancestor.path}`);
  }
  checkMaxApplications(fields.maxapplications, path, maxApplications, above);
  return { path, depth: above.depth + 1, max, guaranteed, maxApplications, above };
}

function checkMaxApplications(field: Field, path: string, own: bigint, parent: Quotas): void {
  const most = parent.maxApplications;
  if (most === 0n) return;
  if (own === 0n) field.missing(`${path} needs "maxapplications" from 1 to ${most}, since ${parent.path} sets it`);
  else if (own > most) field.error(`"maxapplications" of ${path} (${own}) is above that of ${parent.path} (${most})`);
}

/** Holds the sum of the children's guarantees against the queue, and returns what the queue is promised in turn. */
function checkGuarantees(queue: Quotas, children: Iterable<WrittenQueue>): Map<string, bigint> {
  const sums = new Map<string, bigint>();
  for (const child of children) {
    for (const [type, amount] of child.promised) sums.set(type, (sums.get(type) ?? 0n) + amount);
  }
  const hasGuarantee = hasPositive(queue.guaranteed);
  for (const [type, sum] of sums) {
    const problem = (bound: string, most: bigint): string =>
      `the guarantees below ${queue.path} add up to ${show(type, sum)}, above ${bound} (${show(type, most)})`;
    // YuniKorn's sums stop at the largest amount, so a bound of that size holds any sum.
    const exceeds = (most: bigint): boolean => sum > most && most < MAX_AMOUNT;
    const guarantee = queue.guaranteed.get(type);
    if (guarantee && exceeds(guarantee.amount)) guarantee.field.error(problem('its guarantee', guarantee.amount));
    let capped: Quotas | undefined = queue;
    while (capped !== undefined && !capped.max.has(type)) capped = capped.above;
    const max = capped?.max.get(type);
    if (capped === undefined || max === undefined || !exceeds(max.amount)) continue;
    max.field.error(problem(capped === queue ? 'its max' : `the max of ${capped.path}`, max.amount));
    // Every queue from here up to that max would repeat the error.
    sums.delete(type);
  }
  return hasGuarantee ? new Map([...queue.guaranteed].map(([type, { amount }]) => [type, amount])) : sums;
}
