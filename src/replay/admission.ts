// Submits the jobs of a replay, and refuses at once those that could never run, as a server does.
import type { Admission, ApplicationSpec, Engine } from '../engine/index.js';
import { count } from '../diagnostics/wording/index.js';
import { fullQueuePath, isQueueAsAsked } from '../runtime/queue-names.js';
import { partitionFor, type Cluster } from './cluster.js';
import { STAND_IN_TAG, type Opened } from './stand-in.js';
import type { Job, TaskRequest } from './workload.js';

/** A refusal lists every rule, and this one is not the user's. */
const STAND_IN_RULE = new RegExp(`; rule \\d+ \\(tag\\): there is no tag ${STAND_IN_TAG}`);

export class Admissions {
  readonly #engine: Engine;
  readonly #cluster: Cluster;
  readonly #opened: Opened | undefined;
  /** Whether such a task could ever run. Finding out reads every node. */
  readonly #verdicts = new Map<string, Admission>();
  #standInJobs = 0;
  #movedJobs = 0;

  constructor(engine: Engine, cluster: Cluster, opened: Opened | undefined) {
    this.#engine = engine;
    this.#cluster = cluster;
    this.#opened = opened;
  }

  get notes(): string[] {
    const { standIn = '', isAdded = false, wasClosed = false } = this.#opened ?? {};
    const home = isAdded ? `${standIn}, which was added for them` : `its only leaf, ${standIn}`;
    return [
      wasClosed && 'The configuration has no submitacl, so a server would refuse every job; here all may submit.',
      this.#standInJobs > 0 &&
        `The configuration has no queue for ${count(this.#standInJobs, 'job')}, which went to ${home}.`,
      this.#movedJobs > 0 &&
        `The placement rules put ${count(this.#movedJobs, 'job')} in another queue than was named.`,
    ].filter((note) => note !== false);
  }

  forgetVerdicts(): void {
    this.#verdicts.clear();
  }

  /** Where the job goes. It is in the engine afterwards only if `refusal` is undefined. */
  submit(job: Job): { readonly queue: string | undefined; readonly refusal: string | undefined } {
    const { spec, placed } = this.#place(job);
    if (!placed.ok) return { queue: undefined, refusal: placed.message.replace(STAND_IN_RULE, '') };
    if (spec.tags?.[STAND_IN_TAG] === placed.queue) this.#standInJobs++;
    else if (spec.queue && !isQueueAsAsked(placed.queue, spec.queue)) this.#movedJobs++;
    // While nodes are still to come, one of them may be large enough.
    const tasks = this.#cluster.nextChangeAt === Infinity ? job.tasks : [];
    for (const request of new Set(tasks.map(({ request }) => request))) {
      const verdict = this.#verdictOn(spec, placed.queue, request);
      if (!verdict.ok) return { queue: placed.queue, refusal: verdict.message };
    }
    const admission = this.#engine.submit(spec);
    return { queue: placed.queue, refusal: admission.ok ? undefined : admission.message };
  }

  /** For a job that the engine has let go of, as it does after 30 s with no task. */
  submitAgain(job: Job): Admission {
    return this.#engine.submit({ ...this.#place(job).spec, gang: undefined });
  }

  #place({ application }: Job): { spec: ApplicationSpec; placed: Admission } {
    const engine = this.#engine;
    const partition = partitionFor(engine, application.partition);
    const spec = partition === (application.partition ?? 'default') ? application : { ...application, partition };
    const placed = engine.preview(spec);
    if (placed.ok || this.#opened === undefined) return { spec, placed };
    const named = fullQueuePath(spec.queue ?? '');
    // A leaf that is there and closed to this user is the configuration's own answer.
    const isClosed = engine.queue(named, spec.partition)?.isLeaf && !engine.preview(withStandIn(spec, named)).ok;
    if (isClosed) return { spec, placed };
    const other = withStandIn(spec, this.#opened.standIn);
    return { spec: other, placed: engine.preview(other) };
  }

  #verdictOn(spec: ApplicationSpec, queue: string, request: TaskRequest): Admission {
    const { resources, gang, gpuModels, gpuMemoryBytes } = request;
    const needs = { gpuModels, gpuMemoryBytes };
    const key = JSON.stringify([
      queue,
      spec.user,
      spec.groups,
      spec.tags,
      resources,
      needs,
      gang?.size,
      gang?.topology,
    ]);
    const verdict = this.#verdicts.get(key) ?? this.#engine.preview(spec, resources, gang, needs);
    this.#verdicts.set(key, verdict);
    return verdict;
  }
}

function withStandIn(spec: ApplicationSpec, queue: string): ApplicationSpec {
  return { ...spec, queue: undefined, tags: { ...spec.tags, [STAND_IN_TAG]: queue } };
}
