// Crashes, stops and a failing store, each at a chosen moment.
import { test } from 'node:test';
import { call, code, count, gated, manual, output, straight, workflow } from './definitions.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const random = code('export function inputHandler(task) { task.body = { n: Math.random() }; }');

for (const [how, end] of [['kill -9', (akis) => akis.kill()], ['SIGTERM', (akis) => akis.stop()]]) {
  test(`after ${how} in a call, the transition finishes unaided`, async (t) => {
    const service = await mock(t, ({ url }) => (url === '/b' && service.to('/b').length === 1 ? latch() : undefined));
    const akis = await serve(t, gated('w', [call('a', `${service.url}/a`), call('b', `${service.url}/b`, { mapping: random })]));
    const instance = await akis.begin('w');
    await instance.fire('go', {}, { sync: false, headers: { sub: 'customer' } });
    await until(() => service.to('/b').length);
    await end(akis);
    await akis.up();

    await instance.reaches('done/C');
    assert.deepEqual(service.calls.map(({ url }) => url), ['/a', '/b', '/b']);
    const [first, second] = service.to('/b').map(({ key, text, headers }) => [key, text, headers.sub]);
    assert.deepEqual(second, first);
    assert.deepEqual(await instance.hops(), ['start', 'go']);
  });
}

test('SIGTERM lets a running call end, and begins no other', async (t) => {
  const release = latch();
  const service = await mock(t, ({ url }) => (url === '/a' ? release : undefined));
  const akis = await serve(t, straight('w', ['a', 'b'].map((key) => call(key, `${service.url}/${key}`))));
  const caller = akis.start('w');
  await until(() => service.calls.length);
  const stopped = akis.stop();
  await until(() => akis.log.includes('stopping'));
  release.open();
  await stopped;
  assert.deepEqual([(await caller).status, service.calls.length], [202, 1]);
  await akis.up();
  await (await caller).instance.reaches('done/C');
  assert.deepEqual(service.calls.map(({ url }) => url), ['/a', '/b']);
});

test('a result is kept although its group, or the script after it, was cut short', async (t) => {
  const service = await mock(t, ({ url }) => (url === '/slow' && service.to(url).length === 1 ? latch() : { body: { [url]: 1 } }));
  const spinOnce = { mapping: output('if (!context.config.again) { console.log("spinning"); for (;;); }') };
  const akis = await serve(t, [
    straight('group', ['slow', 'quick'].map((key) => call(key, `${service.url}/${key}`, { order: 1 }))),
    straight('script', [call('before', `${service.url}/before`), spinOnce]),
  ]);
  const instances = [await akis.begin('group', {}, { sync: false }), await akis.begin('script', {}, { sync: false })];
  await until(() => akis.sql('SELECT count(*) FROM instances WHERE work LIKE \'%isSuccess%\'') === '2');
  akis.args = ['--set', 'again=1'];
  await akis.crash();
  for (const instance of instances) await instance.reaches('done/C');
  assert.deepEqual(await instances[0].data(), { '/slow': 1, '/quick': 1 });
  assert.deepEqual(['/quick', '/before', '/slow'].map((url) => service.to(url).length), [1, 1, 2]);
});

test('a caller who hangs up cancels only the waiting, and a slow call is made once', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, gated('w', [call('pay', service.url), count('n')]));
  const instance = await akis.begin('w');
  const caller = new AbortController();
  const answer = instance.fire('go', {}, { signal: caller.signal });
  await until(() => service.calls.length);
  caller.abort();
  await assert.rejects(answer);
  await sleep(2000);
  release.open();
  await instance.reaches('done/C');
  assert.deepEqual([service.calls.length, await instance.data()], [1, { n: 1 }]);
});

test('twenty starts with one key, and one more after a crash, make one instance', async (t) => {
  const service = await mock(t);
  const akis = await serve(t, gated('w', [], { start: { onExecutionTasks: [count('starts'), call('c', service.url)] } }));
  const start = (n) => akis.start('w', { key: 'order-7', attributes: { n } }, { sync: n % 2 === 0 });
  const answers = await Promise.all(Array.from({ length: 20 }, (_, n) => start(n)));
  await akis.crash();
  answers.push(await start(20));
  assert.equal(new Set(answers.map(({ json }) => json.id)).size, 1);
  assert.deepEqual([answers[20].json.attributes.starts, service.calls.length], [1, 1]);
  assert.equal(akis.sql('SELECT count(*) FROM instances'), '1');
});

test('what was accepted into the inbox survives a crash', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, workflow('w', { s: {} }, { updateData: { onExecutionTasks: [call('c', service.url), count('n')] } }));
  const instance = await akis.begin('w');
  for (const name of ['a', 'b', 'c']) await instance.fire('updateData', { [name]: true }, { sync: false });
  await akis.crash();
  release.open();
  await instance.reaches('s/A');
  assert.deepEqual(await instance.data(), { a: true, n: 3, b: true, c: true });
  assert.equal(akis.sql('SELECT count(*) FROM inbox'), '0');
});

