// The variables that a task is given.
import { basename } from 'node:path';
import type { TaskOrder } from '../../jobs/executor.js';
import { tasksOf } from '../../jobs/model/changes.js';
import type { IndexSet } from '../../jobs/model/indexes.js';
import type { LiveJob } from '../../jobs/live-job.js';
import type { TaskVariable } from '../../jobs/service.js';
import { gpuHolderOf } from './survivors.js';

type Variables = Record<string, string>;

/** A job that another job submits is no member of that one's gang, and holds none of its GPUs. */
const OF_AN_OUTER_JOB = /^ALLOT_(GANG_RANK|GANG_SIZE|GPU_HOLDER|GPU_SHARE)$/;
/** `SLURM_CONF` says where a real Slurm is, and nothing about a job. */
const OF_AN_OUTER_SLURM_JOB = /^SLURMD?_(?!CONF$)/;

const wholeArrays = new WeakMap<LiveJob, IndexSet>();

/** These tell one attempt's processes from all others. */
export function marksOf({ job, attempt }: TaskOrder): Variables {
  return { ALLOT_JOB_ID: job.id, ALLOT_TASK_INDEX: String(attempt.task), ALLOT_ATTEMPT: String(attempt.number) };
}

export function environmentOf(order: TaskOrder, dataDir: string): Variables {
  const { job, attempt, launch } = order;
  const { gpus, devices, task, runId } = attempt;
  const share = devices[0]?.share ?? 1;
  const { gang } = job.options;
  const own: Partial<Record<TaskVariable, string>> = {
    ...marksOf(order),
    ALLOT_TASK_COUNT: String(wholeArrayOf(job).size),
    ...(gang !== undefined && { ALLOT_GANG_RANK: String(task), ALLOT_GANG_SIZE: String(gang) }),
    PWD: launch.cwd,
    CUDA_VISIBLE_DEVICES: gpus.join(','),
    // The numbers are nvidia-smi's. Left alone, CUDA numbers the cards fastest first.
    ...(gpus.length > 0 && { CUDA_DEVICE_ORDER: 'PCI_BUS_ID' }),
    ...(share < 1 && { ALLOT_GPU_SHARE: String(share) }),
  };
  const isScript = launch.batchScript !== undefined;
  const dropsSlurm = isScript || launch.env?.SLURM_JOB_ID !== undefined;
  const inherited = Object.entries(launch.env ?? {}).filter(
    ([name]) => !OF_AN_OUTER_JOB.test(name) && !(dropsSlurm && OF_AN_OUTER_SLURM_JOB.test(name)),
  );
  return {
    ...Object.fromEntries(inherited),
    ...own,
    ...(gpus.length > 0 && { ALLOT_GPU_HOLDER: gpuHolderOf(runId, dataDir) }),
    ...(isScript && slurmVariablesOf(order)),
  };
}

/** A retry of some tasks still tells each the whole array, by which it may find its share of the work. */
function wholeArrayOf(job: LiveJob): IndexSet {
  if (job.options.onlyTasks === undefined) return job.tasks;
  const whole = wholeArrays.get(job) ?? tasksOf({ array: job.options.array }).indexes;
  wholeArrays.set(job, whole);
  return whole;
}

function slurmVariablesOf({ job, attempt, launch }: TaskOrder): Variables {
  const { name, array, gang, resources } = job.options;
  const { node, gpus, task, number } = attempt;
  const cores = Math.max(1, Math.ceil((resources.vcore ?? 0) / 1000));
  const [members, rank] = gang === undefined ? [1, 0] : [gang, task];
  const { ranges, size } = wholeArrayOf(job);
  // Only the submitter knows into how many of Slurm's tasks the script divides its cores. A gang has real ones.
  const { SLURM_NTASKS: tasks = members, SLURM_CPUS_PER_TASK: coresPerTask = cores } =
    gang === undefined ? (launch.env ?? {}) : {};
  const variables = {
    JOB_ID: job.id,
    JOBID: job.id,
    JOB_NAME: name ?? basename(launch.command[0] ?? ''),
    JOB_USER: job.account.name,
    JOB_UID: job.account.identity.uid,
    JOB_PARTITION: job.queue.replace(/^root\./, ''),
    SUBMIT_DIR: launch.env?.SLURM_SUBMIT_DIR ?? launch.cwd,
    SUBMIT_HOST: node,
    JOB_NODELIST: node,
    NODELIST: node,
    JOB_NUM_NODES: 1,
    NNODES: 1,
    NODEID: 0,
    NTASKS: tasks,
    NPROCS: tasks,
    NTASKS_PER_NODE: tasks,
    TASKS_PER_NODE: tasks,
    PROCID: rank,
    LOCALID: rank,
    CPUS_PER_TASK: coresPerTask,
    CPUS_ON_NODE: cores * members,
    JOB_CPUS_PER_NODE: cores * members,
    ...(resources.memory !== undefined && { MEM_PER_NODE: Math.ceil((resources.memory * members) / 2 ** 20) }),
    ...(gpus.length > 0 && { GPUS: gpus.length * members, GPUS_ON_NODE: gpus.length * members, JOB_GPUS: gpus.join() }),
    ...(number > 1 && { RESTART_COUNT: number - 1 }),
    ...(array !== undefined && {
      ARRAY_JOB_ID: job.id,
      ARRAY_TASK_ID: task,
      ARRAY_TASK_COUNT: size,
      ARRAY_TASK_MIN: ranges[0]?.first ?? 0,
      ARRAY_TASK_MAX: (ranges.at(-1)?.end ?? 1) - 1,
      ARRAY_TASK_STEP: Number(/^[^,]*:(\d+)[^,]*$/.exec(String(array))?.[1] ?? 1),
    }),
  };
  const named = Object.entries(variables).map(([key, value]) => [`SLURM_${key}`, String(value)] as const);
  return { ...Object.fromEntries(named), SLURMD_NODENAME: node };
}
