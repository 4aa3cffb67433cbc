// A runtime with its logs and metrics, as `serve` puts them together, on a clock that the test controls.
import { onTestFinished, vi } from 'vitest';
import { parseConfiguration } from '../../src/config/index.js';
import { Loggers } from '../../src/diagnostics/loggers.js';
import { readServiceSettings } from '../../src/diagnostics/settings.js';
import { Monitor } from '../../src/runtime/monitor.js';
import { observe } from '../../src/runtime/observe.js';
import { Runtime } from '../../src/runtime/runtime.js';

export function configurationOf(queues: object[]) {
  const placementrules = [{ name: 'provided', create: true }];
  const partitions = [{ name: 'default', placementrules, queues: [{ name: 'root', submitacl: '*', queues }] }];
  const result = parseConfiguration(JSON.stringify({ partitions }));
  if (!result.ok) throw new Error(JSON.stringify(result.findings));
  return result.configuration;
}

export function openSite(queues: object[], settings: Record<string, string> = {}) {
  vi.useFakeTimers();
  const lines = [];
  const loggers = new Loggers({ write: (line) => void lines.push(JSON.parse(line)) });
  const runtime = new Runtime(configurationOf(queues), { settings: readServiceSettings(settings) });
  observe(runtime, loggers);
  const monitor = new Monitor(runtime);
  runtime.start();
  onTestFinished(() => {
    monitor.close();
    runtime.stop();
    vi.useRealTimers();
  });

  function submit(id: string, queue: string, user: string, asks: number, resources: Record<string, number>) {
    runtime.use((engine) => {
      engine.submit({ id, queue, user });
      for (let key = 0; key < asks; key++) engine.ask({ application: id, key: String(key), resources });
    });
  }
  /** The log's lines since it was last asked. */
  const takeLines = () => lines.splice(0);
  return {
    runtime,
    monitor,
    loggers,
    submit,
    takeLines,
    pass: (milliseconds: number) => vi.advanceTimersByTime(milliseconds),
  };
}
