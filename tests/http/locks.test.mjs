// Resource locks.
import { test } from 'node:test';
import { auto, call, finish, handler, manual, output, straight, workflow } from './definitions.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, until } from './support.mjs';

const lock = (action, more) => ({ resourceLock: { action, keyExpression: handler('return context.instance.data.seat'), ...more } });
const fickle = { mapping: output('if (context.instance.data.shouldFail) throw new Error("no");') };
const booking = (key, state, options) => workflow(key, {
  open: { transitions: [manual('hold', 'held', lock('Acquire', options)), manual('queue', 'waiting')], ...state },
  held: { transitions: [
    manual('pay', 'done', { onExecutionTasks: [fickle] }), manual('drop', 'open', lock('Release')), manual('keep', '$self', lock('Extend')),
  ] },
  waiting: {},
  done: finish,
});

async function hold(akis, flow, seat) {
  const instance = await akis.begin(flow, { seat });
  return { instance, answer: await instance.fire('hold', { tried: true }) };
}

test('scenario 19: the loser of a lock follows the boundary', async (t) => {
  const akis = await serve(t, booking('w', { errorBoundary: { onError: [{ action: 'notify', errorCodes: ['Execution:200010'], transition: 'queue' }] } }));
  const rivals = await Promise.all([1, 2, 3, 4].map(() => hold(akis, 'w', '1A')));
  assert.deepEqual(rivals.map(({ answer }) => placeOf(answer)).sort(), ['held/A', 'waiting/A', 'waiting/A', 'waiting/A']);
  assert.equal(placeOf((await hold(akis, 'w', '1B')).answer), 'held/A');
  await akis.crash();
  assert.equal(placeOf((await hold(akis, 'w', '1A')).answer), 'waiting/A');
  await rivals.find(({ answer }) => placeOf(answer) === 'held/A').instance.fire('pay');
  assert.equal(placeOf((await hold(akis, 'w', '1A')).answer), 'held/A');
});

test('a conflict faults the instance, or with Reject leaves it untouched', async (t) => {
  const akis = await serve(t, [booking('aborts'), booking('rejects', {}, { onConflict: 'Reject' })]);
  const holder = (await hold(akis, 'rejects', 's')).instance;
  const aborted = await hold(akis, 'aborts', 's');
  assertProblem(aborted.answer, 409, 'Execution:200010', /lock/);
  assert.equal(await aborted.instance.where(), 'open/F');
  const rejected = await hold(akis, 'rejects', 's');
  assertProblem(rejected.answer, 409, 'Execution:200014', /lock/);
  assertProblem(await rejected.instance.fire('hold', {}, { sync: false }), 409, 'Execution:200014', /lock/);
  assert.deepEqual([await rejected.instance.where(), await rejected.instance.data(), await rejected.instance.hops()], ['open/A', { seat: 's' }, ['start']]);

  await holder.fire('drop');
  assert.equal((await aborted.instance.retry()).json.status.code, 'A');
  for (const unfit of [' ', 'a\0b'])
    assert.equal((await (await hold(akis, 'aborts', unfit)).instance.incident()).errorCode, 'Execution:200011');
});

test('a lock expires unless it is extended', async (t) => {
  const akis = await serve(t, booking('w', {}, { ttlSeconds: 1, onConflict: 'Reject' }));
  await (await hold(akis, 'w', 'extended')).instance.fire('keep');
  const { instance } = await hold(akis, 'w', 'lapsed');
  await until(async () => (await hold(akis, 'w', 'lapsed')).answer.status === 200);
  assert.equal((await hold(akis, 'w', 'extended')).answer.status, 409);
  await instance.fire('drop');
  assert.equal((await instance.fire('hold')).status, 409, 'only its owner releases a lock');
});

test('a fault frees the locks, and a retry needs them back', async (t) => {
  const akis = await serve(t, booking('w'));
  const first = (await hold(akis, 'w', 's')).instance;
  await first.fire('pay', { shouldFail: true });
  const second = (await hold(akis, 'w', 's')).instance;
  assert.equal(await second.where(), 'held/A');
  assertProblem(await first.retry({ attributes: { shouldFail: false } }), 409, 'Execution:200014', /lock/);
  assert.deepEqual([await first.where(), (await first.data()).shouldFail], ['held/F', true]);
  await second.fire('drop');
  assert.equal((await first.retry({ attributes: { shouldFail: false } })).json.status.code, 'C');
});

test('a start that is rejected leaves no instance, and an automatic transition stays where it is', async (t) => {
  const rejecting = lock('Acquire', { onConflict: 'Reject' });
  const akis = await serve(t, [workflow('starts', { s: {} }, { start: rejecting }),
    workflow('moves', { s: { transitions: [auto('take', 'held', 'true', rejecting), manual('other', 'held')] }, held: {} })]);
  await akis.begin('starts', { seat: 's' });
  assertProblem(await akis.start('starts', { key: 'k', attributes: { seat: 's' } }), 409, 'Execution:200014', /lock/);
  assert.equal((await akis.instance('starts', 'k').get()).status, 404);
  const stayed = await akis.start('moves', { seat: 's' });
  assert.deepEqual([placeOf(stayed), (await stayed.instance.history())[1].overtakenBy], ['s/A', 'resourceLock']);
});

test('a request that is not accepted neither takes a lock nor gives one up', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const rejecting = (action) => lock(action, { onConflict: 'Reject' });
  const akis = await serve(t, [straight('slow', [call('c', service.url)]),
    workflow('w', { s: { transitions: [manual('drop', 's', rejecting('Release'))] } }, { start: rejecting('Acquire') })], { args: ['--max-runs', '1'] });
  const holder = await akis.begin('w', { seat: 'kept' });
  const crowd = [1, 2, 3, 4].map(() => akis.start('slow'));
  await until(() => service.calls.length === 4);
  assert.deepEqual([(await akis.start('w', { seat: 'free' })).status, (await holder.fire('drop')).status], [503, 503]);
  release.open();
  await Promise.all(crowd);
  assert.deepEqual([(await akis.start('w', { seat: 'free' })).status, (await akis.start('w', { seat: 'kept' })).status], [200, 409]);
});

test('of many who ask at once for two locks in either order, each lock goes to one', async (t) => {
  const named = (member) => ({ resourceLock: { action: 'Acquire', onConflict: 'Reject', keyExpression: handler(`return context.instance.data.${member}`) } });
  const akis = await serve(t, workflow('w', { one: { transitions: [auto('more', 'two', 'true', named('b')), manual('idle', 'one')] }, two: {} }, { start: named('a') }));
  const answers = await Promise.all(Array.from({ length: 20 }, (_, i) => akis.start('w', i % 2 ? { a: 'x', b: 'y' } : { a: 'y', b: 'x' })));
  const winners = answers.filter(({ status }) => status !== 409).map(placeOf).join();
  assert(winners === 'two/A' || winners === 'one/A,one/A', winners);
});
