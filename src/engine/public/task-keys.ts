// The keys of an array's tasks: a prefix, and then the task's index.

export function keysOf({ key, count }: { readonly key: string; readonly count: number }): string[] {
  const first = count > 1 ? parseTaskKey(key) : undefined;
  return first === undefined ? [key] : Array.from({ length: count }, (_, at) => `${first.prefix}${first.index + at}`);
}

/** Undefined for a key that no task of an array can have. */
export function parseTaskKey(key: string): { prefix: string; index: number } | undefined {
  let start = key.length;
  while (start > 0 && key.charAt(start - 1) >= '0' && key.charAt(start - 1) <= '9') start--;
  const index = Number(key.slice(start));
  return String(index) === key.slice(start) ? { prefix: key.slice(0, start), index } : undefined;
}
