// The fan-out task: one inner task for each item, and one write of the data.
import { test } from 'node:test';
import { auto, code, component, finish, straight, workflow } from './definitions.mjs';
import { boundary, distinctKeys, fanOut, post, retry, retryByHand } from './failing.mjs';
import { assert, latch, mock, placeOf, serve, until } from './support.mjs';

// Each item says how it is to be answered: with a `status`, or never if it is `held`.
const obedient = (t) => mock(t, ({ text }) => {
  const item = JSON.parse(text);
  return item.held ? latch() : { status: item.status, body: { saw: item.id } };
});

const numbered = (count) => Array.from({ length: count }, (_, i) => ({ id: `d${i}` }));
const callsFor = (service, id) => service.calls.filter(({ text }) => JSON.parse(text).id === id);
const codes = ({ fanOutResults }) => fanOutResults.map((row) => row.errorCode);

test('scenario 18: a partial failure is a result, written once', async (t) => {
  const service = await obedient(t);
  const { config } = post(service.url);
  const akis = await serve(t, workflow('w', {
    work: {
      onEntries: [fanOut({ key: 'check' }, { itemsPath: '$.documents', join: { policy: 'allSettled', resultKey: 'documentResults' } })],
      transitions: [auto('some', 'partial', 'data.documentResultsSummary.failed > 0'), auto('all', 'done')],
    },
    partial: finish,
    done: finish,
  }), { files: { 'check.json': component('sys-tasks', 'check', { type: '6', config }) } });

  const good = await akis.start('w', { documents: numbered(5) });
  assert.equal(placeOf(good), 'done/C');
  assert.deepEqual(good.json.attributes.documentResultsSummary, { total: 5, succeeded: 5, failed: 0, timedOut: false });
  assert.deepEqual(
    good.json.attributes.documentResults.map(({ durationMs, ...row }) => ({ ...row, timed: durationMs >= 0 })),
    numbered(5).map(({ id }, index) =>
      ({ index, itemKey: id, isSuccess: true, data: { saw: id }, errorCode: null, errorMessage: null, timed: true })));

  const mixed = await akis.start('w', { documents: numbered(5).map((item, i) => ({ ...item, status: i % 2 ? 500 : 200 })) });
  const { documentResults, documentResultsSummary } = mixed.json.attributes;
  assert.deepEqual([placeOf(mixed), documentResultsSummary], ['partial/C', { total: 5, succeeded: 3, failed: 2, timedOut: false }]);
  assert.deepEqual(documentResults.map((row) => row.errorCode), [null, 'Task:Http:check:500', null, 'Task:Http:check:500', null]);
  assert.equal(distinctKeys(service.calls), 10);
  assert.equal((await mixed.instance.get('/functions/data?version=1.0.1')).status, 200);
  assert.equal((await mixed.instance.get('/functions/data?version=1.0.2')).status, 404);
});

test('each join policy decides the outcome, and a failed join still writes its results', async (t) => {
  const service = await obedient(t);
  const joins = { allSettled: {}, all: {}, quorum: { minSuccess: 2 }, firstSuccess: {} };
  const akis = await serve(t, Object.entries(joins).map(([policy, more]) =>
    straight(policy, [fanOut(post(service.url), { join: { policy, ...more }, execution: { maxDegreeOfParallelism: 2 } })])));
  const [good, bad, held] = [{}, { status: 500 }, { held: true }];
  const [failed, cancelled, unstarted] = ['Task:Http:one:500', 'FanOut:ItemCancelled', 'FanOut:ItemNotStarted'];
  const cases = [
    ['allSettled', [], 'done/C', []],
    ['allSettled', undefined, 'done/C', []],
    ['allSettled', [bad, bad], 'done/C', [failed, failed]],
    ['all', [], 'done/C', []],
    ['all', [good, good, good], 'done/C', [null, null, null]],
    ['all', [held, bad, good], 'work/F', [cancelled, failed, unstarted]],
    ['quorum', [], 'work/F', []],
    ['quorum', [good, bad, good, good], 'done/C', [null, failed, null, null]],
    ['quorum', [good, bad, bad], 'work/F', [null, failed, failed]],
    ['firstSuccess', [], 'work/F', []],
    ['firstSuccess', [held, bad, good, good], 'done/C', [cancelled, failed, null, unstarted]],
    ['firstSuccess', [bad, bad], 'work/F', [failed, failed]],
  ];
  for (const [policy, items, place, expected] of cases) {
    const answer = await akis.start(policy, { items });
    assert.deepEqual([placeOf(answer), codes(answer.json.attributes)], [place, expected], `${policy} ${JSON.stringify(items)}`);
    if (place === 'work/F') assert.equal((await answer.instance.incident()).errorCode, 'Task:FanOut:each:500');
  }
  assert.match((await (await akis.begin('all', { items: 'text' })).incident()).message, /\$\.items must be an array, not a string/);
});

