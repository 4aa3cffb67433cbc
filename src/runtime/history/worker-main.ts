// A thread that holds one connection to the history, so that no query can hold up scheduling.
import { workerData } from 'node:worker_threads';
import { Connection } from '../../history/connection.js';
import type { InputOf, Operation } from '../../history/operations.js';

const connection = new Connection(workerData as string);

export async function perform({ name, input }: { name: Operation; input: unknown }): Promise<unknown> {
  try {
    return await connection.perform(name, input as InputOf<Operation>);
  } catch (error) {
    const { name, message, code } = error as NodeJS.ErrnoException;
    // eslint-disable-next-line preserve-caught-error -- an error's name and code reach the other thread only this way
    throw new Error(message, { cause: { name, code } });
  }
}
