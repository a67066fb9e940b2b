// Boundaries, fan-out and caches in a function, where there is no instance and nothing is journalled.
import { test } from 'node:test';
import { call, code, component, output, straight } from './definitions.mjs';
import { boundary, distinctKeys, fanOut, post, retry, scripted } from './failing.mjs';
import { assert, assertProblem, latch, mock, serve, until } from './support.mjs';

const outputs = output('return { data: context.outputResponse };');
const fn = (key, onExecutionTasks) => component('sys-functions', key, { scope: 'D', rawResponse: true, onExecutionTasks, output: outputs });
const ask = (akis, key, body) => akis.send(`/api/v1/test/functions/${key}`, { method: 'POST', body });

test("a function's task is retried under one key, sees its failed try, and may be excused", async (t) => {
  const service = await scripted(t);
  const mapping = code(`
    export function inputHandler(task, context) { task.body = { failures: context.outputResponse.flaky?.failures ?? 0 }; }
    export const errorHandler = (context) => ({ data: { failures: (context.outputResponse.flaky?.failures ?? 0) + 1 } });
    export const outputHandler = () => ({ data: ['any', 'value'] });`);
  const akis = await serve(t, fn('f', [
    call('gone', `${service.url}/404`, boundary({ action: 'ignore' })),
    call('flaky', `${service.url}/503,503,200`, { mapping, ...boundary(retry(2)) }),
  ]));
  assert.deepEqual((await ask(akis, 'f')).json, { flaky: ['any', 'value'] });
  const tries = service.to('/503,503,200');
  assert.deepEqual([tries.map(({ text }) => JSON.parse(text).failures), distinctKeys(tries)], [[0, 1, 2], 1]);
  await ask(akis, 'f');
  assert.equal(distinctKeys(service.calls), 4, 'another request has other keys');
});

test('tasks of one order run at once, and a failure cancels the others', async (t) => {
  const service = await mock(t, async ({ url }) => {
    await (url === '/bad' ? until(() => service.calls.length === 2) : latch());
    return { status: 503 };
  });
  const akis = await serve(t, fn('f', ['bad', 'stuck'].map((key) => call(key, `${service.url}/${key}`, { order: 1 }))));
  assertProblem(await ask(akis, 'f'), 500, 'Function:Failed', /"bad" failed: HTTP 503/);
});

test('a function does not wait out a long delay, and cannot take a transition', async (t) => {
  const service = await scripted(t);
  const akis = await serve(t, [straight('w', []), fn('f', [call('c', `${service.url}/500`, boundary(retry(1, 'PT2M')))])]);
  assertProblem(await ask(akis, 'f'), 500, 'Function:Failed', /not retried, because the policy asks for 120 s/);
  const routed = fn('g', [call('c', service.url, boundary({ action: 'rollback', transition: 'end' }))]);
  assert.match((await akis.publish(routed)).json.detail, /cannot take a transition/);
});

test('a fan-out runs over the body, and its retry repeats only what failed', async (t) => {
  const service = await scripted(t);
  const mapping = code(`export function itemInputHandler(task, context, item) { task.url += item.value; }`);
  const akis = await serve(t, fn('f', [
    fanOut(post(service.url), { join: { policy: 'quorum', minSuccess: 2 } }, { mapping, ...boundary(retry(1)) })]));
  const { json } = await ask(akis, 'f', { items: ['/200', '/500,200'] });
  assert.deepEqual(json.each.fanOutResultsSummary, { total: 2, succeeded: 2, failed: 0, timedOut: false });
  assert.deepEqual([service.calls.length, distinctKeys(service.calls)], [3, 2]);
});

test('a cache spares a function its source', async (t) => {
  const service = await mock(t, () => ({ body: [1, 2] }));
  const akis = await serve(t, fn('f', [{ task: { key: 'list', type: 18, config: { key: 'k', sourceTask: post(service.url) } } }]));
  assert.deepEqual([(await ask(akis, 'f')).json, (await ask(akis, 'f')).json], [{ list: [1, 2] }, { list: [1, 2] }]);
  assert.equal(service.calls.length, 1);
});
