// What the scheduler and the webhook must read alike. Nothing here does I/O.
export * from './changes.js';
export * from './config-maps.js';
export * from './extensions.js';
export * from './names.js';
export * from './pods.js';
export * from './settings.js';
