import { once } from 'node:events';
import net from 'node:net';
import test from 'node:test';
import { call, code, component, finish, output, set, straight, subflow, workflow } from './definitions.mjs';
import { droppable, never, on, outcomes, quickly, settle, urls } from './payouts.mjs';
import { assert, assertProblem, latch, mock, serve, until } from './support.mjs';

const pay = (bank, more) => call('pay', `${bank.url}/pay`, { atMostOnce: true, ...more });
const retryAll = { action: 'retry', retryPolicy: quickly };
const UNKNOWN = 'Task:Http:pay:OutcomeUnknown';

test('no clear answer is an unknown outcome, which no catch-all retries or ignores', async (t) => {
  const answers = {
    timeout: never,
    broken: ({ socket }) => void socket.destroy(),
    gateway: () => ({ status: 502 }),
    late: () => ({ status: 504 }),
    deep: () => ({ body: '['.repeat(300) + ']'.repeat(300) }),
  };
  const bank = await mock(t, (made) => answers[made.url.slice(1)](made));
  const server = await serve(t, Object.keys(answers).map((name) => straight(name,
    [pay(bank, { config: { url: `${bank.url}/${name}`, timeoutSeconds: 1 }, ...on(retryAll) })],
    on({ action: 'ignore' }, { action: 'ignore', errorCodes: ['5xx'] }))));
  await Promise.all(Object.keys(answers).map(async (name) => {
    const instance = await server.begin(name, {});
    assert.equal((await instance.incident()).errorCode, UNKNOWN, name);
    assertProblem(await instance.retry(), 409, 'Execution:OutcomeUnknown', /"pay".*settle/);
    assert.deepEqual(await outcomes(instance), ['pay:unknown']);
    assert.equal(bank.to(`/${name}`).length, 1);
  }));
});

test('a refusal, and a connection that was never made, are ordinary failures', async (t) => {
  const closed = net.createServer();
  await once(closed.listen(0, '127.0.0.1'), 'listening');
  const nowhere = { url: `http://127.0.0.1:${closed.address().port}` };
  const bank = await mock(t, () => ({ status: bank.calls.length < 2 ? 503 : 200 }));
  const server = await serve(t, [straight('refused', [pay(bank, on(retryAll))]), straight('down', [pay(nowhere)])]);
  await once(closed.close(), 'close');
  assert.equal((await (await server.begin('down', {})).incident()).errorCode, 'Task:Http:pay:Network');
  assert.deepEqual(await outcomes(await server.begin('refused', {})), ['pay:failed', 'pay:success']);
});

test("a refusal after a redirect is not the call's, whose outcome is unknown", async (t) => {
  const bank = await mock(t, ({ url }) => (url === '/pay' ? { status: 303, headers: { location: '/receipt' } } : { status: 404 }));
  const mapping = code(`export async function outputHandler() {
    if (!(await fetch('${bank.url}/pay', { method: 'POST' })).ok) throw new Error('refused'); }`);
  const server = await serve(t, [straight('script', [{ mapping, atMostOnce: true }], on(retryAll)), straight('task', [pay(bank)], on(retryAll))]);
  const paysOnce = (flow) => async () => {
    bank.calls.length = 0;
    assert.match((await (await server.begin(flow, {})).incident()).errorCode, /OutcomeUnknown$/);
    assert.deepEqual(urls(bank), ['/pay', '/receipt']);
  };
  await t.test('for a script', paysOnce('script'));
  await t.test('for a task', paysOnce('task'));
});

test('a redirect that leads nowhere does not make a call unsent', async (t) => {
  const closed = await mock(t);
  const bank = await mock(t, () => ({ status: 303, headers: { location: closed.url } }));
  const server = await serve(t, straight('w', [pay(bank)], on(retryAll)));
  await closed.close();
  assert.match((await (await server.begin('w', {})).incident()).errorCode, /OutcomeUnknown$/);
  assert.deepEqual(urls(bank), ['/pay']);
});

