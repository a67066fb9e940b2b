import { test } from 'node:test';
import {
  after, auto, call, count, finish, gated, handler, manual, output, set, straight, workflow,
} from './definitions.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const trace = (name) => set(`{ trace: [...(data.trace ?? []), '${name}:' + context.instance.currentState] }`);

test('a hop runs its three task lists in order, and a start runs no exit tasks', async (t) => {
  const akis = await serve(t, workflow('w', {
    one: {
      stateType: 1,
      onEntries: [trace('enter')],
      onExits: [trace('exit')],
      transitions: [manual('go', 'two', { onExecutionTasks: [{ ...trace('second'), order: 9 }, trace('first')] })],
    },
    two: { ...finish, onEntries: [trace('enter')] },
  }, { start: { onExecutionTasks: [trace('start')] } }));
  const instance = await akis.begin('w');
  const answer = await instance.fire('go');
  assert.equal(placeOf(answer), 'two/C');
  assert.deepEqual(answer.json.attributes.trace,
    ['start:one', 'enter:one', 'first:one', 'second:one', 'exit:one', 'enter:two']);
  assert.deepEqual((await instance.tasks()).map((task) => task.hook),
    ['onExecute', 'onEntry', 'onExecute', 'onExecute', 'onExit', 'onEntry']);
});

test('data merges by the table, and versions follow the strategy', async (t) => {
  const bumps = ['None', 'Patch', 'Minor', 'Major'];
  const akis = await serve(t, workflow('w', {
    s: { transitions: bumps.map((bump) => manual(bump, '$self', { versionStrategy: bump })) },
  }));
  const instance = await akis.begin('w', '{"z":{"x":1,"y":2},"list":[1,2],"note":"hi"}');
  const version = async () => (await instance.get()).json.metadata.dataVersion;
  const merged = await instance.fire('Patch', '{"Extra":1.50,"z":{"y":3},"list":[9],"note":null}');
  assert(merged.text.includes('{"z":{"x":1,"y":3},"list":[9],"note":null,"Extra":1.50}'), merged.text);
  assert.equal(await version(), '1.0.1');

  const unchanged = await instance.fire('Major', { list: [9] });
  assert.equal(unchanged.json.entityEtag, merged.json.entityEtag);
  for (const [bump, expected] of [['None', '1.0.1'], ['Minor', '1.1.0'], ['Major', '2.0.0']]) {
    await instance.fire(bump, { bump });
    assert.equal(await version(), expected);
  }
  assert.equal((await instance.get('/functions/data?version=1.0.0')).json.data.note, 'hi');
  assert.equal((await instance.get('?version=1.0.1')).json.attributes.bump, 'None');
  assertProblem(await instance.get('?version=7'), 404, 'Instance:100013', /no version "7"/);
});

test('scenario 3: automatic transitions go by priority, with the default last', async (t) => {
  const akis = await serve(t, workflow('w', {
    pick: {
      transitions: [
        auto('fallback', 'other', undefined, { triggerKind: 10 }),
        auto('to-low', 'low', '!data.skipLow', { priority: 30 }),
        auto('to-high', 'high', handler('return !context.instance.data.skipHigh'), { priority: 10 }),
      ],
    },
    low: finish, high: finish, other: finish,
  }));
  for (const [data, state] of [[{}, 'high'], [{ skipHigh: true }, 'low']]) {
    const answer = await akis.start('w', data);
    assert.deepEqual([placeOf(answer), await answer.instance.hops()], [`${state}/C`, ['start', `to-${state}`]]);
  }
  assert.equal(placeOf(await akis.start('w', { skipHigh: true, skipLow: true })), 'other/C');
});

test('tasks of one order run at once, and merge in the order of the definition', async (t) => {
  const allHere = latch();
  const service = await mock(t, async ({ url }) => {
    if (service.calls.length === 3) allHere.open();
    await allHere;
    await sleep(url === '/c' ? 0 : 50);
    return { body: { [url]: true, last: url } };
  });
  const calls = ['a', 'b', 'c'].map((name) => call(`get-${name}`, `${service.url}/${name}`, { order: 1 }));
  const akis = await serve(t, straight('w', [...calls, set('{ slots: Object.keys(context.taskResponse) }')]));
  assert.deepEqual((await akis.start('w')).json.attributes,
    { '/a': true, last: '/c', '/b': true, '/c': true, slots: ['getA', 'getB', 'getC'] });
  assert.equal(new Set(service.calls.map(({ key }) => key)).size, 3);
});

