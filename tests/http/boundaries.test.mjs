// Which rule of an error boundary takes a failure, and what its action does.
import { test } from 'node:test';
import { auto, call, code, count, finish, manual, output, set, straight, workflow } from './definitions.mjs';
import { boundary, outcomes, retry, scripted } from './failing.mjs';
import { assert, latch, mock, placeOf, serve, until } from './support.mjs';

const incidents = async (instance) => (await instance.get('/incidents')).json.items;
const verdictOf = ({ boundaryAction, boundaryLevel, isResolved }) =>
  `${boundaryAction ?? '-'}/${boundaryLevel ?? '-'}/${isResolved ? 'resolved' : 'open'}`;

// "go" runs `tasks` on its way from "source" to "target", which runs `entries`.
const lab = (key, { tasks = [], entries = [], source, target, global }) => workflow(key, {
  source: { transitions: [manual('go', 'target', { onExecutionTasks: tasks }), manual('undo', 'undone')], ...source },
  target: { onEntries: entries, transitions: [manual('warn', 'warned')], ...target },
  undone: {},
  warned: {},
}, global);

async function go(akis, key, body) {
  const instance = await akis.begin(key, body);
  return { instance, place: placeOf(await instance.fire('go')) };
}

test('scenario 10: the nearest level with a matching rule wins', async (t) => {
  const service = await scripted(t);
  const bad = (status, more) => call('bad', `${service.url}/${status}`, more);
  const undo = { action: 2, transition: 'undo' };
  const warn = { action: 4, transition: 'warn' };
  const cases = {
    rollback: [{ tasks: [bad(500, boundary(undo))] }, 'undone/A', ['Rollback/Task/resolved']],
    notify: [{ entries: [bad(500)], source: boundary(undo), target: boundary(warn) }, 'warned/A', ['Notify/State/resolved']],
    abort: [
      { tasks: [bad(500, boundary({ action: 0, priority: 999 }))], source: boundary({ ...undo, errorCodes: ['500'], priority: 1 }) },
      'source/F', ['Abort/Task/open']],
    nearer: [
      { tasks: [bad(503)], source: boundary({ ...undo, errorCodes: ['503'] }), global: boundary({ action: 0, errorCodes: ['503'] }) },
      'undone/A', ['Rollback/State/resolved']],
    elsewhere: [{ tasks: [bad(503)], global: boundary({ action: 0, transition: 'warn' }) }, 'warned/A', ['Abort/Global/resolved']],
    unmatched: [{ tasks: [bad(500)], global: boundary({ ...undo, errorCodes: ['503'] }) }, 'source/F', ['-/-/open']],
    anyOfItsClass: [{ tasks: [bad(503)], global: boundary({ action: 0, errorCodes: ['4xx'] }, { ...undo, errorCodes: ['5xx'] }) },
      'undone/A', ['Rollback/Global/resolved']],
    ignore: [{ tasks: [bad(500, boundary({ action: 3 })), count('later')] }, 'target/A', []],
    log: [{ tasks: [bad(500, boundary({ action: 5 })), count('later')] }, 'target/A', []],
    none: [{ tasks: [bad(500), count('later')] }, 'source/F', ['-/-/open']],
  };
  const akis = await serve(t, Object.entries(cases).map(([key, [shape]]) => lab(key, shape)));
  for (const [key, [, expected, verdicts]] of Object.entries(cases)) {
    const { instance, place } = await go(akis, key, { later: 0 });
    const opened = await incidents(instance);
    assert.deepEqual([key, place, opened.map(verdictOf)], [key, expected, verdicts]);
    assert.equal((await instance.data()).later, verdicts.length ? 0 : 1, key);
    for (const incident of opened) assert.match(incident.errorCode, /^Task:Http:bad:50[03]$/);
  }
  await until(() => /the task "bad" failed.*HTTP 500/.test(akis.log));
  assert.equal(akis.log.match(/the task "bad" failed/g).length, 1, 'Log is logged, and Ignore is not');
});

test('failure mode 18: a failure is never swallowed, unless a rule says so', async (t) => {
  const service = await scripted(t);
  const three = (more) => [call('one', `${service.url}/a`), call('two', `${service.url}/500`, more), call('three', `${service.url}/c`)];
  const akis = await serve(t, [straight('bare', three()), straight('lenient', three(boundary({ action: 'ignore' })))]);
  const bare = await akis.begin('bare');
  assert.deepEqual([await bare.where(), (await bare.incident()).task, service.to('/c').length], ['work/F', 'two', 0]);
  const lenient = await akis.begin('lenient');
  assert.deepEqual([await lenient.where(), await outcomes(lenient)], ['done/C', ['one:success', 'two:failed', 'three:success']]);
});

