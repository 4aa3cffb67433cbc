// What a pod's labels and annotations say of its application, queue and user.
import { createHash } from 'node:crypto';
import { ANNOTATIONS, BINDING_NOTES, LABELS } from './names.js';

export type TextMap = Readonly<Record<string, string | undefined>>;

export interface Metadata {
  readonly namespace?: string;
  readonly uid?: string;
  readonly labels?: TextMap;
  readonly annotations?: TextMap;
}

export interface UserInfo {
  readonly user: string;
  readonly groups: readonly string[];
}

export const NOBODY: UserInfo = { user: 'nobody', groups: [] };
export const isNobody = ({ user, groups }: UserInfo): boolean => user === NOBODY.user && groups.length === 0;

/** Stands for the pod's UID, which it does not have yet during admission. */
const UNIQUE_ENDING = '-uniqueautogen';
/** No label's value has it, so few stated ids do. */
const BRANCH_MARK = '~';
const LONGEST_LABEL = 63;
/** With its namespace before it, an id must still fit in a path of the API. */
const LONGEST_ID = 192;
const NAMESPACE_IN_UNIQUE_ID = 26;

const given = (...sources: (string | undefined)[]): string[] => sources.filter((each): each is string => Boolean(each));

const idSources = ({ labels, annotations }: Metadata): string[] =>
  given(
    labels?.[LABELS.applicationId],
    annotations?.[ANNOTATIONS.applicationId],
    labels?.[LABELS.legacyApplicationId],
    labels?.[LABELS.sparkApplicationId],
  );

const queueSources = ({ labels, annotations }: Metadata): string[] =>
  given(labels?.[LABELS.queue], annotations?.[ANNOTATIONS.queue], labels?.[LABELS.legacyQueue]);

/** A hash stands for the middle of an id that is too long. It is not refused, since its pod may be running already. */
function shortened(id: string): string {
  if (id.length <= LONGEST_ID) return id;
  return id.replace(/^(.{40}).*(.{20})$/su, `$1-${createHash('sha256').update(id).digest('hex').slice(0, 32)}-$2`);
}

export function statedApplicationId(metadata: Metadata): string | undefined {
  const [id] = idSources(metadata);
  return id && shortened(id);
}

/** The id of the application for the pods of a user or a queue that may not join the one whose id they have. */
export const branchId = (id: string, name: string): string => shortened(`${id}${BRANCH_MARK}${name}`);
export const trunkOf = (id: string): string => id.split(BRANCH_MARK, 1)[0] ?? id;
export const isBranchId = (id: string): boolean => id.includes(BRANCH_MARK);

/** The branch that Allot bound the pod in, if any. */
export function notedApplicationId({ annotations }: Metadata): string | undefined {
  const id = annotations?.[BINDING_NOTES.application];
  return id ? shortened(id) : undefined;
}

/** A valid label value, for a pod that states no id. */
export function generatedApplicationId(namespace: string, isUnique: boolean): string {
  if (isUnique) return namespace.slice(0, NAMESPACE_IN_UNIQUE_ID) + UNIQUE_ENDING;
  return `yunikorn-${namespace}-autogen`.slice(0, LONGEST_LABEL).replace(/-+$/, '');
}

/** Of a pod that exists, and so has a UID. A whole gang is an application of its own, unless its pods name one. */
export function applicationIdOf(metadata: Metadata, generateUnique: boolean, gang?: string): string {
  const { namespace = 'default' } = metadata;
  const id = statedApplicationId(metadata) ?? generatedApplicationId(namespace, generateUnique);
  // A webhook may have written the generated id into a label. No namespace has a dot, so no two gangs get one id.
  const isGenerated = (isUnique: boolean): boolean => id === generatedApplicationId(namespace, isUnique);
  if (gang !== undefined && (isGenerated(true) || isGenerated(false))) return shortened(`${gang}.${namespace}`);
  return id.endsWith(UNIQUE_ENDING) ? `${id.slice(0, -UNIQUE_ENDING.length)}-${metadata.uid ?? ''}` : id;
}

/** Empty if the pod names none. */
export function queueOf(metadata: Metadata): string {
  return queueSources(metadata)[0] ?? '';
}

/** A warning for a pod whose labels and annotations disagree. */
export function conflictIn(metadata: Metadata): string | undefined {
  const sources = { 'application id': idSources(metadata), queue: queueSources(metadata) };
  const conflicts = Object.entries(sources).flatMap(([subject, values]) => {
    const [used, ...ignored] = [...new Set(values)].map((value) => JSON.stringify(value.slice(0, 2 * LONGEST_LABEL)));
    return ignored.length === 0 ? [] : [`its ${subject} is ${used ?? ''}, not ${ignored.join(' or ')}`];
  });
  return conflicts.length === 0 ? undefined : `The pod's labels and annotations disagree: ${conflicts.join('; ')}`;
}

/** Undefined unless the text is such as `{"user":"alice","groups":["dev"]}`. As in Go, keys ignore case. */
export function parseUserInfo(text: string): UserInfo | undefined {
  let parsed: unknown;
  try {
    parsed = JSON.parse(text);
  } catch {
    return undefined;
  }
  if (typeof parsed !== 'object' || Array.isArray(parsed)) return undefined;
  const fields = new Map(Object.entries(parsed ?? {}).map(([key, value]) => [key.toLowerCase(), value as unknown]));
  const [user, groups] = [fields.get('user') ?? '', fields.get('groups') ?? []];
  const isValid = typeof user === 'string' && Array.isArray(groups) && groups.every((each) => typeof each === 'string');
  return isValid ? { user, groups } : undefined;
}

export function userOf({ annotations }: Metadata): UserInfo {
  const text = annotations?.[ANNOTATIONS.userInfo];
  const info = text === undefined ? undefined : parseUserInfo(text);
  return info?.user ? info : NOBODY;
}

/** What the pod itself says, if that is valid. */
export function statedAllowPreemption({ annotations }: Metadata): boolean | undefined {
  const text = annotations?.[ANNOTATIONS.allowPreemption];
  return text === 'true' || text === 'false' ? text === 'true' : undefined;
}

/** Whether the pods of a priority class may be preempted, unless they say otherwise. */
export function classAllowsPreemption(priorityClass: Metadata | undefined): boolean {
  return priorityClass?.annotations?.[ANNOTATIONS.allowPreemption] !== 'false';
}

export function isPlaceholder({ annotations }: Metadata): boolean {
  return annotations?.[ANNOTATIONS.placeholder] === 'true';
}