test('scenario 6: updateData is a fan-in gate', async (t) => {
  const service = await mock(t, ({ url }) => ({ body: { [url.slice(1)]: true } }));
  const four = [1, 2, 3, 4].map((n) => call(`c${n}`, `${service.url}/h${n}`, { order: 1 }));
  const akis = await serve(t, workflow('w', {
    first: { transitions: [manual('scripts', 'second', { onExecutionTasks: [count('s1'), count('s2')] })] },
    second: { transitions: [manual('calls', 'collect', { onExecutionTasks: four })] },
    collect: { transitions: [auto('enough', 'done', 'data.count >= 3')] },
    done: finish,
  }, { updateData: { key: 'add', target: '$self', onExecutionTasks: [count('count')] } }));

  const gate = await akis.begin('w');
  await gate.fire('scripts');
  assert.equal(placeOf(await gate.fire('calls')), 'collect/B');
  assertProblem(await gate.fire('scripts'), 409, 'Instance:100031', /waits for a rule/);
  assert.equal(placeOf(await gate.fire('add')), 'collect/B');
  assert.equal(placeOf(await gate.fire('update-parent-data')), 'collect/B');
  assert.equal(placeOf(await gate.fire('add')), 'done/C');
  assert.deepEqual(await gate.data(), { s1: 1, s2: 1, h1: true, h2: true, h3: true, h4: true, count: 3 });

  const resting = await akis.begin('w');
  const five = await Promise.all([1, 2, 3, 4, 5].map(() => resting.fire('add', {}, { sync: false })));
  assert.deepEqual(five.map(({ status }) => status), [202, 202, 202, 202, 202]);
  assert.equal((await resting.poll()).json.status.code, 'A');
  assert.deepEqual([await resting.where(), await resting.data()], ['first/A', { count: 5 }]);
});

test('scenario 7: $self enters the state again, and updateData does not', async (t) => {
  const akis = await serve(t, workflow('w', {
    waiting: {
      stateType: 1,
      onEntries: [count('entries')],
      onExits: [count('exits')],
      transitions: [after('expire', 'done', 'PT30M'), manual('end', 'done')],
    },
    done: finish,
  }, {
    sharedTransitions: [manual('touch', '$self', { onExecutionTasks: [count('touches')] })],
    updateData: { key: 'note' },
  }));
  const instance = await akis.begin('w');
  const due = async () => (await instance.poll()).json.transitions.at(-1).executeAtUtc;
  const first = await due();
  assert.deepEqual(await instance.data(), { entries: 1 });
  await sleep(5);
  await instance.fire('note', { noted: true });
  assert.deepEqual([await instance.data(), await due()], [{ entries: 1, noted: true }, first]);
  await instance.fire('touch');
  assert.deepEqual(await instance.data(), { entries: 2, noted: true, touches: 1, exits: 1 });
  assert((await due()) > first);
});

test('an update is applied while a call waits, and the rules see it', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, workflow('w', {
    work: { onEntries: [call('slow', service.url)], transitions: [auto('ready', 'done', 'data.ready')] },
    done: finish,
  }, { updateData: { key: 'note' } }));
  const instance = await akis.begin('w', {}, { sync: false });
  await until(() => service.calls.length);
  assert.equal((await instance.fire('note', { ready: true }, { sync: false })).status, 202);
  await until(async () => (await instance.data()).ready);
  assert.equal(await instance.where(), 'work/B');
  release.open();
  await instance.reaches('done/C');
  assert.deepEqual(await instance.hops(), ['start', 'note', 'ready']);
});

for (const name of ['cancel', 'exit']) {
  test(`${name} overtakes a running chain, and records what became of its calls`, async (t) => {
    const service = await mock(t, ({ url }) => (url === '/quick' ? { body: { quick: 1 } } : latch()));
    const calls = ['quick', 'stuck'].map((key) => call(key, `${service.url}/${key}`, { order: 1 }));
    const akis = await serve(t, workflow('w', {
      work: { onEntries: [...calls, count('never')], onExits: [count('exits')] },
      ended: {},
    }, { [name]: { key: 'give-up', target: 'ended' } }));
    const instance = await akis.begin('w', {}, { sync: false });
    await until(() => service.calls.length === 2);
    await sleep(300);

    const answer = await instance.fire(name, { why: 'late' });
    assert.equal(placeOf(answer), 'ended/C');
    assert.deepEqual(answer.json.attributes, { quick: 1, why: 'late', exits: 1 });
    assert.deepEqual((await instance.tasks()).slice(0, 2).map((task) => task.businessStatus), ['success', 'unknown']);
    assert.deepEqual((await instance.history()).map((hop) => [hop.transitionId, hop.overtakenBy]),
      [['start', 'give-up'], ['give-up', undefined]]);
  });
}

