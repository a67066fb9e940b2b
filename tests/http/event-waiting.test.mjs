// Events that come before their instance can take them.
import { test } from 'node:test';
import { call, finish, handler, manual, subflow, workflow } from './definitions.mjs';
import { event, fire, insist, list, listed, on, post, raceThroughKills, tick } from './eventful.mjs';
import { allow } from './roles.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const WAITS = { status: 'SUCCESS', waiting: true };
const order = ({ tasks, ticking, ...more } = {}) => workflow('order', {
  draft: { transitions: [manual('send', 'sent', { onExecutionTasks: tasks }), manual('quit', 'done')] },
  sent: { transitions: [tick(ticking), on('sign', 'signed')] },
  signed: { transitions: [on('pay', 'done')] },
  done: finish,
}, { event, ...more });
const numbered = (n, more) => ({ instanceKey: 'k', body: { n }, ...more });
const outcomes = async (akis, query) => (await listed(akis, query)).map((row) => `${row.transitionKey ?? row.action}/${row.status}`);

test('early events wait through a crash, and are applied in order before anyone sees a rest', async (t) => {
  const akis = await serve(t, order());
  for (const [key, n] of [['pay', 0], ['tick', 1], ['tick', 2]]) assert.deepEqual((await fire(akis, key, numbered(n))).json, WAITS);
  const instance = await akis.begin('order', { key: 'k' });
  for (const [key, n] of [['tick', 3], ['sign', 4], ['tick', 5]]) assert.deepEqual((await fire(akis, key, numbered(n))).json, WAITS);
  await akis.crash();
  assert.equal(placeOf(await instance.fire('send')), 'done/C');
  assert.deepEqual(await instance.hops(), ['start', 'send', 'tick', 'tick', 'tick', 'sign', 'pay']);
  assert.deepEqual((await instance.data()).seen, [1, 2, 3]);
  assert.deepEqual(await outcomes(akis, 'status=waiting'), []);
  const [late] = await listed(akis, `status=dropped&instance=${instance.id}`);
  assert.deepEqual([late.transitionKey, late.instanceKey, late.reason], ['tick', 'k', 'the instance has completed']);
  await until(() => /the event "tick" for k is dropped: the instance has completed/.test(akis.log));
});

test('events wait for an instance that is busy, and for one that has faulted', async (t) => {
  const held = latch();
  const service = await mock(t, async () => service.calls.length === 1 ? held : undefined);
  const akis = await serve(t, order({ tasks: [call('c', service.url)] }));
  const instance = await akis.begin('order', { key: 'k' });
  const sending = instance.fire('send');
  await until(() => service.calls.length);
  assert.deepEqual((await fire(akis, 'tick', numbered(1))).json, WAITS);
  held.open({ status: 400 });
  assert.equal(placeOf(await sending), 'draft/F');
  assert.deepEqual((await fire(akis, 'tick', numbered(2, { instanceKey: instance.id }))).json, WAITS);
  await instance.retry();
  assert.deepEqual((await instance.data()).seen, [1, 2]);
});

test('an event waits for a pause to be acknowledged, and can end a Busy state that declares it', async (t) => {
  const akis = await serve(t, workflow('order', {
    shown: { subType: 'busy', interaction: { longPoll: { terminate: true } }, transitions: [on('sign', 'done')] },
    done: finish,
  }));
  const instance = await akis.begin('order', { key: 'k' });
  assert.deepEqual((await fire(akis, 'sign', numbered(1))).json, WAITS);
  assert.equal(await instance.where(), 'shown/B');
  await instance.get('/longpoll/ack', { method: 'POST' });
  await instance.reaches('done/C');
});

test('an event finds an instance that gets its key later, or that a parent or a task starts', async (t) => {
  const child = workflow('child', { wait: { transitions: [on('wake', 'done')] }, done: finish });
  const spawn = { task: { type: 'subProcess', config: { domain: 'test', flow: 'child', key: 'spawned' } } };
  const akis = await serve(t, [order(), child, workflow('parent', {
    first: subflow('child', 'second', { onEntries: [spawn] }),
    second: { transitions: [on('close', 'done')] },
    done: finish,
  })]);
  await fire(akis, 'sign', numbered(1));
  assert.equal(placeOf(await (await akis.begin('order')).fire('send', { key: 'k' })), 'signed/A');

  await fire(akis, 'wake', { instanceKey: 'spawned' }, {}, 'child');
  await fire(akis, 'wake', { instanceKey: 'early' }, {}, 'child');
  assert.equal(placeOf(await akis.start('parent', { key: 'early' })), 'second/A');
  await akis.instance('child', 'spawned').reaches('done/C');

  const parent = await akis.begin('parent', { key: 'open' });
  assert.deepEqual((await fire(akis, 'close', { instanceKey: 'open' }, {}, 'parent')).json, WAITS);
  await fire(akis, 'wake', { instanceKey: 'open' }, {}, 'child');
  await parent.reaches('done/C');
});

