// A task is tried again: by a boundary after a durable delay, or by hand after a fault.
import { test } from 'node:test';
import { auto, call, code, count, finish, straight, workflow } from './definitions.mjs';
import { boundary, distinctKeys, outcomes, retry, retryByHand, scripted } from './failing.mjs';
import { assert, latch, mock, placeOf, serve, until } from './support.mjs';

const counting = code(`
  const tally = ({ instance, response }) => ({ data: { attempts: (instance.data.attempts ?? 0) + 1, status: response.statusCode } });
  export function inputHandler(task, context) { task.body = context.instance.data; }
  export function outputHandler(context) { return tally(context); }
  export function errorHandler(context) { return tally(context); }`);

const hasFailed = (instance, times = 1) => until(async () => (await instance.tasks()).length >= times);

test('scenario 11: each try runs the mapping again, under one key, and its output is kept', async (t) => {
  const service = await scripted(t);
  const flow = (key, path) => straight(key, [call('c', service.url + path, { mapping: counting, ...boundary(retry(2), { action: 0 }) })]);
  const akis = await serve(t, [flow('heals', '/500,500,200'), flow('stays', '/500')]);

  const healed = await akis.start('heals', {});
  assert.deepEqual([placeOf(healed), healed.json.attributes], ['done/C', { attempts: 3, status: 200 }]);
  assert.deepEqual(service.calls.map(({ text }) => JSON.parse(text).attempts), [undefined, 1, 2]);
  assert.equal(distinctKeys(service.calls), 1);
  assert.deepEqual(await outcomes(healed.instance), ['c:failed', 'c:failed', 'c:success']);
  assert.deepEqual((await healed.instance.get('/incidents')).json.items, []);

  const stuck = await akis.start('stays', {});
  assert.deepEqual([placeOf(stuck), stuck.json.attributes], ['work/F', { attempts: 3, status: 500 }]);
  const { items } = (await stuck.instance.get('/incidents')).json;
  assert.deepEqual(items.map((one) => [one.boundaryAction, one.boundaryLevel, one.retryCount]), [['Abort', 'Task', 2]]);
});

test('the rule is chosen anew after each failure, and without retries once they are used up', async (t) => {
  const service = await scripted(t);
  const rules = boundary({ ...retry(5), errorCodes: ['503'] }, { action: 'ignore', errorCodes: ['404'] });
  const akis = await serve(t, [
    straight('anew', [call('c', `${service.url}/503,404`, rules)]),
    straight('spent', [call('c', `${service.url}/500`, boundary(retry(1)))], boundary(retry(9), { action: 'ignore' })),
  ]);
  for (const key of ['anew', 'spent']) {
    const instance = await akis.begin(key);
    assert.deepEqual([await instance.where(), await outcomes(instance)], ['done/C', ['c:failed', 'c:failed']]);
  }
});

test('no try comes before its backoff, nor before Retry-After', async (t) => {
  const service = await mock(t, (one) => {
    one.at = Date.now();
    const after = { '/asks': '1', '/junk': 'soon', '/never': '99999999999999999999' }[one.url];
    return { status: 429, headers: after && { 'retry-after': after } };
  });
  const flow = (key, rule) => straight(key, [call('c', `${service.url}/${key}`, boundary(rule))]);
  const akis = await serve(t, [
    flow('grows', retry(3, 'PT0.05S', { backoffMultiplier: 3 })),
    flow('capped', retry(2, 'PT0.05S', { backoffMultiplier: 1e6, maxDelay: 'PT0.1S', useJitter: true })),
    flow('fixed', retry(2, 'PT0.05S', { backoffMultiplier: 1e6, backoffType: 'fixed' })),
    flow('asks', retry(1)), flow('junk', retry(1)), flow('never', retry(1)),
  ]);
  const least = { grows: [50, 150, 450], capped: [37, 75], fixed: [50, 50], asks: [1000], junk: [10], never: [] };
  await Promise.all(Object.entries(least).map(async ([key, delays]) => {
    const instance = await akis.begin(key);
    const times = service.to(`/${key}`).map(({ at }) => at);
    assert.deepEqual([await instance.where(), times.length], ['work/F', delays.length + 1], key);
    for (const [i, delay] of delays.entries()) assert(times[i + 1] - times[i] >= delay - 2, `${key}: ${times}`);
    if (key === 'never') assert.match((await instance.incident()).message, /Retry-After asks for/);
  }));
});

test('a sibling that still runs neither delays a retry nor is repeated', async (t) => {
  const service = await mock(t, async ({ url }) => {
    if (url === '/slow') await until(() => service.to('/flaky').length === 3);
    return { status: url === '/flaky' && service.to(url).length < 3 ? 503 : 200, body: { last: url } };
  });
  const akis = await serve(t, straight('w', ['quick', 'flaky', 'slow'].map((key) =>
    call(key, `${service.url}/${key}`, { order: 1 })), boundary(retry(2))));
  assert.deepEqual((await akis.start('w')).json.attributes, { last: '/slow' });
  assert.deepEqual(['/quick', '/flaky', '/slow'].map((url) => service.to(url).length), [1, 3, 1]);
});

test('a delay takes no writer, so other instances go on', async (t) => {
  const service = await scripted(t);
  const akis = await serve(t, straight('w', [call('c', `${service.url}/500`, boundary(retry(1, 'PT1H')))]), { args: ['--max-runs', '1'] });
  for (let i = 0; i < 6; i++) await hasFailed(await akis.begin('w', {}, { sync: false }));
  assert.equal(service.calls.length, 6);
});

