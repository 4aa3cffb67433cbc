// One machine's cards, as a stand-in for nvidia-smi shows them.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import Database from 'libsql';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { readServiceSettings } from '../../src/config/settings.js';
import { healthChecks } from '../../src/diagnostics/health.js';
import { Monitor } from '../../src/runtime/monitor.js';
import { h100, slice, standInForNvidiaSmi, t4, type Driver } from '../support/nvidia-smi.js';
import { eventually, GPU, isAlive, newSite, queuesOf, until, type Server } from './support/site.js';

afterEach(() => vi.unstubAllEnvs());

const GIB = 2 ** 30;
const OFTEN = { 'allot.gpu.checkInterval': '50ms' };
const NEVER = { 'allot.gpu.checkInterval': '1h' };
const NAMES = { 'allot.gpu.modelNames': 'nvidia-h100-80gb-hbm3=h100' };
const TELL = 'echo $CUDA_VISIBLE_DEVICES $ALLOT_GPU_SHARE';
const gpus = (count: number) => ({ resources: { vcore: 100, [GPU]: count } });

function machine(driver: Driver, settings: Record<string, string> = NEVER) {
  const smi = standInForNvidiaSmi(driver);
  vi.stubEnv('PATH', smi.PATH).stubEnv('CUDA_VISIBLE_DEVICES', undefined);
  return { smi, site: newSite({ capacity: { [GPU]: undefined }, settings }) };
}

const nodeOf = (server: Server) => server.runtime.read((engine) => engine.nodes()[0]!);
const healthsOf = (server: Server) => nodeOf(server).devices?.map(({ health }) => health) ?? [];
const shows = (server: Server, ...healths: string[]) => eventually(() => expect(healthsOf(server)).toEqual(healths));
const cardOfNextTask = async (server: Server, job: object = gpus(1)) =>
  (await server.run({ script: TELL, ...job })).log.trim();

const monitors = new WeakMap<Server, Monitor>();

async function healthOf(server: Server) {
  if (!monitors.has(server)) monitors.set(server, new Monitor(server.runtime));
  const facts = await monitors.get(server)!.health(undefined);
  return healthChecks(facts, { storesJobs: true, showsDiscrepancies: true }).find(({ name }) => name === 'GPUs');
}

/** Resolves once it runs, and has told its cards. */
async function hold(server: Server, job: object, gate = 'never') {
  const id = await server.submit({ script: `${TELL}; echo $$ > pid-$ALLOT_JOB_ID; ${until(gate)}`, ...job });
  await server.logShows(id, '\n');
  return { id, told: (await server.log(id)).trim() };
}

describe('shares and models', () => {
  test('shares fill a card and never pass it, and each task is told its card and its share', async () => {
    const { site } = machine({ cards: [t4()] });
    const server = await site.serve();
    expect((await hold(server, gpus(0.25), 'go')).told).toBe('0 0.25');
    expect((await hold(server, { resources: { vcore: 100 }, gpuMemoryBytes: 7.5 * GIB })).told).toBe('0 0.5');
    const third = await server.submit({ script: TELL, ...gpus(0.3) });
    expect(await cardOfNextTask(server, gpus(0.25))).toBe('0 0.25');
    expect((await server.get(third)).state).toBe('waiting');
    site.open('go');
    expect((await server.wait(third)).state).toBe('succeeded');
  });

  test('a job gets a model that it names, and one that no card has is refused', async () => {
    const { site } = machine({ cards: [h100(), t4()] }, NAMES);
    const server = await site.serve();
    for (const [name, card] of [
      ['T4', '1'],
      ['h100', '0'],
      ['NVIDIA H100 80GB HBM3', '0'],
    ])
      expect(await cardOfNextTask(server, { ...gpus(1), gpuModels: [name] })).toBe(card);
    expect(await server.get('1')).toMatchObject({ gpuModels: ['tesla-t4'] });
    await expect(server.submit({ ...gpus(1), gpuModels: ['a100'] })).rejects.toThrow(/a100.*h100.*tesla-t4/);
    await expect(server.submit({ gpuMemoryBytes: 100 * GIB })).rejects.toThrow('the largest has 81559Mi');
  });

  test('a limit on a model holds for tasks that name none', async () => {
    const { site } = machine({ cards: [h100(), h100(), t4()] }, NAMES);
    const queues = queuesOf({ name: 'default', resources: { max: { 'gpu.allot/h100': 1 } } });
    const server = await site.serve({ queues });
    await server.submit({ script: until('never'), array: 3, ...gpus(1) });
    await eventually(() => expect(nodeOf(server).allocated).toMatchObject({ 'gpu.allot/h100': 1n, [GPU]: 2n }));
    expect((await server.get('1')).tasks).toEqual({ running: 2, waiting: 1 });
  });

  test('a job that waits for a model still gets it once that has a short name', async () => {
    const { site } = machine({ cards: [h100()] });
    const server = await site.serve();
    await hold(server, gpus(1), 'go');
    const id = await server.submit({ ...gpus(1), gpuModels: ['h100'] });
    server.runtime.applySettings(readServiceSettings(NAMES));
    site.open('go');
    expect((await server.wait(id)).state).toBe('succeeded');
    expect(await server.tasks(id)).toMatchObject([{ attempts: [{ devices: [{ model: 'h100' }] }] }]);
  });

  test('it also does once the short name is taken away', async () => {
    const { site } = machine({ cards: [h100()] }, NAMES);
    const server = await site.serve();
    await hold(server, gpus(1), 'go');
    const id = await server.submit({ ...gpus(1), gpuModels: ['h100'] });
    server.runtime.applySettings(readServiceSettings({}));
    site.open('go');
    expect((await server.wait(id)).state).toBe('succeeded');
  });
});