// Each rule leads to a state of its own name, so the outcome tells which one was chosen.
function chooser(key, task, rules, more) {
  const names = Object.keys(rules);
  const onError = names.map((name) => ({ action: 'rollback', transition: name, ...rules[name] }));
  return workflow(key, {
    work: { onEntries: [{ ...task, errorBoundary: { onError, ...more } }], transitions: names.map((name) => manual(name, name)) },
    ...Object.fromEntries([...names, 'late'].map((name) => [name, {}])),
  });
}

test('within a level, rules go by priority, then by how much they list, then in order', async (t) => {
  const service = await scripted(t);
  const cases = [
    [{ any: {}, right: { errorCodes: ['500'], priority: 998 } }, 'a catch-all at the default priority comes last'],
    [{ listed: { errorCodes: ['500'] }, right: { errorCodes: ['*'], priority: 99 } }, 'but not at another'],
    [{ few: { errorCodes: ['500'] }, right: { errorCodes: ['500', '502'] } }, 'the longer list'],
    [{ right: { errorCodes: ['500'] }, second: { errorCodes: [500] } }, 'the first of equals'],
    [{ part: { errorCodes: ['Task:500', '50'] }, right: { errorCodes: ['task:http:C:500'] } }, 'the whole code, in any case'],
    [{ typed: { errorTypes: ['Timeout'], priority: 1 }, right: { errorTypes: ['Network'], errorCodes: ['500'] } }, 'either filter'],
  ];
  const akis = await serve(t, cases.map(([rules], i) => chooser(`w${i}`, call('c', `${service.url}/500`), rules)));
  for (const [i, [, why]] of cases.entries()) assert.equal(placeOf(await akis.start(`w${i}`)), 'right/A', why);
});

test('error types are Timeout, Network, their .NET names, and the name of what a script throws', async (t) => {
  const service = await mock(t, ({ url, socket }) => (url === '/drop' ? void socket.destroy() : latch()));
  const slow = call('c', service.url, { config: { timeoutSeconds: 0.05 } });
  const dropped = call('c', `${service.url}/drop`);
  const thrown = { mapping: output(`throw Object.assign(new Error('no'), { name: 'OutOfStock' });`) };
  const shaping = call('c', service.url, { mapping: code('export function inputHandler() { null.x; }') });
  const cases = [
    [slow, 'Timeout', 'Network'],
    [slow, 'TaskCanceledException', 'HttpRequestException'],
    [dropped, 'network', 'Timeout'],
    [dropped, 'System.Net.Http.HttpRequestException', 'TaskCanceledException'],
    [thrown, 'OutOfStock', 'Error'],
    [shaping, 'TypeError', 'RangeError'],
  ];
  const akis = await serve(t, cases.map(([task, right, wrong], i) =>
    chooser(`w${i}`, task, { wrong: { errorTypes: [wrong] }, right: { errorTypes: [right] } })));
  for (const [i, [, type]] of cases.entries()) assert.equal(placeOf(await akis.start(`w${i}`)), 'right/A', type);
});

test('onTimeout takes a timeout before any other rule, and nothing else', async (t) => {
  const service = await mock(t, ({ url }) => (url === '/500' ? { status: 500 } : latch()));
  const slow = (path) => call('c', service.url + path, { config: { timeoutSeconds: 0.2 } });
  const rules = { other: { priority: 1 }, slow: { errorCodes: ['418'] } };
  const akis = await serve(t, [
    chooser('named', slow('/a'), rules, { onTimeout: { action: 'notify', transition: 'slow' } }),
    chooser('state', slow('/b'), rules, { onTimeout: { action: 'rollback', transition: 'late' } }),
    chooser('again', slow('/c'), rules, { onTimeout: { action: 'retry', defaultRetryPolicy: retry(1).retryPolicy } }),
    chooser('status', call('c', `${service.url}/500`), rules, { onTimeout: { action: 'ignore' } }),
  ]);
  const answers = await Promise.all(['named', 'state', 'again', 'status'].map((key) => akis.start(key)));
  assert.deepEqual(answers.map(placeOf), ['slow/A', 'late/A', 'other/A', 'other/A']);
  assert.equal(service.to('/c').length, 2);
});

