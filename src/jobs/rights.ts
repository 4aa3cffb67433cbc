// Who may see a job's command and change the job: its user, an administrator of its queue, and the server's owner.
import { Refusal, type Caller } from '../runtime/callers.js';
import type { Accounts } from './executor.js';
import type { Placement } from './placement.js';

interface Job {
  readonly id: string;
  readonly user: string;
  readonly queue: string;
}

export interface Rights {
  readonly user: string;
  administers(queue: string): boolean;
  has(job: Job): boolean;
  require(job: Job, action: string): void;
}

export async function rightsOf(
  { user, isOwner }: Caller,
  { accounts, placement }: { accounts: Accounts; placement: Placement },
): Promise<Rights> {
  const account = isOwner ? undefined : await accounts.accountOf(user).catch(() => undefined);
  const administers = (queue: string): boolean =>
    isOwner || (account !== undefined && placement.isQueueAdmin(account, queue));
  const has = (job: Job): boolean => job.user === user || administers(job.queue);
  return {
    user,
    administers,
    has,
    require(job, action) {
      if (has(job)) return;
      const who = `${job.user}, an administrator of ${job.queue} or the server's owner`;
      throw new Refusal('forbidden', `Job ${job.id} is not yours: only ${who} may ${action}`);
    },
  };
}