describe('a card that fails', () => {
  test('one of four is off the bus: three are given out by UUID, health names the fourth, and it can come back', async () => {
    const cards = [h100(), h100(), h100(), h100()];
    const { site, smi } = machine({ cards: cards.with(1, { ...cards[1]!, isLost: true }) }, OFTEN);
    const server = await site.serve();
    expect(nodeOf(server).capacity[GPU]).toBe(3n);
    expect(await healthOf(server)).toMatchObject({
      status: 'failing',
      message: expect.stringMatching(/^GPU 1 .*0000:19:00.0/),
    });
    await expect(server.submit(gpus(4))).rejects.toThrow(/never run.*GPU 1 has failed/);
    expect(await cardOfNextTask(server, gpus(3))).toBe([0, 2, 3].map((at) => cards[at]!.uuid).join());

    smi.set({ cards });
    await shows(server, 'healthy', 'healthy', 'healthy', 'healthy');
    expect(await healthOf(server)).toMatchObject({ status: 'ok' });
    expect((await cardOfNextTask(server, gpus(4))).split(',').sort().join()).toBe('0,1,2,3');
  });

  test('one that dies between checks fails one task, and no other', async () => {
    const [dying, sound] = [h100(), h100()];
    const { site, smi } = machine({ cards: [dying, sound] });
    const server = await site.serve();
    const script = `${until('go')}; case $CUDA_VISIBLE_DEVICES in 0|${dying.uuid}) exit 1; esac`;
    const id = await server.submit({ script, array: 10, ...gpus(1) });
    smi.set({ cards: [{ ...dying, isLost: true }, sound] });
    site.open('go');
    const job = await server.wait(id);
    expect(job.tasks).toEqual({ failed: 1, succeeded: 9 });
    expect(job.message).toContain(`GPU 0 (${dying.uuid}) has failed`);
  });

  test('a card that needs a reset, one that is listed no more, and a broken driver are found with no task', async () => {
    const cards = [h100(), t4()];
    const { site, smi } = machine({ cards }, OFTEN);
    const server = await site.serve();
    const steps: [Driver, string[], string][] = [
      [{ cards: [cards[0]!, { ...cards[1]!, needsReset: true }] }, ['healthy', 'failed'], 'requires reset'],
      [{ cards: [cards[1]!] }, ['failed', 'healthy'], `${cards[0]!.uuid} has failed: nvidia-smi no longer lists it`],
      [
        { cards, failure: 'Failed to initialize NVML: Driver/library version mismatch' },
        ['failed', 'failed'],
        'mismatch',
      ],
      [{ cards }, ['healthy', 'healthy'], '2 GPUs, none failed'],
    ];
    for (const [driver, healths, words] of steps) {
      smi.set(driver);
      await shows(server, ...healths);
      await eventually(async () => expect((await healthOf(server))?.message).toContain(words));
    }
  });

  test('a driver that is broken at the start is a warning, and its cards are taken up when it works', async () => {
    const { site, smi } = machine({ cards: [], failure: 'Driver/library version mismatch' }, OFTEN);
    const server = await site.serve({ capacity: { [GPU]: 2 } });
    expect(await healthOf(server)).toMatchObject({ status: 'warning', message: expect.stringContaining('mismatch') });
    const { told } = await hold(server, gpus(1), 'go');
    smi.set({ cards: [t4(), t4()] });
    // The task was given a made-up GPU, whose number is that of a real one.
    await shows(server, ...['0', '1'].map((number) => (number === told ? 'busy' : 'healthy')));
    site.open('go');
    await shows(server, 'healthy', 'healthy');
  });

  test('an nvidia-smi that hangs is killed before another starts, and tasks go on being placed', async () => {
    const cards = [h100()];
    const { site, smi } = machine({ cards });
    const server = await site.serve();
    smi.set({ cards, hangs: true });
    const before = smi.calls().length;
    server.runtime.applySettings(readServiceSettings({ ...OFTEN, 'allot.gpu.checkTimeout': '400ms' }));
    await eventually(() => expect(smi.calls().length).toBeGreaterThan(before + 1));
    expect(smi.calls().slice(before, -1).filter(isAlive)).toEqual([]);
    expect(await healthOf(server)).toMatchObject({
      status: 'warning',
      message: expect.stringContaining('not answered'),
    });
    expect(await cardOfNextTask(server)).toBe('0');

    smi.set({ cards });
    server.runtime.applySettings(readServiceSettings(OFTEN));
    await eventually(async () => expect((await healthOf(server))?.status).toBe('ok'));
  });
});

