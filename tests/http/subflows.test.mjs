// Families: starting a subflow, forwarding, polling through the parent, and how children end.
import { test } from 'node:test';
import {
  after, auto, call, code, component, count, finish, gated, manual, output, passing, straight, subflow, workflow,
} from './definitions.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, until } from './support.mjs';

const ends = { done: finish, cancelled: finish };
const cancel = { key: 'cancel', target: 'cancelled' };
const level = (key, child, more, state) =>
  workflow(key, { [`in-${child}`]: subflow(child, 'done', { mapping: passing('data', 'body'), ...state }), ...ends }, { cancel, ...more });
const leaf = (tasks, more) => workflow('leaf', {
  wait: { transitions: [manual('go', 'done', { onExecutionTasks: tasks }), manual('touch', '$self'), auto('never', 'done', 'false')] },
  ...ends,
}, { cancel, ...more });
const chain = (tasks, rootMore) => [level('root', 'middle', rootMore), level('middle', 'leaf'), leaf(tasks)];
const names = (answer) => answer.json.transitions.map(({ name }) => name);

test('scenario 8: a chain of three is driven through its root', async (t) => {
  const held = latch();
  const service = await mock(t, () => held);
  const akis = await serve(t, chain([call('c', service.url)], {
    updateData: { key: 'note', onExecutionTasks: [count('updates')] },
    sharedTransitions: [manual('ping', '$self', { onExecutionTasks: [count('pings')] }), manual('leave', 'done')],
  }));
  const started = await akis.start('root', { key: 'k', attributes: { n: 1 } });
  const root = started.instance;
  assert.deepEqual([started.json.currentState, started.json.effectiveState, started.json.effectiveStatus.code], ['in-middle', 'wait', 'A']);
  assert.deepEqual([placeOf(started), placeOf(await root.fire('touch'))], ['in-middle/B', 'in-middle/A']);
  const [middle, bottom] = await root.children();
  assert.deepEqual([await root.own(), await middle.own(), await bottom.own()], ['in-middle/B', 'in-leaf/B', 'wait/A']);
  const { key, tags, attributes, metadata } = (await bottom.get()).json;
  assert.deepEqual([key, attributes, metadata.type, metadata.parentId], ['k', { n: 1 }, 'S', middle.id]);
  assert.deepEqual(tags, ['parent.key:k', 'parent.domain:test', 'parent.flow:middle', `root.instance:${root.id}`]);

  const view = await root.poll();
  assert.deepEqual([view.json.state, view.json.status.code, names(view)], ['wait', 'A', ['go', 'touch', 'ping', 'cancel', 'note']]);
  assert(view.json.transitions.every(({ href }) => href.startsWith(root.path)));
  assert.deepEqual(view.json.activeCorrelations.map((link) => [link.parentState, link.subFlowType, link.isCompleted]),
    [['in-middle', 'S', false], ['in-leaf', 'S', false]]);

  assert.equal((await root.fire('note', { noted: true })).status, 200);
  assert.equal((await root.fire('ping')).status, 200);
  assert.deepEqual(await root.data(), { n: 1, noted: true, pings: 1 });
  assert.deepEqual((await root.children()).map(({ id }) => id), [middle.id, bottom.id]);
  assertProblem(await root.fire('leave'), 400, 'Transition:100023', /subflow/);
  assertProblem(await root.fire('never', {}, { sync: false }), 403, 'Transition:100010', /engine/);
  assertProblem(await root.fire('nothing'), 400, 'Transition:100020', /"wait"/);

  const accepted = await root.fire('go', { answer: 42 }, { sync: false });
  assert.deepEqual([accepted.status, accepted.json.id, await root.where()], [202, root.id, 'wait/B']);
  assertProblem(await root.fire('go'), 409, 'Instance:100031', /busy/);
  const poll = root.poll();
  held.open();
  const end = (await poll).json;
  assert.deepEqual([end.state, end.status.code, end.activeCorrelations], ['done', 'C', []]);
  assert.deepEqual(end.correlations.map((link) => [link.terminalOutcome, link.currentState]), [['completed', 'done']]);
  assert.deepEqual(await root.data(), { n: 1, noted: true, pings: 1, answer: 42 });
  assert.equal((await root.get('/functions/data?version=1.2')).json.data.answer, 42);
});

