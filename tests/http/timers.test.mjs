// These check what happened and in which order, and the due times that the server states.
import { test } from 'node:test';
import { after, auto, call, count, finish, handler, manual, workflow } from './definitions.mjs';
import { assert, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const timersOf = ({ json }) => json.transitions.filter(({ kind }) => kind === 'scheduled');
const dueOf = async (instance) => Date.parse(timersOf(await instance.poll())[0].executeAtUtc);

test('scenario 4: an automatic transition suppresses the timer', async (t) => {
  const service = await mock(t, () => sleep(300));
  const akis = await serve(t, workflow('w', {
    first: {
      stateType: 1,
      transitions: [
        auto('by-rule', 'moved', 'data.mode === "auto"', { onExecutionTasks: [call('slow', service.url), count('autos')] }),
        after('by-timer', 'moved', 'PT1S', { onExecutionTasks: [count('timers')] }),
      ],
    },
    moved: {},
  }));
  const ruled = await akis.begin('w', { mode: 'auto' }, { sync: false });
  await until(async () => {
    const answer = await ruled.poll({ prefer: 'wait=0' });
    assert.deepEqual(timersOf(answer), []);
    return answer.json.state === 'moved';
  });

  const parked = await akis.begin('w', { mode: 'park' });
  const due = await dueOf(parked);
  await parked.reaches('moved/A');
  assert(Date.parse((await parked.history())[1].startedAt) >= due);
  assert.deepEqual(await parked.data(), { mode: 'park', timers: 1 });
  assert.deepEqual(await ruled.data(), { mode: 'auto', autos: 1 });
});

test('scenario 5: the workflow timeout is shown, is not extended by activity, and fires', async (t) => {
  const akis = await serve(t, workflow('w', {
    idle: { onExits: [count('exits')], transitions: [manual('touch', '$self')] },
    expired: finish,
  }, { timeout: { key: 'expire', target: 'expired', timer: { reset: 'None', duration: 'PT1.5S' } } }));
  const instance = await akis.begin('w');
  const { timeout } = (await instance.poll()).json;
  assert.deepEqual([timeout.key, timeout.target.key], ['expire', 'expired']);
  assert(Date.parse(timeout.executeAtUtc) > Date.now());
  await instance.fire('touch');
  assert.deepEqual((await instance.poll()).json.timeout, timeout);

  await instance.reaches('expired/C');
  assert.equal((await instance.poll()).json.timeout, undefined);
  assert.deepEqual([await instance.hops(), await instance.data()], [['start', 'touch', 'expire'], { exits: 2 }]);
});

test('the timeout overtakes a call, and its mapping may set it', async (t) => {
  const service = await mock(t, () => latch());
  const akis = await serve(t, workflow('w', { work: { onEntries: [call('stuck', service.url)] }, late: {} },
    { timeout: { target: 'late', timer: 'PT0.3S', mapping: handler('return context.instance.data.limit.ms') } }));
  for (const body of [{ limit: { ms: 200 } }, {}]) {
    const answer = await akis.start('w', body);
    assert.equal(placeOf(answer), 'late/A');
    assert.equal((await answer.instance.tasks())[0].businessStatus, 'unknown');
  }
});

test('a timer script gives a date, a duration or milliseconds', async (t) => {
  const timer = handler('const { at, when } = context.instance.data; return at ? new Date(at) : when');
  const akis = await serve(t, workflow('w', { s: { transitions: [after('t', 'done', timer)] }, done: finish }));
  const day = 86_400_000;
  assert.equal(await dueOf(await akis.begin('w', { at: '2999-01-02T03:04:05.678Z' })), Date.parse('2999-01-02T03:04:05.678Z'));
  for (const when of ['P1D', day]) {
    const before = Date.now();
    const due = await dueOf(await akis.begin('w', { when }));
    assert(due >= before + day && due <= Date.now() + day);
  }
  await (await akis.begin('w', { at: '2001-01-01' })).reaches('done/C');
  for (const body of [{ when: 'soon' }, { when: -1 }, { when: Date.now() }, {}, { at: 'never' }]) {
    assert.match((await (await akis.begin('w', body)).incident()).message, /timer of "t" failed/);
  }
});

test('a timer that fell due while the server was dead fires once', async (t) => {
  const akis = await serve(t, workflow('w', {
    s: { transitions: [after('t', 'fired', 'PT0.5S', { onExecutionTasks: [count('n')] })] }, fired: {},
  }));
  const instance = await akis.begin('w');
  await akis.kill();
  await sleep(700);
  await akis.up();
  await instance.reaches('fired/A');
  await akis.crash();
  assert.deepEqual([await instance.hops(), await instance.data()], [['start', 't'], { n: 1 }]);
});

test('a repeating timer catches up once, and not once for each period missed', async (t) => {
  const timer = handler('return context.instance.data.n ? "PT1H" : 200');
  const akis = await serve(t, workflow('w', { s: { transitions: [after('t', '$self', timer, { onExecutionTasks: [count('n')] })] } }));
  const instance = await akis.begin('w');
  await akis.kill();
  await sleep(1200);
  const restarted = Date.now();
  await akis.up();
  await until(async () => (await instance.data()).n);
  assert((await dueOf(instance)) >= restarted + 3_600_000);
  assert.deepEqual(await instance.data(), { n: 1 });
});

test('a timer is not held up by 1,000 queued jobs, and fires once', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, [
    workflow('job', { done: { ...finish, onEntries: [call('c', service.url)] } }),
    workflow('timed', { s: { transitions: [after('t', 'fired', 'PT0.1S')] }, fired: {} }),
  ], { args: ['--max-runs', '16'] });
  for (let n = 0; n < 20; n++) await Promise.all(Array.from({ length: 50 }, () => akis.begin('job', {}, { sync: false })));
  const timed = await akis.begin('timed');
  await timed.reaches('fired/A');
  release.open();
  await until(() => service.calls.length >= 1000);
  assert.deepEqual(await timed.hops(), ['start', 't']);
  assert.equal(new Set(service.calls.map(({ key }) => key)).size, service.calls.length);
});

