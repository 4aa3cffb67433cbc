// Random queue files. Each queue is drawn from a seed of its own, so that a reload can change a few and keep the rest.
import { parseConfiguration, type Configuration } from '../../../src/config/index.js';
import { formatQuantity } from '../../../src/resources/quantity.js';
import { GROUPS, MODELS, USERS, type Climate, type Feature, type Units } from './climate.js';
import { Random } from './random.js';

/** What a queue's ancestors leave it. */
interface Bounds {
  readonly max: Units;
  readonly guarantee: Units;
  readonly maxApplications: number | undefined;
  readonly isLimited: boolean;
}

const CHILD_NAMES = [
  ['a', 'b', 'c'],
  ['x', 'y'],
  ['p', 'q'],
];

export class Configurations {
  private versions = new Map<string, number>();

  constructor(
    private readonly climate: Climate,
    private readonly random: Random,
  ) {}

  /** The first call draws a file, and each later one a change to it. Drafts that break a rule are drawn again. */
  next(): Configuration {
    const valid = new Map(this.versions);
    for (;;) {
      this.versions = new Map(valid);
      const parts = [...valid.keys()];
      for (let changes = this.random.between(1, 4); parts.length > 0 && changes > 0; changes--) {
        this.versions.set(this.random.pick(parts), this.random.fraction());
      }
      const result = parseConfiguration(JSON.stringify({ partitions: [this.partition()] }));
      if (result.ok) return result.configuration;
    }
  }

  private diceFor(part: string): Random {
    if (!this.versions.has(part)) this.versions.set(part, this.random.fraction());
    return new Random(this.versions.get(part)!);
  }

  private partition(): object {
    const { has, unit, nodes, nodeUnits } = this.climate;
    const dice = this.diceFor('partition');
    const whole = Object.fromEntries(Object.keys(unit).map((type) => [type, Math.ceil(nodes * nodeUnits * 0.95)]));
    for (const model of has.modelLimits ? MODELS.slice(0, 2) : [])
      whole[`gpu.allot/${model}`] = Math.ceil((nodes * nodeUnits) / 2);
    const bounds = { max: whole, guarantee: whole, maxApplications: undefined, isLimited: false };
    return {
      name: 'default',
      placementrules: [{ name: 'provided', create: has.dynamicQueues }],
      preemption: { enabled: dice.chance(0.95), quotapreemptionenabled: has.quotaPreemption && dice.chance(0.9) },
      nodesortpolicy: {
        type: dice.pick(['fair', 'binpacking']),
        resourceweights: dice.maybe(0.25, () => ({ vcore: dice.between(0, 2), gpu: dice.between(1, 4) })),
      },
      queues: [{ submitacl: '*', ...this.queue(['root'], bounds) }],
    };
  }

  private queue(path: string[], above: Bounds): object {
    const [shape, sizes, rules] = ['shape', 'sizes', 'limits'].map((part) =>
      this.diceFor(`${path.join('.')} ${part}`),
    ) as [Random, Random, Random];
    const { has } = this.climate;
    const isRoot = path.length === 1;
    const names =
      isRoot || shape.chance((2 * this.climate.nesting) / path.length) ? (CHILD_NAMES[path.length - 1] ?? []) : [];
    const children = names.filter((_, index) => index === 0 || shape.chance(0.85));
    const max = isRoot || !has.maxima ? undefined : sizes.maybe(0.55, () => this.partOf(sizes, above.max, 0.2));
    const ceiling = Object.entries(above.guarantee).map(([type, most]) => [type, Math.min(most, max?.[type] ?? most)]);
    const room: Units = Object.fromEntries(ceiling);
    const isHogs = has.scarceGpus && path[1] === 'a' && sizes.chance(0.7);
    const guaranteed =
      isRoot || !has.guarantees || isHogs ? undefined : sizes.maybe(0.75, () => this.partOf(sizes, room, 0.6));
    const mostApplications =
      above.maxApplications ?? (has.maxApplications && sizes.chance(isRoot ? 0.15 : 0.5) ? 4 : 0);
    const maxApplications =
      mostApplications > 0 ? sizes.between(Math.ceil(mostApplications / 4), mostApplications) : undefined;
    const share = Object.entries({ ...room, ...guaranteed }).map(([type, all]) => [
      type,
      has.scarceGpus ? all : Math.floor(all / children.length),
    ]);
    const below = { max: { ...above.max, ...max }, guarantee: Object.fromEntries(share), maxApplications };
    const limits = has.limits && rules.chance(above.isLimited ? 0.25 : 0.45) ? this.limits(rules, below) : undefined;
    return {
      name: path.at(-1),
      resources: isRoot ? undefined : { max: this.spell(max), guaranteed: this.spell(guaranteed) },
      maxapplications: maxApplications,
      properties: this.properties(this.diceFor(`${path.join('.')} properties`), isRoot),
      limits,
      childtemplate:
        children.length > 0 && has.dynamicQueues ? shape.maybe(0.6, () => this.template(shape, below.max)) : undefined,
      queues:
        children.length === 0
          ? undefined
          : children.map((name) =>
              this.queue([...path, name], { ...below, isLimited: above.isLimited || limits !== undefined }),
            ),
    };
  }

