// A server on a simulated cluster. All that it writes is in a directory of its own, which goes when it does.
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Demo } from '../../backends/demo/index.js';
import type { DemoSize } from '../../backends/demo/site.js';
import { changeCredentialFiles } from '../../backends/local/credential-changes.js';
import { OWN_FILES, ownSocketOf } from '../../backends/local/credentials.js';
import { History } from '../../runtime/history/index.js';
import { observe } from '../../runtime/observe.js';
import { Failure } from '../failure.js';
import { formatAmounts } from '../terminal/format.js';
import type { Assembly, Backend, Configured } from './backend.js';

export interface DemoSettings extends DemoSize {
  readonly kind: 'demo';
}

export function configureDemo(size: DemoSettings, { loggers, parts, stopping, stop }: Assembly): Configured {
  const dataDir = mkdtempSync(join(tmpdir(), 'allot-demo-'));
  process.once('exit', () => rmSync(dataDir, { recursive: true, force: true, maxRetries: 3 }));
  mkdirSync(dirname(ownSocketOf(dataDir)));
  const demo = new Demo(size);
  const { runtime } = demo;
  observe(runtime, loggers);

  async function open(): Promise<Backend> {
    const history = new History(
      { location: join(dataDir, 'history.db'), spool: join(dataDir, 'spool') },
      runtime,
      loggers.get('history'),
    );
    parts.push(history, demo);
    await history.check();
    const { jobs, users } = await demo.live({ dataDir, history, logger: loggers.get('backend') }, stopping);
    if (stopping.aborted) throw new Failure('The demo was stopped before it was ready');
    const defaultsOf = () => Promise.resolve({ cwd: '/', env: {} });
    return {
      services: { backend: 'simulated', jobs, users, history, defaultsOf, stop: () => stop() },
      sockets: () => [ownSocketOf(dataDir)],
      start(url) {
        changeCredentialFiles(dataDir, OWN_FILES, { url, token: demo.token });
        const capacity = runtime.read((engine) => engine.partitions()).map((each) => formatAmounts(each.capacity));
        return Promise.resolve([
          ['Cluster', `simulated, with ${size.nodes} nodes and a week of history; no command is ever run`],
          ['Capacity', capacity.join('; ')],
          ['Data', `${dataDir}, which is removed when the demo stops`],
        ]);
      },
    };
  }
  return { runtime, dataDir, open };
}
