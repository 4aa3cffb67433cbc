/** The index of the first item for which `isBefore` is false, in a list where all the true ones come first. */
export function partitionPoint<Item, Key>(
  items: readonly Item[],
  key: Key,
  isBefore: (item: Item, key: Key) => boolean,
  from = 0,
  to = items.length,
): number {
  let low = from;
  let high = to;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(items[middle] as Item, key)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Up to this length, moving items one by one is quicker than `splice`, which builds an array to return. */
const SHORT_LIST = 48;

export function insertAt<Item>(items: Item[], index: number, item: Item): void {
  if (items.length - index > SHORT_LIST) {
    items.splice(index, 0, item);
    return;
  }
  for (let at = items.push(item) - 1; at > index; at--) items[at] = items[at - 1] as Item;
  items[index] = item;
}

export function removeAt(items: unknown[], index: number): void {
  if (items.length - index > SHORT_LIST) {
    items.splice(index, 1);
    return;
  }
  for (let at = index + 1; at < items.length; at++) items[at - 1] = items[at];
  items.pop();
}

/** Restores the order of a sorted list in which the item at `index` has a new key. */
export function shiftIntoPlace<Item>(items: Item[], index: number, isBefore: (a: Item, b: Item) => boolean): void {
  const item = items[index] as Item;
  const rises = index > 0 && isBefore(item, items[index - 1] as Item);
  const place = rises
    ? partitionPoint(items, item, isBefore, 0, index - 1)
    : partitionPoint(items, item, isBefore, index + 1) - 1;
  if (Math.abs(place - index) > SHORT_LIST) {
    items.splice(index, 1);
    items.splice(place, 0, item);
    return;
  }
  for (let at = index; at > place; at--) items[at] = items[at - 1] as Item;
  for (let at = index; at < place; at++) items[at] = items[at + 1] as Item;
  items[place] = item;
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** An empty list that V8 already lays out for objects. `[]` changes layout at its first, which discards compiled code. */
export function emptyList<Item extends object>(): Item[] {
  const list = [{}];
  list.pop();
  return list as Item[];
}

/** A stack that is emptied and refilled at every step. An array would give up its storage each time, and make it anew. */
export class Stack<Item extends object> {
  size = 0;
  private readonly items: (Item | undefined)[] = [undefined];

  push(item: Item): void {
    this.items[this.size++] = item;
  }

  pop(): Item | undefined {
    if (this.size === 0) return undefined;
    const item = this.items[--this.size];
    this.items[this.size] = undefined;
    return item;
  }

  /** From the bottom. */
  at(index: number): Item {
    return this.items[index] as Item;
  }
}
