// The server is killed at random while retries wait and fan-outs run.
import { test } from 'node:test';
import { call, code, count, straight } from './definitions.mjs';
import { boundary, fanOut, outcomes, post, retry } from './failing.mjs';
import { assert, mock, serve, sleep } from './support.mjs';

const ROUNDS = 10;

// Equal items, and one that is too large to be journalled on the loop.
const items = Array.from({ length: 12 }, (_, i) => ({ n: i % 5, text: i ? '' : 'x'.repeat(70_000) }));

const tallying = (name) => code(`
  const tally = ({ instance }, name) => ({ data: { [name]: (instance.data[name] ?? 0) + 1 } });
  export const outputHandler = (context) => tally(context, '${name}');
  export async function errorHandler(context) {
    await new Promise((resolve) => setTimeout(resolve, 3));
    return tally(context, '${name}Failures');
  }`);

test('through crashes, each try is merged once and each call keeps one key', async (t) => {
  const callsByKey = new Map();
  const service = await mock(t, async ({ key, url }) => {
    const calls = (callsByKey.get(key) ?? 0) + 1;
    callsByKey.set(key, calls);
    await sleep(Math.random() * 30);
    return { status: url === '/flaky' && calls < 3 ? 503 : 200 };
  });
  const flaky = post(`${service.url}/flaky`);
  const akis = await serve(t, straight('w', [
    call('a', `${service.url}/flaky`, { order: 1, mapping: tallying('a') }),
    call('b', `${service.url}/steady`, { order: 1, mapping: tallying('b') }),
    { ...count('beside'), order: 1 },
    fanOut(flaky, { join: { policy: 'all', resultKey: 'byItem' }, ...boundary(retry(5)) }, { order: 2, variableKey: 'x' }),
    fanOut(flaky, { join: { policy: 'quorum', minSuccess: 12, resultKey: 'whole' } }, { order: 2, variableKey: 'y' }),
    { ...count('last'), order: 3 },
  ], { ...boundary(retry(5, 'PT0.03S')), updateData: { onExecutionTasks: [count('updates')] } }));

  const started = [];
  for (let round = 1; round <= ROUNDS; round++) {
    const instance = await akis.begin('w', { items }, { sync: false });
    await sleep(Math.random() * 250);
    const update = await instance.fire('updateData', {}, { sync: false });
    started.push({ instance, updates: update.status === 202 ? 1 : 0 });
    await sleep(Math.random() * 50);
    await (round % 5 ? akis.kill() : akis.stop());
    await akis.up();
  }

  for (const { instance, updates } of started) {
    await instance.reaches('done/C');
    const data = await instance.data();
    assert.deepEqual([data.a, data.b, data.beside, data.last, data.updates ?? 0], [1, 1, 1, 1, updates]);
    assert.deepEqual([data.byItemSummary.succeeded, data.wholeSummary.succeeded], [12, 12]);
    assert.equal(data.aFailures ?? 0, (await outcomes(instance)).filter((one) => one === 'a:failed').length);
  }
  assert.equal(callsByKey.size, ROUNDS * (2 + 2 * items.length));
});
