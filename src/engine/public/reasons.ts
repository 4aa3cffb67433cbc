/** A queue's own limit, or that of a user or group within a queue. */
export interface LimitRef {
  readonly holder: 'queue' | 'user' | 'group';
  /** The queue's path, or the name of the user or group. */
  readonly name: string;
  readonly queue: string;
}

/** What the check that refused an ask found. More kinds and fields may be added. */
export type WaitReason =
  /** A `maxapplications` is reached. */
  | (LimitRef & { readonly kind: 'application-limit'; readonly max: number })
  /** `resource` is the first that is short. */
  | (LimitRef & { readonly kind: 'resource-limit'; readonly resource: string })
  /** All the nodes together have too little of it free. */
  | { readonly kind: 'cluster-full'; readonly resource: string }
  /** Another application of the leaf is Starting. */
  | { readonly kind: 'starting' }
  | { readonly kind: 'backoff'; readonly until: number }
  /** `refusal` is what the back end last said of a node that had room. */
  | { readonly kind: 'no-node'; readonly refusal: string | undefined }
  /** The one node that it has reserved or requires cannot take it. */
  | { readonly kind: 'own-node'; readonly node: string }
  | { readonly kind: 'unknown-node'; readonly node: string }
  /** It waits to take the place of a placeholder of its task group. */
  | { readonly kind: 'no-placeholder' }
  /** Fewer members of its whole gang have been asked for than must start together. */
  | { readonly kind: 'gang-incomplete'; readonly present: number; readonly needed: number }
  /** The nodes had room for only `fit` of them. */
  | { readonly kind: 'gang-no-room'; readonly fit: number; readonly needed: number }
  /** There is room, but it is kept for the first blocked job, which starts by `until` if that is known. */
  | { readonly kind: 'held-for'; readonly application: string; readonly until: number | undefined };

/** Reasons, as coarsely as a person would add up time by them. More may be added. */
export type WaitCause =
  | 'queue-limit'
  | 'user-limit'
  | 'group-limit'
  | 'application-limit'
  | 'node'
  | 'starting'
  | 'backoff'
  | 'gang'
  | 'held';

/** For how many milliseconds each was what had last refused an ask. */
export type WaitTimes = Readonly<Partial<Record<WaitCause, number>>>;

export type PreemptionFailure =
  /** No queue on its path has a guarantee. */
  | 'no-guarantee'
  /** It does not fit in what its queue is still guaranteed. */
  | 'over-guarantee'
  /** No other queue within reach is over its guarantee. */
  | 'no-victims'
  /** On no node would the victims that may be taken make room. */
  | 'no-node'
  /** A node could be freed, but a queue's maximum would still be passed. */
  | 'not-enough'
  /** What may be taken on its required node would not make room. */
  | 'required-node';

const CAUSES: Record<Exclude<WaitReason['kind'], 'resource-limit'>, WaitCause> = {
  'application-limit': 'application-limit',
  'cluster-full': 'node',
  'no-node': 'node',
  'own-node': 'node',
  'unknown-node': 'node',
  starting: 'starting',
  backoff: 'backoff',
  'no-placeholder': 'gang',
  'gang-incomplete': 'gang',
  'gang-no-room': 'node',
  'held-for': 'held',
};

export function causeOf(reason: WaitReason): WaitCause {
  return reason.kind === 'resource-limit' ? `${reason.holder}-limit` : CAUSES[reason.kind];
}