test('a synchronous call waits for the whole family, and a repeat does nothing more', async (t) => {
  const akis = await serve(t, [...chain([count('goes')]), level('quick', 'plain'), straight('plain', [count('n')], { output: output('throw 1') })]);
  assert.equal(placeOf(await akis.start('quick')), 'done/C');
  const root = await akis.begin('root');
  for (let i = 0; i < 2; i++) {
    const answer = await root.fire('go', {}, { headers: { 'Idempotency-Key': 'once' } });
    assert.deepEqual([answer.json.id, placeOf(answer), answer.json.attributes], [root.id, 'done/C', { goes: 1 }]);
  }
});

test('scenario 9: a cancel goes down, and never up', async (t) => {
  const akis = await serve(t, chain([]));
  let root = await akis.begin('root');
  let [middle, bottom] = await root.children();
  await bottom.fire('cancel', { unseen: true });
  await root.reaches('done/C');
  assert.deepEqual([await middle.where(), await bottom.where(), await root.data()], ['done/C', 'cancelled/C', {}]);
  assert.equal((await middle.poll()).json.correlations[0].terminalOutcome, 'canceled');

  root = await akis.begin('root');
  [middle, bottom] = await root.children();
  assert.equal(placeOf(await root.fire('cancel')), 'cancelled/C');
  for (const member of [middle, bottom]) await member.reaches('cancelled/C');
  assert.deepEqual(await root.hops(), ['start', 'cancel']);
});

test('exit, the timeout and a timer end the child, even one that has no cancel', async (t) => {
  const child = workflow('child', { wait: { onEntries: [count('entries')], onExits: [count('exits')] } });
  const akis = await serve(t, [
    child,
    level('leaves', 'child', { exit: { target: 'done' } }),
    level('expires', 'child', { timeout: { target: 'done', timer: 'PT0.3S' } }),
    level('timed', 'child', {}, { transitions: [after('late', 'done', 'PT0.3S')] }),
  ]);
  for (const flow of ['leaves', 'expires', 'timed']) {
    const parent = await akis.begin(flow);
    if (flow === 'leaves') await parent.fire('exit');
    await parent.reaches('done/C');
    const [ended] = await until(async () => (await parent.children()).length && parent.children());
    await ended.reaches('wait/C');
    assert.deepEqual([await ended.data(), await ended.hops()], [{ entries: 1, exits: 1 }, ['start', '$abandon']], flow);
  }
});

test('a timer of the subflow state outlives the child, and with no rule true the parent is Active', async (t) => {
  const akis = await serve(t, [gated('child', []), workflow('parent', {
    sub: subflow('child', null, { transitions: [auto('no', 'done', 'false'), after('late', 'done', 'PT1H'), manual('on', 'done')] }),
    done: finish,
  })]);
  const parent = await akis.begin('parent');
  const timer = async () => (await parent.poll()).json.transitions.at(-1).executeAtUtc;
  const armed = await timer();
  assertProblem(await parent.fire('on'), 400, 'Transition:100020', /"wait"/);
  assert.equal(placeOf(await parent.fire('go')), 'sub/A');
  assert.equal(await timer(), armed);
  assert.equal(placeOf(await parent.fire('on')), 'done/C');
});

test('any change in the leaf moves the tag of the root and wakes its pollers', async (t) => {
  const akis = await serve(t, chain([]));
  const root = await akis.begin('root');
  const [, bottom] = await root.children();
  const tags = new Set();
  for (let i = 0; i < 20; i++) {
    const { etag } = (await root.poll()).headers;
    const whole = (await root.get()).headers.etag;
    tags.add(etag);
    const polls = [1, 2].map(() => root.poll({ 'if-none-match': etag }));
    await bottom.fire('touch');
    for (const poll of polls) assert.equal((await poll).status, 200);
    assert.notEqual((await root.get()).headers.etag, whole);
  }
  assert.equal(tags.size, 20);
});

