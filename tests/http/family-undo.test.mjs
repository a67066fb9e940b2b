import test from 'node:test';
import { call, code, finish, manual, straight, subflow, workflow } from './definitions.mjs';
import { on, settle, undoable, urls } from './payouts.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const ends = { cancel: { target: 'dropped' }, sharedTransitions: [manual('drop', 'dropped')] };
const rollback = on({ action: 'rollback', transition: 'drop' });
const parent = (key, tasks, child, more, state) =>
  workflow(key, { work: subflow(child, 'done', { onEntries: tasks, ...state }), done: finish, dropped: finish }, { ...ends, ...more });
const waiting = (key, tasks) => workflow(key, { work: { onEntries: tasks, transitions: [manual('end', 'done')] }, done: finish });

test("a cancel waits for a grandchild's compensations, through an update and a crash", async (t) => {
  const held = latch();
  const bank = await mock(t, ({ url }) => (url === '/undo-b' ? held : undefined));
  const server = await serve(t, [parent('top', [undoable('a', bank)], 'middle', { updateData: { target: '$self' } }),
    parent('middle', [], 'leaf'), waiting('leaf', [undoable('b', bank)])]);
  const top = await server.begin('top', {});
  await top.fire('cancel', undefined, { sync: false });
  await until(() => bank.to('/undo-b').length);
  await top.fire('update-parent-data', { note: 1 }, { sync: false });
  await until(async () => (await top.data())?.note);
  await server.crash();
  await until(() => bank.to('/undo-b').length === 2);
  assert.equal(await top.where(), 'work/B');
  held.open();
  await top.reaches('dropped/C');
  assert.deepEqual(urls(bank), ['/a', '/b', '/undo-b', '/undo-b', '/undo-a']);
});

test('a rollback and the timeout undo the subflow first', async (t) => {
  const bank = await mock(t, ({ url }) => (url === '/no' ? { status: 400 } : url === '/undo-b' ? sleep(50) : undefined));
  const a = [undoable('a', bank)], refused = call('no', `${bank.url}/no`, rollback);
  const server = await serve(t, [
    parent('faulted', a, 'broken', rollback), straight('broken', [undoable('b', bank), call('no', `${bank.url}/no`)]),
    parent('open', a, 'leaf', { sharedTransitions: [manual('drop', 'dropped'), manual('try', '$self', { onExecutionTasks: [refused] })] }),
    parent('late', a, 'leaf', { timeout: { key: 'late', target: 'dropped', timer: { duration: 'PT1S' } } }),
    waiting('leaf', [undoable('b', bank)])]);
  for (const flow of ['faulted', 'open', 'late']) {
    bank.calls.length = 0;
    const instance = await server.begin(flow, {});
    if (flow === 'open') await instance.fire('try');
    await instance.reaches('dropped/C');
    assert.deepEqual(urls(bank).filter((url) => url !== '/no'), ['/a', '/b', '/undo-b', '/undo-a'], flow);
  }
});

test("a subflow's compensation that fails faults the root, where it is retried or settled", async (t) => {
  let status;
  const bank = await mock(t, ({ url }) => (url === '/undo-b' ? { status } : undefined));
  const server = await serve(t, [parent('top', [undoable('a', bank)], 'middle'), parent('middle', [], 'leaf'),
    waiting('leaf', [undoable('b', bank, {}, { atMostOnce: true })])]);
  for (const [failure, goOn, sends] of [[400, (top) => top.retry(), 2], [400, (top) => top.fire('cancel'), 2],
    [504, (top) => settle(top, { outcome: 'succeeded' }), 1]]) {
    [status, bank.calls.length] = [failure, 0];
    const top = await server.begin('top', {});
    assert.equal(placeOf(await top.fire('cancel')), 'work/F');
    assert.match((await top.incident()).message, /"middle" cannot be undone.*"leaf" cannot be undone/);
    if (failure === 504) assertProblem(await top.retry(), 409, 'Execution:OutcomeUnknown', /undo-b/);
    else assert.equal((await top.retry()).json.status.code, 'F');
    [status, bank.calls.length] = [200, 0];
    await goOn(top);
    assert.equal(await top.where(), 'dropped/C');
    assert.deepEqual(urls(bank), [...Array(sends - 1).fill('/undo-b'), '/undo-a']);
  }
});

test('cancelled and killed at random, a family undoes all that it did, the subflow first', async (t) => {
  const seen = [];
  const bank = await mock(t, ({ url, text }) => {
    const steps = (seen[JSON.parse(text).n] ??= []);
    if (steps.at(-1) !== url) steps.push(url);
    return sleep(Math.random() * 20);
  });
  const mapping = code('export function inputHandler(task, { instance }) { task.body = instance.data; }');
  const step = (key) => [undoable(key, bank, { mapping }, { mapping })];
  const down = code('export const inputHandler = ({ instance: { data } }) => ({ data });');
  const server = await serve(t, [parent('top', step('a'), 'leaf', {}, { mapping: down }), waiting('leaf', step('b'))]);
  const tops = [];
  for (let round = 0; round < 4; round++) {
    await Promise.all([0, 1, 2, 3, 4, 5, 6, 7].map(async (i) => {
      const n = round * 8 + i;
      tops[n] = await server.begin('top', { n }, { sync: false });
      await sleep(Math.random() * 100);
      assert.equal((await tops[n].fire('cancel', undefined, { sync: false })).status, 202);
    }));
    await sleep(Math.random() * 30);
    await server.crash();
  }
  for (const [n, top] of tops.entries()) {
    await top.reaches('dropped/C');
    assert.match((seen[n] ?? []).join(''), /^(\/a(\/b\/undo-b)?\/undo-a)?$/);
  }
});
