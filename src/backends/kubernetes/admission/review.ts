// The wire form of an admission review, as far as the webhooks read it.
import { z } from 'zod';

const textMap = z.record(z.string(), z.string()).optional();
const text = z.string().optional();
const metadata = z
  .object({ uid: text, labels: textMap, annotations: textMap, ownerReferences: z.array(z.object({})).optional() })
  .default({});
const template = z.object({ metadata });

/** A pod, a workload, a binding or a ConfigMap. A pod keeps the rest of its spec and its status, which give its size. */
const object = z.object({
  metadata,
  data: textMap,
  binaryData: textMap,
  status: z.unknown().optional(),
  spec: z
    .looseObject({
      schedulerName: text,
      nodeName: text,
      template: template.optional(),
      jobTemplate: z.object({ spec: z.object({ template }) }).optional(),
    })
    .optional(),
});

export const admissionReview = z.object({
  request: z.object({
    uid: z.string(),
    kind: z.object({ kind: z.string() }),
    operation: z.string(),
    namespace: z.string().max(63).default(''),
    name: z.string().default(''),
    userInfo: z.object({ username: z.string().default(''), groups: z.array(z.string()).default([]) }),
    object,
    oldObject: object.nullish(),
    dryRun: z.boolean().nullish(),
    /** Set by a standby that passes the request on to the leader. */
    isForwarded: z.boolean().optional(),
  }),
});

export const reviewAnswer = z.object({
  response: z.object({ allowed: z.boolean(), status: z.object({ message: z.string() }).optional() }),
});

export type AdmissionRequest = z.infer<typeof admissionReview>['request'];
export type AdmittedObject = z.infer<typeof object>;
export type PodTemplate = z.infer<typeof template>;

export type Verdict =
  | { readonly allowed: false; readonly message: string }
  /** `set` has values by JSON pointer. */
  | { readonly allowed: true; readonly set?: Readonly<Record<string, unknown>>; readonly warnings?: readonly string[] };

export const ALLOWED: Verdict = { allowed: true };
export const refused = (message: string): Verdict => ({ allowed: false, message });

export function answerTo({ uid }: AdmissionRequest, verdict: Verdict): object {
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' };
  if (!verdict.allowed) {
    return { ...review, response: { uid, allowed: false, status: { code: 403, message: verdict.message } } };
  }
  const steps = Object.entries(verdict.set ?? {}).map(([path, value]) => ({ op: 'add', path, value }));
  const patch = { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(steps)).toString('base64') };
  return { ...review, response: { uid, allowed: true, warnings: verdict.warnings, ...(steps.length > 0 && patch) } };
}
