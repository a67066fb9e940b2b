// Events that start instances and fire their transitions.
import fs from 'node:fs';
import { test } from 'node:test';
import { instancesOf } from './calling.mjs';
import { call, count, finish, handler, manual, subflow, workflow } from './definitions.mjs';
import { event, fire, on, post } from './eventful.mjs';
import { allow, onlyFor } from './roles.mjs';
import { assert, assertProblem, latch, mock, serve, until } from './support.mjs';

const order = (more, tasks = []) => workflow('order', {
  wait: { transitions: [on('paid', 'done'), on('tick', '$self', { onExecutionTasks: [count('ticks'), ...tasks], ...more }), manual('go', 'done')] },
  done: finish,
}, { event });

test('events start and move an instance, bare or in a CloudEvent', async (t) => {
  const akis = await serve(t, order());
  const cloud = { specversion: '1.0', id: '1', source: '/shop', type: 'x' };
  const started = await post(akis, 'action=START&sync=true', { ...cloud, data: { instanceKey: 'k', body: { n: 1 } } });
  const instance = akis.instance('order', 'k');
  const { id } = (await instance.get()).json;
  assert.deepEqual(started.json, { status: 'SUCCESS', instance: { id, key: 'k', status: { code: 'A', description: 'Active' } } });

  await fire(akis, 'tick', { ...cloud, data_base64: btoa('{"instanceKey":"k"}') });
  const paid = await post(akis, 'action=transition&transitionKey=paid', { instanceKey: 'k', body: { paid: true } }, { 'content-type': 'text/plain' });
  assert.deepEqual([paid.status, paid.json], [200, { status: 'SUCCESS' }]);
  await instance.reaches('done/C');
  assert.deepEqual(await instance.data(), { n: 1, ticks: 1, paid: true });

  assert.deepEqual((await fire(akis, 'paid', { instanceKey: 'k' })).json, { status: 'SUCCESS', dropped: true, reason: 'the instance has completed' });
  assert.equal((await (await akis.begin('order')).fire('paid')).status, 403);
});

test('the mapping sees the event, its exact text and its headers, but no instance', async (t) => {
  const mapping = handler(`const { eventPayload, rawBody, instance, headers, workflow } = context;
    return { instanceKey: 'k', body: { eventPayload, rawBody, instance, topic: headers.topic, flow: workflow.key } };`);
  const akis = await serve(t, workflow('order', { done: finish }, { event: { mapping } }));
  for (const [rawBody, eventPayload] of [['[ 1.50 ]', [1.5]], ['', null]]) {
    await post(akis, 'action=start&sync=true', rawBody, { topic: 't' });
    assert.deepEqual(await akis.instance('order', 'k').data(), { eventPayload, rawBody, instance: null, topic: 't', flow: 'order' });
  }
});

test('a selector picks the oldest unfinished match, or the newest', async (t) => {
  const akis = await serve(t, order());
  const ids = [];
  for (const city of ['Izmir', 'Izmir', 'Izmir', 'Van']) ids.push((await akis.begin('order', { city })).id);
  const selector = { attributes: { city: { eq: 'Izmir' } } };
  const picked = [];
  for (const last of [true, false, false, false]) picked.push((await fire(akis, 'paid', { selector, last })).json.instance?.id);
  assert.deepEqual(picked, [ids[2], ids[0], ids[1], undefined]);
});

test('an event that can never succeed is dropped with its reason', async (t) => {
  const akis = await serve(t, [order(), workflow('plain', { done: finish })]);
  const key = 'action=transition&transitionKey=';
  for (const [query, body, reason, flow] of [
    ['action=stop', {}, /^InvalidEventAction: /],
    ['action=transition', {}, /^InvalidEventAction: .*transitionKey/],
    ['action=start', '{"a":', /^InvalidEventPayload: /],
    ['action=start', { specversion: '1.0', data_base64: '!' }, /^InvalidEventPayload: .*Base64/],
    ['action=start', { instanceKey: 'k'.repeat(101) }, /^InvalidEventPayload: .*100 characters/],
    [`${key}paid`, {}, /^InvalidEventPayload: .*neither/],
    [`${key}paid`, { selector: { key: { is: 'k' } } }, /^Validation:900011: /],
    [`${key}go`, {}, /^NotAnEventTransition: /],
    [`${key}none`, {}, /^Transition:100020: /],
    ['action=start', {}, /^EventDefinitionMissing: /, 'plain'],
    ['action=start', {}, /^Instance:100015: /, 'none'],
  ]) {
    const { status, json } = await post(akis, query, body, {}, flow);
    assert.deepEqual([status, json.status], [200, 'DROP'], query);
    assert.match(json.reason, reason);
  }
  assert.deepEqual(await instancesOf(akis, 'order'), []);
});

