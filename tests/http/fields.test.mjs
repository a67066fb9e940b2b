// Fields that the master schema's x-roles hides.
import { test } from 'node:test';
import { handler, manual, set, workflow } from './definitions.mjs';
import { allow, onlyFor } from './roles.mjs';
import { assert, serve } from './support.mjs';

const secret = onlyFor('hr');
const guarded = (key, schema, more) => workflow(key, { s: { transitions: [manual('edit', '$self')] } }, { schema, ...more });
const seenBy = async (instance, headers) => (await instance.get('/functions/data', { headers })).json.data;

test('a field is hidden wherever the schema leads to it', async (t) => {
  const pay = { properties: { pay: secret } };
  const node = { properties: { pay: secret, kids: { items: { $ref: '#/$defs/node' } } } };
  const cases = [
    [pay, { pay: { deep: 1 }, Pay: 2, name: 'a' }, { Pay: 2, name: 'a' }],
    [{ properties: { a: { properties: { b: pay } } } }, { a: { b: { pay: 1, c: 2 } }, pay: 3 }, { a: { b: { c: 2 } }, pay: 3 }],
    [{ properties: { a: { items: { items: pay } } } }, { a: [[{ pay: 1 }, 5], []] }, { a: [[{}, 5], []] }],
    [{ properties: { a: { items: secret } } }, { a: [1, 2] }, { a: [] }],
    [{ properties: { a: { $ref: '#/$defs/s~1t' } }, $defs: { 's/t': secret } }, { a: 1, b: 2 }, { b: 2 }],
    [{ $ref: '#/$defs/node', $defs: { node } }, { pay: 1, kids: [{ pay: 2, kids: [{ pay: 3, n: 4 }] }] }, { kids: [{ kids: [{ n: 4 }] }] }],
    [{ properties: { pay: secret, boss: { $ref: '#' } } }, { boss: { boss: { pay: 1 } } }, { boss: { boss: {} } }],
    [{ allOf: [{ properties: { pay: {} } }, { allOf: [pay] }] }, { pay: 1, a: 2 }, { a: 2 }],
    [{ properties: { a: { anyOf: [{ type: 'null' }, pay] } } }, { a: { pay: 1 } }, { a: {} }],
    [{ if: { required: ['x'] }, then: pay }, { pay: 1 }, {}],
    [{ properties: { name: true }, additionalProperties: secret }, { name: 'a', b: 1, '': 2 }, { name: 'a' }],
    [{ properties: { 'x-roles': { const: { 'x-roles': 1 } } } }, { a: 1 }, { a: 1 }],
  ];
  const akis = await serve(t, cases.map(([schema], i) => guarded(`w${i}`, schema)));
  for (const [i, [, attributes, visible]] of cases.entries()) {
    const { json, instance, text } = await akis.start(`w${i}`, { attributes }, { headers: { role: 'clerk' } });
    assert.deepEqual(json.attributes, visible, `${i}: ${text}`);
    assert.deepEqual(await seenBy(instance, {}), visible);
    assert.deepEqual(await seenBy(instance, { role: 'hr' }), attributes);
  }
});

test('every guard on the way must admit, and a guard may follow the data', async (t) => {
  const file = onlyFor('$user.$.context.Instance.Data.owner', { properties: { pay: secret } });
  const akis = await serve(t, guarded('w', { properties: { file } }));
  const instance = await akis.begin('w', '{"owner":"ann","file":{"pay":1,"n":0.12345678901234567890}}');
  assert.equal((await seenBy(instance, { role: 'hr' })).file, undefined);
  assert.match((await instance.get('', { headers: { sub: 'ann' } })).text, /"file":{"n":0.12345678901234567890}/);
  assert.equal((await seenBy(instance, { sub: 'ann', role: 'hr' })).file.pay, 1);

  await instance.fire('edit', { owner: 'bob' });
  const first = async (sub) => (await instance.get('/transitions', { headers: { sub } })).json.transitions[0].body;
  assert.deepEqual([(await first('ann')).file, Object.keys((await first('bob')).file)], [undefined, ['n']]);
});

