import type { LimitConfig, PartitionConfig, QueueConfig } from '../../../config/index.js';

export const WILDCARD = '*';
export type Holder = 'user' | 'group';

/** By the name of the user or group, and then by queue path. */
export type LimitIndex = ReadonlyMap<string, ReadonlyMap<string, LimitConfig>>;

const indexes = new WeakMap<PartitionConfig, Record<Holder, LimitIndex>>();

export function limitsIn(partition: PartitionConfig): Record<Holder, LimitIndex> {
  const known = indexes.get(partition);
  if (known !== undefined) return known;
  const index = {
    user: new Map<string, Map<string, LimitConfig>>(),
    group: new Map<string, Map<string, LimitConfig>>(),
  };
  const visit = ({ limits, children }: QueueConfig, path: string): void => {
    for (const limit of limits) {
      for (const holder of ['user', 'group'] as const) {
        for (const name of limit[`${holder}s`]) {
          index[holder].set(name, (index[holder].get(name) ?? new Map<string, LimitConfig>()).set(path, limit));
        }
      }
    }
    for (const child of children) visit(child, `${path}.${child.name}`);
  };
  visit(partition.root, 'root');
  indexes.set(partition, index);
  return index;
}
