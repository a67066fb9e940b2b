import test from 'node:test';
import { auto, call, code, finish, manual, output, set, straight, subflow, workflow } from './definitions.mjs';
import { droppable, on, outcomes, quickly, settle, undoable, urls } from './payouts.mjs';
import { assert, latch, mock, placeOf, serve, sleep, tempFolder, until } from './support.mjs';

const rollback = on({ action: 'rollback', transition: 'drop' });
const failing = (more = rollback) => ({ mapping: output('throw new Error("no");'), ...more });
const shown = (service, url) => JSON.parse(service.to(url).at(-1).text);
const waiting = (key, tasks, more) => workflow(key,
  { work: { onEntries: tasks, transitions: [manual('end', 'dropped')] }, dropped: finish },
  { cancel: { target: 'dropped' }, ...more });

test('a rollback undoes the tasks of all earlier transitions, newest first, and then goes on', async (t) => {
  const bank = await mock(t, ({ url }) => ({ status: url === '/d' ? 400 : 200, body: { id: url } }));
  const mapping = output('return { data: { paid: context.response.data.id } };');
  const server = await serve(t, workflow('loan', {
    held: { onEntries: [undoable('a', bank)], transitions: [
      manual('pay', 'paid', { onExecutionTasks: [undoable('b', bank, { mapping })] })] },
    paid: { onEntries: [undoable('c', bank), undoable('d', bank, rollback)], transitions: [
      manual('drop', 'dropped', { onExecutionTasks: [call('tell', `${bank.url}/tell`)] })] },
    dropped: { transitions: [] }, gone: finish }, { cancel: { target: 'gone' } }));
  const instance = await server.begin('loan', {});
  await server.crash();
  assert.equal(placeOf(await instance.fire('pay')), 'dropped/A');
  await instance.fire('cancel');
  assert.deepEqual(urls(bank), ['/a', '/b', '/c', '/d', '/undo-c', '/undo-b', '/undo-a', '/tell']);
  const { key, outcome, response, output: merged } = shown(bank, '/undo-b');
  assert.deepEqual([key, outcome, response.data, merged], ['b', 'succeeded', { id: '/b' }, { paid: '/b' }]);
  assert.equal(new Set(bank.calls.map((made) => made.key)).size, 8);
  assert.equal((await instance.tasks()).filter((task) => task.hook === 'compensate').length, 3);
});

test('notify and exit undo nothing, and the timeout does', async (t) => {
  const bank = await mock(t);
  const server = await serve(t, [
    droppable('told', [undoable('a', bank), failing(on({ action: 'notify', transition: 'drop' }))]),
    waiting('left', [undoable('b', bank)], { exit: { target: 'dropped' } }),
    waiting('late', [undoable('c', bank)], { timeout: { key: 'late', target: 'dropped', timer: { duration: 'PT0.3S' } } })]);
  await server.begin('told', {});
  await (await server.begin('left', {})).fire('exit');
  await (await server.begin('late', {})).reaches('dropped/C');
  assert.deepEqual(urls(bank), ['/a', '/b', '/c', '/undo-c']);
});

test('a cancel waits for a call in flight, through a crash too, and undoes it', async (t) => {
  const held = latch();
  const bank = await mock(t, ({ url }) => (url === '/a' ? held.then(() => ({ body: { id: 1 } })) : undefined));
  const server = await serve(t, droppable('loan', [undoable('a', bank), undoable('b', bank)]));
  const instance = await server.begin('loan', {}, { sync: false });
  await until(() => bank.calls.length);
  await instance.fire('cancel', undefined, { sync: false });
  assert.equal(await instance.where(), 'work/B');
  await server.crash();
  held.open();
  await instance.reaches('dropped/C');
  assert.deepEqual(urls(bank), ['/a', '/a', '/undo-a']);
  assert.deepEqual(shown(bank, '/undo-a').response.data, { id: 1 });
});

test('a compensation that fails faults, and a retry, a cancel or an operator goes on from it', async (t) => {
  let status;
  const bank = await mock(t, ({ url }) => (url === '/undo-b' ? { status } : undefined));
  const b = undoable('b', bank, {}, on({ action: 'retry', retryPolicy: { ...quickly, maxRetries: 1 } }));
  const server = await serve(t, droppable('loan', [undoable('a', bank), b, undoable('c', bank), failing({})], rollback));
  for (const [goOn, sends] of [[(instance) => instance.retry(), 3], [(instance) => instance.fire('cancel'), 3],
    [(instance) => settle(instance, { outcome: 'succeeded' }), 2]]) {
    [status, bank.calls.length] = [500, 0];
    const instance = await server.begin('loan', {});
    assert.equal((await instance.incident()).errorCode, 'Task:Http:undo-b:500');
    status = 200;
    await goOn(instance);
    assert.equal(await instance.where(), 'dropped/C');
    assert.deepEqual(urls(bank).slice(3), ['/undo-c', ...Array(sends).fill('/undo-b'), '/undo-a']);
    assert.equal(new Set(bank.to('/undo-b').map((made) => made.key)).size, 1);
  }
});