test('a 500 is retried only by a rule that names it', async (t) => {
  const bank = await mock(t, () => ({ status: 500 }));
  const server = await serve(t, [straight('any', [pay(bank)], on(retryAll)),
    straight('named', [pay(bank)], on({ ...retryAll, errorCodes: ['500'] }))]);
  assert.equal((await (await server.begin('any', {})).incident()).errorCode, 'Task:Http:pay:500');
  assert.equal(bank.calls.length, 1);
  assert.equal((await (await server.begin('named', {})).incident()).retryCount, 2);
});

test('a catch-all does not send the items of a fan-out again', async (t) => {
  const bank = await mock(t, () => ({ status: 500 }));
  const task = { type: 'fanOut', config: { itemsPath: '$.loans', task: pay(bank).task, join: { policy: 'all' } } };
  const server = await serve(t, straight('run', [{ task, atMostOnce: true }], on(retryAll)));
  assert.equal(await (await server.begin('run', { loans: [1] })).where(), 'work/F');
  assert.equal(bank.calls.length, 1);
});

test('a success whose data its handler cannot use can be corrected, but not denied', async (t) => {
  const bank = await mock(t, () => ({ status: 504 }));
  const mapping = output('return { data: { paid: context.response.data.id } };');
  const server = await serve(t, straight('loan', [pay(bank, { mapping })]));
  const instance = await server.begin('loan', {});
  assert.equal((await settle(instance, { outcome: 'succeeded' })).json.status.code, 'F');
  for (const outcome of ['notSent', 'failed', 'succeeded'])
    assertProblem(await settle(instance, { outcome }), 409, 'Execution:NothingToSettle', /has not faulted on/);
  await settle(instance, { outcome: 'succeeded', data: { id: 7 } });
  assert.deepEqual([await instance.where(), await instance.data(), bank.calls.length], ['done/C', { paid: 7 }, 1]);
});

test('a cancel and the timeout leave the incident of an unknown outcome open', async (t) => {
  const bank = await mock(t, never);
  const tasks = [pay(bank, { config: { timeoutSeconds: 1 } })];
  const server = await serve(t, [droppable('cancelled', tasks),
    droppable('late', tasks, { timeout: { key: 'late', target: 'dropped', timer: { duration: 'PT0.9S' } } })]);
  const [cancelled, late] = await Promise.all([server.begin('cancelled', {}), server.begin('late', {})]);
  await cancelled.fire('cancel');
  for (const instance of [cancelled, late])
    assert.deepEqual([await instance.where(), (await instance.incident()).errorCode], ['dropped/C', UNKNOWN]);
});

test('after a crash an operator settles it in one of three ways', async (t) => {
  const bank = await mock(t, () => (bank.calls.length <= 3 ? never() : { body: { id: 'second' } }));
  const mapping = output('return { data: { paid: context.response.data.id } };');
  const server = await serve(t, droppable('loan', [pay(bank, { mapping, ...on(
    { action: 'notify', errorCodes: ['Task:Http:pay'], transition: 'drop' }) })]));
  const [a, b, c] = await Promise.all([1, 2, 3].map(() => server.begin('loan', {}, { sync: false })));
  await until(() => bank.calls.length === 3);
  await server.crash();
  for (const instance of [a, b, c]) await instance.reaches('work/F');

  assertProblem(await settle(a, { outcome: 'paid' }), 400, 'Request:Invalid', /succeeded, failed or notSent/);
  assertProblem(await settle(a, { outcome: 'failed', date: 1 }), 400, 'Request:Invalid', /"date"/);
  assertProblem(await settle(a, { outcome: 'failed', task: 'x' }), 409, 'Execution:NothingToSettle', /that key/);
  const answer = await settle(a, { outcome: 'succeeded', data: { id: 'first' } }, { headers: { act_sub: 'ayse' } });
  assert.equal(answer.json.status.code, 'C');
  assert.deepEqual(await a.data(), { paid: 'first' });
  assert.deepEqual(await outcomes(a), ['pay:unknown', 'pay:succeeded', 'pay:success']);
  assert.equal((await a.tasks())[1].settledBy, 'ayse');
  assertProblem(await settle(a, { outcome: 'failed' }), 409, 'Execution:NothingToSettle', /unknown/);

  await settle(b, { outcome: 'failed' });
  assert.equal(await b.where(), 'dropped/C');
  assert.equal(bank.calls.length, 3);
  await settle(c, { outcome: 'notSent' });
  assert.deepEqual(await c.data(), { paid: 'second' });
});

