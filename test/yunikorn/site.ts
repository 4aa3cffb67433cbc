// A real engine behind a real listening server, with the test as its back end and, if it wishes, its clock.
import { once } from 'node:events';
import { maxHeaderSize, request, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fastify from 'fastify';
import { onTestFinished, vi } from 'vitest';
import { yunikornApi } from '../../src/api/yunikorn/index.js';
import { parseConfiguration } from '../../src/config/index.js';
import { readServiceSettings } from '../../src/diagnostics/settings.js';
import type { ApplicationSpec, AskSpec, Constraints, Engine, NodeSpec, Outcome } from '../../src/engine/index.js';
import { Monitor } from '../../src/runtime/monitor.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { Slice } from '../../src/runtime/slices.js';

export { queuesYaml } from '../cli/harness.js';

export const GiB = 2 ** 30;

export interface SiteOptions {
  config?: string;
  settings?: Record<string, string>;
  constraints?: Constraints;
}

export interface Sending {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
}

export function configurationOf(yaml: string) {
  const result = parseConfiguration(yaml);
  if (!result.ok) throw new Error(result.findings.map(({ message }) => message).join('\n'));
  return result.configuration;
}

/** Sockets and the runtime's turns stay real; only the time is the test's. */
export function takeOverClock() {
  vi.useFakeTimers({ toFake: ['performance', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] });
}

export class Site {
  readonly runtime: Runtime;
  readonly #stop = new AbortController();
  readonly #app = fastify({ forceCloseConnections: true, routerOptions: { maxParamLength: maxHeaderSize } });

  private constructor({ config = '', settings, constraints }: SiteOptions) {
    const runtime = new Runtime(configurationOf(config), { settings: readServiceSettings(settings), constraints });
    this.runtime = runtime;
    const monitor = new Monitor(runtime);
    this.#stop.signal.addEventListener('abort', () => monitor.close());
    this.#app.register(
      yunikornApi({ runtime, monitor, version: '1.0.0', clusterId: 'rm-1', signal: this.#stop.signal }),
    );
    runtime.onDecisions((decisions) => {
      for (const { kind, application, key } of decisions) {
        if (kind === 'evict') runtime.use((engine) => engine.confirmRelease(application, key));
      }
    });
  }

  static async open(options: SiteOptions = {}) {
    const site = new Site(options);
    await site.#app.listen({ host: '127.0.0.1', port: 0 });
    site.runtime.start();
    await site.settle();
    return site;
  }

  get port() {
    return (this.#app.server.address() as AddressInfo).port;
  }

  async close() {
    this.#stop.abort();
    this.runtime.stop();
    await this.#app.close();
  }

  /** Lets a few rounds of scheduling pass, and then the slices of a health check. */
  async settle() {
    for (let turn = 0; turn < 8; turn++) await nextTurn();
    for (let slice = 0; slice < 3; slice++) await new Slice().next();
  }

  /** Needs `takeOverClock`. Each timer fires at its own time. */
  async pass(milliseconds: number) {
    let isOver = false;
    setTimeout(() => (isOver = true), milliseconds);
    while (!isOver) {
      vi.advanceTimersToNextTimer();
      await this.settle();
    }
  }

  async must(command: (engine: Engine) => Outcome) {
    const outcome = this.runtime.use(command);
    if (!outcome.ok) throw new Error(outcome.message);
    await this.settle();
  }

  addNode(id: string, capacity: NodeSpec['capacity'], more: Partial<NodeSpec> = {}) {
    return this.must((engine) => engine.addNode({ id, capacity, ...more }));
  }

  /** With the default configuration, it goes to `root.team`. */
  submit(id: string, more: Partial<ApplicationSpec> = {}) {
    return this.must((engine) => engine.submit({ id, user: 'alice', tags: { namespace: 'team' }, ...more }));
  }

  ask(application: string, key: string, resources: AskSpec['resources'], more: Partial<AskSpec> = {}) {
    return this.must((engine) => engine.ask({ application, key, resources, ...more }));
  }

  /** Resolves once the headers have come. */
  async begin(path: string, { body, ...options }: Sending = {}) {
    const sent = request({ host: '127.0.0.1', port: this.port, path, agent: false, ...options }).end(body);
    const [response] = (await once(sent, 'response')) as [IncomingMessage];
    return response;
  }

  async send(path: string, sending: Sending = {}) {
    const response = await this.begin(path, sending);
    return { status: response.statusCode, headers: response.headers, text: await text(response) };
  }

  /** The JSON of a route under /ws/v1 that must succeed. */
  async get(path: string, sending: Sending = {}) {
    const answer = await this.send(`/ws/v1${path}`, sending);
    if (answer.status !== 200) throw new Error(`${path} gave ${answer.status}: ${answer.text}`);
    return JSON.parse(answer.text);
  }
}

/** Closed when the test ends. */
export async function openSite({ ownClock = false, ...options }: SiteOptions & { ownClock?: boolean } = {}) {
  if (ownClock) takeOverClock();
  const site = await Site.open(options);
  onTestFinished(async () => {
    await site.close();
    vi.useRealTimers();
  });
  return site;
}
