import { emptyList } from './lists.js';

export interface HeapItem {
  /** Where the one heap that holds this item keeps it. */
  heapIndex: number;
}

export interface Order<Item> {
  isBefore(a: Item, b: Item): boolean;
}

/** A binary heap whose items know their place, so that any of them can be moved or removed in logarithmic time. */
export class Heap<Item extends HeapItem> {
  /** In no useful order, except that the first is the top. */
  readonly items = emptyList<Item>();
  private readonly order: Order<Item>;

  constructor(order: Order<Item>) {
    this.order = order;
  }

  get size(): number {
    return this.items.length;
  }

  get top(): Item | undefined {
    return this.items.length > 0 ? this.items[0] : undefined;
  }

  add(item: Item): void {
    this.#raise(item, this.items.push(item) - 1);
  }

  remove(item: Item): void {
    const last = this.items.pop();
    if (last === undefined || last === item) return;
    last.heapIndex = item.heapIndex;
    this.update(last);
  }

  /** Call it after the item's key has changed, and before any other item's does. */
  update(item: Item): void {
    const at = item.heapIndex;
    const parent = at > 0 ? this.items[(at - 1) >> 1] : undefined;
    if (parent !== undefined && this.order.isBefore(item, parent)) this.#raise(item, at);
    else this.#lower(item, at);
  }

  /** The heap must not change meanwhile. */
  *inOrder(): Generator<Item, void> {
    const frontier = new Heap<{ heapIndex: number; item: Item }>({
      isBefore: (a, b) => this.order.isBefore(a.item, b.item),
    });
    const reach = (index: number): void => {
      if (index < this.items.length) frontier.add({ heapIndex: 0, item: this.items[index] as Item });
    };
    reach(0);
    for (let next = frontier.top; next !== undefined; next = frontier.top) {
      frontier.remove(next);
      yield next.item;
      reach(2 * next.item.heapIndex + 1);
      reach(2 * next.item.heapIndex + 2);
    }
  }

  #raise(item: Item, from: number): void {
    const { items } = this;
    let at = from;
    while (at > 0) {
      const above = (at - 1) >> 1;
      const parent = items[above] as Item;
      if (!this.order.isBefore(item, parent)) break;
      items[at] = parent;
      parent.heapIndex = at;
      at = above;
    }
    items[at] = item;
    item.heapIndex = at;
  }

  #lower(item: Item, from: number): void {
    const { items } = this;
    let at = from;
    for (let below = 2 * at + 1; below < items.length; below = 2 * at + 1) {
      let child = items[below] as Item;
      if (below + 1 < items.length && this.order.isBefore(items[below + 1] as Item, child))
        child = items[++below] as Item;
      if (!this.order.isBefore(child, item)) break;
      items[at] = child;
      child.heapIndex = at;
      at = below;
    }
    items[at] = item;
    item.heapIndex = at;
  }
}
