// Writes what credentials.ts reads.
import { randomUUID } from 'node:crypto';
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SERVER_PROCESS_FILE, type CredentialFiles, type Credentials } from './credentials.js';
import { identityOfLiving } from './supervisor/processes.js';

/** What to do to each file: text replaces it, null removes it. */
export type CredentialChange = { readonly [Key in keyof Credentials]?: string | null };

export function changeCredentialFiles(directory: string, files: CredentialFiles, change: CredentialChange): void {
  for (const key of ['token', 'url'] as const) {
    const path = join(directory, files[key]);
    const text = change[key];
    if (text === null) rmSync(path, { force: true });
    else if (text !== undefined) replacePrivateFile(path, `${text}\n`);
  }
}

export function recordServerProcess(dataDir: string): void {
  replacePrivateFile(join(dataDir, SERVER_PROCESS_FILE), `${identityOfLiving(process.pid) ?? ''}\n`);
}

/** A reader never sees half a file, and a link or a wider mode at that path is replaced rather than kept. */
export function replacePrivateFile(path: string, text: string): void {
  const draft = `${path}.${randomUUID()}`;
  try {
    writeFileSync(draft, text, { mode: 0o600, flag: 'wx', flush: true });
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
