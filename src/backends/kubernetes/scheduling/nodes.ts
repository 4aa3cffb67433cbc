// The nodes that the engine has, and the tasks on every node, known or not.
import { isDeepStrictEqual } from 'node:util';
import { isSameMap } from '../cluster/interner.js';
import type { Labels, Node } from '../cluster/model.js';
import { ModelLabels } from '../devices/models.js';
import { equipmentOf, hasGpuPlugin, type Equipment } from '../devices/nodes.js';
import type { Charges } from './charges.js';
import type { Context } from './context.js';
import type { Task } from './task.js';

export class Nodes {
  modelLabels: ModelLabels;
  readonly #context: Context;
  readonly #charges: Charges;
  /** Called when the models that waiting pods are confined to may have changed. */
  readonly #modelsChanged: () => void;
  readonly #known = new Map<string, { readonly node: Node; readonly equipment: Equipment }>();
  readonly #tasks = new Map<string, Set<Task>>();
  readonly #cordoned = new Set<string>();
  /** The waiting pods that tolerate a cordon. While there are any, it is the filters that keep the others off. */
  readonly #passers = new Set<Task>();

  constructor(context: Context, charges: Charges, modelsChanged: () => void) {
    this.modelLabels = new ModelLabels(context.runtime.settings.gpu);
    this.#context = context;
    this.#charges = charges;
    this.#modelsChanged = modelsChanged;
  }

  has(name: string): boolean {
    return this.#known.has(name);
  }

  /** Call it when the task has been brought up to date. */
  see(task: Task, isLive: boolean): void {
    const { pod, isWaiting, deferral } = task;
    this.#list(task, isLive ? (task.node ?? task.foreignNomination) : undefined);
    const wasPassable = this.#passers.size > 0;
    const needsPass = pod.toleratesCordon && pod.managed?.requiredNode === undefined;
    if (needsPass && isWaiting && deferral === undefined) this.#passers.add(task);
    else this.#passers.delete(task);
    if (wasPassable === this.#passers.size > 0) return;
    for (const name of this.#cordoned) this.#context.engine.setDrained(name, true, !wasPassable);
  }

  /** Lists the task under this node and no other. */
  #list(task: Task, node: string | undefined): void {
    const { listedOn } = task;
    if (listedOn === node) return;
    task.listedOn = node;
    if (node !== undefined) this.#tasks.set(node, (this.#tasks.get(node) ?? new Set<Task>()).add(task));
    if (listedOn === undefined) return;
    const others = this.#tasks.get(listedOn);
    others?.delete(task);
    if (others?.size === 0) this.#tasks.delete(listedOn);
  }

  /** Call it when the settings have changed, since they name the models. */
  reviewSettings(): void {
    const { gpu } = this.#context.runtime.settings;
    if (isDeepStrictEqual(gpu, this.modelLabels.settings)) return;
    this.modelLabels = new ModelLabels(gpu);
    for (const name of [...this.#known.keys()]) this.reconcile(name, true);
    this.#modelsChanged();
  }

  /** Makes the engine agree with the mirror about this node. */
  reconcile(name: string, isNews: boolean): void {
    const { engine, cluster, filters } = this.#context;
    const [known, node] = [this.#known.get(name), cluster.node(name)];
    if (known !== undefined && known.node.uid !== node?.uid) this.#remove(known.node);
    const equipment = node && equipmentOf(node, filters.devices.inventory, this.modelLabels.settings);
    const gpus = equipment?.devices ?? (hasGpuPlugin(node) ? [{}] : []);
    if (this.modelLabels.setNode(name, node?.labels ?? {}, gpus)) this.#modelsChanged();
    if (node === undefined || equipment === undefined) return;
    if (known === undefined || !this.has(name)) {
      this.#add(node, equipment, isNews);
      return;
    }
    this.#known.set(name, { node, equipment });
    engine.resizeNode(name, equipment.capacity);
    this.#setState(node);
    if (!isSameMap(known.node.labels, node.labels)) engine.setNodeAttributes(name, attributesOf(node));
    if (isDeepStrictEqual(known.equipment.devices, equipment.devices)) return;
    engine.setDevices(name, equipment.devices);
    this.#recount(name);
  }

  #setState({ name, isCordoned, isReady }: Node): void {
    const { engine } = this.#context;
    if (isCordoned) this.#cordoned.add(name);
    else this.#cordoned.delete(name);
    engine.setDrained(name, isCordoned, this.#passers.size > 0);
    engine.setReady(name, isReady);
  }

  /** What is on the node may count otherwise now. */
  #recount(name: string): void {
    this.#context.touchAll(this.#tasks.get(name) ?? []);
    this.#charges.nodeChanged(name);
  }

  #add(node: Node, equipment: Equipment, isNews: boolean): void {
    const { engine, reporter } = this.#context;
    const { name, isCordoned } = node;
    const outcome = engine.addNode({ id: name, ...equipment, drained: isCordoned, attributes: attributesOf(node) });
    if (!outcome.ok) {
      reporter.nodeEvent(node, { type: 'Warning', reason: 'NodeRejected', message: outcome.message });
      return;
    }
    this.#known.set(name, { node, equipment });
    this.#setState(node);
    if (isNews) reporter.nodeEvent(node, { type: 'Normal', reason: 'NodeAccepted', message: 'Allot schedules to it' });
    this.#recount(name);
  }

  #remove(node: Node): void {
    const { engine, reporter } = this.#context;
    engine.removeNode(node.name);
    this.#known.delete(node.name);
    this.#cordoned.delete(node.name);
    for (const task of this.#tasks.get(node.name) ?? []) {
      task.foreign = undefined;
      this.#context.touch(task);
    }
    reporter.nodeEvent(node, { type: 'Normal', reason: 'NodeDeleted', message: 'Allot has released what ran on it' });
  }
}

function attributesOf({ name, labels }: Node): Labels {
  return { ...labels, 'si/hostname': name, 'si/rackname': '/rack-default' };
}
