// What is stored once, or apart, must read as if it were not.
import fs from 'node:fs';
import { test } from 'node:test';
import { call, set, straight } from './definitions.mjs';
import { idle } from './offers.mjs';
import { assert, assertProblem, latch, mock, serve, tempFolder, until } from './support.mjs';

const opening = { amount: 1, customer: { name: 'Ada Lovelace', town: 'Marylebone' }, last: 1 };
const copiesOf = (akis, text) => akis.sql('SELECT data, work FROM instances; SELECT events FROM history').split(text).length - 1;

async function assertPast(instance, deltas) {
  assert.deepEqual((await instance.history()).map(({ body }) => body), deltas);
  assert.deepEqual((await instance.get('/functions/data?version=1.0.0')).json.data, deltas[0]);
  assert.deepEqual((await instance.get('/data/history')).json.items.at(-1).data, deltas[0]);
}

test('the first payload is stored once while members are only added, and outlives any change', async (t) => {
  const akis = await serve(t, idle('w'));
  const changes = [{ last: 12 }, { last: 2 }, { amount: 2 }, { customer: { born: 1815 } }, { customer: null }];
  for (const [i, change] of changes.entries()) {
    const town = `town-${i}`;
    const deltas = [{ town, ...opening }];
    const instance = await akis.begin('w', deltas[0]);
    for (const delta of [{ added: true }, change, { more: 1 }]) {
      await assertPast(instance, deltas);
      if (deltas.length < 3) assert.equal(copiesOf(akis, town), 1);
      await instance.fire('write', delta);
      deltas.push(delta);
    }
    await assertPast(instance, deltas);
  }
});

test('a first payload that holds a secret is hidden in the history', async (t) => {
  const akis = await serve(t, idle('w'), { args: ['--secrets', tempFolder(t, { TOKEN: 'open-sesame' })] });
  const instance = await akis.begin('w', { ...opening, token: 'open-sesame' });
  assert.doesNotMatch((await instance.get('/transitions')).text, /open-sesame/);
  assert.match((await instance.get('/transitions')).text, /Marylebone/);
});

test('data that grows large and small again is read whole, is found by lists, and leaves nothing behind', async (t) => {
  const akis = await serve(t, idle('w'));
  const instance = await akis.begin('w', { text: '' });
  for (const size of [2900, 2989, 2990, 3072, 200_000, 200_001, 10, 50_000, 0]) {
    const data = { text: 'ş '.repeat(size / 3).padEnd(size - Math.floor(size / 3)), size };
    await instance.fire('write', data);
    await instance.fire('write', {});
    assert.ok((await instance.get()).text.includes(`"attributes":${JSON.stringify(data)},`), `${size}`);
    const filter = encodeURIComponent(JSON.stringify({ attributes: { size: { eq: size } } }));
    assert.equal((await akis.send(`/api/v1/test/workflows/w/instances?filter=${filter}`)).json.items.length, 1);
  }
  assert.equal(akis.sql('SELECT count(*) FROM documents'), '0');
});

test('a member added to a large document does not write it again', async (t) => {
  const akis = await serve(t, idle('w'), { store: 'sqlite' });
  const instance = await akis.begin('w', { text: 'x'.repeat(1_000_000) });
  const logged = () => fs.statSync(`${akis.data}/akis.db-wal`).size;
  const before = logged();
  await instance.fire('write', { added: true });
  assert.ok(before < 1_500_000 && logged() - before < 100_000, `${before}, then ${logged()}`);
});

test('a start\'s payload is stored once while its call is under way, and is there after a crash', async (t) => {
  const answer = latch();
  const service = await mock(t, () => answer);
  const akis = await serve(t, straight('w', [call('slow', service.url), set('{ town: context.body.customer.town }')]));
  const { json } = await akis.start('w', opening, { sync: false });
  await until(() => service.calls.length);
  assert.equal(copiesOf(akis, 'Marylebone'), 1);
  await akis.crash();
  answer.open();
  const instance = akis.instance('w', json.id);
  await instance.reaches('done/C');
  assert.equal((await instance.data()).town, 'Marylebone');
});

test('data that is damaged does not lift a deny that looks into it', async (t) => {
  const akis = await serve(t, idle('w', { queryRoles: [{ role: '$user.$.context.Instance.Data.barred', grant: 'deny' }] }));
  const eve = (await akis.begin('w', { barred: 'eve', n: 1 })).as({ headers: { act_sub: 'eve' } });
  assert.equal((await eve.get()).status, 403);
  await akis.stop();
  akis.sql("UPDATE instances SET data = replace(data, ':1', ':?')");
  await akis.up();
  assert.equal((await eve.get()).status, 403);
});

test('data that is damaged, however little, is not worked on', async (t) => {
  const akis = await serve(t, idle('w'));
  const instance = await akis.begin('w', { n: 1 });
  await akis.stop();
  akis.sql("UPDATE instances SET data = replace(data, ':1', ':?')");
  await akis.up();
  assertProblem(await instance.fire('write', { m: 1 }), 500, 'Store:Damaged', /data/);
});
