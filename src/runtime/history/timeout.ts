import { Refusal } from '../callers.js';

const TIMEOUT_MS = 5000;

/** For an answer that is of use without the history too, and so must not wait for a database that has gone silent. */
export function withTimeout<Result>(reading: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    const late = (): void => reject(new Refusal('unavailable', 'The history is slow to answer'));
    const timer = setTimeout(late, TIMEOUT_MS).unref();
    void reading.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
