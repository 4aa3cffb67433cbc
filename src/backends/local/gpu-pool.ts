/** Which GPUs are in use. The engine only counts them, and never starts a task unless enough are free. */
export class GpuPool {
  #devices: readonly string[];
  readonly #held = new Set<string>();
  /** Tasks of another server are still on these. */
  awaited: readonly string[] = [];

  constructor(devices: readonly string[]) {
    this.#devices = devices;
  }

  get offered(): readonly string[] {
    return this.#devices;
  }

  get offeredOrHeld(): string[] {
    return [...new Set([...this.#devices, ...this.#held])];
  }

  /** Tasks that hold them go on. */
  withdraw(isWithdrawn: (device: string) => boolean): void {
    this.#devices = this.#devices.filter((device) => !isWithdrawn(device));
  }

  free(count: number): string[] {
    if (count === 0) return [];
    return this.#devices.filter((device) => !this.#held.has(device) && !this.awaited.includes(device)).slice(0, count);
  }

  /** An adopted task may hold devices that this server does not offer. */
  hold(devices: readonly string[]): void {
    for (const device of devices) this.#held.add(device);
  }

  release(devices: readonly string[]): void {
    for (const device of devices) this.#held.delete(device);
  }
}
