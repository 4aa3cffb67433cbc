// A file that is removed or replaced stays writable through the descriptors that are open on it, and all that is then
// written is lost when they close. Only a comparison of inodes shows this.
import { statSync } from 'node:fs';
import { basename } from 'node:path';

export class FileReplacedError extends Error {
  readonly code = 'FILE_REPLACED';

  constructor(path: string) {
    super(`${basename(path)} has been removed or replaced`);
  }
}

/** Returns a check that throws unless each path still leads to the file that it led to when it was first seen. */
export function pinFiles(paths: readonly string[]): () => void {
  const pinned = new Map<string, string>();
  const check = (): void => {
    for (const path of paths) {
      const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
      const identity = stats && `${stats.dev}:${stats.ino}`;
      if (identity !== undefined && !pinned.has(path)) pinned.set(path, identity);
      if (identity !== pinned.get(path)) throw new FileReplacedError(path);
    }
  };
  check();
  return check;
}
