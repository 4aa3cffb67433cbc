import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Samples } from '../../src/api/yunikorn/state/samples.js';
import { History } from '../../src/runtime/history/index.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { configurationOf } from '../yunikorn/site.js';
import { newSpool, onBothDatabases } from '../history/support/databases.js';
import { DAY, MINUTE } from '../history/support/records.js';

onBothDatabases((database) => {
  test("YuniKorn's samples go on where the last leader's stopped, and a standby adds none", async () => {
    const location = await database.newLocation();
    vi.useFakeTimers({ toFake: ['performance', 'setInterval', 'clearInterval'] });
    onTestFinished(() => void vi.useRealTimers());
    function openServer(containers: number) {
      const runtime = new Runtime(configurationOf(''), {});
      const history = new History({ location, spool: newSpool() }, runtime, pino({ level: 'silent' }));
      const samples = new Samples(
        runtime,
        runtime.read((engine) => engine),
      );
      samples.keepIn(history);
      runtime.use((engine) => {
        engine.addNode({ id: 'node', capacity: { vcore: 9 } });
        engine.submit({ id: 'job', user: 'alice', tags: { namespace: 'data' } });
        for (let key = 0; key < containers; key++)
          engine.ask({ application: 'job', key: `${key}`, resources: { vcore: 1 } });
        engine.schedule();
      });
      const stop = () => [samples, { close: () => runtime.stop() }].forEach((part) => part.close());
      onTestFinished(() => (stop(), history.close()));
      const totals = async () => (await samples.containers()).map(({ totalContainers }) => totalContainers);
      const stored = async () => (await history.write('listSamples', { since: 0 })).map(({ containers }) => containers);
      return { runtime, stop, totals, stored };
    }
    const [leader, standby] = [openServer(1), openServer(2)];
    leader.runtime.start();
    vi.advanceTimersByTime(MINUTE);
    await expect.poll(leader.stored, { timeout: 30_000 }).toEqual([1]);
    leader.stop();

    standby.runtime.start();
    vi.advanceTimersByTime(MINUTE);
    await expect.poll(standby.stored, { timeout: 30_000 }).toEqual([1, 2]);
    await expect.poll(standby.totals, { timeout: 30_000 }).toEqual(['1', '2']);

    vi.advanceTimersByTime(DAY);
    expect(await standby.totals()).toEqual(Array(1440).fill('2'));
  });
});
