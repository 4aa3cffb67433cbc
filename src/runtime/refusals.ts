// Which of a server's sources of configuration were refused when they were last read.
import { Gauge, type Registry } from 'prom-client';

const NOTICES = {
  configuration: "A new configuration was refused; the server's log says why",
  settings: "New settings were refused; the server's log says why",
};

export class Refusals {
  readonly #report: (message: string) => void;
  readonly #refused = new Set<keyof typeof NOTICES>();

  constructor(registry: Registry, report: (message: string) => void) {
    this.#report = report;
    const isAccepted = (): boolean => !this.hasAny;
    new Gauge({
      name: 'allot_config_last_reload_successful',
      help: 'Whether the latest configuration was accepted. If not, the last good one is in force',
      registers: [registry],
      collect() {
        this.set(Number(isAccepted()));
      },
    });
  }

  get hasAny(): boolean {
    return this.#refused.size > 0;
  }

  /** Call it after each reading of a source. */
  note(source: keyof typeof NOTICES, isRefused: boolean): void {
    if (!isRefused) return void this.#refused.delete(source);
    this.#refused.add(source);
    this.#report(NOTICES[source]);
  }
}
