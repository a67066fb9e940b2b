// Bodies that come as HTML forms.
import test from 'node:test';
import { manual, workflow } from './definitions.mjs';
import { assert, assertProblem, serve } from './support.mjs';

const headers = { 'content-type': 'application/x-www-form-urlencoded; charset=UTF-8' };
const open = (more) => workflow('open', { wait: { transitions: [manual('go', 'wait', more)] } });

test('a form becomes JSON', async (t) => {
  const server = await serve(t, open());
  for (const [form, data] of [
    ['buyer[name]=Ada+L%C3%B6v&buyer%5Bcity%5D=İzmir', { buyer: { name: 'Ada Löv', city: 'İzmir' } }],
    ['a[]=1&b=x&b=y&&c[]=p&c[]=q\r\n', { a: [1], b: ['x', 'y'], c: ['p', 'q'] }],
    ['l[1][sku]=Y&l[0][sku]=X&l[1][n][]=2', { l: [{ sku: 'X' }, { sku: 'Y', n: [2] }] }],
    ['a=7&b=-2.5&c=true&d=null&e="007"&f=007&g=&h&i=True', { a: 7, b: -2.5, c: true, d: null, e: '007', f: '007', g: '', h: '', i: 'True' }],
    ['a=[1]&b={}&c=+7&d=x=y&e="&7=0', { a: '[1]', b: '{}', c: ' 7', d: 'x=y', e: '"', 7: 0 }],
    ['key=7&qty=2', { key: 7, qty: 2 }],
    ['{"text":"a=b&c"}', { text: 'a=b&c' }],
  ]) {
    const answer = await server.start('open', form, { headers });
    assert.deepEqual(answer.json.attributes, data, answer.text);
  }
  assert.match((await server.start('open', 'n=12345678901234567890.10', { headers })).text, /"n":12345678901234567890.10/);
});

test("an envelope's key, stage and tags stay text", async (t) => {
  const server = await serve(t, open());
  const instance = await server.begin('open', 'key=7&stage=true&tags=1&attributes[key]=7', { headers });
  const { key, tags, metadata, attributes } = (await instance.get()).json;
  assert.deepEqual([key, metadata.stage, tags, attributes], ['7', 'true', ['1'], { key: 7 }]);
  await instance.fire('go', 'tags[]=1&tags[]=null', { headers });
  assert.deepEqual((await instance.get()).json.tags, ['1', 'null']);
});

test('a form that is ambiguous or past a limit is refused, and nothing runs', async (t) => {
  const instance = await (await serve(t, open())).begin('open');
  for (const [form, cause] of [
    ['l[][sku]=X', /"l\[\]\[sku\]" may have \[\] only at its end/],
    ['a[b=1', /unbalanced/],
    ['a]=1', /unbalanced/],
    ['a[b]c=1', /unbalanced/],
    ['=1', /must begin with a name/],
    ['a[-1]=1', /negative index/],
    ['a[0]=1&a[2]=1', /"a\[2\]" skips an index/],
    ['a[99999999999999999999]=1', /skips an index/],
    ['a=1&a[b]=2', /does not agree/],
    ['a[0]=1&a[b]=2', /does not agree/],
    ['a=%FD', /"a" is not percent-encoded UTF-8/],
    ['a=100%', /percent-encoded/],
    ['a=1\0', /percent-encoded/],
    [`a${'[b]'.repeat(256)}=1`, /limit of 256 levels/],
    ['{"a":"b=c"', /not valid JSON/],
  ]) assertProblem(await instance.fire('go', form, { headers }), 400, 'Request:Invalid', cause);
  assertProblem(await instance.fire('go', 'a=1&'.repeat(100_001), { headers }), 413, 'Limit:Size', /limit of 100000/);
  const multipart = { headers: { 'content-type': 'multipart/form-data; boundary=b' } };
  assertProblem(await instance.fire('go', '--b--', multipart), 415, 'Request:UnsupportedMediaType', /multipart/);
  assert.deepEqual(await instance.hops(), ['start']);
  assert.equal((await instance.fire('go', `a${'[b]'.repeat(255)}=1`, { headers })).status, 200);
});

test('a form is checked against the schema', async (t) => {
  const server = await serve(t, open({ schema: { properties: { zip: { type: 'string' } } } }));
  const instance = await server.begin('open');
  const { json } = await instance.fire('go', 'zip=35000', { headers });
  assert.deepEqual(json.error.validationErrors, [{ members: ['zip'], message: 'must be a string, not a number' }]);
  assert.equal((await instance.fire('go', 'zip="35000"', { headers })).json.attributes.zip, '35000');
});