test('a request that was accepted but comes too late is recorded as overtaken', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, workflow('w', { wait: { transitions: [manual('x', 'wait')] }, ended: finish },
    { cancel: { target: 'ended', onExecutionTasks: [call('tell', service.url)] } }));
  const instance = await akis.begin('w');
  await instance.fire('cancel', {}, { sync: false });
  await until(() => service.calls.length);
  assert.equal((await instance.fire('cancel', { again: true }, { sync: false })).status, 202);
  release.open();
  await instance.reaches('ended/C');
  const last = (await instance.history()).at(-1);
  assert.deepEqual([last.overtakenBy, last.body, await instance.data()], ['completion', { again: true }, {}]);
});

test('a failed task faults the instance, and is not passed over', async (t) => {
  const service = await mock(t, ({ url }) => ({ status: url === '/2' ? 500 : 200, body: { [url]: true } }));
  const akis = await serve(t, gated('w', [1, 2, 3].map((n) => call(`step-${n}`, `${service.url}/${n}`))));
  const instance = await akis.begin('w', { key: 'k' });
  assertProblem(await instance.get('/incidents/active'), 404, 'Instance:100037', /no open incident/);
  const answer = await instance.fire('go');
  assert.deepEqual([answer.status, placeOf(answer), answer.json.attributes], [200, 'wait/F', { '/1': true }]);
  assert.equal(service.calls.length, 2);

  const { id, createdAt, ...incident } = await instance.incident();
  assert.deepEqual(incident, {
    state: 'wait', transition: 'go', task: 'step-2', message: 'HTTP 500 Internal Server Error',
    errorCode: 'Task:Http:step-2:500', errorLayer: 'Task', statusCode: 500, isResolved: false, retryCount: 0,
  });
  assert.deepEqual((await instance.get('/incidents')).json,
    { hasActiveIncident: true, items: [{ id, createdAt, ...incident }], page: 1, pageSize: 20, hasNext: false });
  assert.equal((await instance.poll()).json.incident.active.href, `${instance.path}/incidents/active`);
  assert.equal((await instance.history())[1].toState, undefined);
  assertProblem(await instance.fire('go'), 400, 'Instance:100018', /faulted/);
  assert.equal((await akis.begin('w', { key: 'k' })).id, instance.id, 'a faulted instance keeps its key');
});

test('a script that throws faults the instance, in each slot', async (t) => {
  const boom = 'throw new RangeError("boom")';
  const to = (state) => ({ wait: { transitions: [manual('go', 'next')] }, next: state });
  const cases = [
    ['Task:Script:t', 'Task', to({ onEntries: [{ task: { key: 't', type: 7 }, mapping: { encoding: 'NAT', code: `export function inputHandler() { ${boom} }` } }] })],
    ['Task:Script:t:500', 'Task', to({ onEntries: [{ task: { key: 't', type: 'script' }, mapping: output(boom) }] })],
    ['Execution:200002', 'Pipeline', { wait: { transitions: [manual('go', 'wait', { mapping: handler(boom) })] } }],
    ['Unexpected', 'Pipeline', to({ transitions: [after('later', 'wait', handler(boom))] })],
    ['Execution:RuleFailed', 'Pipeline', to({ transitions: [auto('back', 'wait', handler(boom))] })],
  ];
  const akis = await serve(t, cases.map(([, , states], i) => workflow(`w${i}`, states)));
  for (const [i, [errorCode, errorLayer]] of cases.entries()) {
    const instance = await akis.begin(`w${i}`);
    assert.equal((await instance.fire('go')).json.status.code, 'F');
    const incident = await instance.incident();
    assert.deepEqual([incident.errorCode, incident.errorLayer], [errorCode, errorLayer]);
    assert.match(incident.message, /RangeError: boom/);
    assert.deepEqual(await instance.hops(), ['start', 'go']);
  }
});

test('a start that fails leaves nothing behind', async (t) => {
  const mapping = handler('return { name: context.body.name.trim(), runs: (context.instance.data.runs ?? 0) + 1 }');
  const akis = await serve(t, gated('w', [], { start: { mapping }, timeout: { target: 'done', timer: 'P1D' } }));
  for (const sync of [true, false]) {
    assertProblem(await akis.start('w', { key: 'k', attributes: {} }, { sync }), 400, 'Execution:200002', /TypeError/);
  }
  assert.equal((await akis.instance('w', 'k').get()).status, 404);
  const good = await akis.start('w', { key: 'k', attributes: { name: ' Ada ', extra: 1 } });
  assert.deepEqual([placeOf(good), good.json.attributes], ['wait/A', { name: 'Ada', runs: 1 }]);
});

