import type { AskRef, Engine } from '../../../engine/index.js';
import type { Journal } from '../../../runtime/history/index.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { ClusterView } from '../cluster/model.js';
import type { SchedulerSettings } from '../conventions/index.js';
import type { Devices } from '../devices/devices.js';
import type { ModelLabels } from '../devices/models.js';
import type { Domain, NodeChoice } from '../filters/node-rules.js';
import type { Catalogue } from '../jobs/catalogue.js';
import type { Recorder } from './recorder.js';
import type { Actions, Reporter } from './ports.js';
import type { Task } from './task.js';

export type GroupLookup =
  | { readonly ok: true; readonly groups: readonly string[] }
  | { readonly ok: false; readonly isTemporary: boolean; readonly message: string };

export interface SchedulerOptions {
  readonly runtime: Runtime;
  readonly cluster: ClusterView;
  readonly catalogue: Catalogue;
  readonly filters: {
    constraintFor(ask: AskRef): string | undefined;
    /** A bound pod that the engine has let go of counts on its node again. */
    restore(uid: string): void;
    hasClaims(uid: string): boolean;
    choiceOf(uid: string): NodeChoice | undefined;
    confine(uid: string, domain: Domain | undefined): void;
    readonly devices: Devices;
  };
  readonly actions: Actions;
  readonly reporter: Reporter;
  readonly settings: SchedulerSettings;
  readonly journal?: Journal | undefined;
  /** Asked about users whose pods name no groups. */
  readonly groups?: { groupsOf(user: string): Promise<GroupLookup> } | undefined;
}

/** What the parts of one scheduler share. */
export interface Context extends SchedulerOptions {
  /** To be used only within `run`. */
  readonly engine: Engine;
  readonly recorder: Recorder | undefined;
  /** Whether the engine has it. */
  hasNode(name: string): boolean;
  modelLabels(): ModelLabels;
  /** Every change begins here. It ends when all the tasks that it has touched are up to date. */
  run(change: () => void): void;
  /** Has the task brought up to date before the engine next decides anything. */
  touch(task: Task): void;
  /** The same for those that are on a node. The others hold no room, so they can follow a few at a time. */
  touchAll(tasks: Iterable<Task>): void;
  /** Runs the change after the delay, unless the scheduler has closed. */
  later(delayMs: number, change: () => void): void;
}
