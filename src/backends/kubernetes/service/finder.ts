// Finds what a caller means by an id, among what they may see.
import { ambiguityOf, splitJobId } from '../../../history/model.js';
import { Refusal, type Caller } from '../../../runtime/callers.js';
import type { Pod } from '../cluster/model.js';
import type { Catalogue } from '../jobs/catalogue.js';
import type { Reviews } from './reviews.js';
import { forbiddenIn, visibilityOf, type Visibility } from './visibility.js';
import type { Subject } from '../jobs/views.js';

export type PodNamed = (namespace: string, name: string) => Pod | undefined;

/** A job that was made a moment ago may not have come through the watch yet. */
const WATCH_LAG_MS = 1000;
const IN_NAMESPACE = /^([a-z\d](?:[-a-z\d]{0,61}[a-z\d])?)\/(.+)$/s;

export class Finder {
  readonly #catalogue: Catalogue;
  readonly #reviews: Reviews;
  readonly #podNamed: PodNamed;

  constructor(catalogue: Catalogue, reviews: Reviews, podNamed: PodNamed) {
    this.#catalogue = catalogue;
    this.#reviews = reviews;
    this.#podNamed = podNamed;
  }

  visibility(caller: Caller, namespaces = this.#catalogue.namespaces()): Promise<Visibility> {
    return visibilityOf(this.#reviews, caller, namespaces);
  }

  async require(caller: Caller, id: string): Promise<Subject> {
    const [, namespace, name = ''] = IN_NAMESPACE.exec(id) ?? [];
    let subject = await this.find(caller, id);
    if (subject === undefined && namespace !== undefined) {
      await this.#catalogue.changeOf(id, AbortSignal.timeout(WATCH_LAG_MS));
      subject = await this.find(caller, id);
    }
    if (subject !== undefined) return subject;
    if (namespace === undefined) {
      const message = `There is no application ${JSON.stringify(id)} that you may see; name a pod as NAMESPACE/POD`;
      throw new Refusal('not-found', message);
    }
    const isForeign = this.#podNamed(namespace, name) !== undefined;
    const cause = isForeign ? "is another scheduler's pod" : "is no pod or application of Allot's";
    throw new Refusal('not-found', `${JSON.stringify(id)} ${cause}; spec.schedulerName says whose a pod is`);
  }

  /** By `NAMESPACE/POD`, `NAMESPACE/APPLICATION` or an application's id alone. */
  async find(caller: Caller, id: string): Promise<Subject | undefined> {
    const [, namespace, name = ''] = IN_NAMESPACE.exec(id) ?? [];
    const namespaces = this.#catalogue.jobsOf(id).map((job) => job.namespace);
    const visibility = await this.visibility(caller, namespace === undefined ? namespaces : [namespace, ...namespaces]);
    const named = namespace !== undefined && visibility.has(namespace) ? this.#inNamespace(namespace, name) : undefined;
    if (named !== undefined) return named;
    const jobs = this.#catalogue.jobsOf(id).filter((each) => visibility.has(each.namespace));
    const ids = jobs.map((each) => each.id);
    if (ids.length > 1) throw new Refusal('invalid', ambiguityOf(id, ids));
    const [job] = jobs;
    if (job !== undefined) return { id: job.id, job };
    if (namespace !== undefined && !visibility.has(namespace)) throw forbiddenIn(caller, namespace);
    return undefined;
  }

  /** A pod that is named like its own application stands for all of it. */
  #inNamespace(namespace: string, name: string): Subject | undefined {
    const id = `${namespace}/${name}`;
    const job = this.#catalogue.job(id);
    const member = this.#catalogue.member(this.#podNamed(namespace, name)?.uid ?? '');
    if (member !== undefined && member.job.id !== id) return { id, job: member.job, only: member.pod };
    return job && { id, job };
  }

  /** For `renameJobs`: it keeps the ids of those among these jobs that the caller may see. */
  async namer(caller: Caller, ids: Iterable<string>): Promise<(id: string) => string | undefined> {
    const visibility = await this.visibility(
      caller,
      Array.from(ids, (id) => splitJobId(id).namespace),
    );
    return (id) => (visibility.has(splitJobId(id).namespace) ? id : undefined);
  }
}
