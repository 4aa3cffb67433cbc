// The keys of an entity's info that Hadoop 3.4.2 does not have.

/** From apache/hadoop pull request 8770. Its spelling there is not verified: this follows the keys beside it. */
export const CUSTOM_RESOURCES = 'YARN_CONTAINER_ALLOCATED_RESOURCES';

export const NATIVE_RESOURCES = 'ALLOT_ALLOCATED_RESOURCES';
export const NATIVE_APPLICATION = 'ALLOT_APPLICATION_ID';
export const NATIVE_KEY = 'ALLOT_ALLOCATION_KEY';
export const NATIVE_NAME = 'ALLOT_ALLOCATION_NAME';
export const RUNNING_CONTAINERS = 'ALLOT_RUNNING_CONTAINERS';
/** YARN knows only when an application first started, so it has no sums over the times that it waited and ran. */
export const WAITED = 'ALLOT_WAITED_MS';
export const RAN = 'ALLOT_RAN_MS';
/** These two have every type, under YARN's names. */
export const RESOURCE_SECONDS = 'ALLOT_RESOURCE_SECONDS';
export const PREEMPTED_SECONDS = 'ALLOT_PREEMPTED_RESOURCE_SECONDS';
