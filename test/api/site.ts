// The real HTTP server in the test's own process, with no back end, so that a test can command the engine.
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { listen } from '../../src/api/server/index.js';
import { yunikornApi } from '../../src/api/yunikorn/index.js';
import { readServiceSettings } from '../../src/diagnostics/settings.js';
import { Monitor } from '../../src/runtime/monitor.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { configurationOf } from '../diagnostics/site.js';

export const as = (user: string) => ({ authorization: `Bearer token-of-${user}` });

export async function openApi({ settings = {}, host = '127.0.0.1', anonymousRead = false, ...more } = {}) {
  const runtime = new Runtime(configurationOf([]), { settings: readServiceSettings(settings) });
  const closing = new AbortController();
  const users = {
    authenticate: (token) => (token.startsWith('token-of-') ? { user: token.slice(9), isOwner: false } : undefined),
  };
  const monitor = new Monitor(runtime);
  const yunikorn = yunikornApi({ runtime, monitor, version: '0', signal: closing.signal });
  const logger = pino({ level: 'silent' });
  const api = await listen({
    host,
    port: 0,
    version: '0',
    logger,
    runtime,
    monitor,
    users,
    jobs: { counts: () => [] },
    yunikorn,
    anonymousRead,
    ...more,
  });
  onTestFinished(async () => {
    closing.abort();
    monitor.close();
    await api.close();
    runtime.stop();
  });

  /** With node:http, since fetch sends no Host but its own. */
  async function open(path: string, headers = {}, method = 'GET') {
    const outgoing = request({ host: '127.0.0.1', port: api.address.port, path, method, headers, agent: false });
    const [response] = await once(outgoing.end(), 'response');
    onTestFinished(() => void outgoing.destroy());
    return response.on('error', () => undefined);
  }
  async function send(path: string, headers = {}, method = 'GET') {
    const response = await open(path, headers, method);
    return { status: response.statusCode, headers: response.headers, body: await text(response) };
  }
  return { runtime, port: api.address.port, open, send, status: async (...args) => (await send(...args)).status };
}
