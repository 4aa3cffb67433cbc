// The thread that judges ConfigMaps. Unzipping, YAML and expressions can take seconds, for which scheduling cannot stop.
import { readClusterConfig } from '../cluster/config-maps.js';
import type { ConfigMapContent } from '../conventions/index.js';
import type { Verdict } from './review.js';

/** The API server passes on only so much. */
const MOST_WARNINGS = 10;

export function judge([defaults, overrides]: readonly (ConfigMapContent | undefined)[]): Verdict {
  const config = readClusterConfig(defaults, overrides);
  if (!config.ok) return { allowed: false, message: config.message };
  return { allowed: true, warnings: config.warnings.slice(0, MOST_WARNINGS) };
}
