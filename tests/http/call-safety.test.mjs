// Calls between instances: cycles, depth, scarce writers, crashes and stops.
import { test } from 'node:test';
import { act, instancesOf, probe } from './calling.mjs';
import { call, count, finish, gated, manual, set, straight, subflow, workflow } from './definitions.mjs';
import { assert, latch, mock, placeOf, serve, until } from './support.mjs';

// Long enough that a test which waits it out fails.
const timeoutSeconds = 3600;
const trigger = (flow, transitionName, shape, more) => act('trigger', { flow, transitionName, timeoutSeconds, ...more }, shape);
const looping = (key, transitions, more) => workflow(key, {
  wait: { transitions: Object.entries(transitions).map(([name, onExecutionTasks]) => manual(name, '$self', { onExecutionTasks })) },
}, more);

async function assertCycle(instance, names) {
  const { message, statusCode } = await instance.incident();
  assert.deepEqual([message, statusCode], [`the calls form a cycle: ${names}`, 409]);
}

for (const [how, name, sync] of [['waits for', 'note', true], ['would keep retrying', 'touch', false]]) {
  test(`a callee that ${how} its caller fails, and names the cycle`, async (t) => {
    const akis = await serve(t, [
      looping('a', { go: [probe('b', 'start', { flow: 'b', timeoutSeconds }, 'task.body = { a: id };')], touch: [] }, { updateData: { key: 'note' } }),
      straight('b', [trigger('a', name, 'task.instanceId = data.a; task.body = { noted: true };', { sync })]),
    ]);
    const a = await akis.begin('a');
    const { attributes: { b: { data }, noted } } = (await a.fire('go')).json;
    assert.deepEqual([data.status, noted], ['F', undefined]);
    await assertCycle(akis.instance('b', data.id), `b ${data.id} would wait for a ${a.id}, which waits for b ${data.id}`);
  });
}

test('an instance cannot wait for itself, but may leave itself an update', async (t) => {
  const note = (sync) => [trigger('a', 'note', 'task.instanceId = id; task.body = { noted: true };', { sync })];
  const akis = await serve(t, looping('a', { post: note(false), wait: note(true) }, { updateData: { key: 'note' } }));
  const a = await akis.begin('a');
  assert.deepEqual((await a.fire('post')).json.attributes, { noted: true });
  await a.fire('wait');
  await assertCycle(a, `a ${a.id} would wait for a ${a.id}`);
});

test('of chains that begin apart and meet in a ring, one fails', async (t) => {
  const held = latch();
  const service = await mock(t, () => held);
  const next = trigger('a', 'touch', 'task.key = data.next;', { acceptedStatusCodes: ['400'] });
  const akis = await serve(t, looping('a', { go: [call('c', service.url), next], touch: [] }));
  const ring = await Promise.all([0, 1, 2].map((n) => akis.begin('a', { key: `k${n}`, attributes: { next: `k${(n + 1) % 3}` } })));
  const going = Promise.all(ring.map((one) => one.fire('go')));
  await until(() => service.calls.length === 3);
  held.open();
  const places = (await going).map(placeOf);
  assert.deepEqual([...places].sort(), ['wait/A', 'wait/A', 'wait/F']);
  const { message } = await ring[places.indexOf('wait/F')].incident();
  assert(ring.every(({ id }) => message.includes(id)), message);
});

test('a subflow may wait for an update of its parent, but not for the family', async (t) => {
  const toRoot = (name) => trigger('root', name, 'task.key = "k"; task.body = { from: id };');
  const akis = await serve(t, [
    workflow('root', { busy: subflow('middle', 'done'), done: finish }, { updateData: { key: 'note' } }),
    workflow('middle', { busy: subflow('leaf', 'done'), done: finish }),
    looping('leaf', { report: [toRoot('note')], detour: [probe('helper', 'start', { flow: 'helper', timeoutSeconds })], touch: [] }),
    straight('helper', [toRoot('note'), toRoot('touch')]),
  ]);
  const root = await akis.begin('root', { key: 'k' });
  const [, leaf] = await root.children();
  assert.deepEqual((await root.fire('report')).json.attributes, { from: leaf.id });

  const { from } = (await root.fire('detour')).json.attributes;
  await assertCycle(akis.instance('helper', from),
    `helper ${from} would wait for root ${root.id}, which waits for its subflow leaf ${leaf.id}, which waits for helper ${from}`);
});

test('a start that joins its own caller is a cycle, and no refusal', async (t) => {
  const akis = await serve(t, straight('self', [act('start', { flow: 'self', key: 'k' })]));
  const instance = await akis.begin('self', { key: 'k' });
  const { message, statusCode } = await instance.incident();
  assert.deepEqual([message, statusCode], [`the calls form a cycle: self ${instance.id} would wait for self ${instance.id}`, 508]);
});

