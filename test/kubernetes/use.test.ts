// What users see of Allot on a cluster, and do with it. One control plane and one server are shared by all the parts.
import { describe } from 'vitest';
import { testApi } from './use/api.js';
import { testContract } from './use/contract.js';
import { testControls } from './use/controls.js';
import { testHistory } from './use/history.js';
import { testJobs } from './use/jobs.js';
import { testOutcomes } from './use/outcomes.js';
import { testReports } from './use/reports.js';
import { testShadow } from './use/shadow.js';
import { testShares } from './use/shares.js';
import { useStage } from './use/stage.js';
import { testStarts } from './use/starts.js';

const stage = useStage();

describe('conditions and events', () => testReports(stage));
describe('the native API', () => testApi(stage));
describe('start estimates', () => testStarts(stage));
describe('submit, logs and cancel', () => testJobs(stage));
describe('outcomes', () => testOutcomes(stage));
describe('the contract of a back end', () => testContract(stage));
describe('controls', () => testControls(stage));
describe('the history', () => testHistory(stage));
describe('a shadow', () => testShadow(stage));
describe('fair share', () => testShares(stage));
