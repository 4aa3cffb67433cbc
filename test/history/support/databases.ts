// Runs a suite once on SQLite and once on PostgreSQL.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeEach, describe, onTestFinished } from 'vitest';
import { Connection } from '../../../src/history/connection.js';
import type { Perform } from '../../../src/history/operations.js';
import { needsPrograms } from '../../support/programs.js';
import { addPostgresToPath, Postgres } from './postgres.js';

export interface Database {
  readonly engine: 'sqlite' | 'postgres';
  /** Where to keep a new, empty history, as `--history` takes it. Call it in a test. */
  newLocation(): Promise<string>;
}

/** Call it in a `describe`. The server starts when a test first asks for it. */
export function usePostgres(): () => Promise<Postgres> {
  let postgres: Promise<Postgres> | undefined;
  addPostgresToPath();
  beforeEach(needsPrograms(['postgres', 'initdb'], 'install PostgreSQL, as with "apt-get install postgresql"'));
  afterAll(async () => (await postgres)?.remove());
  return () => (postgres ??= Postgres.create());
}

export function newSqliteLocation(): string {
  const directory = mkdtempSync(join(tmpdir(), 'allot-history-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return join(directory, 'history.db');
}

export const newSpool = (): string => join(dirname(newSqliteLocation()), 'spool');

export function onBothDatabases(suite: (database: Database) => void): void {
  describe('on SQLite', () => suite({ engine: 'sqlite', newLocation: async () => newSqliteLocation() }));
  describe('on PostgreSQL', () => {
    const postgres = usePostgres();
    suite({ engine: 'postgres', newLocation: async () => (await postgres()).newDatabase() });
  });
}

/** Performs operations on this thread, until the test ends. */
export function connectTo(location: string): Perform {
  const connection = new Connection(location);
  onTestFinished(() => connection.close());
  return connection.perform;
}
