import { z } from 'zod';
import { wholeNumber } from '../../../jobs/model/fields.js';

export const time = z.int().describe('Unix milliseconds');

/** A whole number in a query string, where `Number` alone would take `''` and `0x10`. */
export function wholeNumberText(min: number, max: number): z.ZodType<number> {
  const read = (value: unknown): unknown => (typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value);
  return z.preprocess(read, wholeNumber(min, max));
}

const UNITS = 'By resource type, in thousandths for `vcore` and bytes for `memory`.';
const MODELS = 'Each `gpu.allot/MODEL` is a part of `nvidia.com/gpu`.';

export const amounts = z
  .record(z.string(), z.bigint().meta({ type: 'integer' }))
  .describe(`${UNITS} Exact, and may pass 2^53.`);

export const total = z.union([z.bigint(), z.number()]).meta({ type: 'number' });

export const totals = z
  .record(z.string(), total)
  .describe(`${UNITS} Exact, and may pass 2^53. Only GPUs can have a fraction. ${MODELS}`);

export const sizes = z.record(z.string(), z.number());

export const ERROR_STATUS = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  'too-large': 413,
  'unsupported-type': 415,
  'too-many-requests': 429,
  internal: 500,
  unsupported: 501,
  unavailable: 503,
} as const;
export type ErrorCode = keyof typeof ERROR_STATUS;

export const errorBody = z
  .object({ error: z.object({ code: z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]), message: z.string() }) })
  .describe('The request was refused, or failed.')
  .meta({ id: 'Error' });

/** The responses of a route that answers 200 or an error. */
export function answers<Body>(body: Body): { 200: Body; default: typeof errorBody } {
  return { 200: body, default: errorBody };
}

/** Marks a route that only Allot's own web UI or command line calls. It may change in any release. */
export const INTERNAL = { 'x-internal': true } as const;
