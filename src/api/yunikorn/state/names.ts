// On Kubernetes the engine knows an application as `NAMESPACE/APPLICATION`. YuniKorn's clients know it by the plain id
// that its pods state, so that is shown unless another live application has it too.
import type { ApplicationFacts, AskRef } from '../../../engine/index.js';
import { splitJobId } from '../../../history/model.js';

export class ApplicationNames {
  readonly #areNamespaced: boolean;
  /** The engine's ids of the live applications, by their plain id. */
  readonly #byPlainId = new Map<string, Set<string>>();
  /** An application keeps its name in events while it lives, so that a client can pair its end with its beginning. */
  readonly #inEvents = new Map<string, string>();

  constructor(areNamespaced: boolean) {
    this.#areNamespaced = areNamespaced;
  }

  add(id: string): void {
    if (!this.#areNamespaced) return;
    const { application } = splitJobId(id);
    this.#byPlainId.set(application, (this.#byPlainId.get(application) ?? new Set<string>()).add(id));
    this.#inEvents.set(id, this.of(id));
  }

  remove(id: string): void {
    if (!this.#inEvents.delete(id)) return;
    const { application } = splitJobId(id);
    const ids = this.#byPlainId.get(application);
    if (ids?.delete(id) === true && ids.size === 0) this.#byPlainId.delete(application);
  }

  of(id: string): string {
    if (!this.#areNamespaced) return id;
    const { application } = splitJobId(id);
    const ids = this.#byPlainId.get(application);
    const hasNamesake = ids !== undefined && ids.size > Number(ids.has(id));
    // An id from an annotation may have a slash, and so look like the full name of another application.
    return hasNamesake || this.#inEvents.has(application) ? id : application;
  }

  /** The engine's ids of the live applications that a client may mean by this name. */
  meantBy(name: string): string[] {
    return this.#inEvents.has(name) ? [name] : [...(this.#byPlainId.get(name) ?? [name])];
  }

  /** The same event, with the names that its records give to applications. */
  readonly inEvent = (event: object): object => {
    const { application, by } = event as { application?: ApplicationFacts; by?: AskRef };
    if (!this.#areNamespaced || application === undefined) return event;
    const nameOf = (id: string): string => this.#inEvents.get(id) ?? this.of(id);
    const renamed = { ...event, application: { ...application, id: nameOf(application.id) } };
    return by === undefined ? renamed : { ...renamed, by: { ...by, application: nameOf(by.application) } };
  };
}
