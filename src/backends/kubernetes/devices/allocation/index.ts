// Chooses devices for ResourceClaims. Nothing here does I/O.
export { allocate, type Allocated, type Outcome } from './allocate.js';
export { readClaim, type Claim } from './claim.js';
export { leastCost, type LeastCost } from './cost.js';
export { deviceIdOf, type Device } from './device.js';
export { extendedClaim, type ExtendedClaim } from './extended.js';
export { Inventory, type Touched } from './inventory.js';
export type { Preference } from './options.js';
export type * from './raw.js';
export { holdingsOf, type Holding } from './result.js';
export { Usage } from './usage.js';