describe('restarts', () => {
  test('a task keeps its card and its share, and a drain its card, when the cards have changed places', async () => {
    const [a, b, c] = [h100(), h100(), h100()];
    const { site, smi } = machine({ cards: [a, b, c] });
    const first = await site.serve();
    await first.jobs.setGpuDrained(first.owner, nodeOf(first).id, '1', true);
    await first.jobs.setGpuDrained(first.owner, nodeOf(first).id, c.uuid.slice(0, 12), true);
    await first.jobs.setGpuDrained(first.owner, nodeOf(first).id, '2', false);
    const { id } = await hold(first, gpus(0.6));
    const [held] = (await first.tasks(id))[0]!.attempts[0]!.devices!;
    await first.close();

    const other = held!.id === a.uuid ? c : a;
    smi.set({ cards: [b, other, other === a ? c : a] });
    const server = await site.serve();
    expect(nodeOf(server).devices).toMatchObject([{ health: 'drained' }, { free: 1 }, { id: held!.id, free: 0.4 }]);
    expect(await cardOfNextTask(server, gpus(0.5))).toBe('1 0.5');
  });

  test('jobs wait for cards that are missing at a restart, and a task that runs again may get another card', async () => {
    const [small, large] = [t4(), h100()];
    const { site, smi } = machine({ cards: [small, large] }, OFTEN);
    const first = await site.serve();
    await first.jobs.setGpuDrained(first.owner, nodeOf(first).id, '1', true);
    const script = `${TELL}; ${until('go')}; [ $ALLOT_ATTEMPT = 2 ]`;
    const again = await hold(first, { script, resources: { vcore: 100 }, gpuMemoryBytes: 7.5 * GIB, retries: 1 });
    const waiting = await first.submit({ ...gpus(0.5), gpuModels: ['h100'], gpuMemoryBytes: 20 * GIB });
    await first.jobs.setDrained(first.owner, nodeOf(first).id, true);
    await first.jobs.setGpuDrained(first.owner, nodeOf(first).id, '1', false);
    await first.close();

    smi.set({ cards: [], failure: 'NVIDIA-SMI has failed' });
    const server = await site.serve();
    await server.jobs.setDrained(server.owner, nodeOf(server).id, false);
    site.open('go');
    await eventually(async () => expect((await server.get(again.id)).state).toBe('waiting'));
    smi.set({ cards: [large] });
    expect([(await server.wait(waiting)).state, (await server.wait(again.id)).state]).toEqual([
      'succeeded',
      'succeeded',
    ]);
    expect([again.told, await server.log(again.id)]).toEqual(['0 0.5', '0 0.095\n']);
  });

  test('a task whose cards were stored by number alone is taken over with them', async () => {
    const [a, b] = [h100(), t4()];
    const { site, smi } = machine({ cards: [a, b] });
    const first = await site.serve();
    const { id } = await hold(first, { ...gpus(1), gpuModels: ['t4'] });
    await first.close();
    const db = new Database(join(site.dataDir, 'allot.db'));
    db.exec(`alter table attempts drop column devices; delete from kysely_migration where name like '0004-%';
      update jobs set options = json_remove(options, '$.gpuModels'); pragma wal_checkpoint(truncate)`);
    db.close();

    await (await site.serve()).close();
    smi.set({ cards: [b, a] });
    const server = await site.serve();
    expect(await server.tasks(id)).toMatchObject([{ attempts: [{ devices: [{ id: b.uuid, model: 'tesla-t4' }] }] }]);
    expect(await cardOfNextTask(server)).toBe('1');
  });
});