test('a compensation whose handler always fails can be settled past', async (t) => {
  const bank = await mock(t);
  const server = await serve(t, droppable('loan', [undoable('a', bank), undoable('b', bank, {}, failing({})), failing()]));
  const instance = await server.begin('loan', {});
  assert.equal((await settle(instance, { outcome: 'succeeded' })).json.status.code, 'F');
  assert.equal((await settle(instance, { outcome: 'succeeded' })).json.status.code, 'C');
  assert.deepEqual(urls(bank), ['/a', '/b', '/undo-b', '/undo-a']);
});

test('what overtakes a rollback finishes it, and repeats none of it', async (t) => {
  const held = latch();
  const bank = await mock(t, ({ url }) => (url === '/undo-b' ? held : undefined));
  const server = await serve(t, droppable('loan',
    [undoable('a', bank), undoable('b', bank, {}, { atMostOnce: true }), failing()], { exit: { target: 'done' } }));
  const instance = await server.begin('loan', {}, { sync: false });
  await until(() => bank.to('/undo-b').length);
  await instance.fire('exit', undefined, { sync: false });
  held.open();
  await instance.reaches('done/C');
  assert.deepEqual(urls(bank), ['/a', '/b', '/undo-b', '/undo-a']);
});

test('a task in doubt is never skipped', async (t) => {
  const bank = await mock(t, ({ url }) => (url === '/pay' || url === '/undo-once' ? { status: 504 } : undefined));
  const mapping = output('return { data: { paid: context.response.data.id } };');
  const server = await serve(t, [
    droppable('repeatable', [undoable('pay', bank, rollback)]),
    droppable('once', [undoable('a', bank), undoable('pay', bank, { atMostOnce: true, mapping, ...rollback })]),
    droppable('undo', [undoable('once', bank, {}, { atMostOnce: true }), failing()])]);
  assert.equal(await (await server.begin('repeatable', {})).where(), 'dropped/C');
  assert.equal(shown(bank, '/undo-pay').outcome, 'unknown');

  for (const [outcome, undone] of [['failed', ['/undo-a']], ['succeeded', ['/undo-pay', '/undo-a']]]) {
    bank.calls.length = 0;
    const instance = await server.begin('once', {});
    assert.equal((await instance.incident()).errorCode, 'Task:Http:pay:OutcomeUnknown');
    assert.equal((await instance.retry()).status, 409);
    assert.equal(placeOf(await instance.fire('cancel')), 'work/F');
    await settle(instance, { outcome, data: { id: 9 } });
    assert.equal(await instance.where(), 'dropped/C');
    assert.deepEqual(urls(bank), ['/a', '/pay', ...undone]);
  }
  assert.deepEqual(shown(bank, '/undo-pay').output, { paid: 9 });

  const instance = await server.begin('undo', {});
  assert.equal(placeOf(await instance.fire('cancel')), 'work/F');
  await settle(instance, { outcome: 'succeeded' });
  assert.equal(await instance.where(), 'dropped/C');
  assert.equal(bank.to('/undo-once').length, 1);
});

test('a call whose handler failed is undone, with no secret kept for it', async (t) => {
  const bank = await mock(t, ({ headers }) => ({ headers: { 'Set-Cookie': 'sid=1' }, body: { echo: headers.authorization } }));
  const config = { headers: { authorization: 'Bearer ${secrets.token}' } };
  const server = await serve(t, droppable('loan', [undoable('a', bank, { config, ...failing({}) })]),
    { args: ['--secrets', tempFolder(t, { token: 'hunter2-hunter2' })] });
  const instance = await server.begin('loan', {});
  assert.equal(placeOf(await instance.fire('cancel')), 'dropped/C');
  assert.deepEqual(shown(bank, '/undo-a').response.data, { echo: 'Bearer ***' });
  assert.doesNotMatch(bank.to('/undo-a')[0].text, /hunter2|sid=1/);
});

test("a parent's cancel or rollback reaches a subflow that is open or faulted, but not one that has completed", async (t) => {
  const bank = await mock(t);
  const parent = (key, child) => workflow(key, { first: subflow('whole', 'second'), second: subflow(child, 'dropped'), dropped: finish },
    { cancel: { target: 'dropped' }, sharedTransitions: [manual('drop', 'dropped')], ...rollback });
  const server = await serve(t, [parent('cancels', 'open'), parent('rolls', 'broken'), straight('whole', [undoable('a', bank)]),
    waiting('open', [undoable('b', bank)], { cancel: undefined }), straight('broken', [undoable('c', bank), failing({})])]);
  await (await server.begin('cancels', {})).fire('cancel');
  await until(() => bank.to('/undo-b').length);
  await server.begin('rolls', {});
  await until(() => bank.to('/undo-c').length);
  assert.deepEqual(urls(bank), ['/a', '/b', '/undo-b', '/a', '/c', '/undo-c']);
});

