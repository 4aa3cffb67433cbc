// Queues as people name them. Case does not matter, and the leading `root.` may be left out.
import type { Configuration } from '../config/model.js';

export function fullQueuePath(text: string): string {
  const path = text.toLowerCase();
  return `${path}.`.startsWith('root.') ? path : `root.${path}`;
}

/** Whether a job that asked for this queue got it. A rule may put a short name below a parent of its own choice. */
export function isQueueAsAsked(path: string, asked: string): boolean {
  const name = asked.toLowerCase();
  return fullQueuePath(name) === name ? path === name : path.endsWith(`.${name}`);
}

/** A back end puts all its nodes and jobs in this one. */
export function servedPartition({ partitions }: Configuration): string | undefined {
  return (partitions.find(({ name }) => name === 'default') ?? partitions[0])?.name;
}
