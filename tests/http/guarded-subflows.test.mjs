// A subflow that is asked for under its own id.
import { test } from 'node:test';
import { finish, manual, passing, subflow, workflow } from './definitions.mjs';
import { assert, placeOf, serve } from './support.mjs';

const only = (role) => [{ role, grant: 'allow' }];
const level = (key, child, more, state) =>
  workflow(key, { sub: subflow(child, 'done', { mapping: passing('data', '{}'), ...state }), done: finish }, more);
const leaf = workflow('leaf', { wait: { transitions: [manual('touch', '$self'), manual('go', 'done')] }, done: finish });

for (const [place, root] of [
  ['workflow', level('root', 'middle', { queryRoles: only('$InstanceStarter') })],
  ['state', level('root', 'middle', {}, { queryRoles: only('$InstanceStarter') })],
]) {
  test(`a subflow without queryRoles has the readers of its parent's ${place}`, async (t) => {
    const akis = await serve(t, [root, level('middle', 'leaf'), leaf]);
    const [ada, eve] = ['ada', 'eve'].map((name) => ({ headers: { act_sub: name } }));
    const open = await akis.begin('leaf');
    const top = await akis.begin('root', { iban: 'TR33' }, ada);
    const link = (await top.poll(ada.headers)).json.activeCorrelations.at(-1);
    assert.equal(link.currentState, 'wait');
    const child = akis.instance('leaf', link.subFlowInstanceId);
    await akis.crash();

    const listed = async (who) => (await akis.send('/api/v1/test/workflows/leaf/instances', who)).json.items.map(({ id }) => id);
    const refused = async () => {
      for (const tail of ['', '/functions/data', '/functions/state', '/transitions']) assert.equal((await child.get(tail, eve)).status, 403, tail);
      assert.equal((await child.fire('touch', {}, eve)).status, 403);
      assert.deepEqual([await listed(eve), await listed(ada)], [[open.id], [child.id, open.id]]);
      assert.deepEqual((await child.get('/functions/data', ada)).json.data, { iban: 'TR33' });
    };
    await refused();

    const poll = child.poll({ ...ada.headers, 'if-none-match': (await child.poll(ada.headers)).headers.etag });
    const once = { headers: { ...ada.headers, 'Idempotency-Key': 'k' } };
    for (let i = 0; i < 2; i++) assert.equal(placeOf(await child.fire('touch', {}, once)), 'wait/A');
    assert.equal((await poll).status, 200);
    assert.equal(placeOf(await top.fire('go', {}, ada)), 'done/C');
    await refused();
  });
}
