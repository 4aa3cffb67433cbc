import type { Leadership } from '../leadership/index.js';

/** A shadow writes no Lease either, and needs none. */
export const NO_ELECTION: Leadership = {
  elected: Promise.resolve(0),
  deposed: new Promise(() => undefined),
  isLeader: true,
  hasLapsed: false,
  leader: undefined,
  announce: () => undefined,
  close: () => Promise.resolve(),
};
