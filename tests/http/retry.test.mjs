// Incidents, the retry route, and the way out of Faulted, for one instance and for a family.
import { test } from 'node:test';
import {
  after, auto, call, code, count, finish, gated, handler, manual, output, passing, set, subflow, workflow,
} from './definitions.mjs';
import { onlyFor } from './roles.mjs';
import { assert, assertProblem, mock, placeOf, serve, until } from './support.mjs';

const fickle = { task: { key: 'fickle', type: 'script' }, mapping: output('if (context.instance.data.shouldFail) throw new Error("no");') };
const cancel = { key: 'cancel', target: 'cancelled' };
const on = (rule) => ({ errorBoundary: { onError: [rule] } });
const level = (key, child, more, state) => workflow(key, {
  sub: subflow(child, 'done', { mapping: passing('data', '{ ...body, returns: (data.returns ?? 0) + 1 }'), ...state }),
  done: finish, cancelled: finish, failed: { ...finish, subType: 'error' },
}, { cancel, sharedTransitions: [manual('give-up', 'failed')], ...more });

test('scenario 12: a retry goes on from the failed step, and resolves the incidents', async (t) => {
  const akis = await serve(t, gated('w', [count('before'), fickle, count('after')]));
  const instance = await akis.begin('w', { shouldFail: true });
  assertProblem(await instance.retry(), 400, 'Instance:100027', /not faulted/);
  assert.equal(placeOf(await instance.fire('go')), 'wait/F');
  const { id, createdAt, message, ...incident } = await instance.incident();
  assert(id && createdAt && message);
  assert.deepEqual(incident, {
    state: 'wait', transition: 'go', task: 'fickle', errorCode: 'Task:Script:fickle:500', errorLayer: 'Task',
    statusCode: 500, retryCount: 0, isResolved: false,
  });
  assert.deepEqual((await instance.poll()).json.incident, {
    hasActiveIncident: true, active: { href: `${instance.path}/incidents/active` }, history: { href: `${instance.path}/incidents` },
  });

  const again = await instance.retry({ attributes: { shouldFail: true } });
  assert.deepEqual([again.status, again.json.status.code, again.json.retriedTransitionId], [200, 'F', (await instance.history())[1].id]);
  assert.deepEqual((await instance.incidents()).map(({ isResolved }) => isResolved), [false, true]);

  await akis.crash();
  assert.equal((await instance.retry({ attributes: { shouldFail: false } })).json.status.code, 'C');
  assert.deepEqual([await instance.data(), await instance.hops()], [{ shouldFail: false, before: 1, after: 1 }, ['start', 'go']]);
  assert((await instance.incidents()).every(({ isResolved, resolvedAt }) => isResolved && resolvedAt));
  assertProblem(await instance.get('/incidents/active'), 404, 'Instance:100037', /no open/);
});

test('scenario 13: a script throws in each slot', async (t) => {
  const throwing = (name) => code(`export function ${name}() { throw new Error('no'); }`);
  const task = (name, more) => ({ onExecutionTasks: [{ task: { key: 'k', type: 'script' }, mapping: throwing(name), ...more }] });
  const akis = await serve(t, workflow('w', {
    wait: { transitions: [
      manual('input', 'done', task('inputHandler')),
      manual('aborted', 'done', task('inputHandler', on({ action: 'abort' }))),
      manual('output', 'done', task('outputHandler')),
      manual('mapping', 'done', { mapping: throwing('handler') }),
      manual('lock', 'done', { resourceLock: { action: 'Acquire', keyExpression: throwing('handler') } }),
      manual('timer', 'timed'),
      manual('rule', 'ruled'),
    ] },
    timed: { transitions: [after('t', 'done', throwing('handler'))] },
    ruled: { transitions: [auto('r', 'done', throwing('handler'))] },
    done: finish,
  }));
  const expected = {
    input: 'Task:Script:k Task', aborted: 'Task:400002 Task', output: 'Task:Script:k:500 Task', mapping: 'Execution:200002 Pipeline',
    lock: 'Execution:200012 Pipeline', timer: 'Unexpected Pipeline', rule: 'Execution:RuleFailed Pipeline',
  };
  for (const [name, codes] of Object.entries(expected)) {
    const instance = await akis.begin('w');
    assert.equal((await instance.fire(name)).json.status.code, 'F', name);
    const { errorCode, errorLayer } = await instance.incident();
    assert.equal(`${errorCode} ${errorLayer}`, codes);
    assert.equal((await instance.retry()).json.status.code, 'F', name);
    assert.equal((await instance.incidents()).length, 2);
  }
});

