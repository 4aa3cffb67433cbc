// What this machine has to offer.
import { execFile } from 'node:child_process';
import { availableParallelism, hostname, totalmem } from 'node:os';
import { promisify } from 'node:util';
import type { Logger } from 'pino';
import type { Resources } from '../../resources/quantity.js';
import { codeOf, messageOf } from '../../runtime/errors.js';
import { Refusal } from '../../runtime/callers.js';
import type { Holders } from './gpu-claims.js';

export const GPU = 'nvidia.com/gpu';

const MAX_GPUS = 1024;
/** Without a persistence daemon, the driver takes seconds to wake each card. */
const NVIDIA_SMI_TIMEOUT_MS = 30_000;

export interface Machine {
  readonly name: string;
  readonly capacity: Resources;
  /** As `CUDA_VISIBLE_DEVICES` names them. */
  readonly gpus: readonly string[];
  /** Of each real GPU, by that name, whether it is offered or not. A made-up one has none. */
  readonly uuids: ReadonlyMap<string, string>;
  /** Says which GPUs were left to other servers, if any were. */
  readonly leftOut: string | undefined;
}

export interface Card {
  readonly index: string;
  readonly uuid: string;
}

export async function detectMachine(
  overrides: Resources,
  logger: Logger,
  findHolders: () => Holders = () => new Map(),
): Promise<Machine> {
  const wanted = overrides[GPU];
  if (wanted !== undefined && wanted > MAX_GPUS) {
    throw new Refusal('invalid', `A machine can have at most ${MAX_GPUS} of ${GPU}, not ${wanted}`);
  }
  const cards = wanted === 0 ? [] : await listCards(logger);
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  const slices = visibleDevices(cards, visible ?? '').filter((device) => device.startsWith('MIG-'));
  const uuids = new Map([
    ...cards.map(({ index, uuid }) => [index, uuid] as const),
    ...slices.map((id) => [id, id] as const),
  ]);
  const holders: Holders = uuids.size > 0 ? findHolders() : new Map();
  const holderOf = holderByDevice(holders, uuids);
  const gpus = chooseGpus(cards, visible, wanted, (device) => holderOf(device) === undefined);
  const leftOut = describeLeftOut(chooseGpus(cards, visible, wanted), holderOf);
  const capacity = {
    vcore: availableParallelism() * 1000,
    memory: Math.min(totalmem(), process.constrainedMemory() || Infinity),
    ...overrides,
    ...((gpus.length > 0 || wanted !== undefined) && { [GPU]: gpus.length }),
  };
  return { name: hostname(), capacity, gpus, uuids, leftOut };
}

type HolderOf = (device: string) => string | undefined;

export function holderByDevice(holders: Holders, uuids: Machine['uuids']): HolderOf {
  return (device) => holders.get(uuids.get(device) ?? '');
}

/** Undefined if no other server holds any of the devices. */
export function describeLeftOut(devices: readonly string[], holderOf: HolderOf): string | undefined {
  const held = describeHeld(devices, holderOf);
  if (held === '') return undefined;
  return `Left out ${held}. To hand out the same GPUs as another server, start with --share-gpus`;
}

/** Names those of the devices that other servers hold, and their holders. */
export function describeHeld(devices: readonly string[], holderOf: HolderOf): string {
  const holders = new Set(devices.flatMap((device) => holderOf(device) ?? []));
  const shares = Array.from(holders, (holder) => {
    const held = devices.filter((device) => holderOf(device) === holder);
    return `${held.length === 1 ? 'GPU' : 'GPUs'} ${held.join(', ')}, held by ${holder}`;
  });
  return shares.join('; and ');
}

async function listCards(logger: Logger): Promise<Card[]> {
  try {
    const query = ['--query-gpu=index,uuid', '--format=csv,noheader'];
    const { stdout } = await promisify(execFile)('nvidia-smi', query, { timeout: NVIDIA_SMI_TIMEOUT_MS });
    return [...stdout.matchAll(/^(\d+), *(\S+)/gm)].map(([, index = '', uuid = '']) => ({ index, uuid }));
  } catch (error) {
    // It explains its failures on standard output.
    const cause = (error as { stdout?: string }).stdout?.trim() || messageOf(error).trim();
    if (codeOf(error) !== 'ENOENT') logger.warn(`No GPUs were detected: ${cause}`);
    return [];
  }
}

/** `visible` is the server's own `CUDA_VISIBLE_DEVICES`, and `wanted` a count that overrides what was detected. */
export function chooseGpus(
  cards: readonly Card[],
  visible: string | undefined,
  wanted: number | undefined,
  isFree: (device: string) => boolean = () => true,
): string[] {
  const usable = visible === undefined ? cards.map(({ index }) => index) : visibleDevices(cards, visible);
  const free = usable.filter(isFree);
  if (wanted === undefined) return cards.length > 0 ? free : [];
  const devices = new Set(free.slice(0, wanted));
  // Nothing is made up in place of a card that another server holds: a task would find no such device.
  const count = devices.size + Math.max(0, wanted - usable.length);
  // Made-up devices are numbered after the real ones, so that a card hidden from the server is never handed out.
  for (let index = cards.length; devices.size < count; index++) devices.add(String(index));
  return [...devices];
}

/** Like CUDA, this reads up to the first entry that names no device. */
function visibleDevices(cards: readonly Card[], visible: string): string[] {
  const devices = new Set<string>();
  for (const entry of visible.split(',').map((text) => text.trim())) {
    const card = cards.find(({ index, uuid }) => index === entry || (/^GPU-./.test(entry) && uuid.startsWith(entry)));
    const cannotBeChecked = entry.startsWith('MIG-') || (cards.length === 0 && /^(\d+|GPU-.+)$/.test(entry));
    if (!card && !cannotBeChecked) break;
    devices.add(card?.index ?? entry);
  }
  return [...devices];
}
