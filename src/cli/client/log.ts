import { StringDecoder } from 'node:string_decoder';
import type { TaskDetail } from '../../api/native/types.js';
import { toJson } from '../terminal/output.js';
import type { Client } from './client.js';
import type { Request } from './http.js';
import { hasEnded } from './watch.js';

export interface LogChoice {
  readonly job: string;
  readonly task: number;
  readonly attempt: number;
  readonly follow?: boolean;
  readonly json?: boolean;
  readonly tail?: number | undefined;
  readonly stream?: 'output' | 'error' | undefined;
}

export function readTask(client: Client, job: string, task: number): Promise<TaskDetail> {
  return client.json({ path: ['jobs', job, 'tasks', String(task)] });
}

/** Follows an attempt and all that come after it, until the task has ended for good. Undefined if nobody reads on. */
export async function followAttempts(client: Client, first: LogChoice): Promise<TaskDetail | undefined> {
  for (
    let { attempt, tail } = first;
    await printAttempt(client, { ...first, attempt, tail, follow: true });
    attempt++
  ) {
    tail = undefined;
    const task = await client.acrossRestarts(() => readTask(client, first.job, first.task));
    if (hasEnded(task.state) && task.attempts.length <= attempt) return task;
  }
  return undefined;
}

/** Follows every task of a gang, and all again each time that it runs again. False if nobody reads on. */
export async function followRounds(client: Client, job: string, size: number): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    for (let task = 0; task < size; task++) {
      if (!(await printAttempt(client, { job, task, attempt, follow: true }))) return false;
    }
    // Only once all have ended is it known whether any of them has ended for good.
    const first = await client.acrossRestarts(() => readTask(client, job, 0));
    if (hasEnded(first.state) && first.attempts.length <= attempt) return true;
  }
}

/** Copies one attempt's log to standard output, no faster than it is read. False if nobody reads on. */
export async function printAttempt(client: Client, choice: LogChoice): Promise<boolean> {
  const { job, task, attempt, follow, stream } = choice;
  const printer = new LogPrinter(choice);
  // An attempt's log only grows, so after a restart a count of bytes says exactly where to go on.
  let { offset, tail } = { offset: 0, ...choice };
  const onResponse: Request['onResponse'] = (headers) => {
    if (tail !== undefined) [offset, tail] = [Number(headers['allot-offset']), undefined];
  };
  async function copyRest(): Promise<boolean> {
    const query = { task, attempt, follow, offset, tail, stream };
    for await (const chunk of client.bytes({ path: ['jobs', job, 'log'], query, endless: true, onResponse })) {
      if (!(await printer.print(chunk))) return false;
      offset += chunk.length;
    }
    return printer.end();
  }
  return follow ? client.acrossRestarts(copyRest) : copyRest();
}

/** Prints one attempt's log. Each method resolves to false if nobody reads on. */
export class LogPrinter {
  readonly #choice: LogChoice;
  readonly #decoder = new StringDecoder();

  constructor(choice: LogChoice) {
    this.#choice = choice;
  }

  get attempt(): number {
    return this.#choice.attempt;
  }

  print(chunk: Buffer): Promise<boolean> {
    return write(this.#choice.json ? this.#jsonLine(this.#decoder.write(chunk)) : chunk);
  }

  end(): Promise<boolean> {
    return write(this.#jsonLine(this.#decoder.end()));
  }

  #jsonLine(text: string): string {
    const { job, task, attempt } = this.#choice;
    return text === '' ? '' : `${toJson({ job, task, attempt, text })}\n`;
  }
}

/** False if nobody reads on. */
export function write(output: string | Buffer): Promise<boolean> {
  return new Promise((resolve) => process.stdout.write(output, (error) => resolve(!error)));
}
