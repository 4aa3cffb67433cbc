// Copies a running engine a little at a time: everything once, then whatever has changed since it was read.
import type { Engine } from '../engine.js';
import { Application } from '../model/application.js';
import { Ask } from '../model/ask.js';
import { Node } from '../model/node.js';
import { WORLD, type Copied, type World } from '../model/world.js';
import { Account, keyOf } from '../policies/fair-share/account.js';
import { FairShare } from '../policies/fair-share/fair-share.js';
import { saveAccount, saveApplication, saveAsk, saveFrame, saveNode } from './save.js';
import type { CopyPart, Frame, SavedAccount, SavedApplication, SavedAsk, SavedNode } from './saved.js';

/** Saving this many and posting them to another thread takes a millisecond or two. */
const ITEMS_PER_PART = 500;

/**
 * The engine may go on between parts. Together they hold its state at the moment of the last, which has the `frame`.
 * An engine can make only one copy at a time.
 */
export function* copyInParts(engine: Engine, itemsPerPart = ITEMS_PER_PART): Generator<CopyPart, void> {
  const world = engine[WORLD];
  if (world.changed !== undefined) throw new Error('the engine is being copied already');
  const changed = (world.changed = new Set<Copied>());
  let part = emptyPart();
  let items = 0;
  try {
    for (const item of everythingThen(world, changed)) {
      // Much of an application's state follows its asks, and so needs no notes of its own.
      if (changed.delete(item) && item instanceof Ask) changed.add(item.application);
      save(item, part);
      if (++items % itemsPerPart > 0) continue;
      yield part;
      part = emptyPart();
    }
  } finally {
    world.changed = undefined;
  }
  yield { ...part, frame: saveFrame(world, engine.configuration) };
}

function emptyPart(): CopyPart {
  return { nodes: [], applications: [], asks: [], accounts: [], gone: [] };
}

function* everythingThen({ nodes, applications, partitions }: World, changed: Iterable<Copied>): Generator<Copied> {
  yield* nodes.values();
  for (const application of applications.values()) {
    yield application;
    yield* application.asks.values();
  }
  for (const partition of [...partitions.values()]) yield* partition.stateOf(FairShare).accounts.values();
  yield* changed;
}

function save(item: Copied, part: CopyPart): void {
  if (item instanceof Ask) {
    if (item.application.asks.get(item.key) === item) part.asks.push(saveAsk(item));
    else part.gone.push(item.sequence);
  } else if (item instanceof Application) {
    if (item.world.applications.get(item.id) === item) part.applications.push(saveApplication(item));
    else part.gone.push(item.sequence);
  } else if (item instanceof Account) part.accounts.push(saveAccount(item));
  else if (item instanceof Node && item.partition.world.nodes.get(item.id) === item) part.nodes.push(saveNode(item));
}

/** Puts the parts of a copy together. */
export class EngineCopy {
  readonly nodes = new Map<string, SavedNode>();
  readonly applications = new Map<number, SavedApplication>();
  readonly asks = new Map<number, SavedAsk>();
  readonly accounts = new Map<string, SavedAccount>();
  /** Set once it is whole. */
  frame: Frame | undefined = undefined;

  add({ nodes, applications, asks, accounts, gone, frame }: CopyPart): void {
    for (const node of nodes) this.nodes.set(node.id, node);
    for (const application of applications) this.applications.set(application.sequence, application);
    for (const ask of asks) this.asks.set(ask.sequence, ask);
    for (const account of accounts) this.accounts.set(JSON.stringify([account.partition, keyOf(account)]), account);
    for (const sequence of gone) if (!this.asks.delete(sequence)) this.applications.delete(sequence);
    this.frame = frame;
  }
}
