import type { Runtime } from '../../../runtime/runtime.js';
import type { PendingReasons } from '../reporting/pending-reasons.js';
import type { TaskView } from '../scheduling/ports.js';
import type { Catalogue } from '../jobs/catalogue.js';
import type { Finder } from './finder.js';
import type { Subject } from '../jobs/views.js';

/** What the answers to the API are made from. */
export interface Parts {
  readonly runtime: Runtime;
  readonly catalogue: Catalogue;
  readonly finder: Finder;
  readonly pendingReasons: PendingReasons;
  readonly taskOf: (uid: string) => TaskView | undefined;
  /** More for the end of an explanation. */
  readonly notesOn?: (subject: Subject) => string[];
}
