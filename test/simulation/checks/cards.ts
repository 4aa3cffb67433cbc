// No card is over-full, and none that is unhealthy or of the wrong kind is given out. Judged from the views alone.
import type { Decision } from '../../../src/engine/index.js';
import { GPU } from '../reference/amounts.js';
import { typeOf } from '../reference/cards.js';
import type { Sight } from '../sight.js';
import { nameOf, show, Violation } from '../steps.js';

/** `isForced` is for a command that reports work which runs already, since that is charged whether or not it fits. */
export function checkCards(before: Sight, after: Sight, decisions: readonly Decision[], isForced: boolean): void {
  for (const { id, devices = [], room } of isForced ? [] : after.nodes) {
    const earlier = before.node(id)?.room ?? {};
    const overfull = devices.map(typeOf).find((card) => room[card]! < 0n && room[card]! < (earlier[card] ?? 0n));
    if (overfull !== undefined)
      throw new Violation('no card is over-full', `${overfull} of ${id} has ${room[overfull]}`);
  }
  for (const start of decisions) {
    const task = start.kind === 'start' ? after.task(nameOf(start)) : undefined;
    if (start.kind !== 'start' || task === undefined) continue;
    const { devices } = after.node(start.node)!;
    const { gpuModels, gpuMemoryBytes = 0 } = task.spec;
    const asked = after.backend.asked.get(task.name)![GPU] ?? 0;
    const fail = (what: string) => {
      throw new Violation('the right cards', `${task.name} starts on ${show(start.devices)} of ${start.node}, ${what}`);
    };
    if (devices === undefined && (asked % 1 > 0 || gpuModels || gpuMemoryBytes)) fail('which only counts its GPUs');
    if (devices !== undefined && (start.devices?.length ?? 0) !== (Math.ceil(asked) || Math.sign(gpuMemoryBytes)))
      fail(`but asked for ${asked}`);
    for (const { id, share } of start.devices ?? []) {
      const { health, model = '', memoryBytes = 0 } = devices!.find((card) => card.id === id)!;
      if (health !== 'healthy') fail(`which is ${health}`);
      if (gpuModels?.includes(model) === false) fail(`which is a ${model}`);
      if (share < Math.min(1, asked) || share * memoryBytes < gpuMemoryBytes) fail('which is too little');
    }
  }
}
