import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { after, auto, call, count, finish, gated, manual, straight, workflow } from './definitions.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const isPending = async (promise) => (await Promise.race([promise, sleep(200, 'pending')])) === 'pending';
const looping = workflow('w', { s: { transitions: [manual('again', '$self')] } });

test('an asynchronous start is 202, and the first poll holds until the work rests', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, straight('w', [call('c', service.url)]));
  const { status, text, headers, instance } = await akis.start('w', {}, { sync: false });
  assert.equal(status, 202);
  assert.equal(text, `{"id":"${instance.id}","status":{"code":"InProgress"}}`);
  assert.equal(headers.location, `${instance.path}/functions/state`);

  const held = akis.send(headers.location);
  assert(await isPending(held));
  assert.deepEqual((await instance.poll({ prefer: 'wait=1' })).json.status, { code: 'B', description: 'Busy' });
  release.open();
  const { json } = await held;
  assert.deepEqual([json.state, json.status], ['done', { code: 'C', description: 'Completed' }]);
});

test('a synchronous call that outlasts its wait gets the 202, and the work goes on', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, straight('w', [call('c', service.url)]));
  const answer = await akis.start('w', {}, { headers: { prefer: 'respond-async, wait=1' } });
  assert.deepEqual([answer.status, answer.json.status], [202, { code: 'InProgress' }]);
  release.open();
  await answer.instance.reaches('done/C');
});

test('a conditional poll holds until the answer changes, or gives 304', async (t) => {
  const akis = await serve(t, looping);
  const instance = await akis.begin('w');
  const { etag } = (await instance.poll()).headers;
  for (const tag of [etag, `W/${etag}`, `"other", ${etag}`, etag.slice(1, -1)]) {
    const answer = await instance.poll({ 'If-None-Match': tag, prefer: 'wait=0' });
    assert.deepEqual([answer.status, answer.text, answer.headers.etag], [304, '', etag]);
  }
  assert.equal((await instance.poll({ 'If-None-Match': etag, prefer: 'wait=1' })).status, 304);
  assert.equal((await instance.poll({ 'If-None-Match': '"stale"' })).status, 200);

  const held = instance.poll({ 'If-None-Match': etag });
  assert(await isPending(held));
  await instance.fire('again');
  const woken = await held;
  assert.equal(woken.status, 200);
  assert.notEqual(woken.headers.etag, etag);
  assert.equal(woken.json.eTag, woken.headers.etag);
});

test('no wake-up is lost between the read and the parking', async (t) => {
  const akis = await serve(t, looping);
  const instance = await akis.begin('w');
  for (let round = 0; round < 200; round++) {
    const { etag } = (await instance.poll()).headers;
    const race = [() => instance.poll({ 'If-None-Match': etag, prefer: 'wait=3600' }), () => instance.fire('again')];
    const answers = await Promise.all((round % 2 ? race : race.reverse()).map((begin) => begin()));
    assert.deepEqual(answers.map(({ status }) => status), [200, 200]);
  }
});

test('clients that hang up leave nothing behind', async (t) => {
  const akis = await serve(t, looping);
  const instance = await akis.begin('w');
  const { etag } = (await instance.poll()).headers;
  const descriptors = () => readdirSync(`/proc/${akis.process.pid}/fd`).length;
  const before = descriptors();
  const clients = Array.from({ length: 1000 }, () => new AbortController());
  const polls = clients.map(({ signal }) => instance.poll({ 'If-None-Match': etag, prefer: 'wait=3600' }, { signal }));
  await until(() => descriptors() >= before + 999);
  for (const client of clients) client.abort();
  assert((await Promise.allSettled(polls)).every(({ status }) => status === 'rejected'));
  await until(() => descriptors() < before + 20);
});

test('more polls than are answered in one turn all hear of a commit, and of the stop', async (t) => {
  const akis = await serve(t, looping);
  const instance = await akis.begin('w');
  async function holdMany() {
    const headers = { 'If-None-Match': (await instance.poll()).headers.etag, prefer: 'wait=600' };
    const held = Array.from({ length: 300 }, () => instance.poll(headers));
    await until(() => readdirSync(`/proc/${akis.process.pid}/fd`).length > held.length);
    assert(await isPending(Promise.race(held)));
    return { answers: Promise.all(held) };
  }
  const woken = await holdMany();
  await instance.fire('again');
  const { etag } = (await instance.poll()).headers;
  assert.deepEqual(new Set((await woken.answers).map(({ status, headers }) => `${status} ${headers.etag}`)), new Set([`200 ${etag}`]));
  const left = await holdMany();
  await akis.stop();
  assert.deepEqual(new Set((await left.answers).map(({ status }) => status)), new Set([304]));
});

test('stopping answers the held polls', async (t) => {
  const akis = await serve(t, looping);
  const instance = await akis.begin('w');
  const held = instance.poll({ 'If-None-Match': (await instance.poll()).headers.etag });
  assert(await isPending(held));
  await akis.stop();
  assert.equal((await held).status, 304);
});