test('a pause in the leaf is shown and acknowledged through the root', async (t) => {
  const screen = { interaction: { longPoll: { terminate: true } } };
  const akis = await serve(t, [level('root', 'middle', {}, screen), level('middle', 'leaf'),
    workflow('leaf', { shown: { ...screen, transitions: [auto('on', 'done')] }, done: finish })]);
  const root = await akis.begin('root');
  const post = (href) => akis.send(href, { method: 'POST' });
  const first = (await root.poll()).json.interaction.ack.href;
  assert.deepEqual(await root.children(), []);
  await post(first);
  const paused = (await root.poll()).json;
  assert.deepEqual([paused.state, paused.status.code], ['shown', 'B']);
  assert(paused.interaction.ack.href.startsWith(root.path));
  assert.equal((await post(first)).status, 200);
  assert.equal(await root.where(), 'shown/B');
  await post(paused.interaction.ack.href);
  await root.reaches('done/C');
});

test('the mapping gives the child its key, tags and headers', async (t) => {
  const mapping = code(`export const inputHandler = ({ body }) =>
    ({ key: body.childKey, tags: ['extra'], headers: { 'X-Lane': 'fast' } })`);
  const akis = await serve(t, [level('parent', 'child', {}, { mapping }),
    workflow('child', { wait: { onEntries: [{ mapping: output('return { data: { lane: context.headers["x-lane"] } }') }] } })]);
  const [child] = await (await akis.begin('parent', { childKey: 'c-1', secret: 1 })).children();
  const { key, tags, attributes } = (await child.get()).json;
  assert.deepEqual([key, tags.at(-1), attributes], ['c-1', 'extra', { lane: 'fast' }]);

  const rival = await akis.begin('parent', { childKey: 'c-1' });
  const { errorCode, errorLayer } = await rival.incident();
  assert.deepEqual([await rival.where(), errorCode, errorLayer], ['in-child/F', 'Instance:100025', 'SubFlow']);
  await child.server.instance('parent', (await child.get()).json.metadata.parentId).fire('cancel');
  await child.reaches('wait/C');
  assert.equal((await rival.retry()).json.status.code, 'A');
  assert.equal(await rival.where(), 'wait/A');

  const odd = await akis.begin('parent', { childKey: 7 });
  assert.match((await odd.incident()).message, /"key" must be one line of text/);
});

test('the parent goes on with the headers that ended the child, but for credentials', async (t) => {
  const mapping = output('return { data: { seen: Object.keys(context.headers), by: context.caller.id } }');
  const akis = await serve(t, [level('parent', 'child', {}, { mapping }), gated('child', [])]);
  const headers = { act_sub: 'ada', 'X-Lane': 'fast', Authorization: 'Basic x', 'X-Api-Token': 'y' };
  const { seen, by } = (await (await akis.begin('parent')).fire('go', {}, { headers })).json.attributes;
  assert.deepEqual([by, seen.filter((name) => /^(x-|auth)/.test(name))], ['ada', ['x-lane']]);
});

test('scenario 5: an override gives the child a timeout', async (t) => {
  const timeout = { key: 'overdue', target: 'cancelled', timer: { duration: 'PT1H' } };
  const akis = await serve(t, [], { files: {
    'flows/deep/leaf.json': leaf([]),
    'parents/slow.json': level('slow', 'leaf', {}, { overrides: { timeout } }),
    'parents/soon.json': level('soon', 'leaf', {}, { overrides: { timeout: { ...timeout, mapping: './when.js' } } }),
    'parents/when.js': 'import { delay } from "../delay.js"; export const handler = () => delay;',
    'delay.js': 'export const delay = 400;',
    'wrong.json': level('wrong', 'leaf', {}, { overrides: { timeout: { ...timeout, target: 'nowhere' } } }),
  } });
  const slow = await akis.begin('slow');
  const [child] = await slow.children();
  const soon = await akis.begin('soon');
  await akis.crash();
  const shown = (await child.poll()).json.timeout;
  assert.deepEqual([shown.key, shown.target.key, new Date(shown.executeAtUtc) > new Date()], ['overdue', 'cancelled', true]);
  assert.equal((await slow.poll()).json.timeout, undefined);
  assert.equal((await (await akis.begin('leaf')).poll()).json.timeout, undefined);
  await soon.reaches('done/C');
  assert.equal(await (await soon.children())[0].where(), 'cancelled/C');
  assert.match((await (await akis.begin('wrong')).incident()).message, /overrides.*there is no state "nowhere"/);
});

