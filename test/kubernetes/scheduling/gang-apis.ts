// Volcano's PodGroups and Kubernetes' own. The latter are a custom resource of the same shape here, as 1.34 has none.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer, type Http2Session } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect, test } from 'vitest';
import { renderChart, serviceAccountToken } from '../support/allot.js';
import type { Cluster } from '../support/cluster.js';
import { eventually, node, pod } from '../support/index.js';
import type { Site } from './site.js';

/** The API server lets no custom resource into a group of its own. */
const STAND_IN = 'scheduling.example.com';

function definitionOf(group: string, subresources: object) {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `podgroups.${group}`, annotations: { 'api-approved.kubernetes.io': 'unapproved, for a test' } },
    spec: {
      ...{ group, scope: 'Namespaced', names: { kind: 'PodGroup', plural: 'podgroups' } },
      versions: [{ name: 'v1beta1', served: true, storage: true, schema, subresources }],
    },
  };
}

/**
 * A proxy that shows Allot the stand-in's PodGroups as Kubernetes' own, and each pod's `subdomain` as its
 * `schedulingGroup`, which 1.34 drops. Allot gets the same rights on them as the chart grants. Resolves to a kubeconfig.
 */
async function showSchedulingGroups(cluster: Cluster): Promise<string> {
  const [cert, key] = [readFileSync(cluster.caFile), readFileSync(join(cluster.dir, 'apiserver.key'))];
  const upstream = connect(cluster.url, { ca: cert }).on('error', () => undefined);
  const sessions = new Set<Http2Session>([upstream]);
  const server = createSecureServer({ cert, key }).on('session', (session) => sessions.add(session));
  server.on('stream', (near, headers) => {
    const path = headers[':path']?.replace(/^\/apis\/scheduling\.k8s\.io(?!\/v1\/)/, `/apis/${STAND_IN}`);
    const far = upstream.request({ ...headers, ':path': path }, { endStream: false }).on('error', () => near.destroy());
    near.on('error', () => undefined).on('close', () => far.close());
    near.pipe(far).on('response', ({ ':status': status }) => {
      if (near.destroyed) return;
      near.respond({ ':status': status, 'content-type': 'application/json' });
      const field = '"schedulingGroup":{"podGroupName":$1}';
      createInterface({ input: far })
        .on('line', (line) => near.write(`${line.replace(/"subdomain":("[^"]*")/g, field)}\n`))
        .on('error', () => undefined)
        .on('close', () => near.end());
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cluster.atEnd(() => {
    server.close();
    for (const session of sessions) session.destroy();
  });
  const role = JSON.stringify((await renderChart()).find(({ kind }) => kind === 'ClusterRole'));
  await cluster.apply(JSON.parse(role.replaceAll('"scheduling.k8s.io"', `"scheduling.k8s.io","${STAND_IN}"`)));
  const token = await serviceAccountToken(cluster, 'allot', 'allot');
  return cluster.writeKubeconfig({ token }, 'allot', `https://127.0.0.1:${(server.address() as AddressInfo).port}`);
}

/** It leaves Allot behind the proxy until its next restart. */
export function testGangApis(site: Site) {
  const { cluster, expectRunning, expectTold } = site;
  const groupIn = (apiVersion: string) => (name: string, spec: object) => ({
    ...{ apiVersion, kind: 'PodGroup', metadata: { name, namespace: 'default' }, spec },
    status: undefined as object | undefined,
  });
  type Group = ReturnType<ReturnType<typeof groupIn>>;
  const expectStatus = (group: Group, status: object) =>
    eventually(async () => expect((await cluster.get(group)).status).toMatchObject(status));
  const volcano = groupIn('scheduling.volcano.sh/v1beta1');
  const inVolcano = (name: string) =>
    pod(name, { annotations: { 'scheduling.k8s.io/group-name': name.split('-')[0] ?? '' } });
  const unqueued = volcano('unqueued', { minMember: 2, queue: 'default' });

  test("pods with Volcano's annotation wait for their group, start whole in its queue, and it has their status", async () => {
    const first = await cluster.create(inVolcano('ray-0'), node('a', { cpu: '1' }));
    await expectTold(
      first,
      'Waiting',
      /PodGroup ray: .* no CustomResourceDefinition for PodGroup in scheduling.volcano/,
    );
    await site.expectObstacle('ray-0', 'no-pod-group');
    await cluster.create(definitionOf('scheduling.volcano.sh', {}));
    const group = volcano('ray', { minMember: 2, queue: 'batch' });
    await eventually(() => cluster.create(unqueued));
    const second = await cluster.create(inVolcano('ray-1'), group);
    await site.expectObstacle('ray-0', 'gang-no-room');
    await expectStatus(group, { phase: 'Inqueue' });
    await expectRunning();

    await cluster.create(node('b', { cpu: '1' }));
    await expectStatus(group, { phase: 'Running', running: 2 });
    expect(await site.api('jobs/default%2Fray.default')).toMatchObject({ queue: 'root.batch' });
    expect((await cluster.get(first)).metadata?.annotations).toMatchObject({ 'yunikorn.apache.org/queue': 'batch' });
    await site.kubelet.finish(first, 'Failed');
    await expectStatus(group, { phase: 'Unknown', running: 1, failed: 1 });
    await site.kubelet.finish(second);
    await expectStatus(group, { phase: 'Completed', running: 0, succeeded: 1 });

    const tiered = volcano('tiered', { minMember: 1, networkTopology: { mode: 'hard', highestTierAllowed: 1 } });
    await expectTold(await cluster.create(inVolcano('tiered-0'), tiered), 'Waiting', /hard networkTopology/);
    // It has no pods, and may be that of a Volcano that runs beside Allot.
    expect((await cluster.get(unqueued)).status).toBeUndefined();
  });

  test("Kubernetes' own PodGroup makes a gang within its topology, a basic one makes none, and each gets its condition", async () => {
    const native = groupIn(`${STAND_IN}/v1beta1`);
    const inNative = (name: string) =>
      pod(name, { labels: { queue: 'batch' }, spec: { subdomain: name.split('-')[0] } });
    const kubeconfig = await showSchedulingGroups(cluster);
    await site.restart(undefined, ['--kubeconfig', kubeconfig, '--scheduler-name', 'allot', 'yunikorn', 'volcano']);
    // Now that Allot stands in for Volcano, it lets that group's operator go on to make the pods.
    await expectStatus(unqueued, { phase: 'Inqueue' });

    const inRack = (name: string, rack: string) => node(name, { cpu: '1' }, { labels: { rack } });
    const first = await cluster.create(inNative('mesh-0'), inNative('mesh-1'), inRack('a', 'x'), inRack('b', 'y'));
    await expectTold(first, 'Waiting', /does not serve PodGroup in scheduling.k8s.io/);
    await cluster.create(definitionOf(STAND_IN, { status: {} }));
    const schedulingConstraints = { topology: [{ key: 'rack' }] };
    const mesh = native('mesh', { schedulingPolicy: { gang: { minCount: 2 } }, schedulingConstraints });
    await eventually(() => cluster.create(mesh));
    const type = 'PodGroupInitiallyScheduled';
    await expectStatus(mesh, { conditions: [{ type, status: 'False', reason: 'Unschedulable' }] });
    await expectRunning();
    await cluster.create(inRack('c', 'y'));
    await expectStatus(mesh, { conditions: [{ type, status: 'True', reason: 'Scheduled' }] });

    const web = native('web', { schedulingPolicy: { basic: {} } });
    const lone = await cluster.create(inNative('web-0'), inNative('web-1'), web);
    await expectRunning('mesh-0', 'mesh-1', 'web-0');
    expect(await site.bound(lone)).toBe('a');
    expect(await site.api('jobs/default%2Fweb.default')).toMatchObject({ gang: null });
    await expectStatus(web, { conditions: [{ type, status: 'True' }] });
  });
}
