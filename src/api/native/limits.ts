import { JOB_LIMITS } from '../../jobs/model/limits.js';

/** The most that the API accepts. docs/limits.md states these. */
export const LIMITS = {
  ...JOB_LIMITS,
  bodyBytes: 4 * 1024 * 1024,
  /** In one request. */
  inputBytes: 768 * 1024,
  /** For the whole of a request to arrive. An answer may take as long as it needs. */
  requestMs: 60_000,
  /** The end of the year 9999. */
  latestTime: 253_402_300_799_999,
  pageSize: 1000,
  recentEvents: 10_000,
  loadPoints: 1000,
  loadPeriodMs: 92 * 86_400_000,
  signInCodeMs: 5 * 60_000,
  sessionMs: 7 * 86_400_000,
  /** These two hold for unused codes as well. */
  sessions: 10_000,
  sessionsPerUser: 20,
  /** Of one client at a time, waits and followed logs included. */
  openRequests: 2000,
  /** How long a reader may leave an event stream unread, and any other answer but a log. */
  streamStallMs: 5000,
  answerStallMs: 30_000,
} as const;