test('only an operator may settle', async (t) => {
  const bank = await mock(t, () => ({ status: 504 }));
  const server = await serve(t, straight('loan', [pay(bank)]), { args: ['--trust-gateway'] });
  const instance = await server.begin('loan', {});
  assert.equal((await settle(instance, { outcome: 'succeeded' })).status, 403);
  await settle(instance, { outcome: 'succeeded' }, { headers: { role: 'akis.admin' } });
  assert.equal(await instance.where(), 'done/C');
});

test('when the handler or the merge fails, only the handler runs again', async (t) => {
  const bank = await mock(t, () => ({ body: { id: 7 } }));
  const mapping = output(`const { mode } = context.instance.data;
    if (mode === 'throw') throw new Error('no');
    return { data: { paid: mode === 'text' ? 'seven' : context.response.data.id } };`);
  const schema = { type: 'object', properties: { paid: { type: 'integer' } } };
  const server = await serve(t, straight('loan', [pay(bank, { mapping, ...on(retryAll) })], { schema }));
  const instance = await server.begin('loan', { mode: 'throw' });
  await server.crash();
  assert.equal((await instance.retry({ mode: 'text' })).json.status.code, 'F');
  await instance.retry({ mode: 'fine' });
  assert.equal((await instance.data()).paid, 7);
  assert.equal(bank.calls.length, 1);
});

test('a rule that names it routes or ignores it, and an incident is left', async (t) => {
  const bank = await mock(t, () => ({ status: 504 }));
  const errorTypes = ['OutcomeUnknown'];
  const server = await serve(t, [
    droppable('routed', [pay(bank, on({ action: 'notify', errorTypes, transition: 'drop' }))]),
    droppable('ignored', [pay(bank, on({ action: 'ignore', errorTypes }))])]);
  for (const [flow, place] of [['routed', 'dropped/C'], ['ignored', 'done/C']]) {
    const instance = await server.begin(flow, {});
    assert.equal(await instance.where(), place);
    assert.deepEqual((await instance.incidents()).map((one) => one.errorCode), [UNKNOWN]);
  }
});

test("a sibling's failure and a cancel wait for the call, and never hide its outcome", async (t) => {
  let held, status;
  const bank = await mock(t, async ({ url }) => {
    if (url === '/pay') return held.then(() => ({ status, body: { paid: true } }));
    await until(() => bank.to('/pay').length === bank.to('/check').length || bank.to('/check').length > 2);
    setTimeout(held.open, 30);
    return { status: bank.to('/check').length > 2 ? 200 : 400 };
  });
  const check = (more) => call('check', `${bank.url}/check`, { order: 1, ...more });
  const server = await serve(t, [
    droppable('routed', [check(on({ action: 'notify', transition: 'drop' })), pay(bank, { order: 1 })]),
    droppable('both', [check(), pay(bank, { order: 1 })]), droppable('alone', [pay(bank)])]);

  [held, status] = [latch(), 504];
  const routed = await server.begin('routed', {});
  assert.equal((await routed.incident()).errorCode, UNKNOWN);

  [held, status] = [latch(), 200];
  const both = await server.begin('both', {});
  await both.retry();
  assert.deepEqual(await outcomes(both), ['check:failed', 'pay:success', 'check:success']);

  [held, status] = [latch(), 504];
  const alone = await server.begin('alone', {}, { sync: false });
  await until(() => bank.to('/pay').length === 3);
  await alone.fire('cancel', undefined, { sync: false });
  assert.equal(await alone.where(), 'work/B');
  held.open();
  await alone.reaches('dropped/C');
  assert.deepEqual(await outcomes(alone), ['pay:unknown']);
  assert.equal((await alone.incidents())[0].errorCode, UNKNOWN);
});

