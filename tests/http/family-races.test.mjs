// Moments at which the members of a family, or a request and its repeat, could disagree.
import { test } from 'node:test';
import { call, code, finish, gated, manual, output, passing, straight, subflow, workflow } from './definitions.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, sleep, until } from './support.mjs';

const over = (key, child, more, state) => workflow(key, { sub: subflow(child, 'done', state), done: finish }, more);
const poking = (url) => ({ sharedTransitions: [manual('poke', '$self', { onExecutionTasks: [call('poke', url)] })] });

test('the repeat of a forwarded request is answered as the first was', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, [over('parent', 'child', {}, { mapping: passing('{ private: 1 }', '{}') }),
    workflow('child', { wait: { transitions: [manual('slow', '$self', { onExecutionTasks: [call('c', service.url)] })] } }, { updateData: { key: 'note' } })]);
  const parent = await akis.begin('parent', { own: 1 });
  const once = (name) => parent.fire(name, {}, { headers: { 'Idempotency-Key': 'once' } });
  const slow = once('slow');
  await until(() => service.calls.length);
  const beside = once('note');
  await until(() => akis.sql('SELECT count(*) FROM receipts') === '2');
  release.open();
  for (const [name, first] of [['slow', await slow], ['note', await beside]]) {
    assert.deepEqual([first.json.id, placeOf(first), first.json.attributes], [parent.id, 'sub/A', { own: 1 }]);
    assert.deepEqual((await once(name)).json, first.json, name);
  }
});

test('a task that is retried days later joins the instance that it had started', async (t) => {
  const task = { key: 'open', type: 'start', config: { domain: 'test', flow: 'account', body: { private: 'x' } } };
  const mapping = output('if (!context.instance.data.mended) throw new Error("no"); return { data: context.response.data };');
  const akis = await serve(t, [straight('w', [{ task, mapping }]), gated('account', [])]);
  const instance = await akis.begin('w');
  await akis.stop();
  assert.equal(akis.sql('UPDATE receipts SET expires_at = expires_at - 10 * 24 * 3600000; SELECT count(*), count(outcome) FROM receipts'), '1|0');
  await akis.up();
  assert.equal((await instance.retry({ attributes: { mended: true } })).json.status.code, 'C');
  assert.deepEqual([(await instance.data()).currentState, akis.sql("SELECT count(*) FROM instances WHERE flow = 'account'")], ['wait', '1']);
});

test('a child waits for the key of one that is being ended', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const mapping = code('export const inputHandler = () => ({ key: "kyc-7" })');
  const akis = await serve(t, [over('root', 'middle', { cancel: { target: 'done' } }), over('middle', 'leaf', {}, { mapping }),
    gated('leaf', [], { cancel: { target: 'done', onExecutionTasks: [call('undo', service.url)] } }),
    over('guarded', 'middle', { queryRoles: [{ role: 'clerk', grant: 'allow' }] })]);
  assert.equal(placeOf(await (await akis.begin('root')).fire('cancel')), 'done/C');
  const clerk = { role: 'clerk' };
  const second = await akis.begin('guarded', {}, { sync: false });
  await until(() => akis.sql("SELECT count(*) FROM instances WHERE flow = 'middle' AND branch IS NOT NULL") === '1');
  await sleep(300);
  assertProblem(await second.fire('go', {}, { headers: clerk }), 409, 'Instance:100031', /starting/);
  assert.equal((await second.fire('go')).status, 403);
  release.open();
  assert.equal((await second.poll(clerk)).json.state, 'wait');
  assert.equal((await (await akis.begin('root')).incident()).errorCode, 'Instance:100025');
});

test('a boundary that starts a failing subflow again stops at the limit of the chain', async (t) => {
  const again = { errorBoundary: { onError: [{ action: 'rollback', transition: 'again' }] }, transitions: [manual('again', 'sub')] };
  const akis = await serve(t, [over('parent', 'child', {}, again), straight('child', [{ mapping: output('throw 1') }])], { args: ['--max-chain', '3'] });
  const parent = await akis.begin('parent', {}, { sync: false });
  await parent.reaches('sub/F');
  assert.equal((await parent.children()).length, 4);
  assert.equal((await parent.retry()).json.status.code, 'F');
  assert.equal((await parent.children()).length, 7);
});