// Leaves three instances in the middle of a call, with the server dead.
async function threePending(t, answer) {
  let first = true;
  const service = await mock(t, (made) => (first ? latch() : answer(made)));
  const mapping = code('export function inputHandler(task, context) { task.url += context.instance.key; }');
  const akis = await serve(t, straight('w', [call('c', `${service.url}/`, { mapping })]));
  const instances = [];
  for (const key of ['before', 'poison', 'behind']) instances.push(await akis.begin('w', { key, attributes: {} }, { sync: false }));
  await until(() => service.calls.length === 3);
  await akis.kill();
  first = false;
  return { akis, service, instances };
}

test('an instance that kills the server is faulted after five recoveries, and no bystander is', async (t) => {
  const { akis, service, instances } = await threePending(t, ({ url }) =>
    (url === '/poison' ? akis.process.kill('SIGKILL') && latch() : sleep(300)));
  for (let death = 0; death < 5; death++) {
    akis.launch();
    await akis.ended;
  }
  await akis.up();
  for (const [i, place] of ['done/C', 'work/F', 'done/C'].entries()) await instances[i].reaches(place);
  assert.equal((await instances[1].incident()).errorCode, 'Execution:Poisoned');
  assert.equal(service.to('/poison').length, 6);
  assert.equal((await instances[1].tasks())[0].businessStatus, 'unknown');
});

test('an instance that only waits for a call is not blamed for crashes', async (t) => {
  const release = latch();
  const { akis, service, instances } = await threePending(t, () => release);
  for (let death = 1; death <= 6; death++) {
    await akis.up();
    await until(() => service.calls.length === 3 + 3 * death);
    await until(() => akis.sql("SELECT count(*) FROM instances WHERE work LIKE '%recoveries%'") === '0');
    await akis.kill();
  }
  release.open();
  await akis.up();
  for (const instance of instances) await instance.reaches('done/C');
});

for (const column of ['data', 'work', 'details']) {
  test(`an instance whose ${column} cannot be read is faulted, and the others finish`, async (t) => {
    const { akis, instances } = await threePending(t, () => {});
    akis.sql(`UPDATE instances SET ${column} = '{"torn' WHERE key = 'poison'`);
    await akis.up();
    for (const [i, place] of ['done/C', 'work/F', 'done/C'].entries()) await instances[i].reaches(place);
    assert.equal((await instances[1].incident()).errorCode, 'Store:Damaged');
    assert.equal((await instances[1].get()).status, 200);
    assert.equal(akis.sql(`SELECT ${column} FROM instances WHERE key = 'poison'`), '{"torn');
  });
}

test('a full disk refuses new requests, keeps results, and recovers by itself', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, [straight('w', [call('c', service.url)]), workflow('idle', { s: { transitions: [manual('go', 's')] } })]);
  const [running, idle] = [await akis.begin('w', {}, { sync: false }), await akis.begin('idle')];
  await until(() => service.calls.length);
  const makeRoom = akis.fillDisk();

  assertProblem(await idle.fire('go', { lost: true }), 503, 'Store:Unavailable', /store is failing/);
  for (const sync of [true, false]) assert.equal((await akis.start('idle', { key: 'lost' }, { sync })).status, 503);
  assert.deepEqual([(await akis.send('/ready')).status, (await akis.send('/live')).status], [503, 200]);
  release.open();
  await sleep(300);
  assert.equal(await running.where(), 'work/B');

  makeRoom();
  await running.reaches('done/C');
  await until(async () => (await akis.send('/ready')).status === 200);
  assert.deepEqual([service.calls.length, await idle.data(), await idle.hops()], [1, {}, ['start']]);
  assert.equal((await akis.instance('idle', 'lost').get()).status, 404);
  assert.equal(placeOf(await idle.fire('go')), 's/A');
});

test('request headers are kept only while their work is pending', async (t) => {
  const release = latch();
  const service = await mock(t, async ({ url }) => (await release, { status: Number(url.slice(1)) }));
  const akis = await serve(t, ['200', '500'].map((status) => straight(`w${status}`, [call('c', `${service.url}/${status}`)])));
  const options = { sync: false, headers: { cookie: 'private-cookie' } };
  const [good, bad] = [await akis.begin('w200', {}, options), await akis.begin('w500', {}, options)];
  assert.match(akis.dump(), /private-cookie/);
  release.open();
  await good.reaches('done/C');
  await bad.reaches('work/F');
  assert.doesNotMatch(akis.dump(), /private-cookie/);
});
