// Every parser that Allot wrote, with good input for it. Those of YARN's filters and of cursors are reached by their routes too.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { InvalidArgumentError } from 'commander';
import {
  EVENTS,
  INFO,
  METRICS,
  parseFilter,
  parsePrefixes,
  RELATIONS,
} from '../../../src/api/timeline/v2/expressions.js';
import { splitUid } from '../../../src/api/timeline/v2/uids.js';
import { readClusterConfig } from '../../../src/backends/kubernetes/cluster/config-maps.js';
import { readQuantity } from '../../../src/backends/kubernetes/cluster/quantity.js';
import {
  parseUserInfo,
  readAdmissionSettings,
  readSchedulerSettings,
} from '../../../src/backends/kubernetes/conventions/index.js';
import { readGangPolicy, readTaskGroups } from '../../../src/backends/kubernetes/gangs/declaration.js';
import { readScenario, runScenario } from '../../../src/backends/simulated/index.js';
import { parseServer } from '../../../src/cli/client/connect.js';
import { Failure } from '../../../src/cli/failure.js';
import { readJobsCsv } from '../../../src/cli/replay/jobs-csv.js';
import { readNodes } from '../../../src/cli/replay/nodes.js';
import { readSource } from '../../../src/cli/replay/rows.js';
import { readSwf } from '../../../src/cli/replay/swf.js';
import type { Source } from '../../../src/cli/replay/trace.js';
import { parseTime } from '../../../src/cli/reports/period.js';
import { parseJobIds } from '../../../src/cli/values.js';
import { parseConfiguration, readConfigFile, readSettingsFile } from '../../../src/config/index.js';
import { readPricesFile } from '../../../src/config/prices-file.js';
import { readServiceSettings } from '../../../src/config/settings.js';
import { Engine } from '../../../src/engine/index.js';
import { quotaIn } from '../../../src/engine/policies/admission/tags.js';
import { HistoryError } from '../../../src/history/model.js';
import { readDomain, readEntities } from '../../../src/history/timeline/documents.js';
import { parseId } from '../../../src/history/timeline/ids.js';
import { Replay } from '../../../src/replay/replay.js';
import { Unreplayable } from '../../../src/replay/workload.js';
import { parseDuration, parseLongDuration } from '../../../src/resources/duration.js';
import { parseQuantity } from '../../../src/resources/quantity.js';
import { Mistyped, readResources, readSpan } from '../../../src/resources/typed.js';
import { Refusal } from '../../../src/runtime/callers.js';
import { DOMAIN, ENTITIES, JOBS_CSV, NODES_CSV, QUEUES, SWF } from './samples.js';

export interface Parser {
  readonly samples: () => readonly string[];
  /** The file holds the text. It may throw one of `REFUSALS`, and nothing else. */
  readonly parse: (text: string, file: string) => unknown;
}

export const REFUSALS = [Refusal, HistoryError, Mistyped, InvalidArgumentError, Failure, Unreplayable];

const ROOT = join(import.meta.dirname, '../../..');
const LONGEST_SAMPLE = 6000;

function filesIn(...folders: string[]): string[] {
  const paths = folders.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(ROOT, folder, String(name))),
  );
  const texts = paths
    .filter((path) => path.endsWith('.yaml'))
    .sort()
    .map((path) => readFileSync(path, 'utf8'));
  return texts.filter((text) => text.length < LONGEST_SAMPLE);
}

const indent = (text: string): string => text.replace(/^/gm, '    ');
const of = (parse: Parser['parse'], ...samples: string[]): Parser => ({ parse, samples: () => samples });

const NODES = ['a', 'b'].map((id) => ({ at: -Infinity, id, state: { capacity: { vcore: 8000, memory: 2 ** 34 } } }));
const POLICY = parseConfiguration(QUEUES);

function replay(source: Source, nodes = source.nodes ?? NODES): unknown {
  if (!POLICY.ok) throw new Error('the sample configuration is refused');
  if (source.jobs.length === 0) return;
  const run = new Replay({ ...source, nodes }, POLICY);
  run.advance(Infinity);
  return run.finish();
}

const SETTINGS = `log.level: debug
log.core.scheduler.level: -1
event.maxStreams: 100
health.checkInterval: 30s
allot.history.retentionDays: 400
allot.timeline.resourceAliases: nvidia.com/gpu=yarn.io/gpu
allot.timeline.resourceUnits: disk=Gi
service.volumeBindTimeout: 10s
kubernetes.qps: 1000
admissionController.filtering.processNamespaces: ^spark-.*$,^ml$
`;

