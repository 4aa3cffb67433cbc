// Writes a run as a file for `allot simulate`. What the format cannot say stays in it as a comment.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { stringify } from 'yaml';
import { formatQuantity, type Resources } from '../../src/resources/quantity.js';
import { tasksOf } from './reference/index.js';
import type { Ask } from './reference/model.js';
import type { Rig } from './rig.js';
import type { Run } from './run.js';
import { shrink } from './shrink.js';
import { show, type Step } from './steps.js';

const spell = (resources: Resources) =>
  Object.fromEntries(Object.entries(resources).map(([type, amount]) => [type, formatQuantity(type, amount)]));
const seconds = (ms: number | undefined) => (ms ? `${ms / 1000}s` : undefined);
const block = (text: string, indent: number) =>
  `|\n${stringify(JSON.parse(text)).trimEnd().replace(/^/gm, ' '.repeat(indent))}`;

function line(kind: string, body: unknown, unsaid: object = {}): string {
  const text = stringify(body, { collectionStyle: 'flow', lineWidth: 0 }).trimEnd();
  return `  - ${kind}: ${text}${show(unsaid) === '{}' ? '' : ` # also ${show(unsaid)}`}`;
}

function write(step: Step): string {
  switch (step.kind) {
    case 'node':
      return line('node', {
        id: step.node.id,
        capacity: spell(step.node.capacity),
        gpus: step.node.devices?.map(({ model, memoryBytes }) => ({ model, memory: memoryBytes })),
        attributes: step.node.attributes,
      });
    case 'gpu':
      return line('gpu', { node: step.node, id: step.id, health: step.health });
    case 'drain':
    case 'undrain':
    case 'removeNode':
    case 'removeApp':
      return line(step.kind, step.id);
    case 'foreign':
      return line(
        'foreign',
        { key: step.usage.key, node: step.usage.node, resource: spell(step.usage.resources) },
        { goneBy: step.usage.goneBy },
      );
    case 'app': {
      const { submittedAt, gang, ...rest } = step.application;
      const said = gang && { total: spell(gang.total), style: gang.style, timeout: seconds(gang.timeoutMs) };
      return line('app', { ...rest, gang: said }, { submittedAt });
    }
    case 'ask': {
      const { application, resources, timeLimitMs, constraint, createdAt, endless, ...more } = step.ask;
      const { count, firstIndex, startedAt, grantedTimeLimitMs, graceMs, ignoresTimeMax, ...most } = more;
      const { gpuModels: gpuModel, gpuMemoryBytes: gpuMemory, devices, ...rest } = most;
      const gpus = devices && Object.fromEntries(devices.map(({ id, share }) => [id, share]));
      const said = {
        app: application,
        ...rest,
        resource: spell(resources),
        gpuModel,
        gpuMemory,
        gpus,
        timeLimit: seconds(timeLimitMs),
      };
      const unsaid = {
        constraint,
        createdAt,
        endless,
        startedAt,
        grantedTimeLimitMs,
        graceMs,
        ignoresTimeMax,
        count,
        firstIndex,
      };
      return tasksOf(step.ask)
        .map(({ key }) => line('ask', { ...said, key }, unsaid))
        .join('\n');
    }
    case 'release':
    case 'confirm':
      return line(
        'release',
        { app: step.application, key: step.key },
        { confirms: step.kind === 'confirm' || undefined },
      );
    case 'requeue':
      return line('requeue', { app: step.application, key: step.key, delay: seconds(step.delayMs) });
    case 'config':
      return `  - config: ${block(step.configuration.text, 6)}`;
    case 'confirmReleases':
      return line(step.kind, step.enabled);
    case 'advance':
      return line('advance', seconds(step.durationMs));
    case 'schedule':
      return line('expect', {}, { rounds: step.rounds });
    default:
      return `  # also ${show(step)}`;
  }
}

/** Lets the reference finish the last step, and describes where that leaves it. */
function expectation({ reference, confirming, endsAt }: Rig): object {
  if (reference === undefined) return {};
  const { cluster } = reference;
  const evicted = () => cluster.applications.flatMap(({ asks }) => asks).find((ask) => confirming && ask.evicting);
  for (;;) {
    const ask = evicted();
    if (ask !== undefined) reference.confirmRelease(ask.spec.application, ask.spec.key);
    else if (!reference.schedule(1)) continue;
    else if (cluster.now >= endsAt) break;
    else reference.advanceTo(Math.min(endsAt, reference.nextDeadline() ?? endsAt));
  }
  const byKey = (asks: Ask[], node: (ask: Ask) => { id: string } | undefined) =>
    Object.fromEntries(asks.filter(node).map((ask) => [ask.spec.key, node(ask)?.id]));
  const apps = cluster.applications.map(({ spec, state, asks }) => [
    spec.id,
    { state, nodes: byKey(asks, (ask) => ask.node), reserved: byKey(asks, (ask) => ask.reservation?.node) },
  ]);
  return { apps: Object.fromEntries(apps) };
}

/** It ends by expecting what the reference does, so it fails for as long as the engine differs. */
export function scenarioOf({ setup: { configuration, deepBacklog }, rig, violation }: Run): string {
  return [
    `description: ${JSON.stringify(violation?.message ?? 'A run that passed.')}`,
    `config: ${block(configuration.text, 2)}`,
    ...(deepBacklog === undefined ? [] : [`# also ${show({ deepBacklog })}`]),
    'steps:',
    ...rig.history.map(write),
    line('expect', expectation(rig)),
    '',
  ].join('\n');
}

/** Shrinks a failed run, saves it, and says how to see it again. */
export function report(seed: number, failed: Run): string {
  const [small, file] = [
    shrink(failed),
    path.join(mkdtempSync(path.join(tmpdir(), 'allot-simulation-')), `seed-${seed}.yaml`),
  ];
  writeFileSync(file, scenarioOf(small));
  return [
    `seed ${seed} failed: ${small.violation?.message}`,
    `  shrunk from ${failed.rig.history.length} commands to ${small.rig.history.length}: allot simulate ${file}`,
    `  run it again: npm run soak -- --seed ${seed} --steps 1`,
  ].join('\n');
}
