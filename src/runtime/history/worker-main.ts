// A thread that holds one connection to the history, so that no query can hold up scheduling.
import { workerData } from 'node:worker_threads';
import { Connection } from '../../history/connection.js';
import type { Operation } from '../../history/operations.js';

const connection = new Connection(workerData as string);

export async function perform({
  name,
  input,
  now,
}: {
  name: Operation;
  input: unknown;
  now: number;
}): Promise<unknown> {
  try {
    return await connection.performAt(now, name, input);
  } catch (error) {
    const { name, message, code } = error as NodeJS.ErrnoException;
    // eslint-disable-next-line preserve-caught-error -- an error's name and code reach the other thread only this way
    throw new Error(message, { cause: { name, code } });
  }
}
