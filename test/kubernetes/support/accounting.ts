// Holds a running Allot's accounting against the pods that the API server has.
import type { V1Pod } from '@kubernetes/client-node';
import { expect } from 'vitest';
import type { Allot } from './allot.js';
import type { Cluster } from './cluster.js';
import { eventually } from './processes.js';

export async function readApi(allot: Allot, path: string) {
  const answer = await fetch(`${allot.url}/ws/v1/${path}`);
  const text = await answer.text();
  if (!answer.ok) throw new Error(`${path}: ${text}`);
  return JSON.parse(text);
}

const sum = (amounts: number[]) => amounts.reduce((a, b) => a + b, 0);

/** For pods of plain containers, whose requests are whole cores or thousandths. */
function coresOf({ spec }: V1Pod): number {
  const requests = spec?.containers.map(({ resources }) => resources?.requests?.cpu ?? '0') ?? [];
  return sum(requests.map((cpu) => parseInt(cpu) * (cpu.endsWith('m') ? 1 : 1000)));
}

/**
 * Waits until each node, the root queue and the users hold just what the live pods ask for, and the audit is clean.
 * Allot must have a short `health.checkInterval`.
 */
export async function expectExactAccounting(cluster: Cluster, allot: Allot): Promise<void> {
  await eventually(async () => {
    const nodes = await readApi(allot, 'partition/default/nodes');
    const names = (await cluster.list('v1', 'Node')).map(({ metadata }) => metadata?.name ?? '');
    const live = (await cluster.pods()).filter(({ status }) => !['Succeeded', 'Failed'].includes(status?.phase ?? ''));
    const on = (name: string, isManaged: boolean) =>
      sum(
        live
          .filter(({ spec }) => spec?.nodeName === name && (spec.schedulerName !== 'default-scheduler') === isManaged)
          .map(coresOf),
      );
    const held = Object.fromEntries(names.map((name) => [name, [on(name, true), on(name, false)]]));
    const booked = nodes.map((node) => [node.nodeID, [node.allocated?.vcore ?? 0, node.occupied?.vcore ?? 0]]);
    expect(Object.fromEntries(booked)).toEqual(held);

    const total = sum(names.map((name) => on(name, true)));
    const root = await readApi(allot, 'partition/default/queues');
    const users = await readApi(allot, 'partition/default/usage/users');
    const ofUsers = sum(users.map(({ queues }) => queues.resourceUsage?.vcore ?? 0));
    expect([root.allocatedResource?.vcore ?? 0, ofUsers]).toEqual([total, total]);
  });
  await eventually(async () => expect(await readApi(allot, 'scheduler/healthcheck')).toMatchObject({ Healthy: true }));
}
