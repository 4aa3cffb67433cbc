// A store that is opened when it is first needed, and again after it has failed.
import { HistoryError } from './model.js';
import { OPERATIONS, type Operation, type Perform } from './operations.js';
import { isUnstorable } from './recording/spooled.js';
import { openStore, type Store } from './store/open.js';

/** It takes one operation at a time. */
export class Connection {
  readonly #location: string;
  #store: Store | undefined;

  constructor(location: string) {
    this.#location = location;
  }

  readonly perform: Perform = (name, input) => this.performAt(undefined, name, input);

  async performAt(now: number | undefined, name: Operation, input: unknown): Promise<never> {
    const operation = OPERATIONS[name] as (store: Store, input: unknown) => Promise<never>;
    try {
      return await operation({ ...(this.#store ??= await openStore(this.#location)), now }, input);
    } catch (error) {
      if (error instanceof HistoryError) throw error;
      const { code = '', message } = error as NodeJS.ErrnoException;
      if (isUnstorable(error)) throw new HistoryError('unstorable', message);
      // A connection that timed out may still be in its transaction. An open file is as good as it ever was.
      if (this.#store?.engine === 'postgres') await this.close();
      // With several addresses to try, Node's error has a code and no message.
      throw Object.assign(new Error(message || code, { cause: error }), { code });
    }
  }

  async close(): Promise<void> {
    const store = this.#store;
    this.#store = undefined;
    await store?.db.destroy();
  }
}
