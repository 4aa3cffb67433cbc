import type { ApplicationSpec, AskSpec } from '../public/commands.js';

/** How long a forecast takes each task to run: to its time limit, or as long as similar tasks have. */
export type Basis = 'limits' | 'likely';

/** When something that waits would start, if nothing more arrived. */
export type Outlook =
  | { readonly kind: 'expected'; readonly at: number }
  /** `blocker` is an application whose end is not known. Without one, it waits for something that cannot be foreseen. */
  | { readonly kind: 'unknown'; readonly blocker: string | undefined }
  /** Not even once everything else has ended. */
  | { readonly kind: 'never' };

/** One ask or, without a key, whichever of the application's starts next. Placeholders count when the last does. */
export interface Subject {
  readonly application: string;
  readonly key?: string | undefined;
}

export function nameOf({ application, key }: Subject): string {
  return key === undefined ? application : `${application}\0${key}`;
}

export type Finding = readonly [name: string, outlook: Outlook];

/** How a back end behaves. */
export interface BackendOptions {
  /** Whether a preempted task waits again, unless it is not `preemptible`. */
  readonly requeues?: boolean;
  /** Whether it ends an application with its last task, instead of leaving it to be Completing. */
  readonly completes?: boolean;
  /** Whether single asks are asked about, and not only applications. */
  readonly asksByKey?: boolean;
}

export interface Premises extends BackendOptions {
  readonly followers?: readonly Follower[];
}

/** An application that the back end holds back until others have ended. */
export interface Follower {
  readonly application: ApplicationSpec;
  readonly after: readonly string[];
  readonly ask: Omit<AskSpec, 'application' | 'key'>;
  readonly count: number;
}
