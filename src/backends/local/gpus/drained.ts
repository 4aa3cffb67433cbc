// The GPUs that the owner has drained. They are stored by UUID, so a drain follows its card to another slot.
import type { Db } from '../../../jobs/store/schema.js';
import type { Store } from '../../../jobs/store/store.js';

const NAME = 'drained-gpus';

export class DrainedGpus {
  readonly #store: Store;
  #ids: ReadonlySet<string>;

  private constructor(store: Store, ids: ReadonlySet<string>) {
    this.#store = store;
    this.#ids = ids;
  }

  static async load(store: Store): Promise<DrainedGpus> {
    return new DrainedGpus(store, await store.read(storedIds));
  }

  has(id: string): boolean {
    return this.#ids.has(id);
  }

  /** It reads within the transaction, so that two requests at once do not undo each other. */
  async set(ids: readonly string[], drained: boolean): Promise<void> {
    this.#ids = await this.#store.commit(async (db) => {
      const all = await storedIds(db);
      for (const id of ids) all[drained ? 'add' : 'delete'](id);
      const value = JSON.stringify([...all]);
      await db.replaceInto('settings').values({ name: NAME, value }).execute();
      return all;
    });
  }
}

async function storedIds(db: Db): Promise<Set<string>> {
  const row = await db.selectFrom('settings').select('value').where('name', '=', NAME).executeTakeFirst();
  return new Set(JSON.parse(row?.value ?? '[]') as string[]);
}
