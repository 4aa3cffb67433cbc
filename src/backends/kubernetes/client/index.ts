export { pause } from './aborts.js';
export { APPLY_PATCH, connect, JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH } from './client.js';
export type { ApiRequest, Client, ClientOptions } from './client.js';
export { ApiError, hasStatus, KubeconfigError, messageOf } from './errors.js';
export { follow, type Follower, type FollowOptions } from './follow.js';
export { resourcePath, type Query } from './paths.js';
export type { RawObject } from './store.js';
export type { Urgency } from './rate-limiter.js';