test('synchronous starts that nest without end stop at the limit, through subflows too', async (t) => {
  const akis = await serve(t, [
    straight('again', [act('start', { flow: 'again' })]),
    workflow('outer', { busy: subflow('inner', 'done'), done: finish }),
    straight('inner', [act('start', { flow: 'outer' })]),
  ], { args: ['--max-depth', '3'] });
  for (const flow of ['again', 'outer']) {
    await akis.start(flow);
    const all = await instancesOf(akis, flow);
    assert.deepEqual(all.map(({ metadata }) => metadata.status.code), ['C', 'C', 'C', 'F']);
    assert.match((await akis.instance(flow, all[3].id).incident()).message, /nest past the limit of 3/);
  }
});

test('callers that hold every writer do not starve their callees', async (t) => {
  const akis = await serve(t, [
    straight('top', [act('start', { flow: 'middle', timeoutSeconds })]),
    straight('middle', [act('start', { flow: 'family', timeoutSeconds })]),
    workflow('family', { busy: subflow('leaf', 'done'), done: finish }),
    straight('leaf', [act('store', { command: 'get', key: 'k' })]),
  ], { args: ['--max-runs', '1'] });
  const tops = await Promise.all([true, true, true, false, false, false].map((sync) => akis.begin('top', {}, { sync })));
  for (const top of tops) await top.reaches('done/C');
  for (const flow of ['middle', 'family'])
    assert.deepEqual((await instancesOf(akis, flow)).map(({ metadata }) => metadata.status.code), Array(6).fill('C'));
});

for (const interruption of ['kill', 'stop']) {
  test(`a ${interruption} while a start, a subprocess and a trigger wait repeats none of them`, async (t) => {
    const held = latch();
    const service = await mock(t, () => held);
    const slow = [count('runs'), call('c', `${service.url}/first`), call('d', `${service.url}/second`)];
    const together = (key, type, config) => probe(key, type, { sync: true, timeoutSeconds, ...config }, '', { order: 1 });
    const akis = await serve(t, [
      straight('caller', [
        together('started', 'start', { flow: 'fresh' }), together('spawned', 'subprocess', { flow: 'fresh' }),
        together('fired', 'trigger', { flow: 'counter', key: 'k', transitionName: 'add' }),
        probe('read', 'data', { flow: 'counter', key: 'k' }),
      ]),
      straight('fresh', slow), looping('counter', { add: slow }),
    ]);
    const counter = await akis.begin('counter', { key: 'k' });
    const caller = await akis.begin('caller', {}, { sync: false });
    await until(() => service.calls.length === 3);
    const ending = akis[interruption]();
    await until(() => !akis.alive || /stopping/.test(akis.log));
    held.open();
    await ending;
    await akis.up();

    await caller.reaches('done/C');
    const { started, spawned, fired, read } = await caller.data();
    assert.deepEqual([started, spawned, fired].map(({ data }) => [data.status, data.attributes.runs]), [['C', 1], ['C', 1], ['A', 1]]);
    assert.deepEqual([(await instancesOf(akis, 'fresh')).length, read.data.data.runs, await counter.hops()], [2, 1, ['start', 'add']]);
  });
}

test('kills at any moment leave each start, trigger and first write done exactly once', async (t) => {
  const akis = await serve(t, [
    straight('caller', [
      act('start', { flow: 'fresh', sync: false }, 'task.body = { by: id };'),
      act('store', { command: 'set', value: 1, concurrency: 'FirstWrite' }, 'task.key = id;'),
      trigger('counter', 'add', 'task.key = "k";'),
      act('list', { flow: 'fresh', pageSize: 1 }),
    ]),
    gated('fresh', []), looping('counter', { add: [set('{ n: (data.n ?? 0) + 1 }')] }),
  ]);
  const counter = await akis.begin('counter', { key: 'k' });
  const callers = [];
  for (let round = 0; round < 4; round++) {
    callers.push(...await Promise.all(Array.from({ length: 8 }, () => akis.begin('caller', {}, { sync: false }))));
    await until(async () => ((await counter.data()).n ?? 0) >= round * 9);
    await akis.crash();
  }
  for (const caller of callers) await caller.reaches('done/C');
  assert.deepEqual((await instancesOf(akis, 'fresh')).map(({ attributes }) => attributes.by).sort(), callers.map(({ id }) => id).sort());
  assert.equal((await counter.data()).n, callers.length);
});
