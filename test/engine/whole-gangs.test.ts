import { describe, expect, test } from 'vitest';
import { Cluster, cpu, guaranteed, max, must, queues } from './cluster.js';

const gang = (size: number, topology?: string) => ({ name: 'g', size, topology });
const fours = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`n${at}`, cpu(4)]));
const obstaclesOf = ({ engine }: Cluster, id: string) => engine.why(id)?.waiting[0]?.obstacles;

function addGang(cluster: Cluster, id: string, queue: string, size: number, cores: number, topology?: string) {
  cluster.submit(id, queue);
  for (let rank = 0; rank < size; rank++) cluster.ask(id, `${id}-${rank}`, cpu(cores), { gang: gang(size, topology) });
}

describe('placement', () => {
  test('which of unlike members is the largest goes by the cluster as it is when they start', () => {
    const cluster = new Cluster(queues([{ name: 'a' }]), { wide: { vcore: 100_000, gpu: 1 } });
    cluster.submit('train', 'a');
    cluster.ask('train', 'cores', { vcore: 2000, gpu: 1 }, { gang: gang(2) });
    cluster.ask('train', 'gpus', { vcore: 1000, gpu: 2 }, { gang: gang(2) });
    cluster.settle();
    for (const id of ['n0', 'n1']) cluster.addNode(id, { vcore: 2000, gpu: 8 });
    must(cluster.engine.removeNode('wide'));
    cluster.settle();
    expect(cluster.placed('train')).toEqual({ cores: 'n0', gpus: 'n1' });
  });

  test('a gang holds nothing until all of it fits, and then starts at once', () => {
    const cluster = new Cluster(queues([{ name: 'a' }]), fours(2));
    cluster.job('tune', 'a', 1, cpu(2));
    cluster.settle();
    addGang(cluster, 'train', 'a', 2, 4);
    cluster.advance('1m');
    expect(cluster.running('train')).toEqual([]);
    expect(obstaclesOf(cluster, 'train')).toMatchObject([
      { kind: 'cluster-full', shortages: [{ needed: 8000n, missing: 2000n }] },
      { kind: 'gang-no-room', fit: 1, needed: 2 },
    ]);

    cluster.release('tune');
    cluster.settle();
    expect(cluster.placed('train')).toEqual({ 'train-0': 'n0', 'train-1': 'n1' });
  });

  test('it waits for its last member, and keeps no room meanwhile', () => {
    const cluster = new Cluster(queues([{ name: 'a' }]), fours(1));
    cluster.submit('train', 'a');
    cluster.ask('train', 'first', cpu(2), { gang: gang(2) });
    cluster.job('other', 'a', 1, cpu(4));
    cluster.settle();
    expect(obstaclesOf(cluster, 'train')).toMatchObject([{ kind: 'gang-incomplete', present: 1, needed: 2 }]);
    expect(cluster.running('other')).toHaveLength(1);
    expect(cluster.outstanding()).toEqual([]);

    cluster.ask('train', 'second', cpu(2), { gang: gang(2) });
    cluster.settle();
    expect(cluster.outstanding()).toEqual(['first', 'second']);
    cluster.release('other');
    cluster.settle();
    expect(cluster.running('train')).toEqual(['first', 'second']);
  });

  test('two gangs whose members arrive in turn do not share out the cluster and stall', () => {
    const cluster = new Cluster(queues([{ name: 'a' }, { name: 'b' }]), fours(3));
    for (const id of ['a', 'b']) cluster.submit(id, id);
    for (let rank = 0; rank < 3; rank++) {
      for (const id of ['a', 'b']) cluster.ask(id, `${id}-${rank}`, cpu(4), { gang: gang(3) });
      cluster.settle();
    }
    expect([cluster.running('a').length, cluster.running('b').length]).toEqual([3, 0]);
  });

  test('all of it must fit under every limit', () => {
    const cluster = new Cluster(queues([{ name: 'a', ...max(6) }]), fours(4));
    cluster.job('small', 'a', 1, cpu(3));
    addGang(cluster, 'train', 'a', 4, 1);
    cluster.settle();
    expect(obstaclesOf(cluster, 'train')).toMatchObject([{ kind: 'resource-limit', shortages: [{ missing: 1000n }] }]);
    expect(cluster.engine.waitingByReason()).toMatchObject([{ reason: 'resource-limit', count: 4 }]);
    expect(cluster.outstanding()).toEqual([]);
  });

  test('unlike members are placed largest first', () => {
    const cluster = new Cluster(queues([{ name: 'a' }]), { large: cpu(4), small: cpu(1) });
    cluster.submit('mpi', 'a');
    cluster.ask('mpi', 'launcher', cpu(1), { gang: gang(2) });
    cluster.ask('mpi', 'worker', cpu(4), { gang: gang(2) });
    cluster.settle();
    expect(cluster.placed('mpi')).toEqual({ launcher: 'small', worker: 'large' });
  });

  test('members beyond its size follow one by one', () => {
    const cluster = new Cluster(queues([{ name: 'a' }]), fours(3));
    cluster.submit('train', 'a');
    for (let rank = 0; rank < 4; rank++) cluster.ask('train', `${rank}`, cpu(4), { gang: gang(2) });
    cluster.settle();
    expect(cluster.running('train')).toEqual(['0', '1', '2']);
  });

  test('after a failed start, what was returned starts together again', () => {
    const cluster = new Cluster(queues([{ name: 'a' }]), fours(2));
    addGang(cluster, 'train', 'a', 2, 4);
    cluster.settle();
    must(cluster.engine.returnToPending('train', 'train-0', 5000));
    must(cluster.engine.returnToPending('train', 'train-1'));
    cluster.advance('4s');
    expect(cluster.charged()).toEqual([]);
    cluster.advance('1s');
    expect(cluster.running('train')).toHaveLength(2);
  });

  test('a topology keeps it within the tightest rack that holds it', () => {
    const cluster = new Cluster(queues([{ name: 'a' }]));
    for (const [rack, count] of Object.entries({ r1: 4, r2: 1, r3: 2 })) {
      for (let at = 0; at < count; at++) {
        must(cluster.engine.addNode({ id: `${rack}-${at}`, capacity: cpu(4), attributes: { rack } }));
      }
    }
    cluster.addNode('bare', cpu(64));
    addGang(cluster, 'pair', 'a', 2, 4, 'rack');
    addGang(cluster, 'five', 'a', 5, 4, 'rack');
    cluster.settle();
    expect(Object.values(cluster.placed('pair'))).toEqual(['r3-0', 'r3-1']);
    expect(obstaclesOf(cluster, 'five')).toMatchObject([{ kind: 'gang-no-room', permanent: true, fit: 4 }]);
    expect(cluster.engine.preview({ id: 'x', user: 'u', queue: 'root.a' }, cpu(4), gang(5, 'rack'))).toMatchObject({
      code: 'never-fits',
      message: expect.stringContaining('no one value of rack holds more than 4') as string,
    });
  });

  test('constraints see the other members, and nothing of a trial that failed', () => {
    const occupants = new Map<string, string>();
    const constraints = {
      refusal: (_: string, node: string, mode: string) =>
        mode === 'allocate' && [...occupants.values()].includes(node) ? 'port in use' : undefined,
      assume: ({ key }: { key: string }, node: string) => void occupants.set(key, node),
      forget: ({ key }: { key: string }) => void occupants.delete(key),
    };
    const cluster = new Cluster(queues([{ name: 'a' }]), fours(2), { constraints });
    cluster.submit('train', 'a');
    for (const key of ['0', '1', '2']) cluster.ask('train', key, cpu(1), { gang: gang(3), constraint: 'port' });
    cluster.settle();
    expect(occupants.size).toBe(0);
    cluster.addNode('n2', cpu(4));
    cluster.settle();
    expect([...occupants.values()].sort()).toEqual(['n0', 'n1', 'n2']);
  });
});

