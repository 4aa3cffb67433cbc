import { expect, test } from 'vitest';
import { Refusal } from '../../src/runtime/callers.js';
import { configurationOf } from '../diagnostics/site.js';
import { as, openApi } from './site.js';

test("a queue's limits name other users and groups only to a caller who sees every job", async () => {
  const privacy = {
    requireAccessToAll({ user }) {
      if (user !== 'admin') throw new Refusal('forbidden', 'blind');
    },
  };
  const limits = [
    { users: ['ann', 'bob'], maxapplications: 3 },
    { users: ['cyd'], groups: ['ops'], maxapplications: 2 },
    { users: ['*'], maxapplications: 1 },
  ];
  const { runtime, send } = await openApi({ privacy });
  runtime.use((engine) => engine.reload(configurationOf([{ name: 'ml', limits }])));
  async function namesSeenBy(user: string) {
    const { body } = await send('/api/v1/queues/root.ml', as(user));
    return JSON.parse(body).limits.map(({ users, groups }) => [...users, ...groups].join());
  }
  expect(await namesSeenBy('admin')).toEqual(['ann,bob', 'cyd,ops', '*']);
  expect(await namesSeenBy('ann')).toEqual(['ann', '*']);
});