export const PARSERS: Readonly<Record<string, Parser>> = {
  'queues.yaml, ConfigMaps and Helm values': of(
    async (_, file) => {
      const result = await readConfigFile(file);
      return result.ok && new Engine(result.configuration, { now: 0 }).queues();
    },
    QUEUES,
    QUEUES,
    `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: yunikorn-configs}\ndata:\n    log.level: info\n    queues.yaml: |\n${indent(indent(QUEUES))}`,
    `yunikornDefaults:\n    queues.yaml: |\n${indent(indent(QUEUES))}`,
  ),
  'scenarios, which are run too': {
    samples: () => filesIn('test/conformance/recordings', 'test/simulate/scenarios'),
    async parse(_, file) {
      const { scenario } = await readScenario(file);
      for (const { notices } of scenario ? runScenario(scenario) : []) {
        const fault = notices.find(({ message }) => message.includes('a fault in Allot'));
        if (fault) throw new Error(fault.message);
      }
    },
  },
  'SWF logs, which are replayed too': of(async (_, file) => replay(readSwf(file, await readSource(file))), SWF),
  'CSV of jobs, likewise': of(
    async (_, file) => replay(readJobsCsv(file, await readSource(file))),
    JOBS_CSV,
    `Jobs of May\r\n${JOBS_CSV.replaceAll(',', ';').replaceAll('\n', '\r\n')}`,
  ),
  'CSV of nodes, likewise': of(
    async (_, file) => replay(readJobsCsv('jobs', JOBS_CSV), (await readNodes([file])).nodes),
    NODES_CSV,
  ),
  settings: of(async (_, file) => {
    const result = await readSettingsFile(file);
    if (!result.ok) return;
    for (const read of [readServiceSettings, readSchedulerSettings, readAdmissionSettings]) read(result.settings);
    readClusterConfig({ data: result.settings });
  }, SETTINGS),
  prices: of((_, file) => readPricesFile(file), 'nvidia.com/gpu: 2.50\nvcore: 0.04\n', '{"memory": 0.005}'),
  quantities: of(
    (text) => [parseQuantity('vcore', text), parseQuantity('memory', text), readQuantity(text, 3)],
    '500m',
    '16Gi',
    '1.5e3',
    '2 G',
  ),
  durations: of(
    (text) => [parseDuration(text), parseLongDuration(text), readSpan(text, 0, 3650)],
    '1h30m',
    '2d12h',
    '-1.5ms',
  ),
  '--resource and --capacity': of((text) => readResources(text), 'vcore=0.5,memory=32Gi,nvidia.com/gpu=2'),
  '--since and --until': of(
    (text) => parseTime(text, 1_800_000_000_000),
    '2026-11-01T09:30:15.250+02:00',
    '2026-11',
    '7d12h',
  ),
  '--after': of((text) => parseJobIds(text), '1,2,30'),
  '--server': of(parseServer, 'https://allot.example:9080/', '[::1]:9080'),
  'task groups': of(
    readTaskGroups,
    '[{"name":"worker","minMember":4,"minResource":{"cpu":"500m","memory":"1Gi"},"nodeSelector":{"zone":"a"},"tolerations":[{"key":"gpu"}]}]',
  ),
  'gang policies': of(readGangPolicy, 'placeholderTimeoutInSeconds=60 gangSchedulingStyle=Hard'),
  "a pod's user": of(parseUserInfo, '{"user":"alice","groups":["dev","ml"]}'),
  "a namespace's quota": of(
    (text) =>
      quotaIn(
        new Map(['resourcequota', 'resourceguaranteed', 'resourcemaxapps'].map((name) => [`namespace.${name}`, text])),
      ),
    '{"resources":{"vcore":{"value":4000},"memory":{"value":1073741824}}}',
    '10',
  ),
  'timeline entities': of(readEntities, ENTITIES),
  'timeline domains': of(readDomain, DOMAIN),
  "YARN's ids": of(
    (text) => [parseId(text), splitUid('uid', text, 1, 3)],
    'container_e01_1700000000000_0001_01_000002',
    'a*!b!flow!7',
  ),
  "YARN's comparisons": of(
    (text) => [INFO, METRICS].map((language) => parseFilter('f', text, language)),
    '(a eq 1 AND b ne "x") OR (c ene [1,2])',
  ),
  "YARN's relations": of((text) => parseFilter('f', text, RELATIONS), '!(T:a:b,U:c) AND (V:d)'),
  "YARN's events": of((text) => parseFilter('f', text, EVENTS), '!(A,B) OR (C)'),
  "YARN's prefixes": of((text) => parsePrefixes('f', text), '!(a.b,c)'),
};
