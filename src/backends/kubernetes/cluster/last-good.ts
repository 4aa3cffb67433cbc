// The last configuration that was in force, kept in a ConfigMap of Allot's own, where any new pod can find it.
import { gzipSync } from 'node:zlib';
import type { Logger } from 'pino';
import type { SettingsMap } from '../../../diagnostics/settings.js';
import { APPLY_PATCH, hasStatus, messageOf, pause, resourcePath, type Client } from '../client/index.js';
import type { ConfigMapContent } from '../conventions/index.js';

export const LAST_GOOD_NAME = 'allot-last-good';
const RETRY_MS = 5000;

export interface GoodConfig {
  readonly queuesKey: string;
  readonly configuration: { readonly text: string };
  readonly settings: SettingsMap;
}

export class LastGoodConfigMap {
  readonly #client: Client;
  readonly #path: string;
  readonly #logger: Logger;
  #unsaved: GoodConfig | undefined;

  constructor(client: Client, namespace: string, logger: Logger) {
    this.#client = client;
    this.#path = resourcePath('v1', 'configmaps', namespace, LAST_GOOD_NAME);
    this.#logger = logger;
  }

  async read(): Promise<ConfigMapContent | undefined> {
    try {
      return await this.#client.request<ConfigMapContent>({ path: this.#path });
    } catch (error) {
      if (hasStatus(error, 403, 404)) return undefined;
      throw error;
    }
  }

  /** It tries until it has succeeded, always with the latest that it was given. */
  save(config: GoodConfig): void {
    const isSaving = this.#unsaved !== undefined;
    this.#unsaved = config;
    if (!isSaving) void this.#saveLatest();
  }

  async #saveLatest(): Promise<void> {
    const { closing } = this.#client;
    let hasComplained = false;
    for (let config = this.#unsaved; config !== undefined && !closing.aborted; config = this.#unsaved) {
      try {
        await this.#apply(config);
        if (this.#unsaved === config) this.#unsaved = undefined;
      } catch (error) {
        if (this.#client.closing.aborted) return;
        const fields = { configMap: LAST_GOOD_NAME, cause: messageOf(error) };
        if (!hasComplained) this.#logger.warn(fields, 'the last good configuration cannot be saved');
        hasComplained = true;
        await pause(RETRY_MS, closing);
      }
    }
  }

  /** Unlike a POST, an apply names what it creates, so RBAC can limit Allot to this one ConfigMap. */
  #apply({ queuesKey, configuration, settings }: GoodConfig): Promise<void> {
    const binaryData = { [`${queuesKey}.gz`]: gzipSync(configuration.text).toString('base64') };
    const body = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: LAST_GOOD_NAME },
      data: settings,
      binaryData,
    };
    const query = { fieldManager: 'allot', force: 'true' };
    return this.#client.send({ method: 'PATCH', path: this.#path, query, contentType: APPLY_PATCH, body });
  }
}
