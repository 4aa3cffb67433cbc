import { createHash } from 'node:crypto';
import { Findings, type Finding } from './findings.js';
import { isManifest, readManifest } from './manifests.js';
import type { Configuration } from './model.js';
import { readPartitions } from './partitions.js';
import type { SettingsMap } from './settings.js';
import { readDocuments, warnIfIgnored, type YamlDocument } from './yaml/documents.js';

export type ConfigResult = ({ ok: true; configuration: Configuration } | { ok: false }) & {
  findings: Finding[];
  /** Those of a ConfigMap or of Helm values, even if the queues in it are refused. */
  settings?: SettingsMap;
};

export const MAX_CONFIG_BYTES = 8 * 2 ** 20;
/** A full ConfigMap has about 400,000. */
const MAX_RECEIVED_TOKENS = 1_000_000;

const DEFAULT_TEXT = `
partitions:
  - name: default
    placementrules:
      - name: tag
        value: namespace
        create: true
    queues:
      - name: root
        submitacl: '*'
        properties:
          allot.packing: gpu
`;

interface Reading {
  readonly configuration: Configuration | undefined;
  readonly findings: Findings;
}

/** Reads the text of a `queues.yaml`. */
export function parseConfiguration(text: string): ConfigResult {
  if (Buffer.byteLength(text) > MAX_CONFIG_BYTES) return tooLarge();
  return toResult(text, readQueuesFile(text, readDocuments(text)));
}

/** For a text from any caller of the API, who may use less of the server's memory than its operator. */
export function parseReceivedConfiguration(text: string): ConfigResult {
  return toResult(text, readQueuesFile(text, readDocuments(text, { mostTokens: MAX_RECEIVED_TOKENS })));
}

/** Reads a `queues.yaml`, or a ConfigMap manifest or Helm values that hold one. Places are those of the given text. */
export function parseConfigFile(text: string): ConfigResult {
  if (Buffer.byteLength(text) > MAX_CONFIG_BYTES) return tooLarge();
  const documents = [...readDocuments(text)];
  if (!isManifest(documents)) return toResult(text, readQueuesFile(text, documents));
  const findings = new Findings();
  // It is kubectl or Helm that reads the outer file, and they take what YuniKorn would not.
  const outer = [...readDocuments(text, { asYuniKorn: false })];
  const { held, settings } = readManifest(text, outer, findings, MAX_CONFIG_BYTES);
  const configurations = held.map((file) => {
    const reading = readQueuesFile(file.text, readDocuments(file.text));
    for (const remark of file.relocate(reading.findings)) findings.add(remark);
    return reading.configuration;
  });
  return { ...toResult(text, { configuration: configurations.at(-1), findings }), settings };
}

/** Why a received `queues.yaml` is refused, in one line. */
export function firstError(text: string): string | undefined {
  const error = parseReceivedConfiguration(text).findings.find(({ severity }) => severity === 'error');
  return error && (error.line > 0 ? `line ${error.line}, column ${error.column}: ${error.message}` : error.message);
}

/** A refusal of the file as a whole. */
export function refusal(message: string): { ok: false; findings: Finding[] } {
  return { ok: false, findings: [{ severity: 'error', line: 0, column: 0, path: '', message }] };
}

function tooLarge(): { ok: false; findings: Finding[] } {
  return refusal(`the file is larger than the limit of ${MAX_CONFIG_BYTES / 2 ** 20} MiB`);
}

function readQueuesFile(text: string, documents: Iterable<YamlDocument>): Reading {
  const [first, second] = documents;
  const findings = first?.findings ?? new Findings();
  if (first?.root === undefined) return { configuration: undefined, findings };
  warnIfIgnored(second, first);
  if (first.root.isSet) {
    return { configuration: { partitions: readPartitions(first.root), checksum: checksumOf(text), text }, findings };
  }
  first.root.warn('nothing is configured, so the default applies: anyone may submit, to a queue for each namespace');
  return { configuration: readQueuesFile(DEFAULT_TEXT, readDocuments(DEFAULT_TEXT)).configuration, findings };
}

function toResult(text: string, { configuration, findings }: Reading): ConfigResult {
  if (configuration === undefined || findings.hasErrors) return { ok: false, findings: findings.locate(text) };
  return { ok: true, configuration, findings: findings.locate(text) };
}

/** A file may carry its own checksum, which therefore cannot be part of what is summed. */
function checksumOf(text: string): string {
  const summed = text.replace(/checksum: (?:[^]{64}|[^]{0,62}[^\n])?/g, '');
  return createHash('sha256').update(summed).digest('hex').toUpperCase();
}
