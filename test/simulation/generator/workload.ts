// Random work: applications, their asks, and gangs.
import type { ApplicationSpec, ApplicationView, AskSpec, GpuNeeds } from '../../../src/engine/index.js';
import type { Resources } from '../../../src/resources/quantity.js';
import { CONSTRAINTS } from '../backend.js';
import { GPU } from '../reference/amounts.js';
import type { Rig } from '../rig.js';
import { nameOf, type Step } from '../steps.js';
import { GROUPS, inBaseUnits, USERS, type Climate, type Feature } from './climate.js';
import type { Random } from './random.js';

export class Workload {
  private keys = 0;
  private readonly usualSizes: Resources[];

  constructor(
    private readonly rig: Rig,
    private readonly climate: Climate,
    private readonly random: Random,
  ) {
    this.usualSizes = Array.from({ length: random.between(1, 4) }, () => this.anySize());
  }

  size(): Resources {
    return this.random.chance(0.8) ? this.random.pick(this.usualSizes) : this.anySize();
  }

  *application(): Generator<Step> {
    const { random, climate } = this;
    const application = this.applicationSpec();
    if (climate.has.gangs && random.chance(0.45)) return yield* this.gang(application);
    if (climate.has.wholeGangs && random.chance(0.45)) {
      yield { kind: 'app', application };
      return yield* this.wholeGang(application.id);
    }
    const [ask, count] = [this.askSpec(application.id), this.burst()];
    const copies =
      climate.crowded && this.rig.sight.applications.length < 20 && random.chance(0.4) ? random.between(12, 30) : 1;
    for (let copy = 0; copy < copies; copy++) {
      const id = copy === 0 ? application.id : this.freeId();
      const user = random.chance(0.2) ? random.pick(USERS) : application.user;
      yield { kind: 'app', application: { ...application, id, user } };
      yield* this.repeat({ ...ask, application: id }, copies > 1 ? random.between(1, 2) : count);
    }
  }

  /** Small tasks that fill the cluster, so that whoever comes next has to preempt. */
  *hog(): Generator<Step> {
    const { random, climate, rig } = this;
    const application = { ...this.applicationSpec(), ...(climate.has.scarceGpus && { queue: 'root.a' }) };
    const types = Object.keys(climate.unit).filter((type) => type !== 'gpu');
    yield { kind: 'app', application };
    const isWaiting = () => rig.sight.tasks.some((task) => task.application.id === application.id && !task.view.node);
    for (let batch = 0; batch < Math.min(6, climate.mostTasks / 3) && !isWaiting(); batch++) {
      const isGang = this.option('wholeGangs', 0.25, () => true);
      for (let each = 0; each < 3; each++) {
        const resources = this.withShare(
          inBaseUnits(climate, Object.fromEntries(types.map((type) => [type, random.pick([1, 1, 1, 2])]))),
          climate.has.scarceGpus ? 1 : 0.5,
        );
        const priority = this.option('priorities', 0.6, () => random.between(-2, 0));
        const gang = isGang ? { name: `batch${batch}`, size: 3 } : undefined;
        yield* this.repeat({ ...this.askSpec(application.id), resources, priority, gang, requiredNode: undefined }, 1);
      }
      yield { kind: 'schedule' };
    }
  }

  /** More asks for a live application. Those of a gang mostly match its placeholders. */
  *asks({ id, asks }: ApplicationView): Generator<Step> {
    const { random } = this;
    const gang = this.option('wholeGangs', 0.5, () => random.pick(asks)?.gang);
    if (gang !== undefined) {
      const size = random.chance(0.7) ? gang.size : random.between(1, 4);
      const member = { ...this.askSpec(id), requiredNode: undefined, gang: { ...gang, size } };
      return yield* this.repeat(member, random.between(1, 2));
    }
    const placeholder = random.pick(asks.filter((ask) => ask.placeholder));
    const ask = this.askSpec(id);
    if (placeholder === undefined || random.chance(0.15)) return yield* this.repeat(ask, this.burst());
    const resources = random.chance(0.75) ? this.rig.backend.asked.get(nameOf(placeholder))! : ask.resources;
    const member = { ...ask, resources, taskGroup: placeholder.taskGroup, requiredNode: undefined };
    yield* this.repeat({ ...member, placeholder: random.maybe(0.1, () => true) }, random.between(1, 3));
  }

  /** Now and then it has a member too many or too few. */
  private *wholeGang(application: string): Generator<Step> {
    const { random } = this;
    const counts = random.chance(0.3) ? [random.between(1, 2), random.between(1, 2)] : [this.burst()];
    const size = Math.max(1, counts[0]! + (counts[1] ?? 0) + random.pick([-1, 0, 0, 0, 0, 0, 0, 0, 1]));
    const preferredTopology = this.keys % 4 === 1 ? ['shelf', 'rack'] : undefined;
    const gang = { name: 'all', size, topology: random.maybe(0.3, () => 'rack'), preferredTopology };
    for (const count of counts)
      yield* this.repeat({ ...this.askSpec(application), gang, requiredNode: undefined }, count);
  }

