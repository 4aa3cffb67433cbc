// Finds the queues.yaml and the service settings that a ConfigMap manifest or a Helm values file holds.
import { nearest, quote, type Findings, type UnplacedFinding } from './findings.js';
import { readSettingFields } from './settings-file.js';
import type { SettingsMap } from './settings.js';
import { unzipText } from './unzip.js';
import type { YamlDocument } from './yaml/documents.js';
import type { Field } from './yaml/field.js';
import { sourceOffsets } from './yaml/offsets.js';

export interface HeldFile {
  readonly text: string;
  /** Moves findings about the held text to their places in the outer file. */
  readonly relocate: (findings: Findings) => UnplacedFinding[];
}

/** The keys of one ConfigMap, or the Helm values that become one. */
interface Settings {
  readonly owner: Field;
  readonly data: ReadonlyMap<string, Field>;
  readonly binaryData?: ReadonlyMap<string, Field>;
  readonly overridesOthers?: boolean;
}

const POLICY_GROUP = 'service.policyGroup';
const MAX_HELD_FILES = 16;
const NO_ENTRIES: ReadonlyMap<string, Field> = new Map();

/** True for a ConfigMap manifest or Helm values, and false for what is, or was meant to be, a `queues.yaml`. */
export function isManifest(documents: readonly YamlDocument[]): boolean {
  if (entriesOf(documents[0]?.root).has('partitions')) return false;
  return documents.some(({ root }) => root !== undefined && settingsIn(root).length > 0);
}

/** Each held file, with the one that takes effect last, and the settings unless the outer file is itself at fault. */
export function readManifest(
  source: string,
  documents: readonly YamlDocument[],
  findings: Findings,
  maxBytes: number,
): { held: HeldFile[]; settings: SettingsMap | undefined } {
  const all = documents.flatMap(({ root }) => (root === undefined ? [] : settingsIn(root)));
  all.sort((a, b) => Number(a.overridesOthers ?? false) - Number(b.overridesOthers ?? false));
  const key = `${
    all
      .findLast(({ data }) => data.has(POLICY_GROUP))
      ?.data.get(POLICY_GROUP)
      ?.text() ?? 'queues'
  }.yaml`;
  const held: HeldFile[] = [];
  let bytesLeft = maxBytes;
  for (const { data, binaryData } of all) {
    const [plain, zipped] = [data.get(key), binaryData?.get(`${key}.gz`)];
    if (zipped !== undefined) plain?.warn(`this is ignored: ${quote(zipped.key)} in binaryData overrides it`, 'key');
    const file = zipped === undefined ? plain && unquote(source, plain) : unzip(zipped, maxBytes);
    if (zipped?.isFaulty === true) break;
    if (file === undefined) continue;
    bytesLeft -= Buffer.byteLength(file.text);
    if (bytesLeft < 0 || held.length === MAX_HELD_FILES) {
      const most = `${MAX_HELD_FILES} queue files, of ${maxBytes / 2 ** 20} MiB in all`;
      (zipped ?? plain)?.error(`one file may hold at most ${most}`, 'key');
      break;
    }
    held.push(file);
  }
  if (held.length === 0 && !documents.some((document) => document.findings.hasErrors)) reportAbsence(all, key);
  const entries = all.flatMap(({ data }) => [...data.values()]).filter((field) => !field.key.endsWith('.yaml'));
  const settings = readSettingFields(entries);
  for (const document of documents) for (const remark of document.findings.remarks) findings.add(remark);
  return { held, settings: findings.hasErrors ? undefined : settings };
}

function entriesOf(field: Field | undefined): ReadonlyMap<string, Field> {
  return field?.node.kind === 'mapping' ? field.entries() : NO_ENTRIES;
}

function textOf(field: Field | undefined): string | undefined {
  return field?.node.kind === 'scalar' ? field.text() : undefined;
}

function settingsIn(owner: Field): Settings[] {
  if (owner.node.kind === 'list') return owner.items().flatMap(settingsIn);
  const entries = entriesOf(owner);
  if (textOf(entries.get('kind')) === 'ConfigMap') {
    const overridesOthers = textOf(entriesOf(entries.get('metadata')).get('name')) === 'yunikorn-configs';
    const [data, binaryData] = [entries.get('data')?.entries() ?? NO_ENTRIES, entries.get('binaryData')?.entries()];
    return [{ owner, data, binaryData, overridesOthers }];
  }
  // In values for a parent chart, or inside a release manifest, the settings may be at any depth.
  if (owner.key === 'yunikornDefaults' || entries.has('queues.yaml')) return [{ owner, data: entries }];
  return [...entries.values()].flatMap(settingsIn);
}

function reportAbsence(all: readonly Settings[], key: string): void {
  const slip = all.flatMap(({ data }) => [...data.values()]).find((field) => nearest(field.key, [key]) !== undefined);
  if (slip !== undefined) slip.error(`there is no key ${quote(key)}; is ${quote(slip.key)} meant to be it?`, 'key');
  else all.at(-1)?.owner.error(`there is no key ${quote(key)} here, so there are no queues to check`, 'key');
}

function unquote(source: string, field: Field): HeldFile | undefined {
  const { node } = field;
  if (node.kind !== 'scalar') {
    field.error(`${quote(field.key)} must be text, not a ${node.kind}; put "|" after the colon`, 'key');
    return undefined;
  }
  return {
    text: field.text() ?? '',
    relocate(findings) {
      const toSource = sourceOffsets(source, node);
      const remarks = findings.remarks.sort((a, b) => a.offset - b.offset);
      return remarks.map((remark) => ({ ...remark, offset: toSource(remark.offset) }));
    },
  };
}

function unzip(field: Field, maxBytes: number): HeldFile | undefined {
  const unzipped = unzipText(field.text() ?? '', maxBytes);
  if (!unzipped.ok) {
    field.error(`${quote(field.key)} ${unzipped.cause}`);
    return undefined;
  }
  const { text } = unzipped;
  return {
    text,
    relocate: (findings) =>
      findings.locate(text).map(({ severity, line, column, path, message }) => ({
        severity,
        offset: field.node.offset,
        path,
        message: `at ${line}:${column} of the unzipped text: ${message}`,
      })),
  };
}
