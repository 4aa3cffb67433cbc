// Follows another scheduler. The engine is told what that one has done, so each comparison starts from the same cluster,
// and one difference does not bring others after it.
import { formatDuration } from '../../../resources/duration.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { forEachInSlices } from '../../../runtime/slices.js';
import { pause } from '../client/index.js';
import type { RawListener } from '../cluster/mirror.js';
import { isOver, type Pod } from '../cluster/model.js';
import { PREEMPTED } from '../conventions/index.js';
import type { Filters } from '../filters/index.js';
import type { Actions, Reporter, TaskView } from '../scheduling/ports.js';
import type { Subject } from '../jobs/views.js';
import { Findings, type Finding } from './findings.js';
import { objectionTo } from './judge.js';

export interface ShadowOptions {
  readonly runtime: Runtime;
  readonly filters: Filters;
  readonly taskOf: (uid: string) => TaskView | undefined;
  readonly closing: AbortSignal;
}

/** The other scheduler has this long to do what Allot would do at once. */
const GRACE_MS = 10_000;
const SWEEP_MS = 1000;
/** A sweep reads every waiting pod, so the pause after one is at least this many times what it took. */
const SWEEP_PAUSE = 20;
const LONGEST_MESSAGE = 1000;

/** It stands in for the writes and the reports, and so hears all that the scheduler would do. */
export class Shadow {
  readonly findings: Findings;
  readonly #options: ShadowOptions;
  /** The tasks that wait or are to be evicted, with the time since which Allot would have acted on each. */
  readonly #watched = new Map<TaskView, number | undefined>();
  readonly #failures = new WeakMap<Pod, string>();
  /** Those that Allot would delete for the sake of their gang, with the cause. */
  readonly #released = new WeakMap<Pod, string>();
  readonly #overdue = new WeakSet<Pod>();

  readonly actions: Actions = {
    bind: () => Promise.resolve({ kind: 'gone' }),
    setDeadline: (pod) => {
      const task = this.#options.taskOf(pod.uid);
      if (task !== undefined) this.#watched.set(task, undefined);
      this.#overdue.add(pod);
      return Promise.resolve(true);
    },
    annotate: () => Promise.resolve(),
    cancel: () => Promise.resolve(),
    freeClaim: () => Promise.resolve(),
    create: () => Promise.resolve(undefined),
    delete: (pod, disruption) => {
      const task = this.#options.taskOf(pod.uid);
      if (task !== undefined && disruption !== undefined) this.#watched.set(task, undefined);
      if (disruption !== undefined && disruption !== PREEMPTED) this.#released.set(pod, `deleted it. ${disruption}`);
      return Promise.resolve();
    },
    fail: (pod, reason, message) => {
      this.#failures.set(pod, `${reason}: ${message.slice(0, LONGEST_MESSAGE)}`);
      return Promise.resolve();
    },
  };

  readonly reporter: Reporter = {
    waiting: (task) => void this.#watched.set(task, undefined),
    stoppedWaiting: (task) => void this.#watched.delete(task),
    ended: (task) => this.#judgeEnd(task),
    bound: () => undefined,
    podEvent: () => undefined,
    nodeEvent: () => undefined,
  };

  /** For the mirror, in place of the filters, which forget what a pod demands once it is bound. */
  readonly rawListener: RawListener;

  constructor(options: ShadowOptions) {
    const { runtime, filters, taskOf } = options;
    this.#options = options;
    this.findings = new Findings(runtime);
    this.rawListener = {
      setPod: (raw) => {
        const [task, node] = [taskOf(raw.metadata?.uid ?? ''), raw.spec?.nodeName];
        // The mirror has given the pod its node by now, so that does not say whether it was waiting.
        const wasWaiting = task && this.#watched.has(task) && !task.isEvicted && !this.#overdue.has(task.pod);
        if (node && wasWaiting) this.#judgeBind(task, node);
        filters.setPod(raw);
      },
      removePod: (uid) => filters.removePod(uid),
      setNode: (raw) => filters.setNode(raw),
      removeNode: (name) => filters.removeNode(name),
      setNamespace: (raw) => filters.setNamespace(raw),
      removeNamespace: (name) => filters.removeNamespace(name),
    };
    void this.#sweepUntilClosed();
  }