test('overrides replace roles, views and the long poll, one level down', async (t) => {
  const only = (role) => [{ role, grant: 'allow' }];
  const view = (key) => component('sys-views', key, { type: 1, content: { key } });
  const overrides = {
    transitions: { go: { roles: only('boss') } },
    states: { wait: { queryRoles: [...only('boss'), ...only('clerk')], views: { plain: { key: 'fancy' } }, interaction: { longPoll: { fallbackTimeoutSeconds: 7 } } }, absent: {} },
  };
  const akis = await serve(t, [view('plain'), view('fancy'), level('parent', 'child', {}, { overrides }), workflow('child', {
    wait: { view: { view: { key: 'plain' } }, interaction: { longPoll: { terminate: false } }, transitions: [manual('go', 'done', { roles: only('clerk') })] },
    done: finish,
  })]);
  const as = (role) => ({ headers: { role } });
  const parent = await akis.begin('parent');
  assert.equal((await parent.poll()).status, 403);
  assert.equal((await parent.poll({ role: 'clerk' })).json.interaction.fallbackTimeoutSeconds, 7);
  assert.equal((await parent.get('/functions/view', as('clerk'))).json.key, 'fancy');
  assert.equal((await parent.fire('go', {}, as('clerk'))).status, 403);
  assert.equal(placeOf(await parent.fire('go', {}, as('boss'))), 'done/C');
});

test('scenario 17: a family finishes on the versions that it started with', async (t) => {
  const akis = await serve(t, []);
  const parent = (version, state) => workflow('parent', { [state]: subflow('child', 'done', { version: '1.0' }), done: finish }, { version });
  for (const one of [parent('1.0.0', 'old'), gated('child', []), gated('child', [], { version: '1.0.3' })]) await akis.publish(one);
  const old = await akis.begin('parent');
  assert.equal((await old.poll()).json.correlations[0].subFlowVersion, '1.0.3');
  for (const one of [parent('1.1.0', 'new'), workflow('child', { other: {} }, { version: '1.0.4' })]) await akis.publish(one);
  await akis.crash();
  assert.equal(placeOf(await old.fire('go')), 'done/C');
  const fresh = (await akis.start('parent')).json;
  assert.deepEqual([fresh.flowVersion, fresh.currentState, fresh.effectiveState], ['1.1.0', 'new', 'other']);
});

test('a child may live in another domain, and may be published after its parent', async (t) => {
  const parent = level('parent', 'child');
  parent.attributes.states[0].subFlow.process.domain = 'other';
  const akis = await serve(t, parent);
  const instance = await akis.begin('parent');
  assert.match((await instance.incident()).message, /the subflow "child" cannot start: .*no domain "other"/);
  await akis.publish({ ...straight('child', [count('n')]), domain: 'other' });
  assert.equal((await instance.retry()).json.status.code, 'C');
  assert.deepEqual(await instance.data(), { n: 1 });
});

test('subflows that nest without end stop at the limit', async (t) => {
  const akis = await serve(t, level('again', 'again'), { args: ['--max-depth', '5'] });
  const instance = await akis.begin('again', { key: 'same' });
  const { errorCode, message } = await instance.incident();
  assert.deepEqual([await instance.where(), errorCode], ['in-again/F', 'Limit:Depth']);
  assert.match(message, /limit of 5/);
});

test('more letters than there are couriers all arrive', async (t) => {
  const akis = await serve(t, [level('parent', 'child', { timeout: { target: 'cancelled', timer: 'PT1H', mapping: code('export const handler = ({ body }) => new Date(body.at)') } }), leaf([], {}), gated('child', [])]);
  const at = Date.now() + 3000;
  const parents = [];
  for (let round = 0; round < 7; round++) {
    parents.push(...await Promise.all(Array.from({ length: 100 }, () => akis.begin('parent', { at }, { sync: false }))));
  }
  for (const parent of parents) {
    await parent.reaches('cancelled/C');
    for (const child of await parent.children()) await child.reaches('wait/C');
  }
});

test("a parent is shown all of its child's last data, whether that is small or large", async (t) => {
  const akis = await serve(t, [level('root', 'leaf'), straight('leaf', [count('n')])]);
  for (const text of ['', 'x'.repeat(1000), 'x'.repeat(100_000)]) {
    assert.deepEqual((await akis.start('root', { text })).json.attributes, { text, n: 1 });
  }
});