describe('a gang that waits', () => {
  test.each(['a', 'b'])('is not starved by a stream of small jobs in queue %s', (queue) => {
    const cluster = new Cluster(queues([{ name: 'a' }, { name: 'b' }]), fours(3));
    for (let index = 0; index < 12; index++) cluster.job(`s${index}`, queue, 1, cpu(1));
    cluster.settle();
    addGang(cluster, 'train', 'a', 2, 4);
    cluster.settle();
    for (let index = 0; index < 12; index++) {
      cluster.job(`s${index + 12}`, queue, 1, cpu(1));
      cluster.release(`s${index}`);
      cluster.advance('10s');
    }
    expect(cluster.running('train')).toHaveLength(2);
    expect(cluster.decided('start').filter((key) => key.startsWith('s'))).toHaveLength(16);
  });

  test('does not hold back the executors of a driver that it waits for', () => {
    const cluster = new Cluster(queues([{ name: 'a' }, { name: 'b' }]), fours(2));
    cluster.job('spark', 'b', 1, cpu(1), { originator: true });
    cluster.settle();
    addGang(cluster, 'train', 'a', 2, 4);
    cluster.settle();
    cluster.job('other', 'b', 1, cpu(2), { priority: 0, submittedAt: -1 });
    cluster.ask('spark', 'executor', cpu(2));
    cluster.settle();
    expect(cluster.running('spark')).toContain('executor');
    expect(obstaclesOf(cluster, 'other')).toMatchObject([{ kind: 'held-for', until: undefined }]);
  });
});

