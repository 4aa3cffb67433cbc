// The kinds of field that a job's spec, and the API around it, are made of.
import { z } from 'zod';
import { JOB_LIMITS } from './limits.js';

/** Text that reaches a process or the database unchanged: C strings end at NUL, and UTF-8 has no lone surrogates. */
export function text(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength, { abort: true, error: `must be at most ${maxLength} characters` })
    .refine((value) => !value.includes('\0'), 'must not contain a NUL character')
    .refine((value) => !/\p{Surrogate}/u.test(value), 'must be valid Unicode');
}

export const name = text(JOB_LIMITS.nameLength).min(1, 'must not be empty');
export const queuePath = text(JOB_LIMITS.queueLength).min(1, 'must not be empty');

export function wholeNumber(min: number, max: number): z.ZodInt {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.int(error).min(min, error).max(max, error);
}

/** Counts before it looks inside, so that a million bad entries cost one error. */
export function withAtMost<Output>(count: number, collection: z.ZodType<Output>): z.ZodType<Output> {
  return z.preprocess((value, context) => {
    const size = Array.isArray(value) ? value.length : value instanceof Object ? Object.keys(value).length : 0;
    if (size > count) context.addIssue({ code: 'custom', message: `must have at most ${count} entries, not ${size}` });
    return value;
  }, collection);
}