test('a retry of a failed mapping maps the new body, under the same record', async (t) => {
  const akis = await serve(t, workflow('w', {
    wait: { transitions: [manual('go', 'done', { mapping: handler('return { name: context.body.name.trim() }') })] }, done: finish,
  }));
  const instance = await akis.begin('w');
  await instance.fire('go', { name: 5 });
  await instance.retry({ attributes: { name: ' Ada ' } });
  assert.deepEqual([await instance.where(), await instance.data(), await instance.hops()], ['done/C', { name: 'Ada' }, ['start', 'go']]);
});

test('a fault suspends the timers and the timeout, and a retry restores them', async (t) => {
  const akis = await serve(t, workflow('w', { wait: { transitions: [after('late', 'done', 'PT1H')] }, done: finish },
    { updateData: { key: 'note', onExecutionTasks: [fickle] }, timeout: { target: 'done', timer: 'PT2H' } }));
  const instance = await akis.begin('w');
  const times = async () => instance.poll().then(({ json }) => [json.transitions.at(-1)?.executeAtUtc, json.timeout?.executeAtUtc]);
  const before = await times();
  await instance.fire('note', { shouldFail: true });
  assert.deepEqual(await times(), [undefined, undefined]);
  await instance.retry({ attributes: { shouldFail: false } });
  assert.deepEqual([await instance.where(), await times()], ['wait/A', before]);
});

test('cancel ends a faulted instance, frees its key, and passes over the exit task that failed', async (t) => {
  const akis = await serve(t, workflow('w', {
    wait: { onExits: [count('first'), fickle, count('last')], transitions: [manual('go', 'cancelled')] }, cancelled: finish,
  }, { cancel, exit: { target: 'cancelled' } }));
  const instance = await akis.begin('w', { key: 'k', attributes: { shouldFail: true } });
  await instance.fire('go');
  assertProblem(await instance.fire('exit'), 400, 'Instance:100018', /faulted/);
  const answer = await instance.fire('cancel', undefined, { sync: false });
  assert.deepEqual([answer.status, placeOf(answer), answer.json.attributes], [200, 'cancelled/C', { shouldFail: true, first: 1, last: 1 }]);
  assert.equal((await instance.get('/incidents')).json.hasActiveIncident, false);
  assert.notEqual((await akis.begin('w', { key: 'k' })).id, instance.id);
});

test('a cancel that was accepted is not lost to a fault', async (t) => {
  const slow = { mapping: output('for (const end = Date.now() + 400; Date.now() < end;); throw new Error("no");') };
  const akis = await serve(t, workflow('w', { work: { onEntries: [slow] }, cancelled: finish }, { cancel }));
  const instance = await akis.begin('w', {}, { sync: false });
  assert.equal(placeOf(await instance.fire('cancel')), 'cancelled/C');
  assert.deepEqual((await instance.incidents()).map(({ isResolved }) => isResolved), [true]);
});

test('scenario 14: the fault of a child travels upward', async (t) => {
  const service = await mock(t, () => ({ status: 400 }));
  const abort = on({ action: 'abort' });
  const akis = await serve(t, [
    level('root', 'middle', on({ action: 'notify', transition: 'give-up' }), { mapping: passing('{}', '{ saw: incident.activeIncident.task }') }),
    level('middle', 'leaf', abort), gated('leaf', [call('pay', service.url)], abort),
    level('lenient', 'leaf', {}, on({ action: 'ignore', errorCodes: ['400'] })),
  ]);
  const root = await akis.begin('root');
  const family = await root.children();
  assert.equal(placeOf(await root.fire('go')), 'failed/C');
  for (const member of family) assert.equal((await member.poll()).json.incident.hasActiveIncident, true);
  assert.deepEqual(await Promise.all(family.map((member) => member.where())), ['sub/F', 'wait/F']);
  assert.deepEqual((await root.incidents()).map((i) => [i.errorLayer, i.task, i.statusCode, i.boundaryAction, i.boundaryLevel, i.isResolved]),
    [['SubFlow', 'pay', 400, 'Notify', 'Global', true]]);
  assert.deepEqual(await root.data(), { saw: 'pay' });
  assert.equal(placeOf(await (await akis.begin('lenient')).fire('go')), 'done/C');
});

test("a parent's incident does not quote a child that hides fields", async (t) => {
  const quoting = { mapping: output('throw new Error(`bad ${context.instance.data.pin}`)') };
  const akis = await serve(t, [level('root', 'middle', {}, { mapping: undefined }), level('middle', 'leaf', {}, { mapping: undefined }),
    gated('leaf', [quoting], { schema: { properties: { pin: onlyFor('boss') } } })]);
  const root = await akis.begin('root');
  const [middle, leaf] = await root.children();
  await root.fire('go', { pin: 'PIN' });
  for (const parent of [root, middle]) assert.match((await parent.incident()).message, /"leaf" faulted: its own incident has the cause$/);
  assert.match((await leaf.get('/incidents/active', { headers: { role: 'boss' } })).json.message, /bad PIN/);
});

