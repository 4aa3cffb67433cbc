// The Job that `allot submit --image` creates.
import { randomInt } from 'node:crypto';
import { parseArray } from '../../../jobs/model/indexes.js';
import type { Resources } from '../../../resources/quantity.js';
import type { JobSpec } from '../../../jobs/model/spec.js';
import { formatDuration } from '../../../resources/duration.js';
import { ANNOTATIONS, CANCELLED_CONDITION, DEFAULT_SCHEDULER_NAMES, HOLD_ANNOTATION } from '../conventions/names.js';
import { INDEX_LABEL, LABELS, OWN_ANNOTATIONS } from '../conventions/names.js';
import type { RawEnvVar, RawJob, RawResourceRequirements } from '../filters/raw.js';

export interface ImageRequest extends Omit<JobSpec, 'cwd'> {
  readonly image: string;
  /** Within the container. */
  readonly cwd: string | undefined;
}

const MANAGED_BY = 'app.kubernetes.io/managed-by';
const ONE_CORE = 1000;
/** With the suffix and a task's index, it must still be a host's name. */
const LONGEST_STEM = 47;
const SUFFIX = { length: 8, letters: 'bcdfghjklmnpqrstvwxz2456789' };

export const isSubmitted = ({ metadata }: RawJob): boolean => metadata?.labels?.[MANAGED_BY] === 'allot';

/** The kubelet expands `$(NAME)` in a command and in variables, and turns `$$` into `$`. */
const escapeVariables = (text: string): string => text.split('$').join('$$');
export const unescapeVariables = (text: string): string => text.split('$$').join('$');

export const resourcesOf = ({ resources }: ImageRequest): Resources => ({ vcore: ONE_CORE, ...resources });

export const tasksOf = ({ array, gang }: ImageRequest): number => parseArray(gang ?? array ?? 1).indexes.size;

export function jobManifest(request: ImageRequest, namespace: string): RawJob {
  const { image, command, cwd, queue, timeLimitMs, graceMs, hold, gang, retries = 0, requeue = true } = request;
  const tasks = tasksOf(request);
  const name = uniqueName(request.name ?? 'job');
  const container = {
    name: 'main',
    image,
    command: command.map(escapeVariables),
    workingDir: cwd,
    env: [
      ...variablesOf({ ...request.env, ALLOT_JOB_ID: `${namespace}/${name}`, ALLOT_TASK_COUNT: String(tasks) }),
      indexAs('ALLOT_TASK_INDEX'),
      ...(gang === undefined ? [] : [...variablesOf({ ALLOT_GANG_SIZE: String(gang) }), indexAs('ALLOT_GANG_RANK')]),
    ],
    resources: requirementsOf(resourcesOf(request)),
  };
  const annotations = {
    // A queue's path may be too long for a label.
    ...(queue !== undefined && { [ANNOTATIONS.queue]: queue }),
    ...(gang !== undefined && { [OWN_ANNOTATIONS.gang]: name, [OWN_ANNOTATIONS.gangSize]: String(gang) }),
    // Not `activeDeadlineSeconds`, which could never be extended.
    ...(timeLimitMs !== undefined && { [OWN_ANNOTATIONS.timeLimit]: formatDuration(timeLimitMs) }),
    // Not a node affinity: only the server knows which label names a model, how it spells it, and the short names.
    ...(request.gpuModels !== undefined && { [OWN_ANNOTATIONS.gpuModels]: request.gpuModels.join() }),
    ...(hold === true && { [HOLD_ANNOTATION]: 'true' }),
  };
  const rule = (type: string, action: string) => ({ action, onPodConditions: [{ type, status: 'True' }] });
  const rules = [rule(CANCELLED_CONDITION, 'FailIndex'), rule('DisruptionTarget', requeue ? 'Ignore' : 'FailIndex')];
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, namespace, labels: { [MANAGED_BY]: 'allot' } },
    spec: {
      completionMode: 'Indexed',
      completions: tasks,
      parallelism: Math.min(tasks, parseArray(request.array ?? 1).throttle ?? tasks),
      backoffLimitPerIndex: retries,
      // The rest of a gang would wait for ever for a member that has failed for good.
      maxFailedIndexes: gang === undefined ? undefined : 0,
      // Two pods of one task would both be charged, and both write its output.
      podReplacementPolicy: 'Failed',
      podFailurePolicy: { rules },
      template: {
        metadata: {
          labels: { [LABELS.applicationId]: name },
          annotations: Object.keys(annotations).length > 0 ? annotations : undefined,
        },
        spec: {
          schedulerName: DEFAULT_SCHEDULER_NAMES[0],
          restartPolicy: 'Never',
          terminationGracePeriodSeconds: graceMs && Math.ceil(graceMs / 1000),
          containers: [container],
        },
      },
    },
  };
}

/** It is the application's id too, which is one for the whole cluster, so `generateName` would not do. */
function uniqueName(wanted: string): string {
  const words = wanted.toLowerCase().match(/[a-z\d]+/g) ?? ['job'];
  const suffix = Array.from({ length: SUFFIX.length }, () => SUFFIX.letters.charAt(randomInt(SUFFIX.letters.length)));
  return `${words.join('-').slice(0, LONGEST_STEM).replace(/-$/, '')}-${suffix.join('')}`;
}

function variablesOf(values: Readonly<Record<string, string>>): RawEnvVar[] {
  return Object.entries(values).map(([name, value]) => ({ name, value: escapeVariables(value) }));
}

function indexAs(name: string): RawEnvVar {
  return { name, valueFrom: { fieldRef: { fieldPath: `metadata.annotations['${INDEX_LABEL}']` } } };
}

/** Cores have no limit, so that a task may use those that are idle. */
function requirementsOf({ vcore, ...others }: Resources): RawResourceRequirements {
  const limits = Object.fromEntries(Object.entries(others).map(([type, amount]) => [type, quantityOf(amount)]));
  return { requests: { cpu: `${vcore ?? ONE_CORE}m`, ...limits }, limits };
}

function quantityOf(amount: number): string {
  const units = ['Ki', 'Mi', 'Gi', 'Ti'];
  const power = units.findLastIndex((_, index) => amount > 0 && amount % 1024 ** (index + 1) === 0) + 1;
  return `${amount / 1024 ** power}${units[power - 1] ?? ''}`;
}
