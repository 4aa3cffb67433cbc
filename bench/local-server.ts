// A real local server in a directory of its own, driven through the built command and the API.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { JobSpec } from '../src/api/native/types.js';
import { readCredentials } from '../src/backends/local/credentials.js';

const MAIN = join(import.meta.dirname, '../dist/cli/main.js');

export class LocalServer {
  readonly dataDir = mkdtempSync(join(tmpdir(), 'allot-bench-'));
  readonly env = { ...process.env, ALLOT_HOME: this.dataDir, ALLOT_TOKEN: '' };
  pid = 0;
  #credentials: ReturnType<typeof readCredentials> = {};

  allot(...args: string[]): string {
    return execFileSync(process.execPath, [MAIN, ...args], { env: this.env, encoding: 'utf8', stdio: 'pipe' }).trim();
  }

  start(...flags: string[]): void {
    this.pid = Number(/pid (\d+)/.exec(this.allot('serve', '--detach', '--port', '0', ...flags))?.[1]);
    this.#credentials = readCredentials(this.dataDir);
  }

  /** With a body, it is a POST. */
  async text(path: string, body?: JobSpec | Record<string, never>): Promise<string> {
    const { url = '', token = '' } = this.#credentials;
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${path}`, {
      headers,
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.text();
  }

  async json<Answer>(path: string, body?: JobSpec | Record<string, never>): Promise<Answer> {
    return JSON.parse(await this.text(path, body)) as Answer;
  }

  remove(): void {
    this.allot('stop');
    rmSync(this.dataDir, { recursive: true, force: true, maxRetries: 5 });
  }
}
