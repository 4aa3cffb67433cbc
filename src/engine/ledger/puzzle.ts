// What is left to decide while a gang is fitted onto some nodes: how many members of each group each node could still
// take. The counts are upper bounds, so once they come to too few, no way of going on can succeed.
import { amountIn } from '../../resources/vector.js';
import type { Node } from '../model/node.js';
import type { Room } from '../model/room.js';
import type { GangRequest, MemberGroup } from '../model/whole-gang.js';
import type { Dependence } from '../public/commands.js';
import type { Trial } from './trial.js';

/** One node, with the room that the gang may use there. */
export interface Site {
  readonly node: Node;
  readonly room: Room;
  /** By role, how many more members it could take. */
  readonly slots: number[];
  /** How many members it could still take in all, and then how much of each resource they could use. */
  readonly usable: number[];
  members: number;
  /** The next site that no member could tell from this one while both are unused. */
  twin: Site | undefined;
}

/** One group of alike members. */
export interface Role {
  readonly group: MemberGroup;
  readonly index: number;
  readonly dependence: Dependence;
  /** The sum of its slots. */
  slots: number;
  /** How many nodes could take a member before any was placed. */
  choices: number;
}

export function dependenceOf({ constraint, asks }: MemberGroup, node?: Node): Dependence {
  const constraints = asks[0]?.application.world.constraints;
  if (constraint === undefined || constraints === undefined) return 'none';
  return constraints.dependence?.(constraint, node?.id) ?? 'repulsion';
}

/** Whether placing members can lift a refusal. */
export function mayOpen(dependence: Dependence): boolean {
  return dependence === 'affinity' || dependence === 'any';
}

/** Whether the node could take such a member, at least once other members have been placed. */
export function mayEverTake(node: Node, group: MemberGroup, mode: 'allocate' | 'vacant'): boolean {
  return node.allows(group.constraint, mode) || mayOpen(dependenceOf(group, node));
}

export class Puzzle {
  readonly sites: Site[] = [];
  /** The most constrained first: those that the fewest nodes could take, and then the largest. */
  readonly roles: readonly Role[];
  /** By node and role, whether the node could take a member before any was placed. */
  readonly verdicts = new Map<Node, boolean[]>();
  readonly types: readonly number[];
  readonly #trial: Trial;
  /** The sums of what is `usable` on the sites. */
  readonly #usable: number[];
  readonly #changes: (readonly [Site, Role, number])[] = [];

  constructor(
    { groups, total }: GangRequest,
    nodes: Iterable<Node>,
    trial: Trial,
    allowanceOf?: (node: Node) => Room | undefined,
  ) {
    const roles = groups.map((group, index) => ({
      group,
      index,
      dependence: dependenceOf(group),
      slots: 0,
      choices: 0,
    }));
    this.#trial = trial;
    this.types = total.types;
    this.#usable = [0, ...this.types.map(() => 0)];
    this.roles = roles;
    for (const node of nodes) {
      if (this.verdicts.has(node)) continue;
      const room = allowanceOf?.(node)?.narrowTo(trial.roomOn(node)) ?? trial.roomOn(node).copy();
      const verdicts = groups.map(({ size, constraint }) => room.fits(size) && node.allows(constraint, 'allocate'));
      const slots = roles.map(({ group, index, dependence }) => {
        const mayTake = verdicts[index] === true || (mayOpen(dependence) && mayOpen(dependenceOf(group, node)));
        return mayTake ? Math.min(group.count, room.times(group.size)) : 0;
      });
      if (slots.every((count) => count === 0)) continue;
      for (const role of roles) {
        role.slots += slots[role.index] as number;
        role.choices += Number(verdicts[role.index]);
      }
      const site = { node, room, slots, usable: this.#usable.map(() => 0), members: 0, twin: undefined };
      this.sites.push(site);
      this.verdicts.set(node, verdicts);
      this.recount(site);
    }
    roles.sort((a, b) => a.choices - b.choices);
  }

  /** For `undo`. */
  get mark(): number {
    return this.#changes.length;
  }

  /** Whether the totals leave room for the members that have yet to be placed. */
  get isOpen(): boolean {
    const { roles } = this;
    const trial = this.#trial;
    if (roles.some(({ group, slots }) => slots < trial.unplaced(group))) return false;
    return this.#usable.every(
      (usable, at) => usable >= roles.reduce((sum, role) => sum + trial.unplaced(role.group) * this.#need(role, at), 0),
    );
  }

  /** Leaves the site at most that many slots for the role. Call `recount` afterwards. */
  narrow(site: Site, role: Role, slots: number): void {
    const lost = (site.slots[role.index] as number) - slots;
    if (lost <= 0) return;
    this.#changes.push([site, role, lost]);
    site.slots[role.index] = slots;
    role.slots -= lost;
  }

  close(site: Site, role: Role): void {
    this.narrow(site, role, 0);
    this.recount(site);
  }

  /** The rooms must be as they were at the mark. */
  undo(mark: number): void {
    for (const [site, role, lost] of this.#changes.splice(mark)) {
      (site.slots[role.index] as number) += lost;
      role.slots += lost;
      this.recount(site);
    }
  }

  recount({ room, slots, usable }: Site): void {
    const roles = this.roles.filter(({ index }) => (slots[index] as number) > 0);
    let members = Infinity;
    for (let at = this.types.length; at >= 0; at--) {
      let [wanted, least] = [0, Infinity];
      for (const role of roles) {
        wanted += (slots[role.index] as number) * this.#need(role, at);
        least = Math.min(least, this.#need(role, at));
      }
      const free = at === 0 ? members : Math.max(0, amountIn(room.free, this.types[at - 1] as number));
      if (least > 0) members = Math.min(members, Math.floor(free / least));
      const amount = wanted === 0 ? 0 : Math.min(wanted, free);
      (this.#usable[at] as number) += amount - (usable[at] as number);
      usable[at] = amount;
    }
  }

  /** Only where no rule looks at other tasks, since the engine cannot see which nodes such a rule tells apart. */
  findTwins(): void {
    if (this.roles.some(({ dependence }) => dependence !== 'none')) return;
    const last = new Map<string, Site>();
    for (const site of this.sites) {
      const { free, cards } = site.room;
      const kinds = cards?.list.map(({ model, memoryBytes, health }) => [model, memoryBytes, health]);
      const key = JSON.stringify([site.slots, this.types.map((type) => amountIn(free, type)), cards?.free, kinds]);
      const twin = last.get(key);
      if (twin !== undefined) twin.twin = site;
      last.set(key, site);
    }
  }

  #need({ group }: Role, at: number): number {
    return at === 0 ? 1 : group.size.of(this.types[at - 1] as number);
  }
}
