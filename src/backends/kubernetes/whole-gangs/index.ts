// Which whole gang each pod belongs to. As in the engine, a gang is a name within an application.
import { quote } from '../../../config/findings.js';
import type { Pod } from '../cluster/model.js';
import type { Membership } from '../conventions/index.js';
import type { Context } from '../scheduling/context.js';
import type { Deferral } from '../scheduling/ports.js';
import type { Task } from '../scheduling/task.js';
import { WholeGang } from './gang.js';
import { misdeclared, settingsOfPod, settingsOfPodGroup, type GangSettings } from './settings.js';

export class WholeGangs {
  readonly #context: Context;
  readonly #gangs = new Map<string, WholeGang>();
  /** By a PodGroup's key: the gangs that have named it, with their applications. The first has it. */
  readonly #byPodGroup = new Map<string, Map<WholeGang, string>>();
  readonly #podGroupOf = new WeakMap<WholeGang, string>();
  readonly #keyOf = new WeakMap<WholeGang, string>();
  /** Those that are still in the cluster, so that a later leader counts the same. */
  readonly #succeeded = new Map<string, Set<Pod>>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Call it whenever a task that has an application is looked at. */
  see(task: Task): void {
    const { pod } = task;
    const stated = pod.managed?.gang;
    // A running pod's PodGroup may be read late, and turn out to be no gang.
    if (stated === undefined) this.leave(task);
    if (stated === undefined || task.application === undefined) return;
    task.wholeGang ??= this.#gangs.get(keyOf(pod)) ?? this.#form(pod, stated);
    task.wholeGang.see(task);
  }

  leave(task: Task): void {
    const gang = task.wholeGang;
    if (gang === undefined) return;
    task.wholeGang = undefined;
    gang.lose(task);
    if (!gang.isEmpty) return;
    this.#gangs.delete(this.#keyOf.get(gang) ?? '');
    this.#giveUpPodGroup(gang);
  }

  #giveUpPodGroup(gang: WholeGang): void {
    const podGroup = this.#podGroupOf.get(gang);
    this.#podGroupOf.delete(gang);
    const claimants = this.#byPodGroup.get(podGroup ?? '');
    if (podGroup === undefined || claimants === undefined) return;
    claimants.delete(gang);
    if (claimants.size === 0) this.#byPodGroup.delete(podGroup);
    this.podGroupChanged(podGroup);
  }

  /** Call it with each version of every pod. One that was told to go has not succeeded, whatever its exit code. */
  countSuccess(pod: Pod): void {
    if (pod.managed?.gang === undefined || pod.phase !== 'Succeeded') return;
    const key = keyOf(pod);
    const pods = this.#succeeded.get(key) ?? new Set();
    const counts = !pod.isDeleted && !pod.isTerminating;
    if (counts === pods.has(pod)) return;
    if (counts) this.#succeeded.set(key, pods.add(pod));
    else if (pods.delete(pod) && pods.size === 0) this.#succeeded.delete(key);
    const gang = this.#gangs.get(key);
    gang?.successes.count(pod, counts ? 1 : -1);
    gang?.review();
  }

  podGroupChanged(key: string | undefined): void {
    const all = key === undefined ? this.#byPodGroup.values() : [this.#byPodGroup.get(key)];
    for (const claimants of all) for (const gang of claimants?.keys() ?? []) gang.review();
  }

  /** Call it once all pods are restored, before the engine decides anything. */
  resume(): void {
    for (const gang of this.#gangs.values()) gang.resume();
  }

  #form(first: Pod, { name }: Membership): WholeGang {
    const key = keyOf(first);
    const gang: WholeGang = new WholeGang(name, first, this.#context, (pod, stated) =>
      this.#settingsOf(gang, pod, stated),
    );
    for (const pod of this.#succeeded.get(key) ?? []) gang.successes.count(pod, 1);
    this.#gangs.set(key, gang);
    this.#keyOf.set(gang, key);
    return gang;
  }

  #settingsOf(gang: WholeGang, oldest: Pod, stated: Membership): GangSettings | Deferral {
    const key = oldest.managed?.podGroup;
    if (key !== this.#podGroupOf.get(gang)) this.#giveUpPodGroup(gang);
    if (key === undefined) return settingsOfPod(oldest, stated);
    const application = oldest.managed?.applicationId ?? '';
    const claimants = (this.#byPodGroup.get(key) ?? new Map<WholeGang, string>()).set(gang, application);
    this.#podGroupOf.set(gang, key);
    this.#byPodGroup.set(key, claimants);
    const [first = application] = claimants.values();
    if (first === application) return settingsOfPodGroup(stated, this.#context.cluster.podGroup(key));
    return misdeclared(
      `It is in application ${quote(application)}, and other pods of PodGroup ${stated.name} are in ${quote(first)}. ` +
        'Give them all the same application id, or none',
    );
  }
}

/** Neither a namespace nor a gang's name has a slash. */
function keyOf({ namespace, managed }: Pod): string {
  return `${namespace}/${managed?.gang?.name ?? ''}/${managed?.applicationId ?? ''}`;
}
