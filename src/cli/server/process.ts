// The life of a server's process: in the foreground or detached, from its banner to its exit.
import { Refusal } from '../../runtime/callers.js';
import { LONGEST_TIMER_MS } from '../../runtime/clocks.js';
import { Failure, isSystemError } from '../failure.js';
import { printBanner } from './banner.js';
import { isDetachedServer, reportToParent, startDetached } from './detach.js';
import type { Server, ServerFacts, ServerSettings } from './start.js';

export async function serve(settings: ServerSettings): Promise<void> {
  const local = settings.backend.kind === 'local' ? settings.backend : undefined;
  try {
    if (isDetachedServer()) {
      await reportToParent(runUntilStopped(settings), isExpected);
      return;
    }
    const facts = await (local?.detach ? startDetached(local.dataDir) : runUntilStopped(settings));
    await printBanner(facts, local);
  } catch (error) {
    throw error instanceof Refusal ? new Failure(error.message) : error;
  }
}

function isExpected(error: unknown): error is Error {
  return error instanceof Failure || error instanceof Refusal || isSystemError(error);
}

/** Resolves once the server is ready. It then runs until a signal or its owner ends the process. */
async function runUntilStopped(settings: ServerSettings): Promise<ServerFacts> {
  // The parent of a detached server needs none of these.
  const [{ Loggers }, { startServer }] = await Promise.all([
    import('../../diagnostics/loggers.js'),
    import('./start.js'),
  ]);
  const loggers = new Loggers();
  const logger = loggers.get('core');

  async function closeAndExit(server: Server, exitCode: number): Promise<never> {
    try {
      await server.close();
    } catch (error) {
      logger.error({ err: error }, 'server did not stop cleanly');
      process.exit(1);
    }
    logger.info('server stopped; running jobs go on');
    process.exit(exitCode);
  }
  const stopping = new AbortController();
  const stop = (cause?: string): void => {
    if (stopping.signal.aborted) return;
    if (cause !== undefined) logger.fatal(cause);
    stopping.abort();
    started.then(
      (server) => closeAndExit(server, cause === undefined ? 0 : 1),
      () => process.exit(1),
    );
  };
  const started = startServer(settings, { loggers, stopping: stopping.signal, stop });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stop());

  // The timers of a server's parts do not hold the process. While it starts or stops, no socket does either, and Node
  // would exit in silence as soon as it waited for nothing but one of those timers.
  const keepAlive = setInterval(() => undefined, LONGEST_TIMER_MS);
  const { facts } = await started.catch((error: unknown) => {
    clearInterval(keepAlive);
    throw error;
  });
  const dataDir = settings.backend.kind === 'local' ? settings.backend.dataDir : undefined;
  logger.info({ url: facts.url, pid: facts.pid, dataDir }, 'server started');
  return facts;
}
