const callbacks = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Returns a function that stops listening. Thousands of requests share a signal, and each `addEventListener` reads all
 * the listeners before it, so a signal gets only one.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const all = callbacks.get(signal) ?? listenTo(signal);
  all.add(callback);
  return () => void all.delete(callback);
}

function listenTo(signal: AbortSignal): Set<() => void> {
  const all = new Set<() => void>();
  callbacks.set(signal, all);
  signal.addEventListener('abort', () => all.forEach((callback) => callback()), { once: true });
  return all;
}

/** Ends early, without an error, when the signal is aborted. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      forget?.();
      resolve();
    };
    const timer = setTimeout(end, ms);
    const forget = signal && onAbort(signal, end);
  });
}

/** Stops waiting, without an error, when the signal is aborted. The work goes on. */
export function unlessAborted(work: Promise<void>, signal: AbortSignal | undefined): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve, reject) => {
    const forget = signal && onAbort(signal, resolve);
    work.finally(forget).then(resolve, reject);
  });
}
