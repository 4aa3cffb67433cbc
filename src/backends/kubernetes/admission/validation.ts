import { isDeepStrictEqual } from 'node:util';
import { TaskThread } from '../../../runtime/task-thread.js';
import { hasStatus, resourcePath, type Client } from '../client/index.js';
import { CONFIG_MAP_NAMES, type ConfigMapContent } from '../conventions/index.js';
import { ALLOWED, type AdmissionRequest, type Verdict } from './review.js';
import type * as Tasks from './validation-main.js';

const MOST_IN_LINE = 16;
const WORKER_FILE = 'backends/kubernetes/admission/validation-main.js';

const contentOf = ({ data, binaryData }: ConfigMapContent): ConfigMapContent => ({ data, binaryData });

/** Judges a write to either ConfigMap by what the two would then say together. */
export class ConfigMapValidator {
  readonly #client: Client;
  readonly #namespace: string;
  readonly #thread = new TaskThread<typeof Tasks>(WORKER_FILE);
  #inLine = 0;

  constructor(client: Client, namespace: string) {
    this.#client = client;
    this.#namespace = namespace;
  }

  async validate({ kind, namespace, name, object, oldObject }: AdmissionRequest): Promise<Verdict> {
    const isOurs = kind.kind === 'ConfigMap' && namespace === this.#namespace;
    if (!isOurs || !CONFIG_MAP_NAMES.some((each) => each === name)) return ALLOWED;
    // Labels and finalizers must stay open to change, even on one that is bad already.
    if (oldObject && isDeepStrictEqual(contentOf(object), contentOf(oldObject))) return ALLOWED;
    if (this.#inLine >= MOST_IN_LINE) {
      return { allowed: true, warnings: [`not checked: ${MOST_IN_LINE} configurations are being checked already`] };
    }
    this.#inLine++;
    try {
      const both = CONFIG_MAP_NAMES.map(async (each) => (each === name ? contentOf(object) : this.#read(each)));
      return await this.#thread.run('judge', await Promise.all(both));
    } finally {
      this.#inLine--;
    }
  }

  close(): void {
    this.#thread.close();
  }

  /** Afresh, since one `kubectl apply` often writes both. */
  async #read(name: string): Promise<ConfigMapContent | undefined> {
    try {
      const path = resourcePath('v1', 'configmaps', this.#namespace, name);
      return contentOf(await this.#client.request<ConfigMapContent>({ path }));
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }
}
