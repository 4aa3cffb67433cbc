import { setFlagsFromString } from 'node:v8';

/**
 * Makes a process reach full speed within its first burst, such as the recovery after a start. Call it before the
 * engine first runs. Node 20 has one optimising compiler, which by default starts late, spends tens of milliseconds
 * inlining into each function, and discards the result at any path that ran only before it collected type feedback. Later versions
 * have a quick compiler for this, and other flags.
 */
export function tuneCompiler(): void {
  if (!process.version.startsWith('v20.')) return;
  setFlagsFromString('--no-lazy-feedback-allocation');
  setFlagsFromString('--interrupt-budget=20000');
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=150');
  // It also discards code each time that it changes its mind on which objects live long, and grows its nursery slowly.
  setFlagsFromString('--no-allocation-site-pretenuring');
  setFlagsFromString('--semi-space-growth-factor=16');
}

/**
 * On Kubernetes the API server sets the pace, so what counts is the processor time and memory that a burst takes.
 * Compiling eagerly, and collecting on several threads, spend both on speed that is of no use there.
 */
export function tuneForThrift(): void {
  // A large cluster is most of the heap, which V8 would let grow up to fourfold between collections.
  setFlagsFromString('--heap-growing-percent=50');
  if (!process.version.startsWith('v20.')) return;
  setFlagsFromString('--interrupt-budget=500000');
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=150');
  setFlagsFromString('--no-parallel-scavenge');
}