test('just as many items run at once as the limit allows', async (t) => {
  let [running, most] = [0, 0];
  const service = await mock(t, async () => {
    most = Math.max(most, ++running);
    await until(() => most >= 3);
    running--;
  });
  const akis = await serve(t, straight('w', [fanOut(post(service.url), { Execution: { MaxDegreeOfParallelism: 3 } })]));
  assert.equal((await akis.start('w', { items: numbered(20) })).json.attributes.fanOutResultsSummary.succeeded, 20);
  assert.equal(most, 3);
});

test('an item and the batch each have their deadline', async (t) => {
  const service = await obedient(t);
  const flow = (key, execution) => straight(key, [fanOut(post(service.url), { execution: { maxDegreeOfParallelism: 1, ...execution } })]);
  const akis = await serve(t, [flow('item', { itemTimeoutSeconds: 1 }), flow('batch', { batchTimeoutSeconds: 1 })]);
  const [item, batch] = await Promise.all(['item', 'batch'].map(async (key) =>
    (await akis.start(key, { items: [{}, { held: true }, {}] })).json.attributes));
  assert.deepEqual([codes(item), item.fanOutResultsSummary.timedOut], [[null, 'FanOut:ItemTimeout', null], false]);
  assert.deepEqual([codes(batch), batch.fanOutResultsSummary.timedOut], [[null, 'FanOut:BatchTimeout', 'FanOut:ItemNotStarted'], true]);
});

test('the item boundary retries or excuses each item by itself', async (t) => {
  const service = await mock(t, ({ text }) => {
    const { id, answers } = JSON.parse(text);
    const status = answers[callsFor(service, id).length - 1];
    return status ? { status } : latch();
  });
  const { errorBoundary } = boundary({ ...retry(2), errorCodes: ['503'] }, { action: 'ignore', errorCodes: ['404'] });
  errorBoundary.onTimeout = { action: 'retry', defaultRetryPolicy: retry(1).retryPolicy };
  const akis = await serve(t, straight('w', [
    fanOut(post(service.url), { join: { policy: 'all' }, execution: { itemTimeoutSeconds: 1 }, errorBoundary })]));
  const items = [[200], [503, 503, 200], [404], [0, 200]].map((answers, i) => ({ id: `d${i}`, answers }));
  const answer = await akis.start('w', { items });
  assert.deepEqual([placeOf(answer), codes(answer.json.attributes)], ['done/C', [null, null, 'Task:Http:one:404', null]]);
  assert.deepEqual([service.calls.length, distinctKeys(service.calls)], [7, 4]);
});

test('items that only wait for their retries hold no writer, and the deadline runs on', async (t) => {
  const service = await mock(t, ({ text }) => ({ status: JSON.parse(text).statuses[callsFor(service, JSON.parse(text).id).length - 1] ?? 500 }));
  const patient = (execution) => [fanOut(post(service.url), { execution, ...boundary(retry(5, 'PT1.2S', { backoffType: 'fixed' })) })];
  const akis = await serve(t, [straight('w', patient({ maxDegreeOfParallelism: 2 })), straight('hasty', patient({ batchTimeoutSeconds: 2 }))]);
  const items = [[200], [500, 200], [500, 200], [200]].map((statuses, i) => ({ id: `d${i}`, statuses }));
  const [instance, hasty] = [await akis.begin('w', { items }, { sync: false }), await akis.begin('hasty', { items: [{ id: 'h', statuses: [] }] }, { sync: false })];
  const sleepers = 'SELECT count(*) FROM instances WHERE queued_at IS NULL AND due_at IS NOT NULL';
  await until(() => akis.sql(sleepers) === '2');
  for (const one of [instance, hasty]) await one.reaches('done/C');
  assert.deepEqual([codes(await instance.data()), items.map(({ id }) => callsFor(service, id).length)], [[null, null, null, null], [1, 2, 2, 1]]);
  assert(callsFor(service, 'h').length <= 2);
  assert.deepEqual([distinctKeys(service.calls), (await instance.tasks()).length], [5, 1]);
});

