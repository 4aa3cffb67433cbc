// What the made-up teams submit, and when. It is seeded, so that every demo tells the same story.
import type { Resources } from '../../resources/quantity.js';
import type { JobPlan } from './job.js';
import { GIB, GPU, stretchOf, type DemoSize } from './site.js';

export const WEEK_MS = 7 * 86_400_000;
const [MINUTE_MS, HOUR_MS, DAY_MS] = [60_000, 3_600_000, 86_400_000];

const TEAMS = {
  language: ['alice', 'bob', 'carol', 'dave'],
  vision: ['erin', 'frank', 'grace', 'heidi', 'ivan', 'judy'],
  platform: ['scoring-bot', 'pipeline-bot'],
  analytics: ['niaj', 'olivia', 'peggy'],
} as const;

interface Habit {
  readonly queue: string;
  readonly teams: readonly (keyof typeof TEAMS)[];
  /** Of how often it is submitted. */
  readonly weight: number;
  readonly names: readonly string[];
  readonly script: string;
  readonly tasks: readonly number[];
  /** Of each task. */
  readonly gpus: readonly number[];
  readonly hours: number;
  readonly topology?: string;
}

// prettier-ignore
const HABITS: readonly Habit[] = [
  { queue: 'research.language', teams: ['language'], weight: 90, tasks: [2, 2, 4, 4, 8], gpus: [8], hours: 4.5,
    script: 'pretrain.py', names: ['pretrain-7b', 'pretrain-13b', 'pretrain-moe', 'long-context'], topology: 'rack' },
  { queue: 'research.language', teams: ['language'], weight: 700, tasks: [1], gpus: [2, 4, 4, 8], hours: 1.1,
    script: 'finetune.py', names: ['finetune-chat', 'finetune-code', 'distil', 'evaluate'] },
  { queue: 'research.vision', teams: ['vision'], weight: 2600, tasks: [1], gpus: [1, 1, 2, 4], hours: 1.4,
    script: 'train.py', names: ['segmentation', 'detector', 'diffusion', 'depth', 'ocr'] },
  { queue: 'production.inference', teams: ['platform'], weight: 1100, tasks: [4, 6, 10], gpus: [1], hours: 0.6,
    script: 'score.py', names: ['embed-catalogue', 'rank-refresh', 'transcribe'] },
  { queue: 'production.etl', teams: ['analytics', 'platform'], weight: 3800, tasks: [1, 2, 4, 8], gpus: [0], hours: 0.6,
    script: 'spark_job.py', names: ['sessions-hourly', 'dedupe-corpus', 'feature-store', 'billing-rollup'] },
  { queue: 'interactive', teams: ['language', 'vision', 'analytics'], weight: 1400, tasks: [1], gpus: [1], hours: 1.8,
    script: 'notebook.py', names: ['notebook', 'debug-session'] },
  { queue: 'scavenger', teams: ['vision', 'language'], weight: 310, tasks: [8, 16, 24], gpus: [1], hours: 0.9,
    script: 'sweep.py', names: ['sweep-learning-rate', 'sweep-augmentation', 'ablation'] },
];

const ALL_WEIGHTS = HABITS.reduce((sum, { weight }) => sum + weight, 0);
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

  nextJob(): JobPlan {
    let draw = this.#random() * ALL_WEIGHTS;
    const habit = HABITS.find(({ weight }) => (draw -= weight) < 0) ?? this.#oneOf(HABITS);
    const team = this.#oneOf(habit.teams);
    const name = `${this.#oneOf(habit.names)}-${++this.#made}`;
    const stretch = stretchOf(this.#size);
    const runMs = habit.hours * HOUR_MS * stretch * (0.25 + 0.75 * (this.#random() + this.#random()));
    const fails = this.#random() < SHARE_THAT_FAILS;
    const allowance = this.#random() < SHARE_THAT_OVERRUNS ? 0.7 : 1.2 + this.#random();
    const roundMs = Math.max(1, Math.round(15 * stretch)) * MINUTE_MS;
    return {
      name,
      user: this.#oneOf(TEAMS[team]),
      groups: [team],
      queue: `root.${habit.queue}`,
      command: ['python', habit.script, '--run', name],
      resources: sizeOf(this.#oneOf(habit.gpus)),
      tasks: this.#oneOf(habit.tasks),
      isGang: habit.topology !== undefined,
      topology: habit.topology,
      priority: this.#random() < SHARE_THAT_IS_URGENT ? 5 : 0,
      timeLimitMs: Math.ceil((runMs * allowance) / roundMs) * roundMs,
      requeue: true,
      runMs: Math.ceil(fails ? runMs * this.#random() : runMs),
      exitCode: fails ? 1 : 0,
      timeoutMs: DAY_MS * Math.max(1, stretch),
    };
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

const SIZES = Array.from({ length: 9 }, (_, gpus): Resources =>
  gpus === 0 ? { vcore: 8000, memory: 32 * GIB } : { vcore: 8000 * gpus, memory: 96 * GIB * gpus, [GPU]: gpus },
);

const sizeOf = (gpus: number): Resources => SIZES[gpus] ?? {};
