// Which models of GPU a pod's choice of nodes confines it to.
import { modelOf, type GpuSettings } from '../../../config/gpu-settings.js';
import type { DeviceSpec } from '../../../engine/index.js';
import { MultiMap } from '../filters/collections.js';
import type { NodeChoice } from '../filters/node-rules.js';
import { labelOf, type Labels, type Requirement } from '../filters/selectors.js';

/** A label says which model a pod will get only while every node that has it has GPUs of just that model. */
export class ModelLabels {
  readonly settings: GpuSettings;
  /** By label, the nodes whose GPUs are called otherwise. */
  readonly #exceptions = new MultiMap<string, string>();

  constructor(settings: GpuSettings) {
    this.settings = settings;
  }

  /** Returns whether a label has become certain, or has ceased to be. */
  setNode(name: string, labels: Labels, gpus: readonly Pick<DeviceSpec, 'model'>[]): boolean {
    const changed = this.settings.modelLabels.filter((key) => {
      const [value, wasCertain] = [labelOf(labels, key), this.#isCertain(key)];
      const stated = value && modelOf(value, this.settings);
      this.#exceptions.count(key, name, value !== undefined && gpus.some(({ model }) => model !== stated) ? 1 : -1);
      return wasCertain !== this.#isCertain(key);
    });
    return changed.length > 0;
  }

  /** Undefined if it could get any. */
  modelsOf({ selector, affinity = [] }: NodeChoice): readonly string[] | undefined {
    const selected = this.#allowedBy(selector);
    if (selected !== undefined || affinity.length === 0) return selected;
    const ofTerms = affinity.map(({ matchExpressions = [] }) => this.#allowedBy(matchExpressions));
    return ofTerms.every((models) => models !== undefined) ? ofTerms.flat() : undefined;
  }

  #allowedBy(requirements: readonly Requirement[]): readonly string[] | undefined {
    const named = requirements.find(({ key, operator }) => operator === 'In' && this.#isCertain(key));
    const models = named?.values?.map((value) => modelOf(value, this.settings));
    return models?.every((model) => model !== undefined) ? models : undefined;
  }

  #isCertain(key: string): boolean {
    return this.settings.modelLabels.includes(key) && this.#exceptions.get(key).size === 0;
  }
}