test('the state function lists what can be done', async (t) => {
  const labels = [{ label: 'Onayla', language: 'tr' }];
  const akis = await serve(t, workflow('w', {
    review: {
      subType: 'human',
      transitions: [after('late', 'done', 'P1D'), manual('accept', 'done', { labels }), auto('never', 'done', 'false')],
    },
    done: { ...finish, subType: 1 },
  }, {
    sharedTransitions: [manual('note', '$self'), manual('elsewhere', 'done', { availableIn: ['done'] })],
    cancel: { key: 'drop', target: 'done' }, exit: { target: 'done' }, updateData: {},
  }));
  const instance = await akis.begin('w', { key: 'by key' });
  const { json } = await akis.instance('w', 'by key').poll();
  assert.deepEqual([json.state, json.stateType, json.stateSubType], ['review', 'intermediate', 'human']);
  assert.deepEqual(json.transitions.map(({ name, kind }) => `${name} ${kind}`), [
    'accept stateTransition', 'note sharedTransition', 'drop cancel', 'updateData updateData', 'exit exit', 'late scheduled',
  ]);
  const [accept, note] = json.transitions;
  assert.deepEqual([accept.href, accept.labels], [`${instance.path}/transitions/accept`, labels]);
  assert.deepEqual(accept.target, { key: 'done', stateType: 'finish', stateSubType: 'success' });
  assert.equal(note.target.key, 'review');
  assert.equal(json.data.href, `${instance.path}/functions/data`);
});

const screen = (longPoll, more) => ({ interaction: { longPoll }, ...more });

test('terminate pauses the pipeline until it is acknowledged, once', async (t) => {
  const akis = await serve(t, workflow('w', {
    before: { transitions: [auto('show', 'result')] },
    result: screen({ terminate: true }, {
      onEntries: [count('shown')],
      transitions: [auto('again', '$self', 'data.shown < 2'), auto('close', 'done'), manual('skip', 'done')],
    }),
    done: { ...finish, onEntries: [count('closed')] },
  }));
  const instance = await akis.begin('w', {}, { sync: false });
  const paused = (await instance.poll()).json;
  const { ack, ...block } = paused.interaction;
  assert.deepEqual([paused.state, paused.status.code, paused.transitions], ['result', 'B', []]);
  assert.deepEqual(block, { terminateLongPoll: true, fallbackTimeoutSeconds: 60 });
  assertProblem(await instance.fire('skip'), 409, 'Instance:100031', /acknowledgement/);

  await akis.crash();
  const post = (href) => akis.send(href, { method: 'POST' });
  const acks = await Promise.all([1, 2, 3].map(() => post(ack.href)));
  assert.deepEqual(acks.map(({ status, text }) => [status, text]), [[200, ''], [200, ''], [200, '']]);
  assert.deepEqual([await instance.where(), await instance.data()], ['result/B', { shown: 2 }]);
  assert.notEqual((await instance.poll()).json.interaction.ack.href, ack.href);

  await post(`${instance.path}/longpoll/ack`);
  assert.deepEqual([await instance.where(), await instance.data()], ['done/C', { shown: 2, closed: 1 }]);
  assert.equal((await instance.poll()).json.interaction, undefined);
  assert.equal((await post(ack.href)).status, 200);
  assertProblem(await akis.instance('w', 'none').get('/longpoll/ack', { method: 'POST' }), 404, 'Instance:100017', /none/);
});

test('the fallback resumes a pause, after a crash too', async (t) => {
  const akis = await serve(t, workflow('w', { result: screen({ terminate: true, fallbackTimeoutSeconds: 1 }, finish) }));
  const answer = await akis.start('w');
  assert.equal(placeOf(answer), 'result/B');
  await akis.crash();
  await answer.instance.reaches('result/C');
  assert.deepEqual((await answer.instance.poll()).json.interaction, { terminateLongPoll: true, fallbackTimeoutSeconds: 1 });
});

test('an update during a pause is stored, and the rules wait for the acknowledgement', async (t) => {
  const akis = await serve(t, workflow('w', {
    result: screen({ terminate: true }, { transitions: [auto('close', 'done', 'data.seen')] }), done: finish,
  }, { updateData: {} }));
  const instance = await akis.begin('w');
  assert.equal(placeOf(await instance.fire('updateData', { seen: true })), 'result/B');
  await instance.get('/longpoll/ack', { method: 'POST' });
  assert.equal(await instance.where(), 'done/C');
});

test('without terminate nothing pauses; the block sets the window and has a gate', async (t) => {
  const rule = 'context.headers["x-client"] === data.client';
  const akis = await serve(t, workflow('w', { s: screen({ terminate: false, fallbackTimeoutSeconds: 1, rule }) }));
  const instance = await akis.begin('w', { client: 'app' });
  const outside = await instance.poll();
  assert.deepEqual([outside.json.status.code, outside.json.interaction], ['A', undefined]);
  assert.deepEqual((await instance.poll({ 'x-client': 'app' })).json.interaction,
    { terminateLongPoll: false, fallbackTimeoutSeconds: 1 });
  const answer = await instance.poll({ 'If-None-Match': outside.headers.etag }, { signal: AbortSignal.timeout(20_000) });
  assert.equal(answer.status, 304);
});

test('roles decide who is shown the block', async (t) => {
  const roles = [{ role: 'app', grant: 'allow' }, { role: 'blocked', grant: 'deny' }];
  const akis = await serve(t, workflow('w', { s: screen({ terminate: true, roles }) }));
  const instance = await akis.begin('w');
  for (const [role, shown] of [['web, APP', true], ['app,blocked', false], ['web', false], ['', false]]) {
    assert.equal('interaction' in (await instance.poll({ role })).json, shown, role);
  }
});

test('the instance and its data have tags of their own', async (t) => {
  const akis = await serve(t, gated('w', []));
  const instance = await akis.begin('w', { a: 1 });
  const [whole, data] = [await instance.get(), await instance.get('/functions/data')];
  assert.equal(whole.headers['x-entity-etag'], data.json.entityEtag);
  const again = (tail, { headers }) => instance.get(tail, { headers: { 'If-None-Match': headers.etag } });
  assert.equal((await again('', whole)).status, 304);
  await instance.fire('go');
  assert.equal((await again('', whole)).status, 200);
  assert.equal((await again('/functions/data', data)).status, 304);
});
