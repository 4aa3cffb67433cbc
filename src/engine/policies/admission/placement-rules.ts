// Chooses the queue of an application from the partition's placement rules.
import { RE2JS } from 're2js';
import {
  MAX_QUEUE_DEPTH,
  QUEUE_NAME,
  type Acl,
  type NameMatcher,
  type PlacementFilter,
  type PlacementRule,
} from '../../../config/model.js';
import type { Partition } from '../../model/partition.js';
import { deepestExisting, RECOVERY_QUEUE, type Queue } from '../../model/queue.js';
import type { Tags } from './tags.js';

export interface Applicant extends Identity {
  readonly queue: string;
  readonly tags: Tags;
}

/** `passed` lets the next rule try; `error` ends placement. Each carries its cause. */
type Result = { readonly path: string } | { readonly passed: string } | { readonly error: string };

const FALLBACK_QUEUE = 'root.default';

export interface QueueChoice {
  /** Of a leaf that exists or can be made. */
  readonly path: string;
  readonly rule: PlacementRule | 'fallback' | 'recovery';
  /** Why each earlier rule did not place it. */
  readonly passedOver: readonly string[];
}

export function place(partition: Partition, applicant: Applicant, isForced: boolean): QueueChoice | { error: string } {
  const passedOver: string[] = [];
  for (const rule of partition.config.placementRules) {
    const named = runRule(partition, rule, applicant);
    const result = 'path' in named ? checkQueue(partition, named.path, applicant) : named;
    if ('path' in result) return { path: result.path, rule, passedOver };
    const cause = `rule ${passedOver.length + 1} (${rule.name}): ${'error' in result ? result.error : result.passed}`;
    if ('error' in result && !isForced) return { error: cause };
    passedOver.push(cause);
    if ('error' in result) break;
  }
  if (isForced) return { path: RECOVERY_QUEUE, rule: 'recovery', passedOver };
  if (partition.queues.has(FALLBACK_QUEUE)) {
    const result = checkQueue(partition, FALLBACK_QUEUE, applicant);
    if ('path' in result) return { path: result.path, rule: 'fallback', passedOver };
    passedOver.push(`fallback: ${'error' in result ? result.error : result.passed}`);
  }
  return { error: `application rejected: no placement rule matched; ${passedOver.join('; ')}` };
}

function runRule(partition: Partition, rule: PlacementRule, applicant: Applicant): Result {
  const name = nameFrom(rule, applicant);
  if (name === '') return { passed: rule.name === 'tag' ? `there is no tag ${rule.value}` : 'no queue was named' };
  if (!partition.stateOf(FilterMatcher).passes(rule.filter, applicant))
    return { passed: `its filter excludes user ${applicant.user}` };

  const isQualified = rule.name !== 'user' && (name.startsWith('root.') || (rule.name === 'fixed' && name === 'root'));
  if (isQualified && partition.queues.has(name)) return { path: name };
  const levels = isQualified || rule.name === 'fixed' ? name.split('.') : [name.replaceAll('.', '_dot_')];
  const invalid = levels.find((level) => !QUEUE_NAME.test(level));
  if (invalid !== undefined) {
    const cause = 'a queue name is 1 to 64 letters, digits or _:#/@-';
    return { error: `invalid queue name ${JSON.stringify(invalid.slice(0, 100))}: ${cause}` };
  }
  const parent = isQualified ? undefined : parentFor(partition, rule, applicant);
  if (parent !== undefined && !('path' in parent)) return parent;

  const path = (parent === undefined ? levels : [parent.path, ...levels]).join('.').toLowerCase();
  if (partition.queues.has(path)) return { path };
  if (!rule.create) return { passed: `queue ${path} does not exist` };
  return path.split('.').length > MAX_QUEUE_DEPTH
    ? { error: `a queue path has at most ${MAX_QUEUE_DEPTH} levels` }
    : { path };
}

function nameFrom(rule: PlacementRule, applicant: Applicant): string {
  switch (rule.name) {
    case 'provided':
      return applicant.queue;
    case 'user':
      return applicant.user;
    case 'tag':
      return applicant.tags.get(rule.value) ?? '';
    case 'fixed':
      return rule.value;
  }
}

function parentFor(partition: Partition, rule: PlacementRule, applicant: Applicant): Result {
  if (rule.parent === undefined) return { path: 'root' };
  const result = runRule(partition, rule.parent, applicant);
  if (!('path' in result)) return result;
  const path = result.path === 'root' ? 'root.root' : result.path;
  return partition.queues.get(path)?.isLeaf === true ? { error: `its parent rule gave the leaf ${path}` } : { path };
}

function checkQueue(partition: Partition, path: string, who: Identity): Result {
  if (path.startsWith(RECOVERY_QUEUE) && `${path}.`.startsWith(`${RECOVERY_QUEUE}.`))
    return { passed: `${RECOVERY_QUEUE} is for recovered work only` };
  const queue = deepestExisting(partition, path);
  const exists = queue.path === path;
  if (exists && !queue.isLeaf) return { passed: `${path} is a parent queue` };
  if (exists && queue.draining) return { passed: `${path} is draining` };
  if (!maySubmit(queue, who)) return { passed: `no ACL on ${queue.path} or above admits user ${who.user}` };
  if (!exists && (queue.isLeaf || queue.draining)) {
    return { error: `${path} cannot be created, as ${queue.path} is ${queue.isLeaf ? 'a leaf' : 'draining'}` };
  }
  return { path };
}

/** Compiles each expression of one configuration once. */
export class FilterMatcher {
  readonly #compiled = new Map<string, RE2JS>();

  /** Call it at a reload. */
  forget(): void {
    this.#compiled.clear();
  }

  passes(filter: PlacementFilter | undefined, { user, groups }: Identity): boolean {
    if (filter === undefined) return true;
    const isMatch =
      filter.matchesEveryone ||
      this.#matches(filter.users, user) ||
      groups.some((group) => this.#matches(filter.groups, group));
    return isMatch === (filter.type === 'allow');
  }

  #matches(matcher: NameMatcher, name: string): boolean {
    if ('names' in matcher) return matcher.names.includes(name);
    let expression = this.#compiled.get(matcher.pattern);
    if (expression === undefined) this.#compiled.set(matcher.pattern, (expression = RE2JS.compile(matcher.pattern)));
    return expression.matcher(name).find();
  }
}

export interface Identity {
  readonly user: string;
  readonly groups: readonly string[];
}

function admits(acl: Acl | undefined, { user, groups }: Identity): boolean {
  if (acl === undefined) return false;
  return (
    acl.everyone ||
    acl.users.includes(user) ||
    (acl.groups.length > 0 && groups.some((group) => acl.groups.includes(group)))
  );
}

/** A grant covers the subtree; a child cannot narrow it. */
function maySubmit(queue: Queue, who: Identity): boolean {
  const { config, parent } = queue;
  return (
    admits(config?.submitAcl, who) || admits(config?.adminAcl, who) || (parent !== undefined && maySubmit(parent, who))
  );
}

export function mayAdminister(queue: Queue, who: Identity): boolean {
  return queue.lineage.some(({ config }) => admits(config?.adminAcl, who));
}
