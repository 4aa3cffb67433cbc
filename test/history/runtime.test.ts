// A server's history, with no back end running.
import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { PodReader } from '../../src/backends/kubernetes/cluster/pods.js';
import { Application } from '../../src/backends/kubernetes/scheduling/application.js';
import { Catalogue } from '../../src/backends/kubernetes/jobs/catalogue.js';
import { Recorder } from '../../src/backends/kubernetes/scheduling/recorder.js';
import { Task } from '../../src/backends/kubernetes/scheduling/task.js';
import { parseConfiguration } from '../../src/config/index.js';
import { History } from '../../src/runtime/history/index.js';
import { Runtime } from '../../src/runtime/runtime.js';
import { newSpool, newSqliteLocation } from './support/databases.js';

function openHistory(options = {}) {
  const runtime = new Runtime(parseConfiguration('').configuration, {});
  const history = new History(
    { location: newSqliteLocation(), spool: newSpool(), ...options },
    runtime,
    pino({ level: 'silent' }),
  );
  onTestFinished(() => history.close());
  return { runtime, history };
}

test('a recount tells of a pod that runs on a node that is not known, but not of one that never started', async () => {
  const { runtime, history } = openHistory();
  const reader = new PodReader({ schedulerNames: ['allot'], generateUniqueAppId: false });
  const recorder = new Recorder(history.journal, {
    runtime,
    cluster: { pods: () => [], namespace: () => undefined },
  });
  const catalogue = new Catalogue(Date.now, () => undefined);
  for (const phase of ['Running', 'Pending']) {
    const pod = reader.read({
      metadata: { uid: phase, name: phase, namespace: 'red', labels: { applicationId: phase } },
      spec: { schedulerName: 'allot', nodeName: 'absent', containers: [] },
      status: { phase },
    });
    const task = new Task(pod);
    task.application = new Application(pod, pod.managed, true, catalogue.setPod(pod));
    recorder.running(task);
  }
  history.start((since, pace) => recorder.recount(since, pace));
  await expect
    .poll(() => history.read('listRuns', { limit: 2 }), { timeout: 30_000 })
    .toMatchObject([{ application: 'Running', allocations: 1, outcome: null }]);
});

test('no more than 100 puts wait for the database', async () => {
  const { history } = openHistory();
  const put = () => history.write('putEntities', { publisher: 'alice', body: '{"entities":[]}' });
  const waiting = Array.from({ length: 100 }, put);
  await expect(put()).rejects.toMatchObject({ code: 'too-many-requests' });
  await Promise.all(waiting);
  expect(await put()).toEqual([]);
});

test('idle threads end and close the file, and the next call starts them again', async () => {
  const location = newSqliteLocation();
  const { history } = openHistory({ location, threadIdleMs: 20 });
  // A descriptor may close between the listing and the look at it, which the poll tries again.
  const openFiles = () =>
    readdirSync('/proc/self/fd').flatMap((name) => {
      const link = `/proc/self/fd/${name}`;
      return existsSync(link) && readlinkSync(link).startsWith(location) ? [name] : [];
    });
  for (const count of [1, 2]) {
    await history.write('putSamples', { samples: [{ taken_at: count, applications: 0, containers: 0 }], since: 0 });
    expect(await history.read('listSamples', { since: 0 })).toHaveLength(count);
    await expect.poll(openFiles, { timeout: 30_000 }).toEqual([]);
  }
});