  private partOf(dice: Random, whole: Units, least: number): Units {
    const entries = Object.entries(whole).filter(([type]) => dice.chance(type.startsWith('gpu.allot/') ? 0.5 : 0.8));
    return Object.fromEntries(entries.map(([type, most]) => [type, dice.between(Math.round(most * least), most)]));
  }

  private spell(units: Units | undefined): object | undefined {
    if (units === undefined) return undefined;
    const quantity = (type: string) =>
      formatQuantity(type, BigInt(units[type]!) * BigInt(this.climate.unit[type] ?? 1));
    return Object.fromEntries(Object.keys(units).map((type) => [type, quantity(type)]));
  }

  private limits(dice: Random, { max, maxApplications }: Omit<Bounds, 'isLimited'>): object[] {
    const named = dice.chance(0.6) ? [{ groups: [dice.pick(GROUPS)] }, dice.maybe(0.4, () => ({ groups: ['*'] }))] : [];
    const owners = [
      dice.maybe(0.4, () => ({ users: [dice.pick(USERS)] })),
      dice.maybe(0.5, () => ({ users: ['*'] })),
      ...named,
    ];
    return owners.flatMap((owner) => {
      if (owner === undefined) return [];
      const count = dice.maybe(0.4, () => dice.between(1, maxApplications ?? 3));
      const units = { ...this.partOf(dice, max, 0.2), vcore: dice.between(1, Math.max(1, max.vcore!)) };
      return {
        ...owner,
        maxapplications: count,
        maxresources: count && dice.chance(0.5) ? undefined : this.spell(units),
      };
    });
  }

  private template(dice: Random, max: Units): object {
    return {
      maxapplications: dice.maybe(0.3, () => dice.between(1, 3)),
      properties: this.properties(dice, false),
      resources: {
        max: this.spell(dice.maybe(0.5, () => this.partOf(dice, max, 0.3))),
        guaranteed: this.spell(dice.maybe(0.4, () => ({ [Object.keys(this.climate.unit)[0]!]: 1 }))),
      },
    };
  }

  private properties(dice: Random, isRoot: boolean): object {
    const option = (feature: Feature | undefined, odds: number, values: readonly (string | number)[]) =>
      feature === undefined || this.climate.has[feature] ? dice.maybe(odds, () => `${dice.pick(values)}`) : undefined;
    const modes = this.climate.has.smart ? ['smart', 'smart', 'smart'] : ['in-order', 'in-order', 'shortest-first'];
    return {
      'application.sort.policy': option(undefined, 0.3, ['fifo', 'fair']),
      'application.sort.priority': option('priorities', 0.3, ['enabled', 'disabled']),
      'priority.offset': option('priorities', 0.3, [-2, -1, 1, 2, 2 ** 31 - 1]),
      'priority.policy': option('fences', 0.3, ['fence']),
      'preemption.policy': option('fences', isRoot ? 0.03 : 0.3, ['fence', 'disabled']),
      'preemption.delay': option(undefined, isRoot ? 0.85 : 0.2, ['1s', '3s', '10s']),
      'quota.preemption.delay': option('quotaPreemption', isRoot ? 0.8 : 0.3, ['1s', '4s', '20s']),
      'application.unschedasks.backoff': option('backoff', 0.4, [1, 2, 3]),
      'application.unschedasks.backoff.delay': option('backoff', 0.5, ['3s', '10s']),
      'allot.starting.timeout': option('starting', 0.5, ['4s', '20s']),
      'allot.fairshare.halflife': option('fairShare', isRoot ? 0.8 : 0.3, ['2h', '2h', '7d', 0]),
      'allot.backfill': option('backfill', isRoot ? 0.8 : 0.3, [...modes, 'off']),
      'allot.backfill.depth': isRoot ? option('deepPlans', 0.9, [2, 2, 3, 5]) : undefined,
      'allot.preemption': option(
        'priorityPreemption',
        isRoot ? 0.9 : 0.25,
        isRoot ? ['priority'] : ['priority', 'guarantee'],
      ),
      'allot.preemption.min-runtime': option('priorityPreemption', 0.2, ['5s', '20s']),
      'allot.packing': option('packing', isRoot ? 1 : 0.2, isRoot ? ['gpu'] : ['gpu', 'off']),
      'allot.time.default': option('timeLimits', 0.2, ['20s', '90s']),
      'allot.time.max': option('timeLimits', 0.1, ['90s', '5m']),
    };
  }
}