test('a graceful stop leaves a call that it kept back free to be sent', async (t) => {
  const held = latch();
  const bank = await mock(t, ({ url }) => (url === '/check' ? held : undefined));
  const server = await serve(t, straight('loan', [call('check', `${bank.url}/check`), pay(bank)]));
  const instance = await server.begin('loan', {}, { sync: false });
  await until(() => bank.calls.length);
  const stopped = server.stop();
  await until(() => server.send('/ready').then(({ status }) => status !== 200, () => true));
  held.open();
  await stopped;
  assert.deepEqual(urls(bank), ['/check']);
  await server.up();
  await instance.reaches('done/C');
  assert.deepEqual(urls(bank), ['/check', '/pay']);
});

test('a call that was still waiting for its turn at a crash is sent', async (t) => {
  const bank = await mock(t, () => (bank.calls.length === 1 ? never() : undefined));
  const server = await serve(t, straight('loan', [pay(bank, { config: { connection: 'bank', url: '/pay' } })]),
    { files: { 'connections.json': { bank: { baseUrl: bank.url, maxConcurrency: 1 } } } });
  const first = await server.begin('loan', {}, { sync: false });
  await until(() => bank.calls.length);
  const second = await server.begin('loan', {}, { sync: false });
  await server.crash();
  await first.reaches('work/F');
  await second.reaches('done/C');
  assert.equal(bank.calls.length, 2);
});

test("a script's fetches go at most once, whatever it does about their failure", async (t) => {
  const bank = await mock(t, ({ url }) => (url === '/crash' ? never() : { status: Number(url.slice(1)) }));
  const mapping = code(`export async function outputHandler({ instance: { data } }) {
    const send = () => fetch('${bank.url}/' + data.to, { method: 'POST' }).then((r) => r.ok, () => false);
    const ok = await send() || await send();
    if (data.throws) throw new Error('late');
    return { data: { ok } }; }`);
  const server = await serve(t, straight('loan', [{ task: { key: 'pay', type: 'script' }, mapping, atMostOnce: true }]));
  const codeOf = async (body) => (await (await server.begin('loan', body)).incident()).errorCode;
  assert.equal(await codeOf({ to: 504 }), 'Task:Script:pay:OutcomeUnknown');
  assert.equal(await codeOf({ to: 200, throws: true }), 'Task:Script:pay:OutcomeUnknown');
  assert.equal(await codeOf({ to: 400, throws: true }), 'Task:Script:pay:500');
  const instance = await server.begin('loan', { to: 'crash' }, { sync: false });
  await until(() => bank.to('/crash').length);
  await server.crash();
  await instance.reaches('work/F');
  await settle(instance, { outcome: 'succeeded', data: { ok: 'by hand' } });
  assert.equal((await instance.data()).ok, 'by hand');
  assert.deepEqual(urls(bank), ['/504', '/200', '/400', '/400', '/crash']);
});