test('a timer belongs to one visit of its state', async (t) => {
  const akis = await serve(t, workflow('w', {
    review: { transitions: [after('late', 'escalated', 'PT1.5S'), manual('leave', 'away')] },
    away: { transitions: [manual('return', 'review')] },
    escalated: {},
  }));
  const instance = await akis.begin('w');
  const first = await dueOf(instance);
  await instance.fire('leave');
  await sleep(700);
  await instance.fire('return');
  const second = await dueOf(instance);
  assert(second >= first + 700);
  await instance.reaches('escalated/A');
  assert.deepEqual(await instance.hops(), ['start', 'leave', 'return', 'late']);
  assert(Date.parse((await instance.history())[3].startedAt) >= second);
});

test('a timer that falls due during a chain fires when it rests, if the visit lasts', async (t) => {
  const service = await mock(t, () => sleep(900));
  const slow = { onExecutionTasks: [call('slow', service.url)] };
  const akis = await serve(t, workflow('w', {
    s: { transitions: [manual('leave', 'left', slow)] }, left: {}, fired: {},
  }, { updateData: slow, sharedTransitions: [after('t', 'fired', 'PT0.7S', { availableIn: ['s'] })] }));
  const [stays, leaves] = await Promise.all(['updateData', 'leave'].map(async (name) => {
    const instance = await akis.begin('w');
    await instance.fire(name);
    return instance;
  }));
  await stays.reaches('fired/A');
  assert.deepEqual(await leaves.hops(), ['start', 'leave']);
});

test('updates that keep coming do not keep a timer from firing', async (t) => {
  const service = await mock(t, () => sleep(100));
  const akis = await serve(t, workflow('w', { s: { transitions: [after('t', 'fired', 'PT0.3S')] }, fired: {} },
    { updateData: { onExecutionTasks: [call('c', service.url)] } }));
  const instance = await akis.begin('w');
  await Promise.all(Array.from({ length: 20 }, () => instance.fire('updateData', {}, { sync: false })));
  await instance.reaches('fired/A');
  assert.equal(service.calls.length, 20);
  assert.notEqual((await instance.hops()).at(-1), 't');
});
