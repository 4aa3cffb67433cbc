import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { readServiceSettings } from '../../src/diagnostics/settings.js';
import { configurationOf, openSite, queuesYaml, type Sending, type Site } from './site.js';

/** Each makes one record, of this key. */
async function addForeign(site: Site, keys: string[]) {
  site.runtime.use((engine) => keys.forEach((key) => engine.setForeignUsage({ key, node: 'node', resources: {} })));
  await site.settle();
}

const numbered = (from: number, count: number) => Array.from({ length: count }, (_, at) => String(from + at));
const references = (records) => records.map(({ referenceID }) => referenceID);

/** Its next record has the id 4. */
async function siteWithNode(options: Parameters<typeof openSite>[0] = {}) {
  const site = await openSite(options);
  await site.addNode('node', { vcore: 1 });
  return site;
}

async function recordsOf(site: Site, action: () => Promise<unknown>) {
  const { HighestID } = await site.get('/events/batch');
  await action();
  return (await site.get(`/events/batch?start=${HighestID + 1}`)).EventRecords ?? [];
}

const brief = (records) =>
  records.map((each) => [each.eventChangeType ?? 0, each.eventChangeDetail ?? 0, each.objectID].join(' '));
const messages = (records) => records.filter(({ type }) => type === 1).map(({ message }) => message);

async function follow(site: Site, query = '', sending: Sending = {}) {
  const response = await site.begin(`/ws/v1/events/stream${query}`, sending);
  onTestFinished(() => void response.destroy());
  const lines = createInterface(response)[Symbol.asyncIterator]();
  const take = async (count: number) => {
    const values = [];
    while (values.length < count) values.push(JSON.parse((await lines.next()).value));
    return values;
  };
  await take(1);
  return { response, take };
}

const openStreams = async (site: Site) => JSON.parse((await site.send('/debug/fullstatedump')).text).eventStreams ?? [];

describe('batches', () => {
  test('a wrapped ring gives just the records that are asked for', async () => {
    const site = await siteWithNode({
      settings: { 'event.ringBufferCapacity': '20000', 'event.RESTResponseSize': '6' },
    });
    await addForeign(site, numbered(4, 20_006));
    const batch = await site.get('/events/batch?start=19998&count=4');
    expect(batch).toMatchObject({ LowestID: 10, HighestID: 20_009 });
    expect(references(batch.EventRecords)).toEqual(numbered(19_998, 4));
    expect(references((await site.get('/events/batch?start=10&count=99')).EventRecords)).toEqual(numbered(10, 6));
  });

  test('the ring follows its settings, and records again once it is switched back on', async () => {
    const site = await siteWithNode();
    const apply = (settings: Record<string, string>) => site.runtime.applySettings(readServiceSettings(settings));
    await addForeign(site, numbered(4, 6));
    apply({ 'event.ringBufferCapacity': '3' });
    apply({ 'event.trackingEnabled': 'false' });
    await addForeign(site, ['unseen']);
    expect((await site.send('/ws/v1/events/stream')).status).toBe(500);
    apply({});
    await addForeign(site, numbered(10, 2));
    const batch = await site.get('/events/batch?start=7');
    expect([batch.LowestID, references(batch.EventRecords)]).toEqual([7, numbered(7, 5)]);
  });

  test('a long message is cut between characters', async () => {
    const site = await siteWithNode({ constraints: { refusal: () => '€'.repeat(500), assume() {}, forget() {} } });
    await site.submit('job');
    const [message] = messages(await recordsOf(site, () => site.ask('job', 'x', { vcore: 1 }, { constraint: 'any' })));
    expect(message).toBe(`Unschedulable request 'x': ${'€'.repeat(331)}...`);
  });
});