test('an ignored failure leaves its group running, and later scripts see its response', async (t) => {
  const service = await mock(t, async ({ url }) => {
    if (url === '/bad') return { status: 404 };
    await until(() => akis.log.includes('errorHandler ran'));
    return { body: { good: true } };
  });
  const mapping = code(`export function errorHandler() { console.log('errorHandler ran'); return { data: { missed: true } }; }`);
  const akis = await serve(t, straight('w', [
    call('bad', `${service.url}/bad`, { order: 1, mapping, ...boundary({ action: 'ignore' }) }),
    call('good', `${service.url}/good`, { order: 1 }),
    set('{ status: context.taskResponse.bad.statusCode }', { order: 2 }),
  ]));
  assert.deepEqual((await akis.start('w')).json.attributes, { missed: true, good: true, status: 404 });
});

test('an input handler that throws has its own code under an abort rule', async (t) => {
  const task = { task: { key: 's', type: 'script' }, mapping: code('export function inputHandler() { throw new Error(); }') };
  const akis = await serve(t, [straight('bare', [task]), straight('ruled', [task], boundary({ action: 0 }))]);
  assert.equal((await (await akis.begin('bare')).incident()).errorCode, 'Task:Script:s');
  assert.equal((await (await akis.begin('ruled')).incident()).errorCode, 'Task:400002');
});

test('an output that the master schema refuses is a failure of its task', async (t) => {
  const answers = [{ total: 'many' }, { total: 3 }];
  const service = await mock(t, () => ({ body: answers.shift() }));
  const schema = { type: 'object', properties: { total: { type: 'number' } } };
  const wrong = (more) => set(`{ total: 'many' }`, { task: { key: 'sum', type: 'script' }, ...more });
  const akis = await serve(t, [
    straight('bare', [wrong()], { schema }),
    straight('lenient', [wrong(boundary({ action: 'ignore' })), count('later')], { schema }),
    straight('again', [{ ...count('before'), order: 1 }, call('c', service.url, { order: 1, ...boundary(retry(1)) }),
      { ...count('after'), order: 1 }], { schema }),
  ]);
  const incident = await (await akis.begin('bare', {})).incident();
  assert.deepEqual([incident.task, incident.errorLayer], ['sum', 'Task']);
  assert.match(incident.message, /total/);
  assert.deepEqual((await akis.start('lenient', {})).json.attributes, { later: 1 });
  assert.equal(JSON.stringify((await akis.start('again', {})).json.attributes), '{"before":1,"total":3,"after":1}');
});

test('a rule that leads back to its own failure stops at the limit of the chain', async (t) => {
  const akis = await serve(t, workflow('w', {
    work: {
      onEntries: [{ mapping: output('throw new Error();'), ...boundary({ action: 'rollback', transition: 'again' }) }],
      transitions: [manual('again', '$self'), auto('end', 'done')],
    },
    done: finish,
  }));
  const instance = await akis.begin('w');
  assert.deepEqual([await instance.where(), (await instance.tasks()).length], ['work/F', 51]);
});

test('a bad boundary is refused with the place of every fault', async (t) => {
  const akis = await serve(t, straight('other', []));
  const cases = [
    [{}, 'action', /is required/],
    [{ action: 'explode' }, 'action', /must be one of/],
    [{ action: 'rollback' }, 'transition', /is required/],
    [{ action: 'notify', transition: 'nowhere' }, 'transition', /no transition "nowhere"/],
    [{ action: 'ignore', transition: 'end' }, 'transition', /only for/],
    [{ action: 'retry' }, 'retryPolicy', /is required/],
    [retry(-1), 'retryPolicy.maxRetries', /whole number/],
    [retry(1, 'PT0S'), 'retryPolicy.initialDelay', /positive ISO 8601/],
    [retry(1, 'PT2S', { maxDelay: 'PT1S' }), 'retryPolicy.maxDelay', /shorter than initialDelay/],
    [retry(1, 'PT1S', { backoffMultiplier: 0.5 }), 'retryPolicy.backoffMultiplier', /at least 1/],
    [{ ...retry(1), errorCodes: ['Execution:200010'] }, 'action', /resource lock/],
    [{ action: 0, errorTypes: [' '] }, 'errorTypes[0]', /not blank/],
    [{ action: 0, priority: 0 }, 'priority', /whole number/],
  ];
  const { status, json } = await akis.publish(straight('w', [], boundary(...cases.map(([rule]) => rule))));
  assert.equal(status, 400);
  for (const [i, [, member, message]] of cases.entries())
    assert.match(String(json.errors[`attributes.errorBoundary.onError[${i}].${member}`]), message, member);
});