test('the items of a fan-out are settled one by one', async (t) => {
  const bank = await mock(t, ({ text }) => {
    const { id } = JSON.parse(text), first = bank.calls.filter((made) => made.text === text).length === 1;
    return id === 'a' || !first ? { body: { paid: id } } : id === 'b' ? { status: 504 } : never();
  });
  const config = { itemsPath: '$.loans', task: pay(bank).task, ...on(retryAll), join: { resultKey: 'rows' } };
  const server = await serve(t, straight('run', [{ task: { key: 'all', type: 'fanOut', config }, atMostOnce: true }]));
  const instance = await server.begin('run', { loans: [...'abcd'].map((id) => ({ id })) }, { sync: false });
  await until(() => bank.calls.length === 4);
  await server.crash();
  await instance.reaches('work/F');
  const { errorCode, message } = await instance.incident();
  assert.equal(errorCode, 'Task:FanOut:all:OutcomeUnknown');
  assert.equal((await instance.retry()).status, 409);
  assertProblem(await settle(instance, { outcome: 'failed' }), 400, 'Request:Invalid', /"item"/);
  // The kill may have come before the first answer was on disk.
  if (/a, b/.test(message)) await settle(instance, { item: 'a', outcome: 'succeeded', data: { paid: 'a' } });
  await settle(instance, { item: 'b', outcome: 'succeeded', data: { paid: 'by hand' } });
  assert.equal((await settle(instance, { item: 'c', outcome: 'notSent' })).json.status.code, 'F');
  assert.equal((await settle(instance, { item: 'd', outcome: 'succeeded', data: { paid: 'd' } })).json.status.code, 'C');
  const { rows } = await instance.data();
  assert.deepEqual(rows.map((row) => row.data.paid), ['a', 'by hand', 'c', 'd']);
  assert.deepEqual(bank.calls.map((made) => JSON.parse(made.text).id).sort(), [...'abccd']);
});

test('a SOAP call and a start of another instance can be unknown too', async (t) => {
  const bank = await mock(t, ({ url }) => (url === '/soap' ? { status: 504 } : never()));
  const single = (type, config) => straight(type, [{ task: { key: 'pay', type, config }, atMostOnce: true }]);
  const server = await serve(t, [single('soap', { url: `${bank.url}/soap`, body: '<Pay/>' }),
    single('start', { flow: 'slow' }), straight('slow', [call('wait', bank.url)])]);
  assert.match((await (await server.begin('soap', {})).incident()).errorCode, /Soap:pay:OutcomeUnknown/);
  const starter = await server.begin('start', {}, { sync: false });
  await until(() => bank.to('/').length);
  await server.crash();
  await starter.reaches('work/F');
  assert.equal((await starter.incident()).errorCode, 'Task:StartTrigger:pay:OutcomeUnknown');
  await server.kill();
});

test("a family is settled through its root, and a parent's catch-all does not ignore it", async (t) => {
  const bank = await mock(t, () => ({ status: 502 }));
  const above = (key, child) => workflow(key, { sub: subflow(child, 'done'), done: finish }, on({ action: 'ignore' }));
  const server = await serve(t, [above('root', 'middle'), above('middle', 'leaf'), straight('leaf', [pay(bank)])]);
  const instance = await server.begin('root', {});
  await until(async () => (await instance.own()) === 'sub/F');
  assertProblem(await instance.retry(), 409, 'Execution:OutcomeUnknown', /"pay"/);
  await settle(instance, { outcome: 'succeeded' });
  await instance.reaches('done/C');
  assert.equal(bank.calls.length, 1);
});

test('it is refused where it can mean nothing', async (t) => {
  const server = await serve(t, straight('any', [set('{}')]));
  const bank = { url: server.url };
  const read = { task: { type: 'getInstanceData', config: { flow: 'any', key: 'k' } }, atMostOnce: true };
  for (const [definition, cause] of [
    [straight('a', [set('{}', { atMostOnce: true })]), /atMostOnce.*does not fetch/],
    [straight('b', [read]), /atMostOnce.*only reads/],
    [straight('c', [pay(bank)], { history: 'none' }), /atMostOnce.*history/],
    [straight('d', [pay(bank, on({ ...retryAll, errorTypes: ['OutcomeUnknown'] }))]), /never retried/],
    [straight('f', [{ task: { ...pay(bank).task, atMostOnce: true } }]), /task\.atMostOnce.*belongs/],
    [component('sys-functions', 'e', { scope: 'D', task: pay(bank) }), /atMostOnce.*only for workflows/],
  ]) {
    const answer = await server.publish(definition);
    assert.equal(answer.status, 400);
    assert.match(answer.text, cause);
  }
});
