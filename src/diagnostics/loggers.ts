import { destination as fileDestination, pino, stdTimeFunctions, type DestinationStream, type Logger } from 'pino';
import { readServiceSettings, type LogLevel, type ServiceSettings } from './settings.js';

/** Those that begin with `core` are named as in YuniKorn, so that its `log.NAME.level` settings carry over. */
export type LoggerName =
  'core' | 'core.config' | 'core.rest' | 'core.scheduler.queue' | 'core.scheduler.ugm' | 'backend' | 'history';

/** A server's loggers, whose levels follow the settings while they are in use. */
export class Loggers {
  readonly #root: Logger;
  readonly #named = new Map<LoggerName, Logger>();
  #levels = readServiceSettings().logLevels;

  constructor(destination: DestinationStream = standardError()) {
    const options = { base: undefined, timestamp: stdTimeFunctions.isoTime };
    this.#root = pino({ ...options, formatters: { level: (level) => ({ level }) } }, destination);
  }

  get(name: LoggerName): Logger {
    const logger = this.#named.get(name) ?? this.#root.child({ logger: name }, { level: this.#levelOf(name) });
    this.#named.set(name, logger);
    return logger;
  }

  configure({ logLevels }: ServiceSettings): void {
    this.#levels = logLevels;
    for (const [name, logger] of this.#named) logger.level = this.#levelOf(name);
  }

  /** That of the longest dotted prefix that has one. */
  #levelOf(name: string): LogLevel {
    return this.#levels.get(name) ?? this.#levelOf(name.split('.').slice(0, -1).join('.'));
  }
}

/** A full disk or a closed terminal costs the log, not the server. */
function standardError(): DestinationStream {
  return fileDestination({ dest: process.stderr.fd, sync: true }).on('error', () => undefined);
}