  private *gang(application: ApplicationSpec): Generator<Step> {
    const { random } = this;
    const groups = ['driver', 'workers'].slice(random.between(0, 1)).map((taskGroup) => ({
      ask: { ...this.askSpec(application.id), taskGroup, placeholder: true, requiredNode: undefined },
      count: taskGroup === 'driver' ? 1 : random.between(1, 3),
    }));
    const total: Record<string, number> = {};
    for (const { ask, count } of groups) {
      for (const [type, amount] of Object.entries(ask.resources)) total[type] = (total[type] ?? 0) + amount * count;
    }
    if (GPU in total) total[GPU] = Math.round(1000 * total[GPU]!) / 1000;
    if (Object.values(total).some((amount) => amount > Number.MAX_SAFE_INTEGER)) return;
    const style = random.pick(['soft', 'hard'] as const);
    // Its age is taken off its timeout, and must leave whole seconds.
    const age = this.rig.engine.now - (application.submittedAt ?? this.rig.engine.now);
    const gang = { total, style, timeoutMs: random.maybe(0.8, () => age + random.pick([3000, 10_000, 40_000])) };
    yield { kind: 'app', application: { ...application, gang } };
    for (const { ask, count } of groups) yield* this.repeat(ask, count);
  }

  private *repeat(ask: AskSpec, count: number): Generator<Step> {
    if (ask.node === undefined && ask.taskGroup === undefined && this.option('arrays', 0.6, () => true)) {
      // One that starts too early may name a key that is taken.
      const firstIndex = Math.max(0, this.keys - (this.random.chance(0.05) ? 2 : 0));
      this.keys += count;
      return yield { kind: 'ask', ask: { ...ask, key: 'k', firstIndex, count } };
    }
    for (let made = 0; made < count; made++) yield { kind: 'ask', ask: { ...ask, key: `k${this.keys++}` } };
  }

  private burst(): number {
    return this.random.between(1, this.climate.nodes > 10 ? 30 : 4);
  }

  private anySize(): Resources {
    const { random, climate } = this;
    const most = random.chance(0.7) ? 2 : climate.nodeUnits - 1;
    const types = Object.keys(climate.unit).filter((type) => random.chance(type === 'gpu' ? 0.4 : 0.9));
    const units = (types.length > 0 ? types : Object.keys(climate.unit).slice(0, 1)).map((type) => [
      type,
      random.between(1, most),
    ]);
    return this.withShare(inBaseUnits(climate, Object.fromEntries(units)));
  }

  private withShare(resources: Resources, odds = 0.5): Resources {
    const share =
      GPU in resources ? this.option('shares', odds, () => this.random.pick([0.1, 0.25, 0.5, 0.5, 0.6])) : undefined;
    return share === undefined ? resources : { ...resources, [GPU]: share };
  }

  private needsFor(resources: Resources): GpuNeeds {
    if (!(GPU in resources)) return {};
    const { random } = this;
    return {
      gpuModels: this.option('namedModels', 0.4, () => random.pick([['a'], ['b'], ['a', 'b'], ['b', 'c']])),
      gpuMemoryBytes: this.option('gpuMemory', 0.4, () => random.pick([10, 30, 60])),
    };
  }

  /** Ids come back once their application has finished. */
  private freeId(): string {
    const taken = new Set(this.rig.sight.applications.map(({ id }) => id));
    let number = this.random.between(0, 7);
    while (taken.has(`app${number}`)) number++;
    return `app${number}`;
  }

  private option<T>(feature: Feature, odds: number, make: () => T): T | undefined {
    return this.climate.has[feature] ? this.random.maybe(odds, make) : undefined;
  }

  private earlier(): number {
    return this.rig.engine.now - 1000 * this.random.between(0, 40);
  }

  private applicationSpec(): ApplicationSpec {
    const { random } = this;
    const queues = [...this.rig.sight.queues.values()];
    const under = () => random.pick(queues.filter(({ isLeaf, path }) => !isLeaf && !path.includes('.e'))).path;
    const dynamic = this.option('dynamicQueues', 0.3, () => `${under()}.${random.pick(['d', 'c', 'e.f'])}`);
    const quota = (most: number) =>
      JSON.stringify({ resources: { vcore: { value: (this.climate.unit.vcore ?? 1) * random.between(1, most) } } });
    const tags = () =>
      random.pick<Record<string, string>>([
        { 'namespace.resourcequota': quota(8) },
        { 'namespace.resourceguaranteed': quota(4) },
        { 'namespace.resourcemaxapps': `${random.between(1, 2)}` },
      ]);
    return {
      id: this.freeId(),
      queue: dynamic ?? random.pick(queues.filter(({ isLeaf }) => isLeaf)).path,
      user: random.pick(USERS),
      groups: random.pick([undefined, [GROUPS[0]!], [GROUPS[1]!], GROUPS]),
      tags: this.option('dynamicQueues', 0.3, tags),
      submittedAt: this.option('recoveries', 0.1, () => this.earlier()),
    };
  }

  private askSpec(application: string): AskSpec {
    const { random } = this;
    const anyNode = () => `n${random.between(0, this.climate.nodes)}`;
    const resources = this.size();
    const ask = {
      application,
      key: '',
      resources,
      ...this.needsFor(resources),
      priority: this.option('priorities', 0.6, () => random.between(-2, 3)),
      requiredNode: this.option('requiredNodes', 0.2, anyNode),
      constraint: this.option('constraints', 0.45, () => random.pick(CONSTRAINTS)),
      node: this.option('recoveries', 0.06, anyNode),
      createdAt: this.option('recoveries', 0.1, () => this.earlier()),
      preemptible: random.maybe(0.15, () => false),
      mayPreempt: random.maybe(0.1, () => false),
      originator: random.maybe(0.15, () => true),
      timeLimitMs: this.option('timeLimits', 0.85, () => 1000 * random.pick([3, 10, 10, 20, 30, 45, 60, 120, 600])),
      endless: this.option('services', 0.25, () => true),
      graceMs: this.option('ownGrace', 0.5, () => 1000 * random.pick([1, 5, 20])),
      ignoresTimeMax: this.option('controls', 0.1, () => true),
    };
    return { ...ask, startedAt: ask.node ? this.option('timeLimits', 0.5, () => this.earlier()) : undefined };
  }
}
