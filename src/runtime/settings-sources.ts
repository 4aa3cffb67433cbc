import { lstat } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { formatFinding, readSettingsFile, type Finding } from '../config/index.js';
import { readServiceSettings, type SettingsMap } from '../diagnostics/settings.js';
import type { LastGood } from './last-good.js';
import { isRegularFile, watchFile } from './path-watcher.js';
import type { Runtime } from './runtime.js';

/** Where service settings come from. Key by key, the settings file overrides the configuration. */
export interface SettingsLayers {
  readonly configuration: SettingsMap;
  readonly file: SettingsMap;
}

export const mergeLayers = ({ configuration, file }: SettingsLayers): SettingsMap => ({ ...configuration, ...file });

export function logFindings(logger: Logger, path: string, findings: readonly Finding[]): void {
  for (const finding of findings) logger[finding.severity === 'error' ? 'error' : 'warn'](formatFinding(path, finding));
}

/** Keeps a runtime's settings up to date with their sources. */
export class SettingsSources {
  readonly #runtime: Runtime;
  readonly #logger: Logger;
  #layers: SettingsLayers;

  constructor(layers: SettingsLayers, runtime: Runtime, logger: Logger) {
    this.#layers = layers;
    this.#runtime = runtime;
    this.#logger = logger;
  }

  /** Returns whether that is a change. */
  replace(layer: keyof SettingsLayers, settings: SettingsMap): boolean {
    if (isDeepStrictEqual(this.#layers[layer], settings)) return false;
    this.#layers = { ...this.#layers, [layer]: settings };
    const [before, after] = [this.#runtime.settings.raw, mergeLayers(this.#layers)];
    this.#runtime.applySettings(readServiceSettings(after));
    const changed = Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key]);
    this.#logger.info({ changed }, 'settings reloaded');
    return true;
  }

  /** Follows the settings file until closed. One with errors changes nothing; one that is removed sets nothing. */
  watch(path: string, lastGood: LastGood): { close(): void } {
    return watchFile(path, this.#logger, async () => {
      const cause = await this.#reload(path);
      this.#runtime.refusals.note('settings', cause !== undefined);
      if (cause === undefined) await lastGood.save({ settings: this.#layers.file });
      else this.#logger.error({ file: path, cause }, 'reload refused; the settings in use stay');
    });
  }

  /** Resolves to the cause of a refusal. */
  async #reload(path: string): Promise<string | undefined> {
    if ((await lstat(path).catch(() => undefined)) === undefined) return void this.replace('file', {});
    if (!(await isRegularFile(path))) return 'it is not a regular file';
    const result = await readSettingsFile(path);
    if (!result.ok || this.replace('file', result.settings)) logFindings(this.#logger, path, result.findings);
    return result.ok ? undefined : 'the file has errors';
  }
}