describe('records', () => {
  test('each task of an array has its own, up to the thousandth', async () => {
    const site = await siteWithNode();
    await site.submit('job');
    const records = await recordsOf(site, async () => {
      await site.ask('job', '', { gpu: 1 }, { count: 100_000 });
      await site.must((engine) => engine.release('job'));
    });
    const ofTasks = records.filter(({ objectID, referenceID }) => objectID === 'job' && /^\d+$/.test(referenceID));
    expect(references(ofTasks)).toEqual([...numbered(0, 1000), ...numbered(0, 1000)]);
  });

  test('what holds an application or an ask back is told once, and so is its end', async () => {
    const site = await openSite({ config: queuesYaml('{name: a, maxapplications: 1, resources: {max: {slots: 2}}}') });
    await site.addNode('node', { slots: 10 });
    const records = await recordsOf(site, async () => {
      for (const id of ['first', 'second']) await site.submit(id, { queue: 'root.a' });
      for (const key of ['a', 'b']) await site.ask('first', key, { slots: 1 });
      await site.ask('first', 'big', { slots: 2 });
      await site.ask('second', 'c', { slots: 1 });
      for (const key of ['a', 'b', 'big']) await site.must((engine) => engine.release('first', key));
    });
    expect(messages(records)).toEqual([
      "Request 'big' does not fit in queue 'root.a' (requested map[slots:2], available map[slots:0])",
      "Request 'big' has become schedulable in queue 'root.a'",
    ]);
    expect(brief(records).filter((line) => /^0 21/.test(line))).toEqual(['0 213 second', '0 214 second']);
  });

  test('a preemption names the ask that it was for, and is booked in the history of the victim', async () => {
    const config = queuesYaml('{name: a}, {name: b, resources: {guaranteed: {slots: 1}}}');
    const site = await openSite({ config, ownClock: true });
    await site.addNode('node', { slots: 1 });
    const records = await recordsOf(site, async () => {
      for (const id of ['a', 'b']) await site.submit(id, { queue: `root.${id}` });
      for (const id of ['a', 'b']) await site.ask(id, `${id}-1`, { slots: 1 });
      await site.pass(31_000);
    });
    expect(messages(records)).toContain('Preempted by b-1 from application b');
    expect(brief(records)).toContain('3 501 a');
    const { resourceHistory } = await site.get('/partition/default/application/a');
    expect(resourceHistory).toEqual({ preemptedResource: { UNKNOWN: { slots: 30 } } });
  });

  test('unschedulable asks are told of again every 15 s while it is so, one a second at most', async () => {
    let isRefused = true;
    const constraints = { refusal: () => (isRefused ? 'no disk' : undefined), assume() {}, forget() {} };
    const site = await openSite({ constraints, ownClock: true });
    for (const id of ['a', 'b']) await site.addNode(id, { slots: 100 });
    await site.submit('job');
    for (let slots = 1; slots <= 20; slots++) await site.ask('job', `x${slots}`, { slots }, { constraint: 'disk' });
    await site.pass(14_500);
    const told = (from: number, count: number, nodes: number) =>
      numbered(from, count).map((key) => `Unschedulable request 'x${key}': no disk (${nodes}x); `);
    const passing = async (ms: number) => messages(await recordsOf(site, () => site.pass(ms)));
    const { take } = await follow(site);
    expect(await passing(3000)).toEqual(told(1, 3, 2));
    expect(messages(await take(3))).toEqual(told(1, 3, 2));

    await site.must((engine) => engine.setDrained('b', true));
    await site.must((engine) => engine.release('job', 'x4'));
    expect(await passing(2000)).toEqual(told(5, 2, 1));
    isRefused = false;
    await site.must((engine) => engine.resizeNode('a', { slots: 1000 }));
    await site.must((engine) => engine.constraintsChanged());
    expect(await passing(60_000)).toEqual([]);
  });

  test('so is an ask that finds no victim on its required node', async () => {
    const site = await siteWithNode({ ownClock: true });
    await site.submit('job');
    const records = await recordsOf(site, async () => {
      for (const key of ['first', 'second']) await site.ask('job', key, { vcore: 1 }, { requiredNode: 'node' });
      await site.pass(50_000);
    });
    const text = "Unschedulable request 'second' with a required node, no preemption victim found";
    expect(messages(records)).toEqual([text, text, text, text]);
  });

  test('a reload tells only of what it changes', async () => {
    const limit = (user: string, most: number) => `{limit: ${user}, users: [${user}], maxapplications: ${most}}`;
    const config = (most: number, ...limits: string[]) =>
      queuesYaml(`{name: a, resources: {max: {slots: ${most}}}, limits: [${limits}]}`);
    const site = await openSite({ config: config(1, limit('alice', 1), limit('bob', 1), limit('carol', 1)) });
    const changed = configurationOf(config(2, limit('alice', 1), limit('bob', 2)));
    const records = await recordsOf(site, () => site.must((engine) => engine.reload(changed)));
    expect(brief(records)).toEqual(['1 403 root.a', '1 600 bob', '3 600 carol']);
  });

  test('the loss of a node ends its allocations first', async () => {
    const site = await siteWithNode();
    await site.submit('job');
    await site.ask('job', 'task', { vcore: 1 });
    const records = await recordsOf(site, () => site.must((engine) => engine.removeNode('node')));
    expect(brief(records).join(', ')).toBe(
      '3 603 alice, 1 207 job, 3 504 job, 3 303 node, 3 100 job, 1 302 node, 1 403 root, 3 300 node',
    );
  });
});

describe('streams', () => {
  test('a count above the size of a wrapped ring replays all of it, and a burst larger than the ring follows', async () => {
    const site = await siteWithNode({ settings: { 'event.ringBufferCapacity': '5' } });
    await addForeign(site, numbered(4, 10));
    const { response, take } = await follow(site, '?count=100', { headers: { 'accept-encoding': 'gzip' } });
    expect(response.headers['content-encoding']).toBeUndefined();
    await addForeign(site, numbered(14, 5000));
    expect(references(await take(5005))).toEqual(numbered(9, 5005));
  });

  test('the limit for a host counts the client, whatever Host it names, and a closed stream frees its place', async () => {
    const site = await openSite({ settings: { 'event.maxStreamsPerHost': '1' } });
    const { response } = await follow(site);
    expect((await site.send('/ws/v1/events/stream', { headers: { host: 'localhost' } })).status).toBe(503);
    response.destroy();
    await vi.waitFor(async () => expect(await openStreams(site)).toEqual([]), 30_000);
    expect((await follow(site)).response.statusCode).toBe(200);
  });

  test('a reader that the ring has overtaken is told so, and dropped', async () => {
    const site = await siteWithNode({ settings: { 'event.ringBufferCapacity': '5' } });
    const { response, take } = await follow(site);
    const ended = once(response, 'end');
    await addForeign(site, numbered(4, 20_001));
    expect(await take(1)).toMatchObject([{ status_code: 200, message: expect.stringContaining('too far behind') }]);
    await ended;
  });

  test('a reader that takes nothing for 5 s is dropped, and one that keeps up is not', async () => {
    const site = await siteWithNode({ ownClock: true });
    const stalled = await site.begin('/ws/v1/events/stream');
    onTestFinished(() => void stalled.destroy());
    const { take } = await follow(site);
    // More than the kernel's buffers hold.
    const keys = numbered(0, 4000).map((key) => key.padEnd(8000, '.'));
    await addForeign(site, keys);
    await take(keys.length);
    await site.pass(4000);
    expect(await openStreams(site)).toHaveLength(2);
    await site.pass(1000);
    expect(await openStreams(site)).toHaveLength(1);
    await addForeign(site, ['later']);
    expect(references(await take(1))).toEqual(['later']);
  });
});
