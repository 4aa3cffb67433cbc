import { lstatSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from 'pino';
import { OWN_UID } from '../../backends/local/programs.js';
import {
  formatFinding,
  parseConfiguration,
  readConfigFile,
  readSettingsFile,
  type Configuration,
} from '../../config/index.js';
import type { SettingsMap } from '../../diagnostics/settings.js';
import { isWhatEmptyTextMeans } from '../../runtime/config-reloader.js';
import { LastGood } from '../../runtime/last-good.js';
import { logFindings } from '../../runtime/settings-sources.js';
import { Failure } from '../failure.js';

const ANYONE_MAKES_QUEUES = `# --queue NAME makes the queue if need be. Without it, a job goes to root.default.
      - name: provided
        create: true`;

const ROOT_MAKES_QUEUES = `# --queue NAME chooses a queue. Without it, or if there is no such queue, a job goes to root.default.
      - name: provided
      # Only root can make a queue that way. A new queue would pass all who wait in root.default, and escape its limits.
      - name: provided
        create: true
        filter: { users: [root] }`;

const queuesWith = (
  placementRules: string,
): string => `# Allot reloads this file when it changes. \`allot config check FILE\` checks one first.
partitions:
  - name: default
    placementrules:
      ${placementRules}
    queues:
      - name: root
        submitacl: '*'
        properties:
          # Room is kept for the first job that does not fit.
          # Others go ahead only if that cannot delay it.
          allot.backfill: in-order
          # Each job goes to the GPUs where it leaves the least that no other job could use.
          allot.packing: gpu
        queues:
          - name: default
`;

export const DEFAULT_QUEUES = queuesWith(ANYONE_MAKES_QUEUES);

export interface ConfigSource {
  readonly path: string;
  readonly configuration: Configuration;
  /** Those that came with it, in a ConfigMap or Helm values. */
  readonly settings: SettingsMap;
  readonly lastGood: LastGood;
  /** Whether the file is refused, so that its last good content stands in for it. */
  readonly isRefused: boolean;
  /** Writes the default file if that is in use and missing. Call it once this server holds the data directory. */
  save(): void;
}

/** Reads the named file, else that of the data directory, else the default. What a reload would refuse is not used. */
export async function loadConfiguration(
  file: string | undefined,
  dataDir: string,
  logger: Logger,
): Promise<ConfigSource> {
  const path = file ?? join(dataDir, 'queues.yaml');
  const isDefault = file === undefined && lstatSync(path, { throwIfNoEntry: false }) === undefined;
  // Only root's server can have other users.
  const defaultText = OWN_UID === 0 ? queuesWith(ROOT_MAKES_QUEUES) : DEFAULT_QUEUES;
  const result = isDefault ? parseConfiguration(defaultText) : await readConfigFile(path);
  const lastGood = new LastGood(dataDir, 'queues', path, logger);
  const kept = result.ok && !isWhatEmptyTextMeans(result.configuration) ? undefined : await lastGood.read();
  const earlier = kept?.queues === undefined ? undefined : parseConfiguration(kept.queues);
  if (earlier?.ok && !(result.ok && isWhatEmptyTextMeans(earlier.configuration))) {
    // The reloader reads the file at once, and reports what is wrong with it.
    logger.warn({ file: path }, 'starting on the last good configuration');
    const settings = result.settings ?? kept?.settings ?? {};
    return { path, configuration: earlier.configuration, settings, lastGood, isRefused: true, save: () => undefined };
  }
  const findings = result.findings.map((finding) => formatFinding(path, finding));
  if (!result.ok) throw new Failure(['The configuration is refused', ...findings].join('\n'));
  for (const finding of findings) logger.warn(finding);
  return {
    path,
    configuration: result.configuration,
    settings: result.settings ?? {},
    lastGood,
    isRefused: false,
    save() {
      if (isDefault) writeFileSync(path, defaultText, { mode: 0o600, flag: 'wx' });
    },
  };
}

/** Reads the named file, else that of the data directory if there is one. */
export async function loadSettings(
  file: string | undefined,
  dataDir: string,
  logger: Logger,
): Promise<{ readonly path: string; readonly settings: SettingsMap; readonly lastGood: LastGood }> {
  const path = file ?? join(dataDir, 'settings.yaml');
  const lastGood = new LastGood(dataDir, 'settings', path, logger);
  const isMissing = lstatSync(path, { throwIfNoEntry: false }) === undefined;
  if (file === undefined && isMissing) return { path, settings: {}, lastGood };
  const result = await readSettingsFile(path);
  if (!result.ok) {
    const kept = isMissing ? undefined : await lastGood.read();
    if (kept !== undefined) return { path, settings: kept.settings, lastGood };
    throw new Failure(
      ['The settings are refused', ...result.findings.map((each) => formatFinding(path, each))].join('\n'),
    );
  }
  logFindings(logger, path, result.findings);
  return { path, settings: result.settings, lastGood };
}