test("a child's own fault is not retried because of an old notice that it was suspended", async (t) => {
  const service = await mock(t, () => ({ status: 500 }));
  const akis = await serve(t, [over('parent', 'child'), gated('child', [call('pay', service.url)])]);
  const parent = await akis.begin('parent');
  const [child] = await parent.children();
  await akis.stop();
  akis.sql(`CREATE TABLE earlier AS SELECT * FROM instances WHERE id = ${akis.idOf(parent)}`);
  await akis.up();
  assert.equal(placeOf(await parent.fire('go')), 'sub/F');
  await akis.stop();

  // The parent as it was before it heard of the fault, with the older news yet to come.
  akis.sql(`DELETE FROM instances WHERE id = ${akis.idOf(parent)}; INSERT INTO instances SELECT * FROM earlier;
    DELETE FROM incidents WHERE instance = ${akis.idOf(parent)};
    DELETE FROM history WHERE instance = ${akis.idOf(parent)}`);
  akis.postLetter(parent, { do: 'notice', from: child.id, revision: 1, outcome: 'suspended' });
  await akis.up();
  await parent.reaches('sub/F');
  assert.deepEqual([service.calls.length, (await parent.incident()).task], [1, 'pay']);
});

test("a late notice of a fault that the parent's retry has mended is ignored", async (t) => {
  const release = latch();
  let status = 500;
  const service = await mock(t, async ({ url }) => (await (url === '/pay' && release), { status }));
  const akis = await serve(t, [over('parent', 'child', poking(service.url)),
    workflow('child', { wait: { transitions: [manual('go', 'paid', { onExecutionTasks: [call('pay', `${service.url}/pay`)] })] }, paid: {} })]);
  const parent = await akis.begin('parent');
  const [child] = await parent.children();
  await parent.fire('go', {}, { sync: false });
  assert.equal(placeOf(await parent.fire('poke')), 'sub/F');
  release.open();
  await child.reaches('wait/F');
  const revision = Number(akis.sql(`SELECT revision FROM instances WHERE id = ${akis.idOf(child)}`));
  status = 200;
  await parent.retry();
  await parent.reaches('paid/A');
  await akis.stop();
  akis.postLetter(parent, { do: 'notice', from: child.id, revision, outcome: 'faulted' });
  await akis.up();
  await until(() => akis.sql('SELECT count(*) FROM outbox') === '0');
  assert.equal(await parent.where(), 'paid/A');
});

test('a fault of the parent stops the retries of its subflow', async (t) => {
  let status = 500;
  const service = await mock(t, () => ({ status }));
  const errorBoundary = { onError: [{ action: 'retry', retryPolicy: { initialDelay: 'PT1H' } }] };
  const akis = await serve(t, [over('parent', 'child', poking(service.url)), gated('child', [call('pay', service.url, { errorBoundary })])]);
  const parent = await akis.begin('parent');
  const [child] = await parent.children();
  await parent.fire('go', {}, { sync: false });
  await until(() => service.calls.length);
  assert.equal(placeOf(await parent.fire('poke')), 'sub/F');
  await child.reaches('wait/F');
  status = 200;
  assert.equal((await parent.retry()).json.status.code, 'C');
});

test('SIGTERM ends a server whose store fails while a letter waits for its addressee', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, [over('parent', 'child', poking(service.url)), gated('child', [])]);
  const parent = await akis.begin('parent');
  await parent.fire('poke', {}, { sync: false });
  await until(() => service.calls.length);
  akis.sql(akis.store === 'sqlite'
    ? "CREATE TRIGGER no_inbox BEFORE INSERT ON inbox BEGIN SELECT RAISE(FAIL, 'full'); END"
    : 'ALTER TABLE inbox ADD CONSTRAINT no_inbox CHECK (number / 0 = 0)');
  await parent.fire('go', {}, { sync: false });
  await until(() => akis.log.includes('store is failing'));
  const makeRoom = akis.fillDisk();
  release.open();
  await sleep(600);
  await akis.stop();
  assert.doesNotMatch(akis.log, /could not be stopped/);
  makeRoom();
  akis.sql(akis.store === 'sqlite' ? 'DROP TRIGGER no_inbox' : 'ALTER TABLE inbox DROP CONSTRAINT no_inbox');
  await akis.up();
  await parent.reaches('done/C');
});
