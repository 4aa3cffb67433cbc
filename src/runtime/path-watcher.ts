import { existsSync, readlinkSync, watch, type FSWatcher } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type { Logger } from 'pino';
import { codeOf } from './errors.js';

/** Saving a file is several steps, such as truncate and write, or rename and create. */
const SETTLE_MS = 150;
/** As in Linux. */
const MOST_LINKS = 40;

/** Runs `check` now, since the file may have changed while the server was starting, and after each change. */
export function watchFile(path: string, logger: Logger, check: () => Promise<void>): { close(): void } {
  // One at a time, so that a slow read of an older version cannot override a newer one.
  let checks = check();
  return new PathWatcher(
    path,
    () => void (checks = checks.then(check)),
    (error) => logger.warn({ file: path, cause: String(error) }, 'changes to this file may go unnoticed'),
  );
}

/** A pipe can be read only once, and may keep its reader waiting for ever. */
export async function isRegularFile(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isFile() ?? false;
}

/**
 * Tells when a path may lead to other content: the file was written or replaced, or a link on the way to it was.
 * A watch follows an inode, not a name, so each change is answered by walking the path and watching it anew.
 */
class PathWatcher {
  readonly #path: string;
  readonly #onChange: () => void;
  readonly #onError: (error: unknown) => void;
  #watchers: FSWatcher[] = [];
  #settling: NodeJS.Timeout | undefined;

  constructor(path: string, onChange: () => void, onError: (error: unknown) => void) {
    this.#path = resolve(path);
    this.#onChange = onChange;
    this.#onError = onError;
    this.#watchAnew();
  }

  close(): void {
    clearTimeout(this.#settling);
    for (const watcher of this.#watchers.splice(0)) watcher.close();
  }

  #noticeChange(): void {
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.#watchAnew();
      this.#onChange();
    }, SETTLE_MS);
  }

  #watchAnew(): void {
    this.close();
    const entries = entriesThatDecide(this.#path);
    for (const entry of entries) {
      const directory = dirname(entry);
      // A directory that is itself moved or removed reports its own name.
      this.#watch(directory, (name) => name === basename(entry) || name === basename(directory));
    }
    // A file that is mounted alone into a container changes with no event in its directory.
    if (existsSync(this.#path)) this.#watch(this.#path, () => true);
    // A step taken between the walk and the watches made no event.
    if (entriesThatDecide(this.#path).join('\0') !== entries.join('\0')) this.#noticeChange();
  }

  #watch(path: string, matters: (name: string) => boolean): void {
    try {
      const watcher = watch(path, (_event, name) => {
        if (name === null || matters(name)) this.#noticeChange();
      });
      this.#watchers.push(watcher.on('error', this.#onError));
    } catch (error) {
      this.#onError(error);
    }
  }
}

/** Each link that the path leads through, then the file itself or the first name that is missing. */
function entriesThatDecide(path: string): string[] {
  const links: string[] = [];
  const rest = path.split('/');
  let reached = '/';
  for (let name = rest.shift(); name !== undefined && links.length < MOST_LINKS; name = rest.shift()) {
    const entry = join(reached, name);
    try {
      const target = readlinkSync(entry);
      links.push(entry);
      rest.unshift(...target.split('/'));
      if (target.startsWith('/')) reached = '/';
    } catch (error) {
      const isNoLink = codeOf(error) === 'EINVAL';
      if (!isNoLink) return [...links, entry];
      reached = entry;
    }
  }
  return [...links, reached];
}
