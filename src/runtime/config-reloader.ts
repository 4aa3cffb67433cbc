import type { Logger } from 'pino';
import { parseConfiguration, readConfigFile, type Configuration } from '../config/index.js';
import type { LastGood } from './last-good.js';
import { isRegularFile, watchFile } from './path-watcher.js';
import type { Runtime } from './runtime.js';
import { logFindings, type SettingsSources } from './settings-sources.js';

export interface ReloaderOptions {
  readonly path: string;
  /** What the runtime was started with. */
  readonly configuration: Configuration;
  readonly lastGood: LastGood;
  readonly runtime: Runtime;
  readonly settings: SettingsSources;
  readonly logger: Logger;
}

/** Reloads a runtime whenever its configuration file changes, until closed. A bad file changes nothing. */
export class ConfigReloader {
  readonly #options: ReloaderOptions;
  readonly #watcher: { close(): void };
  /** Undefined after a refusal, so that a file that is put right is always acknowledged. */
  #acceptedChecksum: string | undefined;

  constructor(options: ReloaderOptions) {
    const { path, configuration, logger } = options;
    this.#options = options;
    this.#acceptedChecksum = configuration.checksum;
    this.#watcher = watchFile(path, logger, () => this.#check());
  }

  close(): void {
    this.#watcher.close();
  }

  async #check(): Promise<void> {
    const { path, runtime, logger } = this.#options;
    const cause = await this.#reload();
    runtime.refusals.note('configuration', cause !== undefined);
    if (cause === undefined) return;
    this.#acceptedChecksum = undefined;
    logger.error({ file: path, cause }, 'reload refused; the configuration in use stays');
  }

  /** Resolves to the cause of a refusal. */
  async #reload(): Promise<string | undefined> {
    const { path, runtime, settings, lastGood, logger } = this.#options;
    if (!(await isRegularFile(path))) return 'the file is missing, or is not a regular file';
    const result = await readConfigFile(path);
    const isSame = result.ok && result.configuration.checksum === this.#acceptedChecksum;
    const isEmpty = result.ok && !isSame && isWhatEmptyTextMeans(result.configuration);
    // A manifest's settings take effect even if its queues are unchanged or refused, as in YuniKorn.
    const held = result.settings ?? (result.ok && !isEmpty ? {} : undefined);
    const hasNewSettings = held !== undefined && settings.replace('configuration', held);
    if (isEmpty) return 'the file is empty';
    if (hasNewSettings || !isSame) logFindings(logger, path, result.findings);
    if (!result.ok) return 'the file has errors';

    if (!isSame) {
      const outcome = runtime.use((engine) => engine.reload(result.configuration));
      if (!outcome.ok) return outcome.message;
      this.#acceptedChecksum = result.configuration.checksum;
      logger.info({ file: path, checksum: this.#acceptedChecksum }, 'configuration reloaded');
    }
    await lastGood.save({ queues: result.configuration.text, settings: result.settings ?? {} });
    return undefined;
  }
}

/** Empty text lifts every limit, and `generate > queues.yaml` leaves the file empty until it is written. */
export function isWhatEmptyTextMeans(configuration: Configuration): boolean {
  const empty = parseConfiguration('');
  return empty.ok && empty.configuration.checksum === configuration.checksum;
}
