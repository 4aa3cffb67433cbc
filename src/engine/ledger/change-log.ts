import type { Node } from '../model/node.js';
import { emptyList } from '../structures/lists.js';

/** A power of two. */
const LENGTH = 8192;

/** The last nodes to have changed, so that a search can be resumed instead of repeated. */
export class ChangeLog {
  /** The position of the next change. */
  end = 0;
  /** Nothing before this position is known. */
  private start = 0;
  private readonly nodes = emptyList<Node>();
  /** The last node to be added, until `mark`. Nobody has seen its change, so a second needs no entry. */
  private unseen: Node | undefined = undefined;

  add(node: Node): void {
    if (node !== this.unseen) this.nodes[(this.end++ - this.start) & (LENGTH - 1)] = this.unseen = node;
  }

  /** The position from which later changes will be found. */
  mark(): number {
    this.unseen = undefined;
    return this.end;
  }

  /** Makes every earlier mark too old. */
  forget(): void {
    this.end++;
    this.start = this.mark();
    this.nodes.length = 0;
  }

  /** Whether all the changes since the mark are here, and are no more than `most`. */
  reaches(mark: number, most: number = LENGTH): boolean {
    return mark >= this.start && this.end - mark <= Math.min(most, LENGTH);
  }

  at(position: number): Node {
    return this.nodes[(position - this.start) & (LENGTH - 1)] as Node;
  }
}