test('a delay outlasts kill -9, with its count and its finished siblings', async (t) => {
  const service = await mock(t, async (one) => {
    one.at = Date.now();
    return { status: one.url === '/bad' ? 500 : 200 };
  });
  const akis = await serve(t, straight('w', [
    call('good', `${service.url}/good`, { order: 1 }),
    { ...count('scripted'), order: 1 },
    call('bad', `${service.url}/bad`, { order: 1, mapping: counting, ...boundary(retry(2, 'PT1.5S', { backoffType: 0 })) }),
  ]));
  const instance = await akis.begin('w', {}, { sync: false });
  await hasFailed(instance);
  await akis.crash();
  await instance.reaches('work/F');
  const tries = service.to('/bad');
  assert.deepEqual([tries.length, distinctKeys(tries), service.to('/good').length], [3, 1, 1]);
  assert(tries[1].at - tries[0].at >= 1498);
  assert.deepEqual(await instance.data(), { attempts: 3, status: 500, scripted: 1 });
});

const delayed = (url, delay, more) => workflow('w', {
  work: { onEntries: [call('c', url, { mapping: counting, ...boundary(retry(1, delay)) })], transitions: [auto('end', 'done')] },
  done: finish,
  stopped: finish,
}, { cancel: { target: 'stopped' }, updateData: {}, ...more });

test('a cancel does not wait for a delay', async (t) => {
  const service = await scripted(t);
  const akis = await serve(t, delayed(`${service.url}/500`, 'PT1H'));
  const instance = await akis.begin('w', {}, { sync: false });
  await hasFailed(instance);
  assert.equal(await instance.where(), 'work/B');
  assert.equal(placeOf(await instance.fire('cancel')), 'stopped/C');
  assert.deepEqual([await outcomes(instance), service.calls.length], [['c:failed'], 1]);
});

test('the timeout does not wait for a delay', async (t) => {
  const service = await scripted(t);
  const akis = await serve(t, delayed(`${service.url}/500`, 'PT1H', { timeout: { target: 'stopped', timer: 'PT1S' } }));
  assert.deepEqual([placeOf(await akis.start('w', {})), service.calls.length], ['stopped/C', 1]);
});

test('an update during a delay is applied at once, and the next try sees it', async (t) => {
  const service = await scripted(t);
  const akis = await serve(t, delayed(`${service.url}/500,200`, 'PT2S'));
  const instance = await akis.begin('w', {}, { sync: false });
  await hasFailed(instance);
  await instance.fire('updateData', { mended: true }, { sync: false });
  await until(async () => (await instance.data()).mended);
  assert.equal(service.calls.length, 1);
  await instance.reaches('done/C');
  assert.equal(JSON.parse(service.calls[1].text).mended, true);
});

test('the tasks of an update that runs beside a call are tried again too', async (t) => {
  const release = latch();
  const service = await mock(t, ({ url }) => (url === '/held' ? release : { status: service.to(url).length < 2 ? 500 : 200 }));
  const akis = await serve(t, straight('w', [call('held', `${service.url}/held`)], {
    updateData: { onExecutionTasks: [call('flaky', `${service.url}/flaky`, { mapping: counting, ...boundary(retry(1)) })] },
  }));
  const instance = await akis.begin('w', {}, { sync: false });
  await until(() => service.calls.length);
  await instance.fire('updateData', {}, { sync: false });
  await until(async () => (await instance.data()).attempts === 2);
  release.open();
  await instance.reaches('done/C');
  assert.equal(service.to('/held').length, 1);
});

test('a retry by hand skips all that finished, and changes the key only after a 4xx', async (t) => {
  const statuses = [500, 422, 200];
  const service = await mock(t, async ({ url }) => {
    if (url !== '/bad') return {};
    await until(() => akis.log.includes('sibling done'));
    return { status: statuses.shift() };
  });
  const mapping = code(`export function outputHandler({ instance }) {
    console.log('sibling done');
    return { data: { sibling: (instance.data.sibling ?? 0) + 1 } };
  }`);
  const akis = await serve(t, straight('w', [
    count('earlier'),
    call('bad', `${service.url}/bad`, { order: 2 }),
    call('good', `${service.url}/good`, { order: 2, mapping }),
    count('later'),
  ]));
  const instance = await akis.begin('w', {});
  await akis.crash();
  await retryByHand(instance, { sibling: 10 });
  await until(async () => (await instance.get('/incidents')).json.items.length === 2);
  await retryByHand(instance);
  await instance.reaches('done/C');

  const [first, second, third] = service.to('/bad').map(({ key }) => key);
  assert.deepEqual([second === first, third === first, service.to('/good').length], [true, false, 1]);
  assert.deepEqual(await instance.data(), { earlier: 1, sibling: 10, later: 1 });
  assert.equal((await outcomes(instance)).filter((one) => one === 'good:success').length, 1);
});

test('a retry by hand gives a boundary its retries back', async (t) => {
  const service = await scripted(t);
  const akis = await serve(t, straight('w', [call('c', `${service.url}/500,500,500,200`, boundary(retry(1)))]));
  const instance = await akis.begin('w');
  assert.deepEqual([await instance.where(), service.calls.length], ['work/F', 2]);
  await retryByHand(instance);
  await instance.reaches('done/C');
  assert.deepEqual([service.calls.length, distinctKeys(service.calls)], [4, 1]);
});
