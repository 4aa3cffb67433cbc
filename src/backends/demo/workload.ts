// What the made-up teams submit, and when. It is seeded, so that every demo tells the same story.
import type { Submission } from '../../jobs/submissions.js';
import { GPU } from '../../resources/gpus.js';
import type { Resources } from '../../resources/quantity.js';
import { simulating } from './executor.js';
import type { Account } from '../../runtime/accounts.js';
import { GIB, stretchOf, type DemoSize } from './site.js';

export const WEEK_MS = 7 * 86_400_000;
const [MINUTE_MS, HOUR_MS, DAY_MS] = [60_000, 3_600_000, 86_400_000];

const TEAMS = {
  language: ['alice', 'bob', 'carol', 'dave'],
  vision: ['erin', 'frank', 'grace', 'heidi', 'ivan', 'judy'],
  platform: ['scoring-bot', 'pipeline-bot'],
  analytics: ['niaj', 'olivia', 'peggy'],
} as const;

interface JobKind {
  readonly queue: string;
  readonly teams: readonly (keyof typeof TEAMS)[];
  /** Of how often it is submitted. */
  readonly weight: number;
  readonly names: readonly string[];
  readonly script: string;
  readonly tasks: readonly number[];
  /** Of each task. */
  readonly gpus: readonly number[];
  readonly gpuModels?: readonly string[];
  readonly hours: number;
  readonly topology?: string;
}

// prettier-ignore
const JOB_KINDS: readonly JobKind[] = [
  { queue: 'research.language', teams: ['language'], weight: 90, tasks: [2, 2, 4, 4, 8], gpus: [8], hours: 4.5,
    script: 'pretrain.py', names: ['pretrain-7b', 'pretrain-13b', 'pretrain-moe', 'long-context'], topology: 'rack',
    gpuModels: ['h100', 'a100'] },
  { queue: 'research.language', teams: ['language'], weight: 700, tasks: [1], gpus: [2, 4, 4, 8], hours: 1.1,
    script: 'finetune.py', names: ['finetune-chat', 'finetune-code', 'distil', 'evaluate'] },
  { queue: 'research.vision', teams: ['vision'], weight: 2600, tasks: [1], gpus: [1, 1, 2, 4], hours: 1.4,
    script: 'train.py', names: ['segmentation', 'detector', 'diffusion', 'depth', 'ocr'] },
  { queue: 'production.inference', teams: ['platform'], weight: 1100, tasks: [4, 6, 10], gpus: [1], hours: 0.6,
    script: 'score.py', names: ['embed-catalogue', 'rank-refresh', 'transcribe'] },
  { queue: 'production.etl', teams: ['analytics', 'platform'], weight: 3800, tasks: [1, 2, 4, 8], gpus: [0], hours: 0.6,
    script: 'spark_job.py', names: ['sessions-hourly', 'dedupe-corpus', 'feature-store', 'billing-rollup'] },
  { queue: 'interactive', teams: ['language', 'vision', 'analytics'], weight: 1400, tasks: [1], gpus: [0.25, 0.5, 1], hours: 1.8,
    script: 'notebook.py', names: ['notebook', 'debug-session'] },
  { queue: 'scavenger', teams: ['vision', 'language'], weight: 310, tasks: [8, 16, 24], gpus: [0.5, 1], hours: 0.9,
    script: 'sweep.py', names: ['sweep-learning-rate', 'sweep-augmentation', 'ablation'] },
];

const ALL_WEIGHTS = JOB_KINDS.reduce((sum, { weight }) => sum + weight, 0);
const SHARE_THAT_FAILS = 0.05;
const SHARE_THAT_OVERRUNS = 0.015;
const SHARE_THAT_IS_URGENT = 0.04;
/** The busiest hour of each day is a little before the demo starts, so that a newcomer finds jobs waiting. */
const RUSH_AGO_MS = 3 * HOUR_MS;
const DAILY_SWING = 0.55;
const QUIET_DAYS_AGO = [3, 4];

export class Workload {
  readonly #size: DemoSize;
  readonly #endsAt: number;
  #seed = 20_240_229;
  #made = 0;

  /** `endsAt` is the end of the week, and so the present. */
  constructor(size: DemoSize, endsAt: number) {
    this.#size = size;
    this.#endsAt = endsAt;
  }

  arrivalAfter(time: number): number {
    const daysAgo = (this.#endsAt - time) / DAY_MS;
    const daily = 1 + DAILY_SWING * Math.cos(2 * Math.PI * (daysAgo - RUSH_AGO_MS / DAY_MS));
    const weekly = QUIET_DAYS_AGO.includes(Math.floor(daysAgo + 0.5)) ? 0.7 : 1.12;
    return time - (Math.log(1 - this.#random()) * WEEK_MS) / (this.#size.jobs * daily * weekly);
  }

  /** Its user cancels a job that has not started after this long. */
  get givesUpAfterMs(): number {
    return DAY_MS * Math.max(1, stretchOf(this.#size));
  }

  nextJob(): Submission & { readonly account: Account } {
    let draw = this.#random() * ALL_WEIGHTS;
    const kind = JOB_KINDS.find(({ weight }) => (draw -= weight) < 0) ?? this.#oneOf(JOB_KINDS);
    const team = this.#oneOf(kind.teams);
    const name = `${this.#oneOf(kind.names)}-${++this.#made}`;
    const stretch = stretchOf(this.#size);
    const runMs = kind.hours * HOUR_MS * stretch * (0.25 + 0.75 * (this.#random() + this.#random()));
    const fails = this.#random() < SHARE_THAT_FAILS;
    const allowance = this.#random() < SHARE_THAT_OVERRUNS ? 0.7 : 1.2 + this.#random();
    const roundMs = Math.max(1, Math.round(15 * stretch)) * MINUTE_MS;
    const user = this.#oneOf(TEAMS[team]);
    const options = {
      name,
      queue: `root.${kind.queue}`,
      resources: sizeOf(this.#oneOf(kind.gpus)),
      [kind.topology === undefined ? 'array' : 'gang']: this.#oneOf(kind.tasks),
      gpuModels: kind.gpuModels,
      topology: kind.topology,
      priority: this.#random() < SHARE_THAT_IS_URGENT ? 5 : 0,
      timeLimitMs: Math.ceil((runMs * allowance) / roundMs) * roundMs,
    };
    const env = simulating(Math.ceil(fails ? runMs * this.#random() : runMs), fails ? 1 : 0);
    const launch = { command: ['python', kind.script, '--run', name], cwd: `/home/${user}`, env };
    return { account: accountOf(user, team), options, launches: [launch] };
  }

  #oneOf<Item>(items: readonly Item[]): Item {
    return items[Math.floor(this.#random() * items.length)] as Item;
  }

  /** Lehmer's generator. */
  #random(): number {
    this.#seed = (this.#seed * 48_271) % 2_147_483_647;
    return this.#seed / 2_147_483_647;
  }
}

/** No process runs under its numbers. */
export function accountOf(name: string, group: string): Account {
  return { name, identity: { uid: -1, gid: -1, groups: [] }, groupNames: [group] };
}

function sizeOf(gpus: number): Resources {
  return gpus === 0 ? { vcore: 8000, memory: 32 * GIB } : { vcore: 8000 * gpus, memory: 96 * GIB * gpus, [GPU]: gpus };
}