test('an event counts once by its id, while it waits and afterwards', async (t) => {
  const akis = await serve(t, order());
  const cloud = (id, source, data) => ({ specversion: '1.0', id, source, type: 't', data });
  const deliveries = [
    [cloud('1', '/a', numbered(1, { id: 'ignored' }))],
    [cloud('1', '/b', numbered(2, { id: 'ignored' }))],
    [numbered(3), { 'ce-id': '2', 'ce-source': '/a' }],
    [numbered(4, { id: 1 })],
    [numbered(5), { 'idempotency-key': '1' }],
  ];
  const round = async () => {
    const answers = [];
    for (const [body, headers] of deliveries) answers.push((await fire(akis, 'tick', body, headers)).json);
    return answers;
  };
  assert.deepEqual(await round(), deliveries.map(() => WAITS));
  assert.deepEqual(await round(), deliveries.map(() => ({ ...WAITS, duplicate: true })));
  assert((await fire(akis, 'tick', numbered(1), { 'ce-id': '1', 'ce-source': '/a' })).json.duplicate);

  const start = () => post(akis, 'action=start&sync=true', { instanceKey: 'k', id: 's' });
  const starts = await Promise.all([start(), start(), start()]);
  assert.equal(starts.filter(({ json }) => json.duplicate).length, 2);
  const instance = akis.instance('order', starts[0].json.instance.id);
  await instance.fire('send');
  for (const key of ['sign', 'pay']) await fire(akis, key, numbered(0));
  assert((await round()).every((json) => json.duplicate && !json.waiting));
  assert.equal((await start()).json.instance.id, instance.id);
  assert.deepEqual((await instance.data()).seen, [1, 2, 3, 4, 5]);
});

test('what can be checked on arrival is, and the rest when the event is applied', async (t) => {
  const akis = await serve(t, order({
    ticking: { roles: [allow('$InstanceStarter')], schema: { required: ['n'] } },
    schema: { properties: { n: { maximum: 9 } } },
  }));
  assert.equal((await fire(akis, 'tick', { instanceKey: 'k' }, { sub: 'ann' })).json.status, 'DROP');
  for (const [sub, n] of [['bob', 1], ['ann', 10], ['ann', 3]]) assert.deepEqual((await fire(akis, 'tick', numbered(n), { sub })).json, WAITS);
  const instance = await akis.begin('order', { key: 'k' }, { headers: { sub: 'ann' } });
  assert.equal((await fire(akis, 'tick', numbered(4), { sub: 'bob' })).status, 403);
  assert.equal(placeOf(await instance.fire('send')), 'sent/A');
  assert.deepEqual((await instance.data()).seen, [3]);
  assert.deepEqual((await listed(akis, 'status=dropped')).map((row) => row.reason.split(': ')[0]), ['App:900002', 'Authorization:110001', 'App:900002']);
});

test('a waiting event is mapped by the state that takes it, and keeps no credentials', async (t) => {
  const mapping = handler('return { body: { raw: context.rawBody, headers: context.headers } };');
  const akis = await serve(t, workflow('order', {
    draft: { transitions: [manual('send', 'second')] },
    first: { transitions: [on('next', 'done')] },
    second: { transitions: [on('next', 'done', { event: { mapping } })] },
    done: finish,
  }));
  await fire(akis, 'next', '{ "instanceKey": "k" }', { topic: 't', authorization: 'Basic x', cookie: 'c' });
  const { raw, headers } = (await (await akis.begin('order', { key: 'k' })).fire('send')).json.attributes;
  assert.deepEqual([raw, headers.topic, headers.authorization, headers.cookie], ['{ "instanceKey": "k" }', 't', undefined, undefined]);
});

