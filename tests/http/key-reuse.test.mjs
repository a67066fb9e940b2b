// Workflows that hold their business keys for good.
import { test } from 'node:test';
import { count, finish, manual, straight, subflow, workflow } from './definitions.mjs';
import { assert, assertProblem, placeOf, serve } from './support.mjs';

const never = { keyReuse: 'never' };

test('a repeated start gets the finished instance, whichever version finished it or is asked for', async (t) => {
  const akis = await serve(t, straight('payout', [count('paid')]));
  const before = await akis.begin('payout', { key: 'before' });
  await akis.publish(straight('payout', [count('paid')], { ...never, version: '2.0.0' }));
  const racing = await Promise.all([1, 2, 3].map(() => akis.start('payout', { key: 'k' })));
  await akis.crash();
  const answers = [...racing, await akis.start('payout', { key: 'k', attributes: { more: 1 } }), await akis.start('payout', { key: 'k' }, { query: '&version=1.0.0' })];
  for (const answer of answers) assert.deepEqual([answer.json.id, placeOf(answer), answer.json.attributes], [racing[0].json.id, 'done/C', { paid: 1 }]);
  assert.equal((await akis.start('payout', { key: 'before' }, { sync: false })).json.id, before.id);
});

test('a transition, a subflow and a subprocess cannot take the key', async (t) => {
  const spawn = { task: { type: 'subProcess', config: { domain: 'test', flow: 'payout', key: 'k' } } };
  const akis = await serve(t, [
    workflow('order', { wait: { transitions: [manual('go', 'done')] }, done: finish }, never),
    straight('payout', [], never),
    workflow('parent', { pay: subflow('payout', 'done'), done: finish }),
    straight('spawner', [spawn]),
  ]);
  await (await akis.begin('order', { key: 'k' })).fire('go');
  assertProblem(await (await akis.begin('order')).fire('go', { key: 'k' }), 409, 'Instance:100019', /keyReuse is never/);

  assert.equal(placeOf(await akis.start('parent', { key: 'k' })), 'done/C');
  for (const flow of ['parent', 'spawner']) {
    const { json, instance } = await akis.start(flow, { key: 'k' });
    assert.equal(json.status.code, 'F');
    assert.match((await instance.incident()).message, /keyReuse is never/);
  }
});
