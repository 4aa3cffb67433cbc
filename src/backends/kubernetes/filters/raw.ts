// The API's objects as they arrive: parsed JSON, not instances of the library's classes.
import type * as api from '@kubernetes/client-node';

type Plain<T> = T extends Date ? Date | string : T extends object ? { readonly [Key in keyof T]: Plain<T[Key]> } : T;

export type RawCSIDriver = Plain<api.V1CSIDriver>;
export type RawCSINode = Plain<api.V1CSINode>;
export type RawCSIStorageCapacity = Plain<api.V1CSIStorageCapacity>;
export type RawContainerPort = Plain<api.V1ContainerPort>;
export type RawEnvVar = Plain<api.V1EnvVar>;
export type RawJob = Plain<api.V1Job>;
export type RawLabelSelector = Plain<api.V1LabelSelector>;
export type RawNamespace = Plain<api.V1Namespace>;
export type RawNode = Plain<api.V1Node>;
export type RawNodeSelectorTerm = Plain<api.V1NodeSelectorTerm>;
export type RawPersistentVolume = Plain<api.V1PersistentVolume>;
export type RawPersistentVolumeClaim = Plain<api.V1PersistentVolumeClaim>;
export type RawPersistentVolumeSpec = Plain<api.V1PersistentVolumeSpec>;
export type RawPod = Plain<api.V1Pod>;
export type RawPodAffinityTerm = Plain<api.V1PodAffinityTerm>;
export type RawPodSpec = Plain<api.V1PodSpec>;
export type RawPreferredNodeTerm = Plain<api.V1PreferredSchedulingTerm>;
export type RawResourceRequirements = Plain<api.V1ResourceRequirements>;
export type RawStorageClass = Plain<api.V1StorageClass>;
export type RawTaint = Plain<api.V1Taint>;
export type RawToleration = Plain<api.V1Toleration>;
export type RawVolume = Plain<api.V1Volume>;
export type RawVolumeAttachment = Plain<api.V1VolumeAttachment>;