test('a failing mapping and a missing role are errors, so the event comes again', async (t) => {
  const held = latch();
  const service = await mock(t, () => held);
  const akis = await serve(t, order({ roles: [{ role: 'broker', grant: 'allow' }] }, [call('c', service.url)]));
  const instance = await akis.begin('order', { key: 'k' });
  assertProblem(await fire(akis, 'paid', { boom: true }), 500, 'Unexpected', /mapping failed.*boom/);
  assertProblem(await fire(akis, 'paid', { key: 'k' }), 500, 'Unexpected', /must return \{ instanceKey/);
  assert.equal((await fire(akis, 'tick', { instanceKey: 'k' })).status, 403);

  const ticking = fire(akis, 'tick', { instanceKey: 'k' }, { role: 'broker' });
  await until(() => service.calls.length);
  for (const instanceKey of ['k', 'unborn']) assert.equal((await fire(akis, 'tick', { instanceKey })).status, 403);
  held.open();
  await ticking;
  assert.deepEqual(await instance.hops(), ['start', 'tick']);
});

test('an event that comes again under its Idempotency-Key counts once', async (t) => {
  const akis = await serve(t, order());
  const headers = { 'idempotency-key': 'm1' };
  const start = async () => (await post(akis, 'action=start&sync=true', { body: { n: 1 } }, headers)).json.instance.id;
  const id = await start();
  await fire(akis, 'tick', { instanceKey: id }, headers);
  await akis.crash();
  assert.equal(await start(), id);
  assert.equal((await fire(akis, 'tick', { instanceKey: id }, headers)).json.instance.id, id);
  assert.match((await fire(akis, 'tick', { instanceKey: id, body: {} }, headers)).json.reason, /IdempotencyKeyReused/);
  assert.deepEqual(await akis.instance('order', id).data(), { n: 1, ticks: 1 });
});

// An event whose body tells which script made it.
const signed = (key, target, by) =>
  on(key, target, { event: { mapping: handler(`return { ...context.eventPayload, body: { ${by}: true } };`) } });

test('each state maps an event with its own script', async (t) => {
  const akis = await serve(t, workflow('order', {
    asked: { transitions: [manual('next', 'first')] },
    first: { transitions: [signed('next', 'second', 'first')] },
    second: { transitions: [signed('next', 'third', 'second')] },
    third: subflow('child', 'done'),
    done: finish,
  }), { files: { 'child.json': workflow('child', { wait: { transitions: [signed('next', '$self', 'child')] } }) } });
  const instance = await akis.begin('order', { key: 'k' });
  await instance.fire('next');
  for (let i = 0; i < 3; i++) assert.equal((await fire(akis, 'next', { instanceKey: 'k' })).json.status, 'SUCCESS');
  const [child] = await instance.children();
  assert.deepEqual([await instance.data(), await child.data()], [{ first: true, second: true }, { child: true }]);
});

test('an instance keeps its events and their scripts when a newer version is published', async (t) => {
  const akis = await serve(t, []);
  const publish = (version, transitions) => akis.publish(workflow('order', { wait: { transitions } }, { version }));
  await publish('1.0.0', [signed('kept', '$self', 'oldKept'), signed('dropped', '$self', 'oldDropped')]);
  const old = await akis.begin('order');
  await publish('2.0.0', [signed('kept', '$self', 'newKept')]);
  const fresh = await akis.begin('order');
  await akis.crash();
  const statuses = [];
  for (const { id } of [old, fresh]) {
    for (const key of ['kept', 'dropped']) statuses.push((await fire(akis, key, { instanceKey: id })).json.status);
  }
  assert.deepEqual(statuses, ['SUCCESS', 'SUCCESS', 'SUCCESS', 'DROP']);
  assert.deepEqual([await old.data(), await fresh.data()], [{ oldKept: true, oldDropped: true }, { newKept: true }]);
});

test('an event that the latest version lacks goes to the newest that has it, be it an earlier package', async (t) => {
  const akis = await serve(t, []);
  const publish = (version, transitions) => akis.publish(workflow('order', { wait: { transitions } }, { version }));
  await publish('1.0.0', [signed('dropped', '$self', 'heard')]);
  const old = await akis.begin('order');
  await publish('1.0.0-pkg.1.0.0+test', []);
  await publish('2.0.0', []);
  assert.equal((await fire(akis, 'dropped', { instanceKey: old.id })).json.status, 'SUCCESS');
  assert.deepEqual(await old.data(), { heard: true });
  assert.match((await fire(akis, 'never', { instanceKey: old.id })).json.reason, /has no transition "never"/);
});

test('a sender without the role cannot tell whether a selector matches', async (t) => {
  const akis = await serve(t, workflow('order', {
    wait: { transitions: [on('guarded', '$self', { roles: [allow('broker')] }), on('open', '$self')] },
  }, { queryRoles: [allow('clerk')], schema: { properties: { pin: onlyFor('nobody') } } }));
  await akis.begin('order', { pin: 7 });
  const guess = (key, role) => Promise.all([7, 8].map(async (pin) => {
    const { status, json } = await fire(akis, key, { selector: { 'attributes.pin': { eq: pin } } }, { role });
    return json.detail ?? status;
  }));
  const refused = ['the caller may not do this', 'the caller may not do this'];
  assert.deepEqual([await guess('guarded', 'clerk'), await guess('guarded', 'broker')], [refused, [200, 200]]);
  assert.deepEqual([await guess('open', 'broker'), await guess('open', 'clerk')], [refused, [200, 200]]);
});

test('an event is not lost while the file of a workflow with instances is missing', async (t) => {
  const akis = await serve(t, order());
  await akis.begin('order', { key: 'k' });
  fs.rmSync(`${akis.folder}/order.json`);
  await akis.crash();
  assertProblem(await fire(akis, 'paid', { instanceKey: 'k' }), 500, 'Unexpected', /has instances, but no definition/);
  await akis.publish(order());
  assert.equal((await fire(akis, 'paid', { instanceKey: 'k' })).json.instance.status.code, 'C');
});
