// The tally of a shadow's comparisons, and its latest differences.
import { Counter } from 'prom-client';
import { jobIdOf, splitJobId } from '../../../history/model.js';
import type { Caller } from '../../../runtime/callers.js';
import type { Runtime } from '../../../runtime/runtime.js';
import {
  DIFFERENCE_KINDS,
  type Difference,
  type DifferenceKind,
  type ReadShadow,
  type ShadowReport,
} from '../../../runtime/shadow.js';
import type { Pod } from '../cluster/model.js';
import type { TaskView } from '../scheduling/ports.js';
import type { Finder } from '../service/finder.js';

export interface Finding {
  readonly kind: DifferenceKind;
  readonly message: string;
}

const MOST_DIFFERENCES = 1000;

const namespaceOf = ({ job }: Difference): string => splitJobId(job).namespace;

export class Findings {
  readonly #runtime: Runtime;
  readonly #counter: Counter<'outcome'>;
  readonly #totals = { agreed: 0, differed: 0 };
  /** Oldest first. */
  readonly #differences = new Map<string, Difference>();
  /** A pod is counted once, under the first difference that it shows. */
  readonly #counted = new WeakMap<Pod, Set<DifferenceKind>>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#counter = new Counter({
      name: 'allot_shadow_pods_total',
      help: 'Pods on which a shadow agreed with the other scheduler, or what it would have done instead.',
      labelNames: ['outcome'],
      registers: [runtime.registry],
    });
    for (const outcome of ['agreed', ...DIFFERENCE_KINDS]) this.#counter.inc({ outcome }, 0);
  }

  agree({ pod }: TaskView): void {
    if (!this.#counted.has(pod)) this.#count('agreed');
  }

  /** Said again of the same pod, it only brings the message up to date. */
  differ({ pod, application }: TaskView, { kind, message }: Finding): void {
    const kinds = this.#counted.get(pod) ?? new Set();
    const isNew = !kinds.has(kind);
    if (kinds.size === 0) this.#count(kind);
    this.#counted.set(pod, kinds.add(kind));

    const [job, lastAt] = [jobIdOf(pod.managed?.applicationId ?? '', pod.namespace), this.#runtime.now()];
    const key = `${kind} ${job}`;
    const earlier = this.#differences.get(key);
    const [pods, firstAt] = [Math.max(1, (earlier?.pods ?? 0) + Number(isNew)), earlier?.firstAt ?? lastAt];
    const queue = application?.queue ?? null;
    this.#differences.delete(key);
    this.#differences.set(key, { kind, job, pod: pod.name, queue, message, pods, firstAt, lastAt });
    const [oldest = ''] = this.#differences.keys();
    if (this.#differences.size > MOST_DIFFERENCES) this.#differences.delete(oldest);
  }

  of(job: string): Difference[] {
    return DIFFERENCE_KINDS.flatMap((kind) => this.#differences.get(`${kind} ${job}`) ?? []);
  }

  /** Call it when a namespace has gone, so that a later one with its name does not see these. */
  forget(namespace: string): void {
    for (const [key, difference] of this.#differences) {
      if (namespaceOf(difference) === namespace) this.#differences.delete(key);
    }
  }

  readerFor(finder: Finder): ReadShadow {
    return (caller) => this.#report(finder, caller);
  }

  async #report(finder: Finder, caller: Caller): Promise<ShadowReport> {
    const [all, totals] = [[...this.#differences.values()].reverse(), { ...this.#totals }];
    const visibility = await finder.visibility(caller, all.map(namespaceOf));
    const differences = all.filter((difference) => visibility.has(namespaceOf(difference)));
    return { since: this.#runtime.startedAt, ...totals, differences };
  }

  #count(outcome: DifferenceKind | 'agreed'): void {
    this.#totals[outcome === 'agreed' ? 'agreed' : 'differed']++;
    this.#counter.inc({ outcome });
  }
}
