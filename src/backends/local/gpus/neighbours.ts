// What this server does about the GPUs that other servers of the machine have claimed.
import type { Logger } from 'pino';
import { GpuClaim, gpusOfOtherServers, type Claimant, type Holders } from './claims.js';
import { hasUuid, type Inventory } from './inventory.js';
import type { Gpu, Reading } from './reader.js';

interface Parts {
  readonly dataDir: string;
  readonly inventory: Inventory;
  readonly logger: Logger;
  /** The ids of the GPUs that this server's tasks hold. */
  readonly held: () => string[];
  /** Called when GPUs have been given up, or are awaited or no longer so. */
  readonly onChange: (warning: string | undefined) => void;
}

export type Server = Pick<Claimant, 'supervisorPid' | 'isShared'>;

export class Neighbours {
  /** Says which GPUs were left to other servers when they were found, if any were. */
  leftOut: string | undefined;
  readonly #parts: Parts;
  #server: Server | undefined;
  #claim: GpuClaim | undefined;
  #awaited: Holders = new Map();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** The user's server whose task is still on a GPU that root's server has taken. */
  awaitedHolderOf(gpu: Gpu): string | undefined {
    return this.#awaited.get(gpu.id);
  }

  /** Updates the inventory, without the new GPUs that another server holds, and claims the others. */
  admit(reading: Reading): void {
    const { dataDir, inventory, logger } = this.#parts;
    let holders: Holders | undefined;
    const refused: Gpu[] = [];
    const added = inventory.update(reading, (gpu) => {
      const isFree = holderOf(gpu, (holders ??= gpusOfOtherServers(dataDir))) === undefined;
      if (!isFree) refused.push(gpu);
      return isFree;
    });
    if (holders !== undefined && refused.length > 0) logger.warn((this.leftOut = describeLeftOut(refused, holders)));
    if (this.#claim === undefined) this.#claimIfAny();
    else if (added.length > 0) this.#claim.extend(added.filter(hasUuid).map(({ id }) => id));
  }

  /** The claim names the supervisor, so it is made once that is known. */
  startClaiming(server: Server): void {
    this.#server = server;
    this.#claimIfAny();
  }

  renewClaim(): void {
    this.#claim?.renew();
  }

  close(): void {
    this.#server = undefined;
    this.#claim?.close();
  }

  #claimIfAny(): void {
    const { dataDir, inventory, logger, held } = this.#parts;
    if (this.#server === undefined || inventory.isEmpty) return;
    const claimant: Claimant = {
      ...this.#server,
      gpus: () => {
        const gpus = [...inventory.offered, ...held().flatMap((id) => inventory.find(id) ?? [])];
        return [...new Set(gpus.filter(hasUuid).map(({ id }) => id))];
      },
      giveUp: (holders) => this.#giveUp(holders),
      waitFor: (holders) => this.#waitFor(holders),
    };
    this.#claim = new GpuClaim(dataDir, claimant, logger);
  }

  #giveUp(holders: Holders): void {
    const { inventory, onChange } = this.#parts;
    const taken = inventory.offered.filter((gpu) => holderOf(gpu, holders) !== undefined);
    if (taken.length === 0) return;
    inventory.withdraw(taken);
    onChange(describeLeftOut(taken, holders));
  }

  #waitFor(holders: Holders): void {
    const { inventory, onChange } = this.#parts;
    const isSame = holders.size === this.#awaited.size && [...holders.keys()].every((id) => this.#awaited.has(id));
    this.#awaited = holders;
    if (isSame) return;
    const held = describeHeld(inventory.offered, holders);
    onChange(held === '' ? undefined : `No task starts yet on ${held}`);
  }
}

/** A server that holds a card holds the slices that it has been divided into since. */
function holderOf({ id, card = id }: Gpu, holders: Holders): string | undefined {
  return holders.get(id) ?? holders.get(card);
}

function describeLeftOut(gpus: readonly Gpu[], holders: Holders): string {
  return `Left out ${describeHeld(gpus, holders)}. To hand out the same GPUs as another server, start with --share-gpus`;
}

/** Names those of the GPUs that other servers hold, and their holders. */
function describeHeld(gpus: readonly Gpu[], holders: Holders): string {
  const names = new Set(gpus.flatMap((gpu) => holderOf(gpu, holders) ?? []));
  const parts = Array.from(names, (holder) => {
    const held = gpus.filter((gpu) => holderOf(gpu, holders) === holder).map(({ number }) => number);
    return `${held.length === 1 ? 'GPU' : 'GPUs'} ${held.join(', ')}, held by ${holder}`;
  });
  return parts.join('; and ');
}
