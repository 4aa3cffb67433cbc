// Tenants write the claims, so all work on them is counted. A step is about a tenth of a microsecond.

/** Made once, since a selector's loops may catch it and meet it again. */
export const OUT_OF_STEPS = new Error('it costs too much to evaluate');

export class Meter {
  /** Below zero once it has run out. */
  left: number;

  constructor(steps: number) {
    this.left = steps;
  }

  spend(steps: number): void {
    this.left -= steps;
    if (this.left < 0) throw OUT_OF_STEPS;
  }
}
