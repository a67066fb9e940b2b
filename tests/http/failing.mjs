// Shorthands for tests of error boundaries and fan-out.
import { mock } from './support.mjs';

export const boundary = (...onError) => ({ errorBoundary: { onError } });

export const retry = (maxRetries, initialDelay = 'PT0.01S', policy = {}) =>
  ({ action: 'retry', retryPolicy: { maxRetries, initialDelay, useJitter: false, ...policy } });

export const fanOut = (task, config = {}, more = {}) =>
  ({ task: { key: 'each', type: 'fanOut', config: { task, itemsPath: '$.items', ...config } }, ...more });

export const post = (url, config) => ({ key: 'one', type: 'http', config: { url, method: 'POST', ...config } });

// Answers the calls to "/500,500,200" with those statuses in turn, and then with the last one.
export async function scripted(t) {
  const service = await mock(t, ({ url }) => {
    const statuses = url.match(/\d{3}/g) ?? [200];
    return { status: Number(statuses[service.to(url).length - 1] ?? statuses.at(-1)) };
  });
  return service;
}

export const retryByHand = (instance, body) => instance.get('/retry?sync=true', { method: 'POST', body });

export const outcomes = async (instance) =>
  (await instance.tasks()).map((task) => `${task.taskKey}:${task.businessStatus}`);

export const distinctKeys = (calls) => new Set(calls.map((call) => call.key)).size;