test('a fan-out that is cut short is undone as a whole, with a row for each item', async (t) => {
  let held = latch();
  const bank = await mock(t, ({ text }) => (text === '{"id":"b"}' ? held : text === '{"id":"c"}' ? { status: 504 } : undefined));
  const fanOut = (url, more) => ({ type: 'fanOut', config: { task: call('one', bank.url + url).task, ...more } });
  const server = await serve(t, droppable('run', [{
    task: fanOut('/pay', { itemsPath: '$.loans', execution: { maxDegreeOfParallelism: 1 } }),
    atMostOnce: true,
    compensate: { task: fanOut('/refund'), mapping: code(`export const itemSelector = ({ compensated }) =>
      compensated.response.data.items.filter((row) => row.outcome === 'succeeded').map((row) => ({ of: row.itemKey }));`) },
  }]));
  const instance = await server.begin('run', { loans: [...'acbd'].map((id) => ({ id })) }, { sync: false });
  await until(() => bank.calls.length === 3);
  await instance.fire('cancel', undefined, { sync: false });
  held.open();
  await instance.reaches('work/F');
  await settle(instance, { outcome: 'succeeded', item: 'c' });
  assert.equal(await instance.where(), 'dropped/C');
  assert.equal(bank.to('/pay').length, 3);
  assert.deepEqual(bank.to('/refund').map((made) => JSON.parse(made.text).of).sort(), [...'abc']);

  // The cancel is there before the fan-out resumes, and its items are known all the same.
  [held, bank.calls.length] = [latch(), 0];
  const crashed = await server.begin('run', { loans: [...'abd'].map((id) => ({ id })) }, { sync: false });
  await until(() => bank.calls.length === 2);
  await crashed.fire('cancel', undefined, { sync: false });
  await server.crash();
  await crashed.reaches('work/F');
  await settle(crashed, { outcome: 'failed', item: 'b' });
  assert.deepEqual(bank.calls.slice(2).map((made) => made.text), ['{"of":"a"}']);
});

test('a thousand tasks may wait to be undone, and the next is refused', async (t) => {
  const step = { mapping: output('return { data: { n: (context.instance.data.n ?? 0) + 1 } };'),
    compensate: set('{ n: data.n === context.compensated.output.n ? data.n - 1 : -1 }') };
  const server = await serve(t, workflow('many', {
    work: { onEntries: Array(40).fill(step), transitions: [auto('again', 'work')] }, dropped: finish }, { cancel: { target: 'dropped' } }));
  const instance = await server.begin('many', {});
  assert.equal((await instance.incident()).errorCode, 'Limit:Compensations');
  assert.equal((await instance.data()).n, 1000);
  assert.deepEqual((await instance.fire('cancel')).json.attributes, { n: 0 });
});

test('a compensation that nests or takes a transition is refused', async (t) => {
  const server = await serve(t, straight('any', [set('{}')]));
  const answer = await server.publish(droppable('bad', [set('{}', { compensate: set('{}', { compensate: set('{}'), ...rollback }) })]));
  assert.match(answer.text, /compensate\.compensate.*one of its own/);
  assert.match(answer.text, /a compensation cannot take a transition/);
});

test('killed at random, with a bank that ignores Idempotency-Key, no loan is paid twice or left paid', async (t) => {
  const done = { '/pay': [], '/book': [], '/undo-pay': [] };
  const bank = await mock(t, async ({ url, text }) => {
    const { loan } = JSON.parse(text);
    done[url].push(loan);
    await sleep(Math.random() * 40);
    return { status: url === '/book' && loan % 2 ? 409 : 200, body: { loan } };
  });
  const mapping = code('export function inputHandler(task, { instance }) { task.body = { loan: instance.data.loan }; }');
  const undo = { atMostOnce: true, mapping: code('export function inputHandler(task, c) { task.body = c.compensated.response.data; }') };
  const server = await serve(t, droppable('loan', [
    undoable('pay', bank, { atMostOnce: true, mapping }, undo), call('book', `${bank.url}/book`, { mapping, ...rollback })]));
  const loans = [];
  for (let round = 0; round < 8; round++) {
    const numbers = [0, 1, 2, 3, 4, 5].map((i) => loans.length + i);
    loans.push(...await Promise.all(numbers.map((loan) => server.begin('loan', { loan }, { sync: false }))));
    if (round % 2) await loans.at(-2).fire('cancel', undefined, { sync: false });
    await sleep(Math.random() * 90);
    await server.crash();
  }
  const times = (url, loan) => done[url].filter((one) => one === loan).length;
  await Promise.all(loans.map(async (instance, loan) => {
    while ((await instance.poll()).json.status.code !== 'C') {
      const { task, errorCode } = await instance.incident();
      assert.match(errorCode, /OutcomeUnknown/);
      await settle(instance, times(`/${task}`, loan) ? { outcome: 'succeeded', data: { loan } } : { outcome: 'notSent' });
    }
    const kept = (await instance.where()) === 'done/C', story = `loan ${loan}: ${await outcomes(instance)}`;
    assert(times('/pay', loan) <= 1 && !(kept && loan % 2), story);
    assert.equal(times('/pay', loan) - times('/undo-pay', loan), Number(kept), story);
  }));
});
