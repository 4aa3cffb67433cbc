import { describe, expect, test } from 'vitest';
import { wordObstacle } from '../../src/diagnostics/wording/obstacles.js';
import type { AskRef, Constraints } from '../../src/engine/index.js';
import { Random } from '../simulation/generator/random.js';
import { Cluster, cpu, guaranteed, must, queues } from './cluster.js';

const GPU = 'nvidia.com/gpu';
const CONFIGURATION = queues([
  { name: 'a', properties: { 'allot.backfill': 'in-order' }, ...guaranteed(8) },
  { name: 'b' },
]);

interface Host {
  readonly host: string;
  readonly zone: string;
  readonly cores: number;
  readonly cards?: number;
}

/** A rule names a role, or `all` for any member. */
type Rule = readonly [role: string, level: 'host' | 'zone'];

interface Role {
  readonly name: string;
  readonly count: number;
  readonly cores: number;
  /** In percent of a card. */
  readonly gpu?: number;
  readonly hosts?: readonly string[];
  readonly near?: Rule;
  readonly apart?: Rule;
}

type Seat = readonly [Role, Host];

/** As Kubernetes has it: an anti-affinity works both ways, and the first member to match its own affinity is exempt. */
function isAllowed(role: Role, host: Host, seats: readonly Seat[]): boolean {
  const matches = ([name]: Rule, other: Role) => name === 'all' || name === other.name;
  const meets = (rule: Rule | undefined, other: Role, at: Host) =>
    rule !== undefined && matches(rule, other) && at[rule[1]] === host[rule[1]];
  const { hosts, near, apart } = role;
  if (hosts?.includes(host.host) === false) return false;
  if (seats.some(([other, at]) => meets(apart, other, at) || meets(other.apart, role, at))) return false;
  if (near === undefined || seats.some(([other, at]) => meets(near, other, at))) return true;
  return matches(near, role) && !seats.some(([other]) => matches(near, other));
}

class Rules implements Constraints {
  asked = 0;
  readonly seats = new Map<string, Seat>();

  constructor(
    private readonly hosts: readonly Host[],
    private readonly roles: readonly Role[],
  ) {}

  refusal(name: string, node: string, mode: string) {
    this.asked++;
    const seats = [...this.seats.values()];
    const [role, host] = this.seatOf(name, node);
    const isOpen =
      mode === 'vacant'
        ? isAllowed(
            { ...role, apart: undefined },
            host,
            seats.map(([it, at]) => [{ ...it, apart: undefined }, at]),
          )
        : isAllowed(role, host, seats);
    return isOpen ? undefined : 'refused';
  }

  dependence(name: string) {
    const { near, apart } = this.roles.find((role) => role.name === name)!;
    return near ? 'affinity' : apart ? 'repulsion' : 'none';
  }

  assume({ application, key }: AskRef, node: string) {
    if (application === 'gang') this.seats.set(key, this.seatOf(key.split('-')[0]!, node));
  }

  forget({ application, key }: AskRef) {
    if (application === 'gang') this.seats.delete(key);
  }

  private seatOf(name: string, node: string): Seat {
    return [this.roles.find((role) => role.name === name)!, this.hosts.find(({ host }) => host === node)!];
  }
}

function clusterWith(hosts: readonly Host[], roles: readonly Role[]) {
  const rules = new Rules(hosts, roles);
  const cluster = new Cluster(CONFIGURATION, {}, { constraints: rules });
  for (const { host, cores, cards = 0 } of hosts) {
    const devices = Array.from({ length: cards }, (_, at) => ({ id: `card-${at}` }));
    must(cluster.engine.addNode({ id: host, capacity: cpu(cores), devices }));
  }
  const submit = () => {
    cluster.submit('gang', 'a');
    const gang = { name: 'all', size: roles.reduce((sum, { count }) => sum + count, 0) };
    for (const { name, count, cores, gpu } of roles)
      cluster.ask(
        'gang',
        `${name}-`,
        { ...cpu(cores), ...(gpu && { [GPU]: gpu / 100 }) },
        { count, gang, constraint: name },
      );
    cluster.settle();
  };
  return { cluster, rules, submit };
}

