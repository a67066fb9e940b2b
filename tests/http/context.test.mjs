// The members of `context` that reach beyond the instance's data.
import { test } from 'node:test';
import { act } from './calling.mjs';
import { call, code, component, finish, gated, handler, manual, output, set, straight, subflow, workflow } from './definitions.mjs';
import { items } from './lists.mjs';
import { assert, mock, placeOf, serve } from './support.mjs';

const awaiting = (body) => ({ mapping: code(`export async function outputHandler({ related, instance }) { ${body} }`) });

test('a script reads its parent and its children', async (t) => {
  const spawn = (flow, n) => act('subprocess', { flow, sync: true, key: `k${n}`, body: { n } });
  const look = awaiting(`return { data: {
    seen: [related.hasParent, await related.parent(), await related.sub('none'), await related.subKeys()],
    all: (await related.subs()).map((one) => one.data.n),
    waiting: (await related.subsAsync('waits')).map((one) => one.key),
    newest: await related.sub('waits'),
    ended: await related.sub('ends'),
  } };`);
  const akis = await serve(t, [
    straight('parent', [spawn('waits', 1), spawn('ends', 2), spawn('waits', 3), look]),
    gated('waits', []),
    straight('ends', [awaiting('return { data: { has: related.hasParent, up: await related.parent() } };')]),
  ]);
  const { json } = await akis.start('parent', { own: 1 });
  const { seen, all, waiting, newest, ended } = json.attributes;
  assert.deepEqual([seen, all, waiting], [[false, null, null, ['waits', 'ends']], [1, 2, 3], ['k1', 'k3']]);
  assert.deepEqual(newest, {
    instanceId: (await akis.instance('waits', 'k3').get()).json.id, key: 'k3', domain: 'test', flow: 'waits', flowVersion: '1.0.0',
    status: 'A', currentState: 'wait', isCompleted: false, correlationCompleted: false, subFlowType: 'P', data: { n: 3 },
  });
  assert.deepEqual([ended.isCompleted, ended.correlationCompleted, ended.terminalOutcome], [true, true, 'completed']);
  const { has, up } = ended.data;
  assert.deepEqual([has, up.instanceId, up.status, up.data], [true, json.id, 'B', { own: 1 }]);
});

test('the eleventh read of related instances is rejected', async (t) => {
  const akis = await serve(t, straight('w', [awaiting(`
    const reads = await Promise.allSettled(Array.from({ length: 11 }, () => related.subs()));
    return { data: { last: reads.slice(9).map((read) => read.value ?? read.reason.message) } };`)]));
  assert.deepEqual((await akis.start('w')).json.attributes.last, [[], 'a script may read related instances at most 10 times']);
});

test('every member of a family knows its root', async (t) => {
  const note = [set('{ root: context.instance.rootInstanceId }')];
  const level = (key, child) => workflow(key, { busy: subflow(child, 'done', { onEntries: note }), done: finish });
  const akis = await serve(t, [level('root', 'middle'), level('middle', 'leaf'), straight('leaf', note)]);
  const root = await akis.begin('root');
  const [middle] = await root.children();
  for (const member of [root, middle, ...await middle.children()]) assert.equal((await member.data()).root, root.id);
});

test('a stage that ends in half a character is stored and found as it is shown', async (t) => {
  const akis = await serve(t, workflow('w', { wait: {} }, { start: { mapping: handler('context.mutations.setStage("한😀😀".slice(0, 4));') } }));
  const instance = await akis.begin('w');
  const { stage } = (await instance.get()).json.metadata;
  assert.equal(stage, '한😀\ufffd');
  assert.equal((await items(akis, 'w', { filter: { stage: { eq: stage } } })).length, 1);
});

test('a stage is set when its script succeeds', async (t) => {
  const staging = (body) => [{ mapping: output(`const { setStage } = context.mutations; ${body}`) }];
  const akis = await serve(t, workflow('w', {
    wait: {
      transitions: [
        manual('set', '$self', { onExecutionTasks: [...staging('setStage("a"); setStage("çek");'), set('{ seen: context.instance.stage }')] }),
        manual('fail', '$self', { onExecutionTasks: staging('setStage("never"); setStage("two\\nlines");') }),
      ],
    },
  }, { start: { mapping: handler('context.mutations.setStage("new");') }, output: output('context.mutations.setStage("late");') }));
  const instance = await akis.begin('w');
  const stage = async () => (await instance.get()).json.metadata.stage;
  assert.equal(await stage(), 'new');
  assert.match(akis.log, /only a script that runs in a transition may set the stage/);
  await instance.fire('set');
  await akis.crash();
  assert.deepEqual([await stage(), await instance.data()], ['çek', { seen: 'çek' }]);
  assert.equal(placeOf(await instance.fire('fail')), 'wait/F');
  assert.match((await instance.incident()).message, /one line of text/);
  assert.equal(await stage(), 'çek');
});

test('the transition that a boundary takes sees the incident', async (t) => {
  const service = await mock(t, () => ({ status: 500 }));
  const errorBoundary = { onError: [{ action: 'rollback', transition: 'undo' }] };
  const akis = await serve(t, workflow('w', {
    work: {
      onEntries: [set('{ before: context.incident }'), call('c', service.url, { errorBoundary })],
      transitions: [manual('undo', 'done', { onExecutionTasks: [set('{ after: context.incident }')] })],
    },
    done: finish,
  }));
  const { before, after } = (await akis.start('w')).json.attributes;
  assert.deepEqual(before, { hasActiveIncident: false, activeIncident: null, totalIncidentCount: 0 });
  assert.deepEqual([after.hasActiveIncident, after.activeIncident.errorCode, after.totalIncidentCount], [true, 'Task:Http:c:500', 1]);
});

test('a function of the domain has no instance, but its raw body and its outputs', async (t) => {
  const akis = await serve(t, [gated('w', []), component('sys-functions', 'echo', {
    scope: 'D',
    rawResponse: true,
    onExecutionTasks: [
      { variableKey: 'first', mapping: output('return { data: { n: context.body.n + 1 } };') },
      { variableKey: 'silent', mapping: output('') },
    ],
    output: code(`export async function outputHandler({ instance, rawBody, outputResponse, related }) {
      return { data: { instance, rawBody, outputResponse, subs: await related.subs() } };
    }`),
  })]);
  const { json } = await akis.send('/api/v1/test/functions/echo', { method: 'POST', body: '{ "n": 1 }' });
  assert.deepEqual(json, { instance: null, rawBody: '{ "n": 1 }', outputResponse: { first: { n: 2 } }, subs: [] });
});