describe('preemption', () => {
  test('a gang that loses its first member still waits 15 s between its attempts', () => {
    const cluster = new Cluster(queues([{ name: 'a', ...guaranteed(4) }, { name: 'b' }]), fours(1));
    cluster.job('daemon', 'b', 1, cpu(4), { priority: 1 });
    cluster.settle();
    cluster.submit('train', 'a');
    for (const key of ['x', 'y', 'z']) cluster.ask('train', key, cpu(1), { gang: gang(2) });
    cluster.advance('31s');
    cluster.release('train', 'x');
    cluster.advance('14s');
    const attempts = cluster.events.filter(({ kind }) => kind === 'preemption-failed');
    expect(attempts.map(({ at }) => at)).toEqual([30_000, 45_000]);
  });

  test('a task is spared if a gang that goes too frees enough by itself', () => {
    const cluster = new Cluster(queues([{ name: 'a', ...guaranteed(4) }, { name: 'b' }]), { n: cpu(3) });
    addGang(cluster, 'train', 'b', 2, 1);
    cluster.job('tune', 'b', 1, cpu(1));
    cluster.settle();
    cluster.job('urgent', 'a', 1, cpu(2));
    cluster.advance('1m');
    expect([cluster.decided('evict'), cluster.running('urgent')]).toEqual([['train-0', 'train-1'], ['urgent-0']]);
  });

  const twoTeams = (cores: number) => queues([{ name: 'a', ...guaranteed(cores) }, { name: 'b' }]);

  test('frees room for all of a gang, and keeps it until the last victim has gone', () => {
    const cluster = new Cluster(twoTeams(8), fours(3));
    cluster.job('filler', 'b', 9, cpu(2));
    cluster.settle();
    cluster.onEviction = 'hold';
    addGang(cluster, 'train', 'a', 2, 4);
    cluster.advance('30s');
    const victims = cluster.decided('evict');
    expect(victims).toHaveLength(4);
    for (const key of victims) {
      expect(obstaclesOf(cluster, 'train')?.[0]?.kind).toBe('victims-leaving');
      must(cluster.engine.returnToPending('filler', key));
      cluster.advance('20s');
    }
    expect(cluster.running('train')).toHaveLength(2);
    expect(cluster.decided('evict')).toEqual(victims);
  });

  test('takes nothing if the whole gang would still not fit', () => {
    const configuration = queues([
      { name: 'a', ...guaranteed(12) },
      { name: 'b', ...guaranteed(4) },
    ]);
    const cluster = new Cluster(configuration, fours(3));
    cluster.job('filler', 'b', 3, cpu(4));
    cluster.settle();
    addGang(cluster, 'train', 'a', 3, 4);
    cluster.advance('5m');
    expect(cluster.decided('evict')).toEqual([]);
    expect(cluster.engine.why('train')?.waiting[0]?.preemption).toMatchObject({ kind: 'fails' });
  });

  test('takes all of a gang that is a victim, which later starts whole again', () => {
    const cluster = new Cluster(twoTeams(4), fours(3));
    addGang(cluster, 'train', 'b', 3, 4);
    cluster.settle();
    cluster.onEviction = 'requeue';
    cluster.job('urgent', 'a', 1, cpu(4));
    cluster.advance('1m');
    expect(cluster.decided('evict').sort()).toEqual(['train-0', 'train-1', 'train-2']);
    expect([cluster.running('urgent').length, cluster.running('train').length]).toEqual([1, 0]);
    cluster.release('urgent');
    cluster.settle();
    expect(cluster.running('train')).toHaveLength(3);
  });

  test('prefers one task to a gang, and spares a gang that its queue is guaranteed part of', () => {
    const cluster = new Cluster(twoTeams(4), fours(3));
    addGang(cluster, 'train', 'b', 2, 4);
    cluster.job('single', 'b', 1, cpu(4));
    cluster.settle();
    cluster.job('urgent', 'a', 1, cpu(4));
    cluster.advance('1m');
    expect(cluster.decided('evict')).toEqual(['single-0']);

    const guarded = new Cluster(
      queues([
        { name: 'a', ...guaranteed(4) },
        { name: 'b', ...guaranteed(4) },
      ]),
      fours(2),
    );
    addGang(guarded, 'train', 'b', 2, 4);
    guarded.settle();
    guarded.job('urgent', 'a', 1, cpu(4));
    guarded.advance('5m');
    expect(guarded.decided('evict')).toEqual([]);
  });
});

test('a member that waits follows its gang when their node moves to another rack', () => {
  const cluster = new Cluster(queues([{ name: 'a' }]), { first: cpu(2), other: cpu(1) });
  const setRack = (node: string, rack: string) => must(cluster.engine.setNodeAttributes(node, { rack }));
  setRack('first', 'old');
  setRack('other', 'old');
  cluster.submit('app', 'a');
  for (const key of ['x', 'y']) cluster.ask('app', key, cpu(1), { gang: { name: 'all', size: 2, topology: 'rack' } });
  cluster.settle();
  must(cluster.engine.returnToPending('app', 'y', 1000));
  cluster.settle();
  setRack('first', 'new');
  cluster.advance('1s');
  expect(cluster.placed('app')).toEqual({ x: 'first', y: 'first' });
});
