// The API's own types, as `JSON.parse` gives them. It rounds past 2^53, far below what a page shows.
import type * as Api from '../../src/api/native/types';

type Parsed<Value> = Value extends bigint
  ? number
  : Value extends object
    ? { readonly [Key in keyof Value]: Parsed<Value[Key]> }
    : Value;

export type {
  ConfigurationCheck,
  ConfigurationText,
  ErrorBody,
  EventRecord,
  HistoryStatus,
  JobDetail,
  JobSpec,
  JobSummary,
  Load,
  NodeUsage,
  Overview,
  Page,
  Preemption,
  RecordedAllocation,
  ReplayReport,
  ServerInfo,
  Session,
  TaskDetail,
  WhatIf,
  WhatIfChange,
} from '../../src/api/native/types';

export type DryRun = Parsed<Api.DryRun>;
export type Explanation = Parsed<Api.Explanation>;
export type FoundJob = Parsed<Api.FoundJob>;
export type NodeDetail = Parsed<Api.NodeDetail>;
export type Queue = Parsed<Api.Queue>;
export type QueueDetail = Parsed<Api.QueueDetail>;
export type Quota = Parsed<Api.Quota>;
export type RecordedJobDetail = Parsed<Api.RecordedJobDetail>;
export type Share = Parsed<Api.Share>;
export type Usage = Parsed<Api.Usage>;
