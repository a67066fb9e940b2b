// Instances that find no room at a partner wait in its line, on disk.
import test from 'node:test';
import { call, code, count, straight } from './definitions.mjs';
import { distinctKeys } from './failing.mjs';
import { assert, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const named = code('export function inputHandler(task, { instance }) { task.url += instance.key; }');

// Three of its four runs may be at one partner. `answer` is that of the slow one.
async function withSlowPartner(t, answer, more) {
  const [slow, quick] = [await mock(t, answer), await mock(t)];
  const akis = await serve(t, [
    straight('slow', [count('before'), call('c', `${slow.url}/`, { mapping: named })], more),
    straight('quick', [call('c', quick.url)]),
  ], { args: ['--max-runs', '4'] });
  async function queue(keys) {
    const instances = [];
    for (const key of keys) instances.push(await akis.begin('slow', { key }, { sync: false }));
    return instances;
  }
  const runQuick = async () => (await akis.begin('quick', {}, { sync: false })).reaches('done/C');
  return { akis, slow, queue, runQuick };
}

const keys = (length) => Array.from({ length }, (_, i) => `k${i}`);

const untilInLine = (akis, length) => until(() => Number(akis.sql('SELECT count(*) FROM outbox')) === length);

test('a slow partner leaves room for others, and its line survives a crash', async (t) => {
  const held = latch();
  const { akis, slow, queue, runQuick } = await withSlowPartner(t, () => held);
  const waiting = await queue(keys(40));
  await runQuick();
  assert.equal(slow.calls.length, 3);
  await akis.crash();
  await runQuick();
  held.open();
  for (const instance of waiting) {
    await instance.reaches('done/C');
    assert.equal((await instance.data()).before, 1);
  }
  assert.equal(distinctKeys(slow.calls), 40);
  assert(slow.calls.length <= 43, 'only those that were under way are sent again');
});

test('a line is served from its head, as calls end', async (t) => {
  const [held, first] = [latch(), latch()];
  const { slow, queue, runQuick } = await withSlowPartner(t, ({ url }) => (url === '/a' ? first : url.length === 2 && held));
  await queue(['a', 'b', 'c']);
  for (const key of keys(5)) {
    await queue([key]);
    await (key === 'k0' ? sleep(400) : runQuick());
  }
  first.open();
  await until(() => slow.calls.length === 8);
  assert.deepEqual(slow.calls.slice(3).map(({ url }) => url.slice(1)), keys(5));
  held.open();
});

test('a cancel and an update reach an instance in a line, and a stop does not wait for it', async (t) => {
  const held = latch();
  const { akis, slow, queue, runQuick } = await withSlowPartner(t, () => held, { cancel: { key: 'cancel', target: 'done' }, updateData: { key: 'update' } });
  const [canceled, updated] = (await queue(keys(12))).slice(8);
  await runQuick();
  assert.equal(placeOf(await canceled.fire('cancel')), 'done/C');
  await updated.fire('update', { note: 1 }, { sync: false });
  await until(async () => (await updated.data()).note === 1);
  assert.equal(await updated.where(), 'work/B');
  const stopped = akis.stop();
  held.open();
  await stopped;
  await akis.up();
  await updated.reaches('done/C');
  await until(() => distinctKeys(slow.calls) === 11);
  assert.deepEqual([slow.to('/k8').length, slow.to('/k9').length], [0, 1]);
});

test('callers who wait for a slow partner are not refused, and leave room for other callers', async (t) => {
  const held = latch();
  const { akis, slow } = await withSlowPartner(t, () => held);
  const answers = [];
  for (const key of keys(14)) {
    answers.push(akis.start('slow', { key }));
    await until(async () => (await akis.instance('slow', key).get()).status === 200);
  }
  await until(() => slow.calls.length === 12);
  assert.equal(placeOf(await akis.start('quick')), 'done/C');
  held.open();
  for (const answer of answers) assert.equal(placeOf(await answer), 'done/C');
});

test('one in a line whose record cannot be read faults when its turn comes', async (t) => {
  const held = latch();
  const { akis, queue } = await withSlowPartner(t, () => held);
  const [damaged, behind] = (await queue(keys(10))).slice(8);
  await untilInLine(akis, 7);
  await akis.kill();
  akis.sql("UPDATE instances SET work = '[]' WHERE key = 'k8'");
  held.open();
  await akis.up();
  await behind.reaches('done/C');
  await damaged.reaches('work/F');
});

test('a script whose fetch a crash has cut short goes on ahead of the line', async (t) => {
  const held = latch();
  const slow = await mock(t, () => held);
  const mapping = code(`export async function outputHandler({ instance }) { await fetch('${slow.url}/' + instance.key); }`);
  const akis = await serve(t, straight('w', [{ mapping }]), { args: ['--max-runs', '4'] });
  for (const key of keys(8)) await akis.begin('w', { key }, { sync: false });
  await untilInLine(akis, 5);
  await akis.crash();
  await until(() => slow.calls.length >= 6);
  held.open();
  assert.equal(distinctKeys(slow.calls.slice(0, 6)), 3);
});
