import type { FastifyInstance } from 'fastify';
import type { Monitor } from '../../runtime/monitor.js';
import { compressAnswers, METRICS_TYPE, sendText } from '../http/text.js';

export async function mountMetrics(scope: FastifyInstance, monitor: Monitor): Promise<void> {
  await compressAnswers(scope);
  scope.get('/metrics', async (_request, reply) => sendText(reply, METRICS_TYPE, await monitor.metrics()));
}
