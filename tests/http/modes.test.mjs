// executionType, and workflows without history.
import { test } from 'node:test';
import { auto, count, finish, gated, manual, passing, straight, subflow, workflow } from './definitions.mjs';
import { assert, assertProblem, placeOf, serve } from './support.mjs';

test('the transition decides whether the caller waits, then the workflow, then the caller', async (t) => {
  const transitions = [manual('plain', '$self'), manual('s', '$self', { executionType: 'S' }), manual('a', '$self', { executionType: 'a' })];
  const akis = await serve(t, [undefined, 'S', 'A'].map((executionType) => workflow(`w${executionType ?? ''}`, { s: { transitions } }, { executionType })));
  const expected = { w: [202, 200], wS: [200, 200], wA: [202, 202] };
  for (const [flow, statuses] of Object.entries(expected)) {
    for (const sync of [false, true]) {
      const { status, instance } = await akis.start(flow, {}, { sync });
      assert.equal(status, statuses[Number(sync)]);
      for (const [name, wanted] of [['plain', status], ['s', 200], ['a', 202]]) {
        for (const attempt of ['first', 'repeat']) {
          await instance.poll();
          assert.equal((await instance.fire(name, {}, { sync, headers: { 'Idempotency-Key': 'k' } })).status, wanted, `${flow} ${name} ${attempt}`);
        }
      }
    }
  }
});

test('a workflow without history keeps its outcome alone', async (t) => {
  const none = { history: 'none' };
  const parent = (key, child) => workflow(key, { sub: subflow(child, 'done', { mapping: passing('{}', 'body') }), done: finish }, none);
  const akis = await serve(t, [straight('w', [count('n')], none), straight('full', []), parent('good', 'w'), parent('bad', 'full'),
    workflow('stuck', { s: { transitions: [auto('no', 'done', 'false')] }, done: finish }, none)]);
  for (const flow of ['w', 'good']) {
    const answer = await akis.start(flow);
    await akis.crash();
    const { instance } = answer;
    assert.deepEqual([placeOf(answer), await instance.data(), await instance.history(), await instance.tasks()], ['done/C', { n: 1 }, [], []]);
  }
  assert.equal((await (await akis.begin('bad')).incident()).errorCode, 'Instance:100044');
  const stuck = await akis.begin('stuck');
  assert.equal((await stuck.incident()).errorCode, 'Instance:100046');
  assertProblem(await stuck.retry(), 409, 'Instance:100045', /without history/);

  const refused = [
    [gated('x', [], none), /not automatic/],
    [straight('x', [], { ...none, cancel: { target: 'done' } }), /cancel.*not allowed/],
    [workflow('x', { s: { transitions: [auto('loop', '$self')] }, done: finish }, none), /leads to no finish state/],
  ];
  for (const [definition, detail] of refused) assertProblem(await akis.publish(definition), 400, 'App:900006', detail);
});