test('a loop with no wait stops at the limit, and harms no other instance', async (t) => {
  const akis = await serve(t, [
    workflow('loop', { a: { transitions: [auto('on', 'b', 'true')] }, b: { transitions: [auto('on', 'a')] } }),
    straight('other', [count('n')]),
  ]);
  const [looped, other] = await Promise.all([akis.begin('loop'), akis.start('other')]);
  assert.equal((await looped.incident()).errorCode, 'Transition:100017');
  assert.equal((await looped.hops()).length, 51);
  assert.equal(placeOf(other), 'done/C');
});

test('a backlog waits on disk, and all of it is done', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, straight('w', [call('c', service.url)], { updateData: {} }), { args: ['--max-runs', '2'] });
  const instances = [];
  for (let n = 0; n < 30; n++) instances.push(await akis.begin('w', {}, { sync: false }));
  await instances[29].fire('updateData', { late: true }, { sync: false });
  assert.equal(service.calls.length, 2);

  const callers = await Promise.all(Array.from({ length: 7 }, () => akis.start('w', {}, { headers: { prefer: 'wait=0' } })));
  const refused = callers.filter(({ status }) => status !== 202);
  assert.equal(refused.length, 1);
  assertProblem(refused[0], 503, 'Server:Unavailable', /limit of running workflows/);
  assert.equal(refused[0].headers['retry-after'], '1');

  release.open();
  for (const instance of instances) await instance.reaches('done/C');
  assert.deepEqual(await instances[29].data(), { late: true });
  await until(() => service.calls.length === 36);
});

test('a cancel does not wait for what is ahead of it in the inbox', async (t) => {
  const release = latch();
  const service = await mock(t, ({ url }) => (url === '/note' ? release : latch()));
  const akis = await serve(t, workflow('w', {
    result: { interaction: { longPoll: { terminate: true } }, transitions: [auto('on', 'charging')] },
    charging: { onEntries: [call('charge', `${service.url}/charge`)] },
    ended: finish,
  }, { updateData: { onExecutionTasks: [call('note', `${service.url}/note`)] }, cancel: { target: 'ended' } }));
  const [updated, acknowledged] = [await akis.begin('w'), await akis.begin('w')];

  for (const n of [1, 2]) await updated.fire('updateData', { n }, { sync: false });
  assert.equal(placeOf(await updated.fire('cancel')), 'ended/C');
  assert.deepEqual((await updated.history()).map((hop) => hop.overtakenBy), [undefined, 'cancel', 'cancel', undefined]);

  await acknowledged.fire('updateData', {}, { sync: false });
  for (let n = 0; n < 2; n++) await acknowledged.get('/longpoll/ack', { method: 'POST' });
  release.open();
  await until(() => service.to('/charge').length);
  assert.equal(placeOf(await acknowledged.fire('cancel')), 'ended/C');
});

test('a cancel during the exit tasks runs none of them twice', async (t) => {
  const service = await mock(t, ({ url }) => (url === '/stuck' ? latch() : undefined));
  const onExits = ['refund', 'stuck', 'last'].map((key) => call(key, `${service.url}/${key}`));
  const akis = await serve(t, workflow('w', { s: { onExits, transitions: [manual('go', 'done')] }, done: finish, ended: finish },
    { cancel: { target: 'ended' } }));
  const instance = await akis.begin('w');
  await instance.fire('go', {}, { sync: false });
  await until(() => service.calls.length === 2);
  assert.equal(placeOf(await instance.fire('cancel')), 'ended/C');
  assert.deepEqual(service.calls.map(({ url }) => url), ['/refund', '/stuck', '/last']);
});

test('updates that wait cannot together overfill the data', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, workflow('w', { s: {} }, { updateData: { onExecutionTasks: [call('c', service.url)] } }),
    { args: ['--max-data', '1KiB'] });
  const instance = await akis.begin('w');
  const update = (body) => instance.fire('updateData', body, { sync: false });
  await update({});
  assert.equal((await update({ a: 'x'.repeat(600) })).status, 202);
  assertProblem(await update({ b: 'x'.repeat(600) }), 409, 'Instance:100031', /may fill its data/);
  release.open();
  await instance.reaches('s/A');
});