  /** For the end of an explanation. */
  readonly notesOn = ({ job, only }: Subject): string[] => {
    const failure = (only ? [only] : [...job.pods]).map((pod) => this.#failures.get(pod)).find(Boolean);
    return [
      'this server is a shadow: it says what Allot would do, and another scheduler decides',
      ...(failure === undefined ? [] : [`Allot would fail it with reason ${failure}`]),
      ...this.findings
        .of(job.id)
        .filter(({ kind, pod }) => kind !== 'would-reject' && (only?.name ?? pod) === pod)
        .map(({ pod, message }) => `pod ${pod} differs: ${message}`),
    ];
  };

  #judgeBind(task: TaskView, node: string): void {
    const { runtime, filters } = this.#options;
    this.#watched.delete(task);
    // Allot has no verdict yet, which is no objection.
    if (task.deferral?.kind === 'admitting') return;
    const objection = runtime.use((engine) => objectionTo(engine, filters, task, node));
    const finding = this.#rejection(task, `it was bound to node ${node}`);
    if (finding !== undefined) this.findings.differ(task, finding);
    else if (objection === undefined) this.findings.agree(task);
    else {
      const message = `it was bound to node ${node}, and Allot would not have done that: ${objection}`;
      this.findings.differ(task, { kind: 'would-wait', message });
    }
  }

  #judgeEnd(task: TaskView): void {
    const { node, ending } = task.pod;
    this.#watched.delete(task);
    if (node !== undefined || !/^(ApplicationRejected|ResourceReservationTimeout)$/.test(ending?.reason ?? '')) return;
    if (this.#failures.has(task.pod)) this.findings.agree(task);
    // Two time-outs of the same length race, so only a rejection is held against the other scheduler.
    else if (ending?.reason === 'ApplicationRejected' && task.application?.queue !== undefined) {
      const message = `it was rejected (${ending.message ?? 'with no message'}), and Allot would accept it`;
      this.findings.differ(task, { kind: 'would-accept', message });
    }
  }

  #rejection({ pod }: TaskView, fate: string): Finding | undefined {
    const failure = this.#failures.get(pod);
    return failure === undefined
      ? undefined
      : { kind: 'would-reject', message: `${fate}, and Allot would fail it with reason ${failure}` };
  }

  async #sweepUntilClosed(): Promise<void> {
    const { runtime, closing } = this.#options;
    let hasChanged = true;
    runtime.onTurn(() => (hasChanged = true));
    for (let restMs = SWEEP_MS; !closing.aborted;) {
      await pause(restMs, closing);
      const began = performance.now();
      if (!runtime.isRunning) continue;
      const isStale = hasChanged;
      hasChanged = false;
      await forEachInSlices(this.#watched, ([task, dueSince]) => {
        if (isStale || dueSince !== undefined) this.#review(task, dueSince);
      });
      restMs = Math.max(SWEEP_MS, SWEEP_PAUSE * (performance.now() - began));
    }
  }

  #review(task: TaskView, dueSince: number | undefined): void {
    const now = this.#options.runtime.now();
    const since = this.#wouldAct(task) ? (dueSince ?? now) : undefined;
    this.#watched.set(task, since);
    if (since === undefined || now - since < GRACE_MS) return;
    const span = formatDuration(Math.round((now - since) / 1000) * 1000);
    const act = this.#overdue.has(task.pod)
      ? 'stopped it, as its time limit is up'
      : (this.#released.get(task.pod) ?? 'preempted it, as its queue is over its max');
    const finding: Finding =
      task.node !== undefined
        ? {
            kind: 'would-evict',
            message: `it still ran ${span} after Allot would have ${act}`,
          }
        : (this.#rejection(task, `it was left waiting for ${span}`) ?? {
            kind: 'would-start',
            message: `it was left waiting for ${span} in which Allot would have started it`,
          });
    this.findings.differ(task, finding);
  }

  #wouldAct({ pod, node, deferral, application }: TaskView): boolean {
    if (isOver(pod) || pod.isTerminating) return false;
    if (node !== undefined || this.#failures.has(pod)) return true;
    if (deferral !== undefined || application === undefined) return false;
    return this.#options.runtime.read((engine) => engine.inquire()(application.id, pod.uid))?.obstacles.length === 0;
  }
}
