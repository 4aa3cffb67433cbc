// Follows the two ConfigMaps, and reloads the runtime from them. A bad update changes nothing, even after a restart.
import type { V1ConfigMap } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import { formatFinding, parseConfiguration, type Configuration } from '../../../config/index.js';
import type { SettingsMap } from '../../../diagnostics/settings.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { SettingsSources } from '../../../runtime/settings-sources.js';
import { follow, messageOf, resourcePath, type Client, type Follower } from '../client/index.js';
import { CONFIG_MAP_NAMES, mergeConfigMaps, readSchedulerSettings } from '../conventions/index.js';
import type { ConfigMapContent } from '../conventions/index.js';
import { openGroupResolver } from '../groups/index.js';
import { LastGoodConfigMap, type GoodConfig } from './last-good.js';

/** Every node and pod goes to this one. */
const PARTITION = 'default';
/** A release changes both ConfigMaps, and the state in between need not be valid. */
const SETTLE_MS = 100;

export type ClusterConfig =
  | {
      readonly ok: true;
      readonly queuesKey: string;
      readonly configuration: Configuration;
      readonly settings: SettingsMap;
      readonly warnings: readonly string[];
    }
  | { readonly ok: false; readonly message: string };

export function readClusterConfig(defaults?: ConfigMapContent, overrides?: ConfigMapContent): ClusterConfig {
  const merged = mergeConfigMaps(defaults, overrides);
  if (!merged.ok) return merged;
  const { queuesKey, queuesText, settings } = merged;
  const parsed = parseConfiguration(queuesText);
  const findings = parsed.findings.map((finding) => formatFinding(queuesKey, finding));
  if (!parsed.ok) return { ok: false, message: findings.join('\n') };
  if (!parsed.configuration.partitions.some(({ name }) => name === PARTITION)) {
    return { ok: false, message: `${queuesKey} has no partition named "${PARTITION}", where all nodes and pods go` };
  }
  return {
    ok: true,
    queuesKey,
    configuration: parsed.configuration,
    settings,
    warnings: [...merged.warnings, ...findings],
  };
}

/** What an event about a ConfigMap needs of it. */
export interface ConfigMapReference {
  readonly uid: string;
  readonly name: string;
  readonly namespace: string;
}

type ReportRefusal = (configMap: ConfigMapReference, cause: string) => void;

export class ConfigMaps {
  readonly #followers: readonly Follower<ConfigMapContent & { readonly reference: ConfigMapReference }>[];
  readonly #lastGood: LastGoodConfigMap;
  readonly #logger: Logger;
  #inForce: GoodConfig | undefined;
  /** Why the ConfigMaps are refused as they are now. */
  #refusal: string | undefined;
  /** Set once this replica leads. */
  #report: ReportRefusal | undefined;
  #reload: (() => Promise<void>) | undefined;
  #reloads = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;

  /** It follows them until the client is closed. */
  constructor(client: Client, namespace: string, logger: Logger) {
    this.#logger = logger;
    this.#lastGood = new LastGoodConfigMap(client, namespace, logger);
    const changed = (): void => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(settled, SETTLE_MS).unref();
    };
    const settled = (): void => {
      // A change that comes while the server starts waits for the runtime.
      if (this.#reload === undefined) changed();
      else this.#reloads = this.#reloads.then(this.#reload);
    };
    this.#followers = CONFIG_MAP_NAMES.map((name) =>
      follow(client, {
        path: resourcePath('v1', 'configmaps', namespace),
        query: { fieldSelector: `metadata.name=${name}` },
        keep: ({ data, binaryData, metadata }: V1ConfigMap) => ({
          data,
          binaryData,
          reference: { uid: metadata?.uid ?? '', name, namespace },
        }),
        changed,
        removed: changed,
      }),
    );
  }

  /** Gives the last good configuration if they are refused. Rejects if the API server refuses to list them. */
  async load(): Promise<ClusterConfig> {
    await Promise.all(this.#followers.map(({ synced }) => synced));
    clearTimeout(this.#timer);
    const latest = await this.#read();
    const kept = latest.ok ? undefined : await this.#lastGood.read();
    const config = kept === undefined ? latest : readClusterConfig(kept);
    if (!config.ok) return latest;
    this.#inForce = config;
    this.#refusal = latest.ok ? undefined : latest.message;
    return config;
  }

  /** Applies each later change, until one of them turns that off. Call it after `load`. */
  reloadInto(runtime: Runtime): void {
    const logger = this.#logger;
    const sources = new SettingsSources({ configuration: runtime.settings.raw, file: {} }, runtime, logger);
    const apply = (config: ClusterConfig): string | undefined => {
      if (!config.ok) return config.message;
      if (!readSchedulerSettings(runtime.settings.raw).enableConfigHotRefresh) {
        logger.warn('a ConfigMap has changed, but service.enableConfigHotRefresh is off until a restart');
        return undefined;
      }
      const outcome = runtime.use((engine) => engine.reload(config.configuration));
      if (!outcome.ok) return outcome.message;
      sources.replace('configuration', config.settings);
      logger.info({ checksum: config.configuration.checksum }, 'configuration reloaded');
      this.#inForce = config;
      return undefined;
    };
    const note = (cause: string | undefined): void => {
      this.#refusal = cause;
      runtime.refusals.note('configuration', cause !== undefined);
      if (cause !== undefined) logger.error({ cause }, 'reload refused; the configuration in use stays');
      this.#publish();
    };
    if (this.#refusal !== undefined) logger.warn('starting on the last good configuration');
    note(this.#refusal);
    this.#reload = async () => note(apply(await this.#read()));
  }

  /** From now on it saves each configuration that is in force, and reports each refusal. Only the leader may. */
  lead(report: ReportRefusal): void {
    this.#report = report;
    this.#publish();
  }

  #publish(): void {
    if (this.#report === undefined) return;
    if (this.#inForce !== undefined) this.#lastGood.save(this.#inForce);
    if (this.#refusal === undefined) return;
    for (const follower of this.#followers) {
      for (const { reference } of follower.values()) this.#report(reference, this.#refusal);
    }
  }

  async #read(): Promise<ClusterConfig> {
    const config = readClusterConfig(...this.#followers.map((follower) => [...follower.values()][0]));
    if (!config.ok) return config;
    for (const warning of config.warnings) this.#logger.warn(warning);
    try {
      // The resolver is chosen only at a start, which it would prevent if it could not be opened.
      (await openGroupResolver(config.configuration.partitions[0]?.groupResolver ?? ''))?.close();
    } catch (error) {
      return { ok: false, message: messageOf(error) };
    }
    return config;
  }
}
