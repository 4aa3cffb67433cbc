// Each fault is a story with a real server. It throws at the first thing that is not as the docs say.
import { messageOf } from '../../../src/runtime/errors.js';
import type { Verdict } from '../../measures.js';
import { withSite, type Site } from '../site.js';
import { clockJumps, clockWrongAtStart } from './clock.js';
import { damagedHistory, damagedJobTable } from './damage.js';
import { fullDisk, fullDiskUnderJobs, readOnlyDirectory } from './disk.js';
import { portInUse } from './port.js';

export const FAULTS: Record<string, (site: Site) => Promise<void>> = {
  'a disk with no room': (site) => fullDisk(site, 'room'),
  'a disk with no inodes': (site) => fullDisk(site, 'inodes'),
  'a disk that fills under jobs': fullDiskUnderJobs,
  'a read-only directory': readOnlyDirectory,
  'a damaged job table': damagedJobTable,
  'a damaged history': damagedHistory,
  'a port in use': portInUse,
  'a clock that jumps ahead': (site) => clockJumps(site, '+1000d'),
  'a clock that jumps back': (site) => clockJumps(site, '-1000d'),
  'a clock that is wrong at the start': clockWrongAtStart,
};

export async function faults(words: readonly string[]): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  for (const [name, story] of Object.entries(FAULTS)) {
    if (words.length > 0 && !words.some((word) => name.includes(word))) continue;
    const failure = await withSite(story).then(() => undefined, messageOf);
    if (failure !== undefined) console.error(`${name}: ${failure}`);
    verdicts.push([name, failure === undefined ? 'endured' : 'see above', 'endured', failure === undefined]);
  }
  return verdicts;
}
