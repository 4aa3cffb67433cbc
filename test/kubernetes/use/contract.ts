// The contract of every back end, through the functions that the command line calls with a user's kubeconfig.
import { afterAll, beforeAll, expect } from 'vitest';
import * as jobs from '../../../src/backends/kubernetes/submission/index.js';
import { contractOf, type Driver } from '../../contract/suite.js';
import { eventually, hasControlPlane, node } from '../support/index.js';
import type { Stage } from './stage.js';

export function testContract(stage: Stage) {
  const named = (id: string) => ({ namespace: 'red', name: id.slice('red/'.length) });
  const driver: Driver = {
    async submit({ exitCode, array = 1, throttle = array, ...options }) {
      const command = exitCode === undefined ? ['sleep'] : ['exit', String(exitCode)];
      const id = await stage.submit({ ...options, command, array: `0-${array - 1}%${throttle}` });
      await eventually(() => driver.read(`/jobs/${encodeURIComponent(id)}`));
      return id;
    },
    hold: (id) => jobs.setHeld(stage.alice, named(id), 'hold'),
    release: (id) => jobs.setHeld(stage.alice, named(id), 'release'),
    setTimeLimit: (id, limitMs) => jobs.setTimeLimit(stage.alice, named(id), () => Promise.resolve(limitMs)),
    cancel: (id, task) => jobs.cancel(stage.alice, named(task === undefined ? id : `${id}.${task}`)),
    async read(path) {
      const { status, body } = await stage.call(stage.cluster.tokenOf('alice'), path.slice(1));
      expect(status, JSON.stringify(body)).toBe(200);
      return body;
    },
  };
  beforeAll(async () => {
    if (!hasControlPlane) return;
    stage.kubelet.runsCommands = true;
    await stage.cluster.create(node('a', { cpu: '64' }));
  });
  afterAll(() => (hasControlPlane ? stage.clear() : undefined));
  contractOf(() => driver);
}
