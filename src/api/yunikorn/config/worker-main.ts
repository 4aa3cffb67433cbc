// The thread that reads YAML for the API. A megabyte takes seconds, for which scheduling cannot stop.
export { firstError } from '../../../config/parse.js';
export { writtenPartitions } from './written.js';
