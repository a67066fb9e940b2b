// Field indexes among several nodes, which need not agree on them.
import { test } from 'node:test';
import { manual, workflow } from './definitions.mjs';
import { fill, indexed, items, keys, multiply, searchable } from './lists.mjs';
import { assert, serve, tempFolder, until } from './support.mjs';

const options = { store: 'postgres', args: ['--lease', '60s'] };
const marking = (...names) => workflow('w', { open: { transitions: [manual('set', '$self')] } },
  { schema: { type: 'object', properties: Object.fromEntries(names.map((name) => [name, searchable()])) } });
const peerMarking = (t, first, ...names) => first.peer({ folder: tempFolder(t, { 'w.json': marking(...names) }) });
const having = (name, value) => ({ filter: { attributes: { [name]: { eq: value } } }, pageSize: 100 });

test('what a node writes before it has heard of an index is found all the same', async (t) => {
  const deaf = await serve(t, marking(), options);
  await fill(deaf, 'w', { early: { a: 1 } });
  deaf.process.kill('SIGSTOP');
  const late = fill(deaf, 'w', { late: { a: 1 } });
  let knowing;
  try {
    knowing = await peerMarking(t, deaf, 'a');
    await indexed(knowing, 1);
    assert.equal(await keys(knowing, 'w', having('a', 1)), 'early');
  } finally {
    deaf.process.kill('SIGCONT');
  }
  await late;
  assert.equal(await keys(knowing, 'w', having('a', 1)), 'late early');
  await indexed(knowing, 1);
  assert.equal(knowing.sql('SELECT count(*) FROM field_values'), '2');
});

test('nodes with different marks fill indexes under load, and keep those that any of them wants', async (t) => {
  const first = await serve(t, marking(), options);
  await fill(first, 'w', { seed: {} });
  await multiply(first, "key = 'seed'", 600, `'{"a":0,"b":0}'`);

  const values = Array(600).fill(0);
  const nodes = [first];
  let writing = true;
  const writers = [0, 1, 2].map(async (lane) => {
    for (let round = 1; writing; round++) {
      const n = ((round * 37) % 30) * 3 + lane;
      const answer = await nodes[round % nodes.length].instance('w', `k${n + 1}`).fire('set', { a: round, b: round });
      assert.equal(answer.status, 200, answer.text);
      values[n] = round;
    }
  });
  const [both, one] = await Promise.all([peerMarking(t, first, 'a', 'b'), peerMarking(t, first, 'b')]);
  nodes.push(both, one);
  await indexed(first, 2);
  writing = false;
  await Promise.all(writers);

  const highest = values.toSorted((x, y) => y - x).slice(0, 100);
  for (const name of ['a', 'b']) {
    const sorted = await items(both, 'w', { sort: { field: `attributes.${name}`, direction: 'desc' }, pageSize: 100 });
    assert.deepEqual(sorted.map(({ attributes }) => attributes[name]), highest);
  }
  const agreeing = `SELECT count(*) FROM field_values v JOIN instances i ON i.id = v.instance
    GROUP BY i.data::json ->> 'a' HAVING count(DISTINCT v.value) > 1`;
  assert.deepEqual([first.sql(agreeing), first.sql('SELECT count(*) FROM field_values')], ['', '1202']);

  await both.stop();
  await indexed(first, 1);
  await until(() => first.sql('SELECT count(*) FROM field_values') === '601');
  assert.equal(first.sql("SELECT convert_from(path, 'UTF8') FROM fields WHERE path IS NOT NULL"), 'b');
});