test('a script selects the items, shapes each call, and makes the output', async (t) => {
  const service = await mock(t, ({ url }) => ({ body: { url } }));
  const mapping = code(`
    export const itemSelector = (context) => context.instance.data.names.split(',').map((key) => ({ key }));
    export function itemInputHandler(task, context, { index, itemKey, value }) {
      if (value.key === 'bad') throw new RangeError('no such name');
      task.url += '/' + [context.instance.data.prefix, index, itemKey].join('-');
      task.headers.seen = context.idempotencyKey;
    }
    export const itemOutputHandler = (context, item) => ({ data: [item.index, context.response.data.url] });
    export const outputHandler = (context, { items, ...summary }) =>
      ({ data: { summary, found: items.map((row) => row.data ?? row.errorMessage.split(': ').at(-1)) } });`);
  const akis = await serve(t, straight('w', [fanOut(post(service.url), { itemsPath: null }, { mapping })]));
  assert.deepEqual((await akis.start('w', { names: 'a,bad,c', prefix: 'p' })).json.attributes, {
    names: 'a,bad,c',
    prefix: 'p',
    summary: { total: 3, succeeded: 2, failed: 1, timedOut: false },
    found: [[0, '/p-0-a'], 'no such name', [2, '/p-2-c']],
  });
  for (const { headers, key, text } of service.calls) assert.deepEqual([headers.seen, text], [key, '']);
});

test('the inner task may be a script, which may fetch, and equal items have different keys', async (t) => {
  const service = await mock(t, ({ text }) => ({ body: { twice: 2 * text } }));
  const mapping = code(`
    export async function itemOutputHandler(context, { value }) {
      const answer = await fetch('${service.url}', { method: 'POST', body: String(value) });
      return { data: (await answer.json()).twice };
    }
    export function outputHandler() {}`);
  const akis = await serve(t, straight('w', [fanOut({ type: 'script' }, { itemsPath: '$.a.b' }, { mapping })]));
  const { fanOutResults } = (await akis.start('w', { a: { b: [1, 1, 4] } })).json.attributes;
  assert.deepEqual(fanOutResults.map((row) => [row.itemKey, row.data]), [['0', 2], ['1', 2], ['2', 8]]);
  assert.equal(distinctKeys(service.calls), 3);
});

test('the inner task may start a subprocess', async (t) => {
  const akis = await serve(t, [
    straight('w', [fanOut({ type: 'subProcess', config: { domain: 'test', flow: 'child' } })]),
    workflow('child', { waiting: {} }),
  ]);
  const { fanOutResults } = (await akis.start('w', { items: numbered(6) })).json.attributes;
  assert.deepEqual(await Promise.all(fanOutResults.map((row) => akis.instance('child', row.data.value.id).data())), numbered(6));
});

for (const ending of ['kill -9', 'SIGTERM']) {
  test(`after ${ending} in mid fan-out, a finished item never runs again`, async (t) => {
    const hold = latch();
    const service = await mock(t, async ({ text }) => {
      if (Number(JSON.parse(text).id.slice(1)) >= 10) await hold;
      return { body: text };
    });
    const mapping = code('export function itemInputHandler(task, context, item) { task.body = { ...item.value, luck: Math.random() }; }');
    const akis = await serve(t, straight('w', [fanOut(post(service.url), {}, { mapping })], { updateData: {} }));
    const instance = await akis.begin('w', { items: numbered(30) }, { sync: false });
    await until(() => service.calls.length === 14);
    await instance.fire('updateData', { items: [] }, { sync: false });
    await until(async () => (await instance.data()).items.length === 0);
    const ended = ending === 'SIGTERM' ? akis.stop() : akis.kill();
    await (ending === 'SIGTERM' ? until(() => akis.send('/ready').then(({ status }) => status !== 200, () => true)) : ended);
    hold.open();
    await ended;
    await akis.up();
    await instance.reaches('done/C');

    const { fanOutResults } = await instance.data();
    for (const [i, { id }] of numbered(30).entries()) {
      const calls = callsFor(service, id);
      assert.equal(calls.length, ending === 'kill -9' && i >= 10 && i < 14 ? 2 : 1, id);
      for (const { text, key } of calls) assert.deepEqual([JSON.parse(text), key], [fanOutResults[i].data, calls[0].key]);
    }
  });
}

