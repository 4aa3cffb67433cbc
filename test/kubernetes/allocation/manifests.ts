// Small manifests of `resource.k8s.io/v1`, shaped as NVIDIA's driver shapes them.
export const apiVersion = 'resource.k8s.io/v1';
export const GPU = 'gpu.nvidia.com';
export const MIG = 'mig.nvidia.com';
export const OF_GPU = `device.attributes['${GPU}']`;
export const MEMORY = `device.capacity['${GPU}'].memory`;

export const cel = (...expressions: string[]) => expressions.map((expression) => ({ cel: { expression } }));

export function deviceClass(name: string, expression: string, more: object = {}) {
  return { apiVersion, kind: 'DeviceClass', metadata: { name }, spec: { selectors: cel(expression), ...more } };
}

export const nvidiaClass = (name: string, type: string, more?: object) =>
  deviceClass(name, `device.driver == '${GPU}' && ${OF_GPU}.type == '${type}'`, more);

export function gpu(name: string, productName = 'NVIDIA H100', memory = '80Gi', more: object = {}) {
  const attributes = { type: { string: 'gpu' }, uuid: { string: `GPU-${name}` }, productName: { string: productName } };
  const { attributes: added, ...rest } = more as { attributes?: object };
  return { name, attributes: { ...attributes, ...added }, capacity: { memory: { value: memory } }, ...rest };
}

export const gpus = (count: number, productName?: string, memory?: string, more?: object) =>
  Array.from({ length: count }, (_, index) => gpu(`gpu-${index}`, productName, memory, more));

/** By default the whole pool of the node of the same name. */
export function slice(name: string, devices: readonly object[], more: object = {}) {
  const pool = { name, generation: 1, resourceSliceCount: 1 };
  const spec = { driver: GPU, nodeName: name, pool, devices, ...more };
  return { apiVersion, kind: 'ResourceSlice', metadata: { name }, spec };
}

export const exactly = (name: string, more: object = {}) => ({ name, exactly: { deviceClassName: GPU, ...more } });

export function claim(name: string, devices: object) {
  return { apiVersion, kind: 'ResourceClaim', metadata: { name, namespace: 'default' }, spec: { devices } };
}