test('an event expires visibly, which makes room and lets it be sent again', async (t) => {
  const akis = await serve(t, order(), { args: ['--max-waiting-events', '2', '--event-ttl', '1h'] });
  await fire(akis, 'tick', numbered(1));
  akis.args[3] = '100ms';
  await akis.crash();
  await fire(akis, 'sign', numbered(2, { id: 'e' }));
  await until(() => /the event "sign" with the id e for k has expired/.test(akis.log));
  akis.args[3] = '1h';
  await akis.crash();
  assert.deepEqual((await fire(akis, 'sign', numbered(2, { id: 'e' }))).json, WAITS);
  assertProblem(await fire(akis, 'pay', numbered(3)), 503, 'Limit:Events', /limit of 2 waiting events/);
  assert.deepEqual(await outcomes(akis), ['tick/waiting', 'sign/expired', 'sign/waiting']);
  assert.equal(placeOf(await (await akis.begin('order', { key: 'k' })).fire('send')), 'signed/A');
  assert.deepEqual((await fire(akis, 'pay', { instanceKey: 'other' })).json, WAITS);
});

test('a full disk refuses a new event, and loses none that waits', async (t) => {
  const held = latch();
  const service = await mock(t, () => held);
  const akis = await serve(t, order({ tasks: [call('c', service.url)] }));
  const instance = await akis.begin('order', { key: 'k' });
  await instance.fire('send', {}, { sync: false });
  await fire(akis, 'tick', numbered(1));
  await until(() => service.calls.length);
  const makeRoom = akis.fillDisk();
  assert.equal((await fire(akis, 'tick', numbered(2, { id: 2 }))).status, 503);
  held.open();
  await sleep(100);
  makeRoom();
  await insist(() => fire(akis, 'tick', numbered(2, { id: 2 })));
  await instance.reaches('sent/A');
  assert.deepEqual((await instance.data()).seen, [1, 2]);
});

test('admins list events in pages, without what they carry', async (t) => {
  const akis = await serve(t, order(), { args: ['--trust-gateway'] });
  const admin = { role: 'akis.admin' };
  for (const instanceKey of ['a', 'b', 'a']) await fire(akis, 'tick', { instanceKey, body: { pin: 'private' } });
  assert.equal((await fire(akis, 'tick', { selector: { key: { eq: 'none' } } })).json.dropped, true);
  const page = async (query) => {
    const { json, text } = await list(akis, query, admin);
    assert.doesNotMatch(text, /private/);
    return [json.items.map((row) => row.instanceKey ?? row.reason), json.hasNext];
  };
  assert.deepEqual(await page('status=waiting&pageSize=2'), [['a', 'b'], true]);
  assert.deepEqual(await page('pageSize=2&page=2'), [['a', 'no unfinished instance matches the selector'], false]);
  assert.deepEqual(await page('instance=a&status=waiting'), [['a', 'a'], false]);
  assertProblem(await list(akis, 'status=late', admin), 400, 'Request:Invalid', /status must be/);
  assert.deepEqual([(await list(akis)).status, (await list(akis, '', admin, 'none')).status], [403, 404]);
});

test('events that race with starts and transitions are each applied once and in order, through kills', async (t) => {
  const service = await mock(t);
  const akis = await serve(t, order({ tasks: [call('c', service.url)], keyReuse: 'never' }));
  const ticks = [1, 2, 3, 4, 5];

  const sender = async (instanceKey) => {
    for (const [key, n] of [['pay', 0], ...ticks.map((n) => ['tick', n]), ['sign', 0]]) {
      await insist(() => post(akis, `action=transition&transitionKey=${key}`, { instanceKey, id: `${instanceKey}/${n}`, body: { n } }));
    }
  };
  const client = async (key) => {
    const options = { sync: Math.random() < 0.5, headers: { 'idempotency-key': key } };
    await sleep(Math.random() * 60);
    await insist(() => akis.start('order', { key }, options));
    await insist(() => akis.instance('order', key).fire('send', undefined, options));
  };

  for (const key of await raceThroughKills(akis, 6, [sender, client])) {
    const instance = akis.instance('order', key);
    await instance.reaches('done/C');
    assert.deepEqual((await instance.data()).seen, ticks);
    assert.deepEqual((await listed(akis, `instance=${key}`)).map((row) => row.status), Array(7).fill('applied'));
  }
});
