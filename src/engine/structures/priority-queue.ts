import { Heap, type HeapItem } from './heap.js';

export interface QueueItem<Item> extends HeapItem {
  previous: Item | undefined;
  next: Item | undefined;
}

/** The `heapIndex` of an item that is in the run. */
const IN_RUN = -1;

/**
 * A priority queue for items that mostly arrive in order. Those that do are kept in a linked run, at constant cost;
 * only the others go into a heap.
 */
export abstract class PriorityQueue<Item extends QueueItem<Item>> {
  top: Item | undefined = undefined;
  size = 0;
  private first: Item | undefined = undefined;
  private last: Item | undefined = undefined;
  private others: Heap<Item> | undefined = undefined;

  abstract isBefore(a: Item, b: Item): boolean;

  add(item: Item): void {
    const { last } = this;
    this.size++;
    if (last !== undefined && this.isBefore(item, last)) (this.others ??= new Heap(this)).add(item);
    else {
      item.heapIndex = IN_RUN;
      item.previous = last;
      this.last = item;
      if (last === undefined) this.first = item;
      else {
        last.next = item;
        return;
      }
    }
    this.findTop();
  }

  remove(item: Item): void {
    this.size--;
    if (item.heapIndex !== IN_RUN) this.others?.remove(item);
    else {
      const { previous, next } = item;
      if (previous === undefined) this.first = next;
      else previous.next = next;
      if (next === undefined) this.last = previous;
      else next.previous = previous;
      item.previous = item.next = undefined;
    }
    if (item === this.top) this.findTop();
  }

  /** Call it after the item's key has changed, and before any other item's does. */
  update(item: Item): void {
    if (this.size === 1) return;
    const { previous, next } = item;
    if (item.heapIndex !== IN_RUN) this.others?.update(item);
    else if (
      (next !== undefined && this.isBefore(next, item)) ||
      (previous !== undefined && this.isBefore(item, previous))
    ) {
      this.remove(item);
      this.add(item);
      return;
    }
    this.findTop();
  }

  /** In no order. */
  get items(): Item[] {
    const items = this.others?.items.slice() ?? [];
    for (let item = this.first; item !== undefined; item = item.next) items.push(item);
    return items;
  }

  /** The queue must not change meanwhile. */
  *inOrder(): Generator<Item, void> {
    let inRun = this.first;
    for (const other of this.others?.inOrder() ?? []) {
      for (; inRun !== undefined && this.isBefore(inRun, other); inRun = inRun.next) yield inRun;
      yield other;
    }
    for (; inRun !== undefined; inRun = inRun.next) yield inRun;
  }

  /** The first `count` items in order, at a cost that does not grow with the rest. */
  firstFew(count: number): Item[] {
    const found: Item[] = [];
    for (const item of this.inOrder()) if (found.push(item) >= count) break;
    return found;
  }

  private findTop(): void {
    const { first } = this;
    const other = this.others?.top;
    this.top = other !== undefined && (first === undefined || this.isBefore(other, first)) ? other : first;
  }
}
