export { ClaimWrites, type ClaimBinding } from './binding.js';
export { DeviceFollower } from './follow.js';
