// Keeps a real server busy, and watches whether it holds on to memory or file descriptors.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Verdict } from '../measures.js';
import { writeQueues } from './activities.js';
import { Load } from './load.js';
import { supervisorsOf, residentMiBOf } from './processes.js';
import { withSite, type Site } from './site.js';
import { judgeLevel } from './trend.js';

export interface ChurnOptions {
  readonly minutes: number;
  /** Activities a second. */
  readonly rate: number;
  /** Jobs that run beforehand, to bring each bounded store to its bound. */
  readonly fill: number;
}

const SAMPLES = 60;
const FILL_STEPS = 12;
const FILLERS = 64;
/** One activity for so many jobs of the filling. */
const WARM_UP_SHARE = 8;

/** How far each may rise. Resident memory moves in steps of megabytes, as the allocators see fit. */
const MEASURES = {
  'live heap, MiB': 2,
  'resident, MiB': 24,
  descriptors: 2,
  "supervisor's resident, MiB": 8,
  // It opens pipes in batches, ahead of their use.
  "supervisor's descriptors": 64,
};
type Sample = Record<keyof typeof MEASURES, number>;

async function sample(site: Site, label: string): Promise<Sample> {
  await site.hangUp();
  const { heapBytes } = await site.inside();
  const [supervisor = NaN] = supervisorsOf(site.dataDir);
  const taken = {
    'live heap, MiB': heapBytes / 2 ** 20,
    'resident, MiB': residentMiBOf(site.pid),
    descriptors: readdirSync(`/proc/${site.pid}/fd`).length,
    "supervisor's resident, MiB": residentMiBOf(supervisor),
    "supervisor's descriptors": readdirSync(`/proc/${supervisor}/fd`).length,
  };
  console.log(
    label.padEnd(28),
    Object.values(taken)
      .map((value) => value.toFixed(1).padStart(10))
      .join(''),
  );
  return taken;
}

/** The largest stores hold the last 100,000 applications. Their hash tables double for the last time at the 131,072nd. */
async function fill(site: Site, jobs: number): Promise<void> {
  let done = 0;
  for (let step = 1; step <= FILL_STEPS; step++) {
    const fillers = Array.from({ length: FILLERS }, async () => {
      while (done < (jobs * step) / FILL_STEPS) {
        done++;
        await site.wait(await site.submit('', { command: ['/bin/true'] }));
      }
    });
    await Promise.all(fillers);
    await sample(site, `filling, ${done} jobs`);
  }
}

export function churn({ minutes, rate, fill: fillJobs }: ChurnOptions): Promise<Verdict[]> {
  return withSite(async (site) => {
    mkdirSync(site.dataDir, { mode: 0o700 });
    writeFileSync(join(site.dataDir, 'settings.yaml'), 'allot.api.requestsPerSecond: 1000000\n');
    await site.start({ flags: ['--config', writeQueues(site, 0)] });
    console.log(`Columns: ${Object.keys(MEASURES).join('; ')}`);
    if (fillJobs > 0) await fill(site, fillJobs);

    const load = new Load(site);
    // The rings of events hold other kinds after this than after the filling, and those are larger.
    while (load.turns < fillJobs / WARM_UP_SHARE) await load.run(performance.now() + 5000, Infinity);
    const [jobsBefore, turnsBefore] = [Number(await site.submit('true')), load.turns];

    const samples: Sample[] = [];
    const began = performance.now();
    while (samples.length < SAMPLES) {
      await load.run(began + ((samples.length + 1) * minutes * 60_000) / SAMPLES, rate);
      const label = `${((performance.now() - began) / 60_000).toFixed(1)} min, ${load.turns - turnsBefore} activities`;
      samples.push(await sample(site, label));
    }

    const { failures, turns } = load;
    const jobs = Number(await site.submit('true')) - 1 - jobsBefore;
    const health = JSON.parse((await site.send('/ws/v1/scheduler/healthcheck')).body) as { Healthy: boolean };
    const errors = site.log.split('\n').filter((line) => /"level":"?(error|fatal|[56]0)/.test(line));
    return [
      ...Object.entries(MEASURES).map(([name, allowed]) =>
        judgeLevel(
          name,
          samples.map((each) => each[name as keyof Sample]),
          allowed,
        ),
      ),
      [
        `failures in ${turns - turnsBefore} activities, ${jobs} jobs`,
        failures[0] ?? 'none',
        'none',
        failures.length === 0,
      ],
      ["errors in the server's log", errors[0] ?? 'none', 'none', errors.length === 0],
      ["the engine's recount", health.Healthy ? 'agrees' : 'differs', 'agrees', health.Healthy],
    ];
  });
}