test('a fan-out that is tried again repeats only the items that failed, wherever they now stand', async (t) => {
  const service = await obedient(t);
  const akis = await serve(t, straight('w', [
    fanOut(post(service.url), { join: { policy: 'quorum', minSuccess: 3 } }, boundary(retry(1)))]));
  const instance = await akis.begin('w', { items: [{ id: 'gone', status: 500 }, { id: 'ok' }, { id: 'down', status: 503 }, { id: 'wrong', status: 400 }] });
  assert.equal(await instance.where(), 'work/F');
  await akis.crash();
  await retryByHand(instance, { items: [{ id: 'ok' }, { id: 'down' }, { id: 'wrong' }] });
  await instance.reaches('done/C');
  assert.deepEqual(['ok', 'down', 'wrong'].map((id) => [callsFor(service, id).length, distinctKeys(callsFor(service, id))]), [[1, 1], [3, 1], [3, 2]]);
  assert.deepEqual((await instance.data()).fanOutResults.map((row) => row.data.saw), ['ok', 'down', 'wrong']);
});

test("a fault keeps no item's request, and the end keeps no journal", async (t) => {
  const service = await obedient(t);
  const mapping = code(`export function itemInputHandler(task, context, item) {
    task.headers.authorization = context.headers.authorization;
    task.body = item.value;
  }`);
  const akis = await serve(t, straight('w', [fanOut(post(service.url), { join: { policy: 'all' } }, { mapping })]));
  const instance = await akis.begin('w', { items: [{ held: true }, { status: 500 }] }, { headers: { authorization: 'private' } });
  assert.equal(service.calls[0].headers.authorization, 'private');
  assert.match(akis.sql('SELECT entry FROM journal'), /HTTP 500/);
  assert.doesNotMatch(akis.sql('SELECT entry FROM journal; SELECT work FROM instances'), /private/);
  await retryByHand(instance, { items: [{}] });
  assert.deepEqual([await instance.where(), akis.sql('SELECT entry FROM journal')], ['done/C', '']);
});

test('a cancel ends a fan-out, and starts no more items', async (t) => {
  const service = await mock(t, latch);
  const akis = await serve(t, straight('w', [fanOut(post(service.url))], { cancel: { target: 'done' } }));
  const instance = await akis.begin('w', { items: numbered(9) }, { sync: false });
  await until(() => service.calls.length === 4);
  assert.equal(placeOf(await instance.fire('cancel')), 'done/C');
  assert.deepEqual([service.calls.length, (await instance.tasks())[0].businessStatus], [4, 'unknown']);
});

test('a fan-out past the limit on items fails before it runs any', async (t) => {
  const service = await mock(t);
  const akis = await serve(t, straight('w', [fanOut(post(service.url))]));
  const instance = await akis.begin('w', { items: Array(100_001).fill(0) });
  assert.match((await instance.incident()).message, /limit of 100000/);
  assert.equal(service.calls.length, 0);
});

test('a bad fan-out is refused at load', async (t) => {
  const akis = await serve(t, straight('other', []));
  const inner = post('http://127.0.0.1:1');
  const selector = { mapping: code('export const itemSelector = () => [];') };
  const cases = [
    [fanOut(null), /task: is required/],
    [fanOut(fanOut(inner).task), /cannot be a FanOut task/],
    [fanOut(post('')), /has no url/],
    [fanOut({ type: 'script' }), /itemOutputHandler/],
    [fanOut(inner, { itemsPath: null }), /exactly one of itemsPath and/],
    [fanOut(inner, {}, selector), /exactly one of itemsPath and/],
    [fanOut(inner, { itemsPath: '$.a[0]' }), /itemsPath must be/],
    [fanOut(inner, { mode: 'durable' }), /mode must be "inline"/],
    [fanOut(inner, { join: { policy: 'most' } }), /join.policy must be one of/],
    [fanOut(inner, { join: { policy: 'quorum' } }), /join.minSuccess/],
    [fanOut(inner, { join: { polcy: 'all' } }), /join has no "polcy"/],
    [fanOut(inner, { execution: { maxDegreeOfParallelism: 0 } }), /maxDegreeOfParallelism must be/],
    [fanOut(inner, { execution: { itemTimeoutSeconds: 9, batchTimeoutSeconds: 8 } }), /must not exceed/],
    [fanOut(inner, boundary({ action: 'rollback', transition: 'end' })), /cannot take a transition/],
    [{ task: inner, ...selector }, /only for a fan-out/],
  ];
  for (const [entry, message] of cases) {
    const { status, json } = await akis.publish(straight('w', [entry]));
    assert.equal(status, 400, String(message));
    assert.match(json.detail, message);
  }
});
