// What can happen to a simulated cluster, as plain data. A scenario file is one source of these; a generator is another.
import type { Configuration } from '../../config/index.js';
import type { ApplicationSpec, AskSpec, DeviceHealth, ForeignUsageSpec, NodeSpec } from '../../engine/index.js';

/** `count` turns the step's id or key `x` into `x-0`, `x-1` and so on. */
interface Repeated {
  readonly count?: number;
}

/** The kinds are named as in a scenario file. */
export type Step =
  | ({ readonly kind: 'node'; readonly node: NodeSpec } & Repeated)
  | { readonly kind: 'drain' | 'undrain' | 'removeNode' | 'removeApp'; readonly id: string }
  | { readonly kind: 'gpu'; readonly node: string; readonly id: string; readonly health: DeviceHealth }
  | { readonly kind: 'foreign'; readonly usage: ForeignUsageSpec }
  | { readonly kind: 'app'; readonly application: ApplicationSpec }
  /** `ranForMs` says how long ago an ask with a `node` started. */
  | ({ readonly kind: 'ask'; readonly ask: AskSpec; readonly ranForMs?: number } & Repeated)
  /** Without an application, the key names foreign usage. */
  | ({ readonly kind: 'release'; readonly application?: string; readonly key: string } & Repeated)
  | { readonly kind: 'requeue'; readonly application: string; readonly key: string; readonly delayMs?: number }
  /** Undefined stands for a text that is not a valid configuration. */
  | { readonly kind: 'config'; readonly configuration: Configuration | undefined }
  | { readonly kind: 'confirmReleases'; readonly enabled: boolean }
  | { readonly kind: 'advance'; readonly durationMs: number };

export function expandName(name: string, count: number | undefined): string[] {
  return count === undefined ? [name] : Array.from({ length: count }, (_, index) => `${name}-${index}`);
}
