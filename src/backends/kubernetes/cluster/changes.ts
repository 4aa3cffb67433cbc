// Gives each pod the changes that users have made to it or to its Job, whichever of the two watches tells first.
import type { JobChange } from '../../../jobs/model/changes.js';
import { CHANGES_ANNOTATION, NO_CHANGES, parseChanges, type TextMap } from '../conventions/index.js';
import { MultiMap } from '../filters/collections.js';
import type { Pod } from './model.js';

interface Parsed {
  readonly text: string;
  readonly namespace: string;
  readonly changes: readonly JobChange[];
}

export class Changes {
  /** By the UID of a Job or a pod, for those that have any. */
  readonly #parsed = new Map<string, Parsed>();
  readonly #podsByJob = new MultiMap<string, Pod>();
  readonly #podChanged: (pod: Pod) => void;

  constructor(podChanged: (pod: Pod) => void) {
    this.#podChanged = podChanged;
  }

  /** Returns whether the pod's changes differ from before. */
  setPod(pod: Pod, annotations: TextMap | undefined): boolean {
    const jobUid = pod.owner?.kind === 'Job' ? pod.owner.uid : undefined;
    const isNew = jobUid !== undefined && !this.#podsByJob.get(jobUid).has(pod);
    if (isNew) this.#podsByJob.add(jobUid, pod);
    const differs = this.#parse(pod.uid, pod.namespace, annotations);
    if (isNew || differs) this.#assign(pod);
    return differs;
  }

  removePod(pod: Pod): void {
    this.#parsed.delete(pod.uid);
    if (pod.owner?.kind === 'Job') this.#podsByJob.delete(pod.owner.uid, pod);
  }

  setJob(uid: string, namespace: string, annotations: TextMap | undefined): readonly JobChange[] {
    if (this.#parse(uid, namespace, annotations)) {
      // All of them first, because a new time limit is decided for all at once.
      const pods = [...this.#podsByJob.get(uid)];
      for (const pod of pods) this.#assign(pod);
      for (const pod of pods) this.#podChanged(pod);
    }
    return this.#parsed.get(uid)?.changes ?? NO_CHANGES;
  }

  /** Its pods keep what they have, or held ones could start before they too are deleted. */
  removeJob(uid: string): void {
    this.#parsed.delete(uid);
  }

  #parse(uid: string, namespace: string, annotations: TextMap | undefined): boolean {
    const text = annotations?.[CHANGES_ANNOTATION] ?? '';
    if (text === (this.#parsed.get(uid)?.text ?? '')) return false;
    if (text === '') this.#parsed.delete(uid);
    else this.#parsed.set(uid, { text, namespace, changes: parseChanges(text) });
    return true;
  }

  #assign(pod: Pod): void {
    const [own, job] = [this.#parsed.get(pod.uid), this.#parsed.get(pod.owner?.uid ?? '')];
    // A pod can name any UID as its owner's, and must not learn of another namespace's Job that way.
    const inherited = job?.namespace === pod.namespace ? job.changes : NO_CHANGES;
    pod.changes = own ? [...inherited, ...own.changes].sort((a, b) => a.at - b.at) : inherited;
  }
}
