// Child templates: what dynamic leaves are made from.
import { readAmounts, readMax, toAmounts, toCount, toRecord, type ResourceTypes } from './amounts.js';
import type { QueueTraits } from './model.js';
import { PropertySet, QUOTA_DELAY, warnOfRootOnly } from './properties.js';
import type { Field } from './yaml/field.js';

export interface Template extends Pick<QueueTraits, 'max' | 'guaranteed' | 'maxApplications'> {
  readonly own: PropertySet;
}

export const NO_TEMPLATE: Template = {
  max: toRecord([]),
  guaranteed: toRecord([]),
  maxApplications: 0,
  own: PropertySet.EMPTY,
};

/** Undefined when the template is absent, sets nothing or is on a leaf, so that an ancestor's applies. */
export function readTemplate(
  field: Field,
  queue: { readonly isParent: boolean; readonly properties: PropertySet },
  types: ResourceTypes,
): Template | undefined {
  if (!field.isSet) return undefined;
  const fields = field.record(['maxapplications', 'properties', 'resources']);
  const resources = fields.resources.record(['max', 'guaranteed']);
  const [maxEntries, guaranteedEntries] = [resources.max.entries(), resources.guaranteed.entries()];
  const maxApplications = toCount(fields.maxapplications.unsigned() ?? 0n);
  const own = PropertySet.EMPTY.read(fields.properties, queue.properties.forDynamicQueues);
  const propertyEntries = fields.properties.entries();
  const values = [maxEntries, guaranteedEntries, propertyEntries].flatMap((entries) =>
    [...entries.values()].map((value) => value.text() ?? ''),
  );
  if (maxApplications === 0 && values.every((value) => value === '')) return undefined;
  if (!queue.isParent) {
    field.warn('a child template on a leaf is ignored; add "parent: true" to have queues created here', 'key');
    return undefined;
  }
  propertyEntries.get(QUOTA_DELAY)?.warn(`${QUOTA_DELAY} is ignored on dynamic queues`, 'key');
  warnOfRootOnly(fields.properties);
  const max = readMax(resources.max, maxEntries, types);
  return { max: toAmounts(max), guaranteed: toAmounts(readAmounts(guaranteedEntries, types)), maxApplications, own };
}

export function traitsOfDynamicLeaf(
  { max, guaranteed, maxApplications, own }: Template,
  ofQueue: PropertySet,
): QueueTraits {
  const { properties, settings } = ofQueue.forDynamicQueues.under(own);
  return { max, guaranteed, maxApplications, properties, settings };
}
