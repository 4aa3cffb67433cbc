import { SqliteDialect, type SqliteStatement } from 'kysely';
import Database from 'libsql';
import { pinFiles } from './file-identity.js';

const MAX_CACHED_STATEMENTS = 200;

/** A WebAssembly module whose one function uses a vector instruction: `i8x16.splat`. */
const VECTOR_MODULE = Buffer.from('0061736d010000000105016000017b030201000a080106004100fd0f0b', 'hex');

/** Node has it unless it runs with --jitless, but its types come only with those of the DOM. */
declare const WebAssembly: { validate(module: Uint8Array): boolean } | undefined;

export class UnsupportedProcessorError extends Error {
  readonly code = 'NO_SSE4_1';
}

/**
 * On x64, libsql is compiled for SSE4.1, and without it the process would die of SIGILL at some later statement. V8
 * accepts vector instructions only if the processor has SSE4.1, and unlike /proc/cpuinfo is right under an emulator.
 */
export function openSqlite(path: string): Database.Database {
  if (process.arch === 'x64' && typeof WebAssembly === 'object' && !WebAssembly.validate(VECTOR_MODULE)) {
    throw new UnsupportedProcessorError(
      "This processor lacks SSE4.1, which Allot's SQLite library needs. " +
        'Give a virtual machine a newer CPU type than qemu64 or kvm64, such as "host" or x86-64-v2',
    );
  }
  return new Database(path);
}

/**
 * No transaction begins once the file or its write-ahead log has been removed or replaced. Statements are reused: each
 * holds native memory, which the garbage collector does not know to hurry for.
 */
export function sqliteDialect(path: string): SqliteDialect {
  const native = openSqlite(path);
  const requireSameFiles = pinFiles([path, `${path}-wal`]);
  const statements = new Map<string, SqliteStatement>();
  const prepare = (text: string): SqliteStatement => {
    if (text === 'begin') requireSameFiles();
    if (statements.size > MAX_CACHED_STATEMENTS) statements.clear();
    const statement = statements.get(text) ?? native.prepare(text);
    statements.set(text, statement);
    return statement;
  };
  const database = {
    prepare,
    close: () => void native.close(),
    get inTransaction() {
      return native.inTransaction;
    },
  };
  return new SqliteDialect({ database });
}
