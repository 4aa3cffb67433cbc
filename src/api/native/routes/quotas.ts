import { isWithin } from '../../../diagnostics/records/filter.js';
import { Refusal, type Caller } from '../../../runtime/callers.js';
import { seesAll } from '../../../runtime/privacy.js';
import { fullQueuePath } from '../../../runtime/queue-names.js';
import type { Routes } from '../context.js';
import { sendPageExactly } from '../exact-json.js';
import { readerFor } from '../history/reader.js';
import { pageByKey, pageOf } from '../paging.js';
import { quota, quotasQuery } from '../schemas/cluster.js';
import { answers } from '../schemas/common.js';
import type { Quota } from '../types.js';

const schema = {
  summary: 'List what users and groups hold, against their limits',
  querystring: quotasQuery,
  response: answers(pageOf(quota)),
};

const keyOf = ({ partition, kind, name, queue }: Quota): string => `${partition}\t${kind}\t${name}\t${queue}`;

export const quotaRoutes: Routes = (app, services, done) => {
  /** The history knows them. While it is away, those with a limit are still worth an answer. */
  async function unlimited(caller: Caller, queue: string): Promise<Quota[]> {
    try {
      const { read, namespaces } = await readerFor(services, caller);
      const holdings = await read('listHoldings', { queue, namespaces });
      return holdings.map((holding) => ({ ...holding, queue, maxResources: {}, maxApplications: null }));
    } catch (error) {
      if (error instanceof Refusal) return [];
      throw error;
    }
  }

  app.get('/quotas', { schema }, async ({ caller, query }, reply) => {
    const top = fullQueuePath(query.queue ?? 'root');
    const [isOfAll, others] = await Promise.all([seesAll(services.privacy, caller), unlimited(caller, top)]);
    const limited = services.runtime
      .read((engine) => engine.usage())
      .filter(({ queue, kind, name }) => isWithin(queue, top) && (isOfAll || (kind === 'user' && name === caller.user)))
      .map((view) => ({ ...view, maxApplications: view.maxApplications > 0 ? view.maxApplications : null }));
    const all = new Map([...others, ...limited].map((each) => [keyOf(each), each]));
    const found = [...all.values()].filter((each) =>
      (['partition', 'kind', 'name'] as const).every((field) => (query[field] ?? each[field]) === each[field]),
    );
    await sendPageExactly(reply, quota, pageByKey(found, query, keyOf));
  });
  done();
};