test('a large document is filtered too, and callers who see different things get different tags', async (t) => {
  const akis = await serve(t, guarded('w', { properties: { staff: { items: { properties: { pay: secret } } } } }, {
    queryRoles: [allow('hr'), allow('$user.$.context.Instance.Data.staff[*].id')],
  }));
  const staff = Array.from({ length: 5000 }, (_, i) => ({ id: `u${i}`, pay: i }));
  const instance = await akis.begin('w', { staff });
  const [member, hr] = [await instance.get('', { headers: { sub: 'u4999' } }), await instance.get('', { headers: { role: 'hr' } })];
  assert.deepEqual(member.json.attributes.staff, staff.map(({ id }) => ({ id })));
  assert.notEqual(member.headers.etag, hr.headers.etag);
  assert.deepEqual([(await instance.poll({ sub: 'u17' })).status, (await instance.poll({ sub: 'u5000' })).status], [200, 403]);
});

test('a caller may write a field that is hidden from them, and scripts see it', async (t) => {
  const edit = manual('edit', '$self', { onExecutionTasks: [set('{ wellPaid: data.pay > 5 }')] });
  const akis = await serve(t, workflow('w', { s: { transitions: [edit] } }, { schema: { properties: { pay: secret } } }));
  const instance = await akis.begin('w', { pay: 1 });
  assert.deepEqual((await instance.fire('edit', { pay: 9 })).json.attributes, { wellPaid: true });
  assert.equal((await seenBy(instance, { role: 'hr' })).pay, 9);
});

test('x-roles is refused where it cannot be enforced', async (t) => {
  const akis = await serve(t, []);
  const pay = { properties: { pay: secret } };
  const cases = [
    [secret, /schema: x-roles hides a field/],
    [{ patternProperties: { '^a': secret } }, /patternProperties.\^a: x-roles cannot be enforced/],
    [{ properties: { a: { prefixItems: [{ $ref: '#/$defs/pay' }] } }, $defs: { pay } }, /prefixItems\[0\]: x-roles cannot be enforced/],
    [{ unevaluatedProperties: secret }, /unevaluatedProperties: x-roles cannot/],
    [{ not: pay }, /not: x-roles cannot/],
    [{ properties: { a: { $ref: '#pay' } }, $defs: { pay: { $anchor: 'pay', ...pay } } }, /properties.a: .*not a plain pointer/],
    [{ properties: { a: { 'x-roles': ['hr'] } } }, /x-roles\[0\]: must be an object/],
  ];
  for (const [schema, cause] of cases) {
    const { status, json } = await akis.publish(guarded('w', schema));
    assert.equal(status, 400);
    assert.match(json.detail, cause);
  }
});

test('a misspelt x-roles, which hides nothing, gets a warning', async (t) => {
  const grants = onlyFor('boss')['x-roles'];
  const properties = { a: { 'x-role': grants }, b: { xRoles: grants }, c: { 'X-Roles': grants, 'x-labels': {}, 'x-lov': {}, 'x-type': 'a' } };
  const akis = await serve(t, workflow('w', { wait: {} }, { schema: { properties } }));
  assert.deepEqual((await akis.start('w', { a: 1, c: 1 })).json.attributes, { a: 1 });
  assert.deepEqual([...akis.log.matchAll(/properties\.(\S+): .*did you mean "(.*)"/g)].map(([, path, meant]) => [path, meant]),
    [['a.x-role', 'x-roles'], ['b.xRoles', 'x-roles']]);
});

test("the error of a schema's rule reaches only callers who see every field", async (t) => {
  const schemas = [{ rule: handler('throw new Error(`bad ${context.instance.data.pin}`)'), schema: {} }];
  const schema = { properties: { pin: secret } };
  const akis = await serve(t, [
    workflow('w', { s: { transitions: [manual('edit', '$self', { schemas })] } }, { schema }),
    guarded('at-start', schema, { start: { schemas } }),
  ]);
  const instance = await akis.begin('w', { pin: 'p-7' });
  for (const [role, told] of [['hr', /bad p-7/], ['clerk', /log has the cause/]]) {
    const headers = { role };
    assert.match((await instance.fire('edit', {}, { headers })).json.detail, told);
    assert.match((await instance.get('/functions/schema?transitionKey=edit', { headers })).json.detail, told);
    assert.equal((await akis.start('at-start', {}, { headers })).json.code, 'Execution:RuleFailed');
  }
});