test('two cards in MIG mode with 1 and 3 slices are 4 GPUs, which follow a new division', async () => {
  const slices = [slice('7g.80gb'), slice('1g.10gb'), slice('1g.10gb'), slice('3g.40gb')];
  const cards = [h100({ slices: slices.slice(0, 1) }), h100({ slices: slices.slice(1) })];
  const { site, smi } = machine({ cards }, OFTEN);
  const server = await site.serve();
  expect(nodeOf(server).capacity).toMatchObject({ [GPU]: 4n, 'gpu.allot/nvidia-h100-80gb-hbm3-mig-1g.10gb': 2n });
  expect((await cardOfNextTask(server, gpus(4))).split(',').sort()).toEqual(slices.map(({ uuid }) => uuid).sort());
  expect(await cardOfNextTask(server, { ...gpus(1), gpuModels: ['3g.40gb'] })).toBe(slices[3]!.uuid);
  await expect(server.submit({ ...gpus(1), gpuModels: ['h100'] })).rejects.toThrow(/mig-7g.80gb/);
  expect(await server.jobs.setGpuDrained(server.owner, nodeOf(server).id, '1', true)).toHaveLength(3);

  smi.set({
    cards: [
      { ...cards[0]!, slices: undefined },
      { ...cards[1]!, slices: [] },
    ],
  });
  await shows(server, 'healthy', 'failed');
  expect((await healthOf(server))?.message).toContain('has no slices');
});

describe('use from outside Allot', () => {
  test('a job passes over a card that is 97% full, and not over one that drives a display', async () => {
    const [full, display] = [h100(), t4({ usedMib: 1400, processes: [{ pid: 1, usedMib: 300 }] })];
    const { site, smi } = machine({ cards: [full, display] });
    const server = await site.serve();
    smi.set({ cards: [{ ...full, usedMib: 79_112 }, display] });
    // No check is due for an hour, but a submission causes one unless the last is a moment old.
    await eventually(async () =>
      expect(await cardOfNextTask(server, { ...gpus(1) }).then(() => healthsOf(server))).toEqual(['busy', 'healthy']),
    );
    expect(await cardOfNextTask(server)).toBe('1');
    const reports = await server.jobs.gpuReports!();
    expect([...reports.values()].map(({ outsideUse }) => outsideUse?.memoryBytes)).toEqual([
      79_112 * 2 ** 20,
      undefined,
    ]);

    const both = await server.submit(gpus(2));
    expect((await server.get(both)).state).toBe('waiting');
    server.runtime.applySettings(readServiceSettings({ 'allot.gpu.avoidOutsideUse': 'false' }));
    expect((await server.wait(both)).state).toBe('succeeded');
  });

  test("a task's own memory is not outside use, also after a restart, but a stranger's beside it is", async () => {
    const card = h100();
    const { site, smi } = machine({ cards: [card] }, OFTEN);
    const first = await site.serve();
    const { id } = await hold(first, gpus(0.5));
    const own = { pid: await site.numberIn(`pid-${id}`), usedMib: 30_000 };
    // Within a container, nvidia-smi gives the host's pids.
    const unseen = { pid: 2 ** 22 + 1, usedMib: 5000 };
    smi.set({ cards: [{ ...card, usedMib: 40_000, processes: [own, unseen] }] });
    await first.close();
    const server = await site.serve();
    expect(await cardOfNextTask(server, gpus(0.5))).toBe('0 0.5');

    const stranger = spawn('sleep', ['60']);
    onTestFinished(() => void stranger.kill());
    smi.set({ cards: [{ ...card, usedMib: 60_000, processes: [own, { pid: stranger.pid!, usedMib: 20_480 }] }] });
    await shows(server, 'busy');
    const [report] = (await server.jobs.gpuReports!()).values();
    expect(report?.outsideUse).toEqual({ memoryBytes: 20 * GIB, pids: [stranger.pid] });
  });
});

test('a card that appears is taken by one of two servers, and not by both', async () => {
  const first = h100();
  const { site, smi } = machine({ cards: [first] }, OFTEN);
  const other = newSite({ capacity: { [GPU]: undefined }, settings: OFTEN });
  const servers = [await site.serve(), await other.serve()];
  smi.set({ cards: [first, h100()] });
  await eventually(() => expect(servers.flatMap(healthsOf)).toHaveLength(2));
  const calls = smi.calls().length;
  await eventually(() => expect(smi.calls().length).toBeGreaterThan(calls + 6));
  expect(servers.flatMap(healthsOf)).toHaveLength(2);
});
