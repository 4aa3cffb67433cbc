import { expect, test } from 'vitest';
import { newSqliteLocation, onBothDatabases } from '../history/support/databases.js';
import { allocation, DAY, GPU, HOUR, MINUTE, run, T0 } from '../history/support/records.js';
import { GENERIC, idsOf, openTimeline, sampleRuns, V1 } from './site.js';

const foreign = idsOf(1_700_000_000_000);

test('shares of a GPU are added up before they are rounded, and a model is no further resource', async () => {
  const share = (amount: number) => ({ resources: { [GPU]: amount, 'gpu.allot/h100': amount } });
  const runs = [
    run('over', { allocations: [allocation(T0, T0 + MINUTE, share(0.25))], end: {} }),
    run('live', { allocations: [0.1, 0.2, 0.7].map((amount) => allocation(T0, undefined, share(amount))) }),
  ];
  const { get, container } = await openTimeline(newSqliteLocation(), { runs });
  const { aggregateResourceAllocation } = await get(`${GENERIC}/apps/over`);
  expect(aggregateResourceAllocation).toBe('0 MB-seconds, 0 vcore-seconds, 15 yarn.io/gpu-seconds');
  expect((await get(`${GENERIC}/apps/live`)).allocatedGpus).toBe(1);
  const { otherinfo } = await get(`${V1}/YARN_CONTAINER/${container(1, 1)}`);
  expect(otherinfo.YARN_CONTAINER_ALLOCATED_RESOURCES).toEqual({ 'yarn.io/gpu': { value: 1, units: '' } });
  expect(otherinfo.ALLOT_ALLOCATED_RESOURCES).toEqual(share(0.25).resources);
});

