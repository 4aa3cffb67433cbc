import { expect, test } from 'vitest';
import { Counters } from '../../src/diagnostics/metrics/counters.js';
import { Engine, parseConfiguration } from '../../src/index.js';

test('outcomes outlive the last 1,000 queues to go, and those of a queue that came back stay', () => {
  const parsed = parseConfiguration('');
  const engine = new Engine(parsed.ok ? parsed.configuration : expect.unreachable(), { now: 0 });
  const counters = new Counters();
  let now = 0;
  const runIn = (namespace: string) => {
    engine.submit({ id: namespace, user: 'alice', tags: { namespace } });
    engine.ask({ application: namespace, key: 'task', resources: { vcore: 1 } });
    engine.schedule();
    engine.release(namespace, 'task');
    engine.advanceTo((now += 60_000));
    for (const event of engine.takeEvents()) counters.count(event);
  };
  engine.addNode({ id: 'a', capacity: { vcore: 1 } });
  runIn('back');
  engine.submit({ id: 'stays', user: 'alice', tags: { namespace: 'back' } });
  engine.ask({ application: 'stays', key: 'task', resources: { vcore: 2 } });
  for (let index = 0; index < 1002; index++) runIn(`n${index}`);

  const kept = [...counters.outcomes.get('default')!.keys()];
  expect([kept.length, ...kept.slice(0, 2)]).toEqual([1001, 'root.back', 'root.n2']);
});