const revisionOf = (akis, instance) => Number(akis.sql(`SELECT revision FROM instances WHERE id = ${akis.idOf(instance)}`));
const delivered = (akis) => until(() => akis.sql('SELECT count(*) FROM outbox') === '0');

test('a notice of completion that comes twice resumes the parent once', async (t) => {
  const akis = await serve(t, [gated('child', []), workflow('parent', {
    sub: subflow('child', 'between', { mapping: passing('{}', '{ returns: (data.returns ?? 0) + 1 }') }),
    between: subflow('child', 'sub'),
  })]);
  const parent = await akis.begin('parent');
  const [child] = await parent.children();
  await parent.fire('go');
  await akis.kill();
  for (const copy of [1, 2]) akis.postLetter(parent, { do: 'notice', from: child.id, revision: revisionOf(akis, child), outcome: 'completed', copy });
  await akis.up();
  await delivered(akis);
  assert.deepEqual([await parent.own(), await parent.data(), await parent.hops()], ['between/B', { returns: 1 }, ['start', 'back']]);
});

test('a faulted family is retried from its root, and an old notice of the fault is ignored', async (t) => {
  let status = 500;
  const service = await mock(t, () => ({ status }));
  const akis = await serve(t, [level('root', 'middle'), level('middle', 'leaf'), workflow('leaf', {
    work: { onEntries: [count('before'), call('pay', service.url), set('{ corrected: data.fix }')], transitions: [manual('go', 'done')] },
    done: finish,
  })]);
  const root = await akis.begin('root');
  const [middle] = await root.children();
  const [leaf] = await middle.children();
  assert.deepEqual([await root.where(), await middle.where(), await leaf.where()], ['sub/F', 'sub/F', 'work/F']);
  const old = { do: 'notice', from: middle.id, revision: revisionOf(akis, middle), outcome: 'faulted' };
  assert.equal((await root.retry()).json.status.code, 'F');

  status = 200;
  assert.equal((await root.retry({ attributes: { fix: 1 } })).json.status.code, 'A');
  await akis.kill();
  akis.postLetter(root, old);
  await akis.up();
  await delivered(akis);
  assert.equal(await root.where(), 'work/A');
  assert.equal(placeOf(await root.fire('go')), 'done/C');
  const { before, corrected } = await root.data();
  assert.deepEqual([before, corrected, service.calls.length], [1, 1, 3]);
  for (const member of [root, middle, leaf]) assert.equal((await member.get('/incidents')).json.hasActiveIncident, false);

  status = 500;
  const other = await akis.begin('root');
  assert.equal(placeOf(await other.fire('cancel')), 'cancelled/C');
  const [cancelled] = await other.children();
  await cancelled.reaches('cancelled/C');
  await (await cancelled.children())[0].reaches('work/C');
});

test('a child that was mended by itself is heard when its parent is retried', async (t) => {
  const akis = await serve(t, [level('parent', 'child'), gated('child', [fickle])]);
  const parent = await akis.begin('parent', { shouldFail: true });
  const [child] = await parent.children();
  assert.equal(placeOf(await parent.fire('go')), 'sub/F');
  assert.equal((await child.retry({ attributes: { shouldFail: false } })).json.status.code, 'C');
  assert.equal((await parent.retry()).json.status.code, 'C');
  assert.equal((await parent.data()).shouldFail, false);
});

test('the fault of a parent suspends its subflows, and its retry brings them back', async (t) => {
  const akis = await serve(t, [
    level('root', 'middle', { sharedTransitions: [manual('poke', '$self', { onExecutionTasks: [fickle] })] }),
    level('middle', 'leaf'), gated('leaf', []),
  ]);
  for (const patient of [true, false, false, false]) {
    const root = await akis.begin('root');
    const [, leaf] = await root.children();
    assert.equal(placeOf(await root.fire('poke', { shouldFail: true })), 'sub/F');
    if (patient) await leaf.reaches('wait/F');
    await root.retry({ attributes: { shouldFail: false } });
    await delivered(akis);
    await root.reaches('wait/A');
    assert.equal(placeOf(await root.fire('go')), 'done/C');
  }
});

test('an output mapping that fails faults the parent, and runs again on a retry', async (t) => {
  const akis = await serve(t, [gated('child', []), level('parent', 'child', {}, { mapping: passing('{}', '{ name: data.name.trim() }') })]);
  const parent = await akis.begin('parent');
  assert.equal(placeOf(await parent.fire('go')), 'sub/F');
  assert.equal((await parent.incident()).errorCode, 'Instance:100030');
  await parent.retry({ attributes: { name: ' Ada' } });
  assert.deepEqual([await parent.where(), await parent.data()], ['done/C', { name: 'Ada' }]);
});