onBothDatabases((database) => {
  test('the generic history tells of applications, attempts and containers, by either kind of id', async () => {
    const { get, status, app, attempt, container } = await openTimeline(await database.newLocation(), {
      runs: sampleRuns(),
    });
    expect((await get(`${GENERIC}/about`)).About).toBe('Generic History Service API');
    const trained = await get(`${GENERIC}/apps/spark-abc`);
    expect(trained).toMatchObject({
      ...{
        appId: app(1),
        currentAppAttemptId: attempt(1),
        user: 'alice',
        name: 'train',
        queue: 'root.ml',
        type: 'ALLOT',
      },
      ...{
        appState: 'FINISHED',
        finalAppStatus: 'SUCCEEDED',
        progress: 100,
        applicationTags: 'namespace:ml',
        priority: 5,
      },
      ...{ submittedTime: T0, startedTime: T0, launchTime: T0 + MINUTE, finishedTime: T0 + 5 * MINUTE },
      elapsedTime: 5 * MINUTE,
      aggregateResourceAllocation: '737280 MB-seconds, 270 vcore-seconds, 360 yarn.io/gpu-seconds',
      aggregatePreemptedResourceAllocation: '245760 MB-seconds, 90 vcore-seconds, 120 yarn.io/gpu-seconds',
    });
    expect(await get(`${GENERIC}/apps/${app(1)}/`)).toEqual(trained);
    expect((await get(`${GENERIC}/apps/etl-1`)).aggregateResourceAllocation).toBe('0 MB-seconds, 60 vcore-seconds');
    expect(await get(`${GENERIC}/apps/turned-away`)).toMatchObject({ appState: 'FAILED', diagnosticsInfo: 'no queue' });
    expect(await get(`${GENERIC}/apps/live`)).toMatchObject({
      ...{ appState: 'RUNNING', finalAppStatus: 'UNDEFINED', finishedTime: 0, runningContainers: 2 },
      ...{ allocatedCpuVcores: 3, allocatedMemoryMB: 8192, allocatedGpus: 4 },
    });

    const attempts = `${GENERIC}/apps/${app(1)}/appattempts`;
    const only = await get(`${attempts}/${attempt(1)}`);
    expect(only).toMatchObject({
      appAttemptId: attempt(1),
      appAttemptState: 'FINISHED',
      amContainerId: container(1, 1),
    });
    expect(await get(attempts)).toEqual({ appAttempt: [only] });
    const containers = `${attempts}/${attempt(1)}/containers`;
    const [second, first] = (await get(containers)).container;
    expect(first).toEqual({
      ...{ containerId: container(1, 1), allocatedMB: 4096, allocatedVCores: 2, priority: 0 },
      allocatedResources: { 'memory-mb': 4096, vcores: 2, 'yarn.io/gpu': 2 },
      ...{ assignedNodeId: 'node-1:0', nodeId: 'node-1:0', nodeHttpAddress: '', logUrl: '', exposedPorts: '' },
      ...{ startedTime: T0 + MINUTE, finishedTime: T0 + 2 * MINUTE, elapsedTime: MINUTE },
      ...{ containerState: 'COMPLETE', containerExitStatus: -102, diagnosticsInfo: 'preempted for urgent' },
    });
    expect(second.containerExitStatus).toBe(0);
    expect(await get(`${containers}/${container(1, 1)}`)).toEqual(first);
    expect(await get(`${GENERIC}/apps/spark-abc/appattempts/spark-abc/containers/second`)).toEqual(second);

    for (const missing of [
      ...[app(9), foreign.app(1), 'nothing', '%00'].map((id) => `${GENERIC}/apps/${id}`),
      ...[attempt(2), attempt(1).replace(/1$/, '2'), app(1)].map((id) => `${attempts}/${id}`),
      ...[container(2, 1), container(1, 3), foreign.container(1, 1)].map((id) => `${containers}/${id}`),
      `${attempts}/${attempt(2)}/containers`,
    ]) {
      expect(await status(missing), missing).toBe(404);
    }
  });

  test('the list of applications takes every filter, and has published ones in their place', async () => {
    const { get, put, refusal, app } = await openTimeline(await database.newLocation(), { runs: sampleRuns() });
    const started = T0 + 90 * MINUTE;
    await put('carol', {
      ...{ entitytype: 'YARN_APPLICATION', entity: foreign.app(1), starttime: started },
      otherinfo: { YARN_APPLICATION_USER: 'carol', YARN_APPLICATION_TYPE: 'Tez', YARN_APPLICATION_CPU_METRIC: 8 },
      events: [
        {
          timestamp: started + 1,
          eventtype: 'YARN_APPLICATION_FINISHED',
          eventinfo: { YARN_APPLICATION_STATE: 'KILLED' },
        },
        {
          timestamp: started + 2,
          eventtype: 'YARN_APPLICATION_STATE_UPDATED',
          eventinfo: { YARN_APPLICATION_STATE: 'RUNNING' },
        },
      ],
    });
    const cases = {
      '': [5, 4, 3, 0, 2, 1],
      'limit=4': [5, 4, 3, 0],
      'states=finished,Killed': [4, 0, 1],
      'states=FAILED&states=FINISHED': [3, 2, 1],
      'state=failed': [3, 2],
      'finalStatus=SUCCEEDED': [1],
      'finalStatus=undefined': [5, 0],
      'user=bob': [2],
      'user=carol': [0],
      'queue=root.ml': [1],
      'queue=root': [],
      'name=train': [4, 1],
      'name=turned-away': [3],
      'applicationTypes=tez,spark': [0],
      'applicationTypes=allot&limit=1': [5],
      [`startedTimeBegin=${T0 + HOUR}&startedTimeEnd=${T0 + 2 * HOUR}`]: [3, 0, 2],
      [`finishedTimeBegin=${T0 + DAY + HOUR}`]: [4],
      [`finishedTimeEnd=${T0 + HOUR + MINUTE}&startedTimeEnd=9223372036854775807`]: [2, 1],
    };
    for (const [query, runs] of Object.entries(cases)) {
      const ids = (await get(`${GENERIC}/apps?${query}`)).app.map(({ appId }) => appId);
      expect(ids, query).toEqual(runs.map((run) => (run === 0 ? foreign.app(1) : app(run))));
    }
    expect((await get(`${GENERIC}?user=carol`)).app[0].aggregateResourceAllocation).toBe(
      '0 MB-seconds, 8 vcore-seconds',
    );
    for (const query of [
      'states=RUNNING',
      'finalStatus=x',
      'limit=0',
      'limit=1.5',
      'startedTimeBegin=-1',
      'user=a&user=b',
      'applicationTags=a',
      'finishedTimeBegin=2&finishedTimeEnd=1',
    ]) {
      expect(await refusal(`${GENERIC}/apps?${query}`)).toContain(query.split('=')[0]);
    }
  });

  test('a published container shows with its valid resources, and counts as no usage', async () => {
    const site = await openTimeline(await database.newLocation(), {
      settings: { 'allot.timeline.resourceUnits': 'disk=M' },
    });
    const { get, put, status, logs, runtime, write, perform } = site;
    const state = { partition: 'default', capacity: { [GPU]: 1 }, drained: false };
    await write({ nodes: [{ node: 'before-the-restart', at: T0, state }] });
    const custom = `{"tpu":{"value":4,"units":""},"bad":7,"disk":{"value":9007199254740993,"units":"M"},"yarn.io/gpu":{"value":2,"units":""}}`;
    await site.putDomain('carol', { id: 'private' });
    const entity = (id: string, domain: string) =>
      `{"entitytype":"YARN_CONTAINER","entity":"${id}","starttime":${T0},"domain":"${domain}",
        "otherinfo":{"YARN_CONTAINER_ALLOCATED_MEMORY":512,"YARN_CONTAINER_ALLOCATED_RESOURCES":${custom}}}`;
    expect(
      await put('carol', entity(foreign.container(1, 1), 'DEFAULT'), entity(foreign.container(1, 2), 'private')),
    ).toEqual({});

    const containers = `${GENERIC}/apps/${foreign.app(1)}/appattempts/${foreign.attempt(1)}/containers`;
    const valid = { 'memory-mb': 512, vcores: 0, disk: 9007199254740993n, 'yarn.io/gpu': 2 };
    expect((await get(containers)).container.map((each) => each.allocatedResources)).toEqual([valid]);
    expect((await get(containers, 'carol')).container).toHaveLength(2);
    expect(await status(`${containers}/${foreign.container(1, 2)}`, 'bob')).toBe(404);
    expect(await status(`${containers.replace('_0001/', '_0002/')}/${foreign.container(1, 1)}`)).toBe(404);
    expect(await status(containers.replaceAll('_0001', '_0002'))).toBe(404);
    expect(new Set(logs.filter(({ type }) => type === 'tpu').map(({ level }) => level))).toEqual(new Set([20]));
    expect((await site.send(`${V1}/YARN_CONTAINER/${foreign.container(1, 1)}`)).text).toContain(custom);

    runtime.read((engine) => engine.addNode({ id: 'new', capacity: { tpu: 8 } }));
    expect((await get(`${containers}/${foreign.container(1, 1)}`)).allocatedResources).toEqual({ ...valid, tpu: 4 });
    expect(await perform('listRuns', { limit: 10 })).toEqual([]);
  });

  test('a list that is longer than any page or chunk comes whole', async () => {
    const allocations = Array.from({ length: 2600 }, () => allocation(T0, T0 + 1));
    const { get, container } = await openTimeline(await database.newLocation(), {
      runs: [run('wide', { allocations })],
    });
    const listed = (await get(`${GENERIC}/apps/wide/appattempts/wide/containers`)).container;
    expect(listed.map(({ containerId }) => containerId)).toEqual(
      allocations.map((_, index) => container(1, 2600 - index)),
    );
  });
});
