// Runs one workload in this process, where it can be profiled, and prints its figures:
//   node build/bench/engine/measure.js tenants [SCALE]
//   node build/bench/engine/measure.js backlog-all [WAITING [ENDINGS]]
import { Recorder } from '../../src/diagnostics/recorder.js';
import { Engine } from '../../src/index.js';
import { tuneCompiler } from '../../src/runtime/v8-flags.js';
import { Backlog, backlogQueues, BACKLOGS, type BacklogName } from './backlog.js';
import { Cluster, configurationOf, type Observer } from './cluster.js';
import { WORKLOADS, type Workload } from './workloads.js';

export interface Measurement {
  readonly workload: string;
  readonly allocations: number;
  readonly seconds: number;
  readonly perSecond: number;
  readonly peakRssMiB: number;
}

export interface BacklogMeasurement {
  readonly workload: string;
  readonly waiting: number;
  readonly endings: number;
  /** Of jobs, in the timed part. */
  readonly starts: number;
  readonly preemptions: number;
  /** Processor time, of all the process's threads. */
  readonly msPerEnding: number;
  readonly peakRssMiB: number;
}

/** Records every event, as the server does. */
class Diagnostics implements Observer {
  readonly #engine: Engine;
  readonly #recorder = new Recorder();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  takeEvents(): void {
    this.#recorder.record(this.#engine.takeEvents());
  }
}

function runOnce(workload: Workload): { engine: Engine; allocations: number; seconds: number } {
  const engine = new Engine(workload.configuration);
  const cluster = new Cluster(engine, new Diagnostics(engine));
  workload.prepare(cluster, (now) => engine.advanceTo(now));
  const before = cluster.started.length;
  const startedAt = performance.now();
  workload.run(cluster);
  return { engine, seconds: (performance.now() - startedAt) / 1000, allocations: cluster.started.length - before };
}

const peakRss = (): number => Math.round(process.resourceUsage().maxRSS / 1024);

function measureRate(name: string, scale = 1): Measurement {
  const workload = WORKLOADS.get(name)?.(scale);
  if (workload === undefined) throw new Error(`there is no workload ${name}`);
  if (workload.needsWarmUp) runOnce(workload);
  const { engine, allocations, seconds } = runOnce(workload);
  const peakRssMiB = peakRss();

  const problems = engine.audit();
  if (allocations !== (workload.allocations ?? allocations))
    problems.push(`it should make ${workload.allocations ?? 0} allocations`);
  if (problems.length > 0) throw new Error(`${name} made ${allocations} allocations, but:\n${problems.join('\n')}`);
  const perSecond = Math.round(allocations / seconds);
  return { workload: name, allocations, seconds: Number(seconds.toFixed(4)), perSecond, peakRssMiB };
}

function measureBacklog(name: BacklogName, waiting = 1000, endings = 3000): BacklogMeasurement {
  const engine = new Engine(configurationOf(backlogQueues(name)));
  const backlog = new Backlog(name, engine, new Cluster(engine, new Diagnostics(engine)));
  backlog.fill(waiting);
  const startsBefore = backlog.starts;
  const before = process.cpuUsage();
  for (let ending = 0; ending < endings; ending++) backlog.endOne();
  const { user, system } = process.cpuUsage(before);
  const peakRssMiB = peakRss();

  const problems = [...engine.audit(), ...backlog.problems()];
  if (problems.length > 0) throw new Error(`${name} went wrong:\n${problems.join('\n')}`);
  const msPerEnding = Number(((user + system) / 1000 / endings).toFixed(3));
  const { starts, preemptions } = backlog;
  return { workload: name, waiting, endings, starts: starts - startsBefore, preemptions, msPerEnding, peakRssMiB };
}

tuneCompiler();
const [name = '', ...sizes] = process.argv.slice(2);
const [size, endings] = sizes.map(Number);
const backlog = BACKLOGS.find((each) => each === name);
console.log(JSON.stringify(backlog === undefined ? measureRate(name, size) : measureBacklog(backlog, size, endings)));