/** Tries every member next, on every host and card. With `only`, a role may take just the seats that are listed. */
function fitsSomehow(hosts: readonly Host[], roles: readonly Role[], only?: readonly Seat[]): boolean {
  const seen = new Set<string>();
  const members = roles.reduce((sum, { count }) => sum + count, 0);
  const extend = (taken: readonly (readonly [Role, Host, number])[]): boolean => {
    if (taken.length === members) return true;
    const key = taken
      .map(([role, host, card]) => 100 * roles.indexOf(role) + 10 * hosts.indexOf(host) + card)
      .sort()
      .join();
    if (seen.has(key)) return false;
    seen.add(key);
    const seats = taken.map(([role, host]): Seat => [role, host]);
    const mayTake = (role: Role, host: Host, card: number) => {
      const here = taken.filter(([, at]) => at === host);
      const alike = (list: readonly Seat[]) => list.filter(([it, at]) => it === role && at === host).length;
      const onCard = here.reduce((sum, [{ gpu = 0 }, , its]) => sum + (its === card ? gpu : 0), role.gpu ?? 0);
      return (
        here.reduce((sum, [{ cores }]) => sum + cores, role.cores) <= host.cores &&
        onCard <= 100 &&
        (only === undefined || alike(seats) < alike(only)) &&
        isAllowed(role, host, seats)
      );
    };
    const waiting = roles.filter((role) => taken.filter(([it]) => it === role).length < role.count);
    return waiting.some((role) =>
      hosts.some((host) =>
        (role.gpu ? [...Array(host.cards).keys()] : [-1]).some(
          (card) => mayTake(role, host, card) && extend([...taken, [role, host, card]]),
        ),
      ),
    );
  };
  // This only saves time: a member needs a seat, and the cluster needs room for the sum of them.
  const sumOf = <T>(items: readonly T[], amountOf: (item: T) => number) =>
    items.reduce((sum, it) => sum + amountOf(it), 0);
  return (
    roles.every(({ hosts: selected }) => selected?.length !== 0) &&
    sumOf(roles, ({ count, cores }) => count * cores) <= sumOf(hosts, ({ cores }) => cores) &&
    sumOf(roles, ({ count, gpu = 0 }) => count * gpu) <= sumOf(hosts, ({ cards = 0 }) => 100 * cards) &&
    extend([])
  );
}

function smallCase(random: Random): [Host[], Role[]] {
  const hosts = Array.from({ length: random.between(2, 4) }, (_, at) => ({
    host: `n${at}`,
    zone: random.pick(['east', 'west']),
    cores: random.between(4, 9),
    cards: random.pick([0, 1, 1, 2]),
  }));
  const names = ['master', 'server', 'worker'].slice(random.between(0, 1));
  const level = () => random.pick(['host', 'zone'] as const);
  const together = random.maybe(0.1, (): Rule => ['all', 'zone']);
  const hasShares = random.chance(0.4);
  const roles = names.map((name) => ({
    name,
    count: random.between(1, name === 'master' ? 1 : name === 'server' ? 2 : 3),
    cores: random.between(1, hasShares ? 2 : 4),
    gpu: hasShares ? random.pick([20, 30, 40, 50, 60, 70, 100]) : undefined,
    hosts: random.maybe(0.3, () => hosts.filter(() => random.chance(0.6)).map(({ host }) => host)),
    near: together ?? random.maybe(0.2, (): Rule => [random.pick(names), level()]),
    apart: random.maybe(0.2, (): Rule => [random.pick(names), level()]),
  }));
  return [hosts, roles];
}

const hostsOf = (cores: readonly number[], zoneOf: (at: number) => string = () => 'east'): Host[] =>
  cores.map((each, at) => ({ host: `n${1000 + at}`, zone: zoneOf(at), cores: each }));
const obstaclesOf = ({ engine }: Cluster) => engine.why('gang')!.waiting[0]!.obstacles;

