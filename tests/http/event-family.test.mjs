// Waiting events among subflows and resource locks.
import { test } from 'node:test';
import { after, call, code, finish, handler, manual, subflow, workflow } from './definitions.mjs';
import { fire, insist, listed, on, post, raceThroughKills, tick } from './eventful.mjs';
import { assert, mock, placeOf, serve, sleep, until } from './support.mjs';

const numbered = (n, instanceKey = 'k') => ({ instanceKey, id: `${instanceKey}/${n}`, body: { n } });
const statuses = async (akis, query) => (await listed(akis, query)).map((row) => row.status);
const order = (child, ticking, state) => workflow('order', { inside: subflow(child, 'after', state), after: { transitions: [tick(ticking)] } });
const leaf = (ticking, tasks) => workflow('leaf', {
  draft: { transitions: [manual('send', 'sent', { onExecutionTasks: tasks })] },
  sent: { transitions: [tick(ticking), on('own', 'done'), manual('close', 'done')] },
  done: finish,
});
const middle = workflow('middle', { inside: subflow('leaf', 'done'), done: finish });
const rejecting = (name) => ({ action: 'Acquire', onConflict: 'Reject', keyExpression: handler(`return ${name}`) });
const seenBy = async (instance) => (await instance.data())?.seen ?? [];

test('an event for the root reaches a subflow once that can take it, and else waits for the root', async (t) => {
  const akis = await serve(t, [order('middle'), middle, leaf({ schema: { properties: { n: { not: { const: 3 } } } } })]);
  await fire(akis, 'tick', numbered(1));
  const root = await akis.begin('order', { key: 'k' });
  await fire(akis, 'tick', numbered(2), {}, 'leaf');
  for (const n of [3, 4]) assert((await fire(akis, 'tick', numbered(n))).json.waiting);
  await akis.crash();
  await root.fire('send');
  await fire(akis, 'tick', numbered(5));
  assert.deepEqual(await seenBy(akis.instance('leaf', 'k')), [1, 2, 4, 5]);
  assert.deepEqual(await statuses(akis), ['applied', 'waiting', 'applied', 'applied']);
  assert.deepEqual((await root.fire('close')).json.attributes.seen, [3]);
});

test('an event for a family that has faulted reaches the subflow after a retry', async (t) => {
  const service = await mock(t, () => ({ status: service.calls.length === 1 ? 400 : 200 }));
  const akis = await serve(t, [order('middle'), middle, leaf({}, [call('c', service.url)])]);
  const root = await akis.begin('order', { key: 'k' });
  assert.equal((await root.fire('send')).json.status.code, 'F');
  assert((await fire(akis, 'tick', numbered(1))).json.waiting);
  await root.retry();
  await until(async () => (await statuses(akis))[0] === 'applied');
  await akis.instance('leaf', 'k').reaches('sent/A');
  assert.deepEqual(await seenBy(akis.instance('leaf', 'k')), [1]);
});

test('an event that the root has verified is not let into a subflow', async (t) => {
  const mapping = code('export const verify = () => true; export const handler = ({ eventPayload }) => eventPayload;');
  const akis = await serve(t, [order('leaf', { event: { mapping } }), leaf()]);
  const root = await akis.begin('order', { key: 'k' });
  await fire(akis, 'tick', numbered(1));
  await root.fire('send');
  assert.deepEqual(await seenBy(akis.instance('leaf', 'k')), []);
  assert.deepEqual((await root.fire('close')).json.attributes.seen, [1]);
});

test('an event that only a subflow declares is refused with the route that takes it', async (t) => {
  const akis = await serve(t, [order('middle'), middle, leaf(), workflow('loop', { again: subflow('loop') })]);
  const { json } = await fire(akis, 'own', numbered(1));
  assert.equal(json.status, 'DROP');
  assert.match(json.reason, /send it to \/api\/v1\/test\/workflows\/leaf\/instances\/events/);
  assert.match((await fire(akis, 'own', numbered(1), {}, 'loop')).json.reason, /has no transition "own"/);
});

test('a waiting event that a lock rejects is dropped, changes nothing, and can be sent again', async (t) => {
  const resourceLock = rejecting('context.instance.data.seat');
  const akis = await serve(t, workflow('order', {
    draft: { transitions: [manual('send', 'open'), manual('hold', 'open', { resourceLock })] },
    open: { transitions: [on('book', 'held', { resourceLock }), tick()] },
    held: { transitions: [manual('leave', 'done')] },
    done: finish,
  }));
  const book = (instanceKey) => fire(akis, 'book', { instanceKey, id: instanceKey, body: { seat: '1A' } });
  const [first, second] = [await akis.begin('order', { key: 'a' }), await akis.begin('order', { key: 'k' })];
  await book('a');
  await book('k');
  await fire(akis, 'tick', numbered(1));
  assert.equal(placeOf(await first.fire('hold', { seat: '1A' })), 'held/A');
  assert.equal(placeOf(await second.fire('send')), 'open/A');
  assert.deepEqual(await statuses(akis), ['applied', 'dropped', 'applied']);
  assert.match((await listed(akis, 'status=dropped'))[0].reason, /^Execution:200014: .*lock/);
  assert.deepEqual([await second.data(), await second.hops()], [{ n: 1, seen: [1] }, ['start', 'send', 'tick']]);
  await first.fire('leave');
  await book('k');
  assert.equal(await second.where(), 'held/A');
});

test('events that race with a subflow and with its end are each applied once, through kills', async (t) => {
  const service = await mock(t);
  const akis = await serve(t, [
    order('leaf', {}, { transitions: [after('late', 'after', 'PT0.1S')] }),
    leaf({ resourceLock: rejecting('context.instance.key') }, [call('c', service.url)]),
  ]);
  const ticks = [1, 2, 3, 4, 5, 6];

  const sender = async (key) => {
    for (const n of ticks) await insist(() => post(akis, 'action=transition&transitionKey=tick', numbered(n, key)));
  };
  const client = async (key) => {
    await insist(() => akis.start('order', { key }));
    await sleep(Math.random() * 100);
    await akis.instance('order', key).fire('send').catch(() => {});
  };

  for (const key of await raceThroughKills(akis, 4, [sender, client])) {
    const root = akis.instance('order', key), child = akis.instance('leaf', key);
    await root.reaches('after/A');
    await until(async () => (await child.get()).status === 200 && (await child.where()).endsWith('/C'));
    assert.deepEqual([...await seenBy(child), ...await seenBy(root)].sort(), ticks);
    assert.deepEqual(await statuses(akis, `instance=${key}`), ticks.map(() => 'applied'));
  }
});
