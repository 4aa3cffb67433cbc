import { afterAll, beforeAll, beforeEach } from 'vitest';
import { isOnPath, needsPrograms } from '../../support/programs.js';
import { Cluster, type ClusterOptions } from './cluster.js';

export * from './allot.js';
export * from './binds.js';
export * from './accounting.js';
export * from './cluster.js';
export * from './kubelet.js';
export * from './objects.js';
export * from './processes.js';
export * from './relay.js';

const PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl', 'helm'];
const HOW = 'run `PATH=$(scripts/kubernetes-programs.sh):$PATH`, which installs them from conda-forge.';

/** Whether `useCluster` starts one. A file's own `beforeAll` must do nothing if not. */
export const hasControlPlane = PROGRAMS.every(isOnPath);

/** One control plane for all the tests of a file, or of a `describe`. */
export function useCluster(options: ClusterOptions = {}): Cluster {
  const cluster = new Cluster(options);
  beforeAll(() => (hasControlPlane ? cluster.start() : undefined), 180_000);
  beforeEach(needsPrograms(PROGRAMS, HOW));
  afterAll(() => cluster.stop());
  return cluster;
}