describe('a gang of unlike members', () => {
  test('starts whenever an exhaustive search can place it, and otherwise is told that there is no room', () => {
    const gangs = Number(process.env.GANGS ?? 1000);
    let started = 0;
    for (let seed = 0; seed < gangs; seed++) {
      const [hosts, roles] = smallCase(new Random(seed));
      const { cluster, rules, submit } = clusterWith(hosts, roles);
      submit();
      const fits = fitsSomehow(hosts, roles);
      expect(cluster.running('gang').length > 0, `seed ${seed}`).toBe(fits);
      if (fits) expect(fitsSomehow(hosts, roles, [...rules.seats.values()]), `seed ${seed}`).toBe(true);
      else
        expect(obstaclesOf(cluster), `seed ${seed}`).toContainEqual(expect.objectContaining({ kind: 'gang-no-room' }));
      started += Number(fits);
    }
    expect(started / gangs).toSatisfy((part: number) => part > 0.25 && part < 0.9);
  }, 600_000);

  test('has its shares put on the cards where they add up', () => {
    const shares = [50, 40, 30, 20].map((gpu, at) => ({ name: `r${at}`, count: [1, 1, 3, 1][at]!, cores: 1, gpu }));
    const { cluster, submit } = clusterWith([{ host: 'n', zone: 'east', cores: 8, cards: 2 }], shares);
    submit();
    expect(cluster.running('gang')).toHaveLength(6);
  });

  test('is given a planned start, which later work does not delay', () => {
    const roles = [
      { name: 'master', count: 1, cores: 2, hosts: ['n1000'] },
      { name: 'worker', count: 1, cores: 3 },
    ];
    const { cluster, submit } = clusterWith(hostsOf([4, 4]), roles);
    cluster.job('before', 'a', 2, cpu(4), { timeLimitMs: 60_000 });
    cluster.settle();
    submit();
    cluster.job('after', 'a', 1, cpu(4));
    cluster.release('before', 'before-0');
    cluster.settle();
    expect(cluster.running('after')).toEqual([]);
    cluster.advance('1m');
    expect(cluster.placed('gang')).toEqual({ 'master-0': 'n1000', 'worker-0': 'n1001' });
  });

  test('preempts for its worker on the node that its master does not need', () => {
    const { cluster, submit } = clusterWith(hostsOf([4, 4]), [
      { name: 'master', count: 1, cores: 2, hosts: ['n1000'] },
      { name: 'worker', count: 1, cores: 3 },
    ]);
    cluster.job('other', 'b', 1, cpu(4), { node: 'n1001' });
    submit();
    cluster.advance('1m');
    expect(cluster.placed('gang')).toEqual({ 'master-0': 'n1000', 'worker-0': 'n1001' });
  });

  test('that draws together finds the one zone that is large enough', () => {
    const hosts = hostsOf(Array(121).fill(4), (at) => `zone${Math.min(3, Math.floor(at / 30))}`);
    const near: Rule = ['all', 'zone'];
    const { cluster, rules, submit } = clusterWith(hosts, [
      { name: 'master', count: 1, cores: 3, near },
      { name: 'worker', count: 30, cores: 4, near },
    ]);
    submit();
    expect(cluster.running('gang')).toHaveLength(31);
    expect([...rules.seats.values()].filter(([, { zone }]) => zone !== 'zone3')).toEqual([]);
  });

  test.for([
    ['too few nodes for its large members', undefined, 5],
    ['too few nodes to keep its workers apart', ['worker', 'host'] as const, 1],
  ] as const)('is told that it can never run with %s', ([, apart, cores]) => {
    const { cluster, submit } = clusterWith(hostsOf(Array.from({ length: 40 }, (_, at) => 8 + (at % 2))), [
      { name: 'server', count: apart ? 1 : 20, cores: 6 },
      { name: 'worker', count: apart ? 41 : 21, cores, apart },
    ]);
    submit();
    expect(obstaclesOf(cluster)[0]).toMatchObject({ kind: 'gang-no-room', permanent: true });
  });

  test('says so when the search reaches its bound, and does not pay for that again at each change', () => {
    const apart: Rule = ['all', 'host'];
    const { cluster, rules, submit } = clusterWith(hostsOf(Array(19).fill(8)), [
      { name: 'server', count: 10, cores: 2, apart },
      { name: 'worker', count: 10, cores: 1, apart },
    ]);
    cluster.job('small', 'a', 20, cpu(1));
    cluster.settle();
    submit();
    const [first, ...others] = obstaclesOf(cluster);
    expect([first, others]).toEqual([{ kind: 'gang-search-limit', permanent: false, gang: 'all', needed: 20 }, []]);
    expect(wordObstacle(first!, { now: 0 }).message).toMatch(/search .* reached its limit, though there may be one/);

    const askedAtFirst = rules.asked;
    for (let at = 0; at < 5; at++) {
      cluster.release('small', `small-${at}`);
      cluster.settle();
    }
    expect(rules.asked - askedAtFirst).toBeLessThan(askedAtFirst / 2);
  });
});

describe('a preferred topology', () => {
  const preferredTopology = ['host', 'rack', 'zone'];
  /** By their names: zone, rack and number. */
  const CORES = { ea1: 2, ea2: 2, eb1: 4, eb2: 2, eb3: 2, ec1: 1, wd1: 3, wd2: 3, we1: 2, we2: 2, we3: 1 };

  function place(size: number, topology?: string, prepare?: (cluster: Cluster) => void) {
    const cluster = new Cluster(CONFIGURATION);
    for (const [id, cores] of Object.entries(CORES)) {
      const attributes = { host: id, rack: id[1]!, zone: id[0]! };
      must(cluster.engine.addNode({ id, capacity: cpu(cores), attributes }));
    }
    prepare?.(cluster);
    cluster.submit('gang', 'a');
    cluster.ask('gang', 'rank', cpu(1), { count: size, gang: { name: 'all', size, topology, preferredTopology } });
    cluster.advance('2m');
    return [...new Set(Object.values(cluster.placed('gang')))].sort().join(' ');
  }

  test.for([
    [3, 'one node, the smallest that holds it', 'wd1'],
    [4, 'one node', 'eb1'],
    [5, 'the smallest rack that holds it', 'we1 we2 we3'],
    [8, 'one rack', 'eb1 eb2 eb3'],
    [10, 'one zone', 'wd1 wd2 we1 we2'],
    [12, 'the roomiest racks of one zone', 'ea1 ea2 eb1 eb2 eb3'],
    [16, 'the roomiest zone and one more node', 'ea1 ea2 eb1 eb2 eb3 ec1 wd1'],
  ] as const)('puts a gang of %i in %s', ([size, , nodes]) => {
    expect(place(size)).toBe(nodes);
  });

  test('stays within a required one', () => {
    expect([place(4, 'zone'), place(16, 'zone')]).toEqual(['eb1', '']);
  });

  test('holds for a gang that waits, and claims the room of tasks that are ending', () => {
    const nodes = place(5, undefined, (cluster) => {
      cluster.job('before', 'a', 24, cpu(1), { timeLimitMs: 60_000 });
      cluster.settle();
    });
    expect(nodes).toBe('we1 we2 we3');
  });
});
