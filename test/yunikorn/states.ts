// The states that test/conformance/recordings/rest/README.md describes.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ApplicationSpec, AskSpec, Constraints } from '../../src/engine/index.js';
import { GiB, Site } from './site.js';

export const RECORDINGS = join(import.meta.dirname, '../conformance/recordings/rest');
const STEP_MS = 150;
const READ_AT_MS = 62_000;

const size = (vcore: number, memory: number, gpus = 0) => ({ vcore, memory: memory * GiB, 'nvidia.com/gpu': gpus });

const constraints: Constraints = { refusal: () => 'node lacks label disk=ssd', assume() {}, forget() {} };

export async function mainState() {
  const config = /```yaml\n(.*?)```/s.exec(readFileSync(join(RECORDINGS, 'README.md'), 'utf8'))?.[1];
  const site = await Site.open({ config, settings: { 'event.maxStreamsPerHost': '2' }, constraints });
  await addNodes(site);
  await addApplications(site);
  await site.pass(3000);
  // YuniKorn tells its resource manager of these every second. Allot's back end asks for them.
  site.runtime.use((engine) => engine.takeOutstandingAsks());
  await site.pass(site.runtime.startedAt + READ_AT_MS - site.runtime.now());
  return site;
}

async function addNodes(site: Site) {
  const type = (name: string) => ({ 'si/instance-type': name });
  const place = { 'si/hostname': 'cpu-1.example', 'si/rackname': 'rack-a' };
  await site.addNode('cpu-1', size(8000, 16), { attributes: { ...place, ...type('standard') } });
  await site.addNode('cpu-2', size(4000, 8), { attributes: type('small') });
  await site.addNode('gpu-1', size(6000, 32, 4), { attributes: type('accel') });
  await site.addNode('spare-1', size(2000, 4), { drained: true });
  await site.addNode('edge-1', size(2000, 4), { partition: 'edge' });
  await site.must((engine) =>
    engine.setForeignUsage({ key: 'static-1', node: 'cpu-2', resources: size(500, 1), tags: { foreign: 'static' } }),
  );
}

async function addApplications(site: Site) {
  let application = '';
  const submit = async (id: string, queue: string, more: Partial<ApplicationSpec> = {}) => {
    await site.pass(STEP_MS);
    application = id;
    site.runtime.use((engine) => engine.submit({ id, queue, user: 'noor', groups: ['eng'], ...more }));
    await site.settle();
  };
  const ask = async (key: string, resources: AskSpec['resources'], more: Partial<AskSpec> = {}) => {
    await site.pass(STEP_MS);
    await site.ask(application, key, resources, { mayPreempt: false, ...more });
  };

  await submit('done-1', 'root.eng.batch');
  await ask('done-1-a', size(1000, 1));
  await site.pass(2300);
  await site.must((engine) => engine.release('done-1', 'done-1-a'));

  await submit('web-1', 'root.eng.web', { user: 'mira', groups: ['eng', 'oncall'] });
  const tags = { 'kubernetes.io/meta/namespace': 'shop', 'kubernetes.io/meta/podName': 'web-1-a' };
  await ask('web-1-a', size(2000, 4), { priority: 10, originator: true, tags });
  await ask('web-1-b', size(2000, 4));
  await submit('web-2', 'root.eng.web');
  await ask('web-2-a', size(500, 1));

  await submit('train-1', 'root.eng.ml', { gang: { total: size(2000, 8, 2), style: 'hard' } });
  await ask('train-1-ph-1', size(1000, 4, 1), { taskGroup: 'workers', placeholder: true });
  await ask('train-1-ph-2', size(1000, 4, 1), { taskGroup: 'workers', placeholder: true });
  await ask('train-1-w-1', size(1000, 4, 1), { taskGroup: 'workers' });

  await submit('blue-1', '', { user: 'omar', groups: ['sales'], tags: { namespace: 'blue' } });
  await ask('blue-1-a', size(1500, 2));
  await ask('blue-1-b', size(1000, 1));
  await submit('batch-1', 'root.eng.batch');
  await ask('picky-1', size(500, 1), { constraint: 'disk=ssd' });
  await submit('big-1', 'root.eng.batch');
  await ask('big-1-a', size(7000, 8));
  await submit('idle-1', 'root.eng.batch');
  await submit('denied-1', 'root.eng.web', { user: 'guest7', groups: ['visitors'], tags: { namespace: 'red' } });
  await submit('sense-1', 'root.sensors', { partition: 'edge', user: 'pia', groups: ['field'] });
  await ask('sense-1-a', size(500, 1));
}

export async function bucketsState() {
  const site = await Site.open();
  await site.submit('fill-1', { user: 'mira', groups: ['eng'], tags: { namespace: 'fill' } });
  for (const used of [0, 100, 109, 110, 200, 290, 700, 909, 910, 1000, 1009]) {
    await site.addNode(`n-${used}`, { slots: 1000 });
    if (used > 0) await site.ask('fill-1', `a-${used}`, { slots: used }, { node: `n-${used}` });
  }
  await site.addNode('n-zero', { slots: 0, pods: 10 });
  await site.ask('fill-1', 'a-zero', { slots: 5 }, { node: 'n-zero' });
  await site.pass(1500);
  return site;
}

export async function ringState() {
  const site = await Site.open({ settings: { 'event.ringBufferCapacity': '10' } });
  for (const id of ['n-1', 'n-2', 'n-3', 'n-4']) await site.addNode(id, { slots: 1 });
  return site;
}

/** What YuniKorn supplies when it is given no configuration. Allot's own also turns packing on. */
const DEFAULT_OF_YUNIKORN = `
partitions:
  - name: default
    placementrules:
      - name: tag
        value: namespace
        create: true
    queues:
      - name: root
        submitacl: '*'
`;

export const emptyState = () => Site.open({ config: DEFAULT_OF_YUNIKORN });
export const untrackedState = () => Site.open({ settings: { 'event.trackingEnabled': 'false' } });
