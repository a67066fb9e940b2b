// Payloads and data against their JSON Schemas.
import test from 'node:test';
import { after, auto, call, component, finish, manual, output, set, workflow } from './definitions.mjs';
import { assert, assertProblem, mock, placeOf, serve } from './support.mjs';

const schemaComponent = (key, schema, more, version) =>
  component('sys-schemas', key, { type: 'workflow', schema, ...more }, version);
const reference = (key) => ({ key, domain: 'test', flow: 'sys-schemas', version: '1.0.0' });

// Stays in one state, and takes "go" again and again.
const looping = (key, go, more) => workflow(key, { wait: { transitions: [manual('go', 'wait', go)] } }, more);

// The failures of a refused request, as "path: message".
function failuresOf(answer) {
  assert.equal(answer.status, 400, answer.text);
  assert.equal(answer.json.error.code, 'App:900002');
  return answer.json.error.validationErrors.map(({ members, message }) => `${members}: ${message}`);
}

test('scenario 1: a transfer goes through a schema, a rule, a timer and a call', async (t) => {
  const bank = await mock(t, () => ({ body: { success: true } }));
  const execute = call('transfer', bank.url, { mapping: output('return { data: { transferResult: context.response.data } }') });
  const server = await serve(t, [
    schemaComponent('details', { type: 'object', required: ['iban', 'amount'] }),
    workflow('transfer', {
      details: { transitions: [manual('submit', 'review', { schema: reference('details') })] },
      review: { transitions: [manual('confirm', 'decide')] },
      decide: { transitions: [auto('first', 'await-approval', '!data.known'), auto('known', 'execute', 'data.known === true')] },
      'await-approval': { transitions: [manual('approve', 'execute'), after('late', 'cancelled', 'PT5M')] },
      execute: { onEntries: [execute], transitions: [auto('paid', 'done', 'data.transferResult.success')] },
      done: finish,
      cancelled: finish,
    }, { cancel: { key: 'cancel', target: 'cancelled' } }),
  ]);
  const later = { sync: false }, details = { iban: 'TR33', amount: 5 };
  const instance = await server.begin('transfer', undefined, later);
  await instance.reaches('details/A');
  assert.deepEqual(failuresOf(await instance.fire('submit', {}, later)), ['root: iban is required', 'root: amount is required']);
  assert.equal(await instance.where(), 'details/A');
  assert.equal((await instance.fire('submit', details, later)).status, 202);
  await instance.reaches('review/A');
  await instance.fire('confirm', undefined, later);
  await instance.reaches('await-approval/A');
  assert(Date.parse((await instance.poll()).json.transitions.find(({ name }) => name === 'late').executeAtUtc) > Date.now());
  await instance.fire('approve', undefined, later);
  await instance.reaches('done/C');
  assert.equal((await instance.data()).transferResult.success, true);

  const second = await server.begin('transfer');
  await second.fire('submit', details);
  await second.fire('cancel', undefined, later);
  await second.reaches('cancelled/C');
});

test('scenario 2: an envelope is neither validated nor stored', async (t) => {
  const schema = reference('session');
  const server = await serve(t, [
    schemaComponent('session', {
      required: ['session', 'customer'],
      properties: { session: { type: 'string' }, customer: { required: ['ownerUserId'] } },
      additionalProperties: false,
    }),
    workflow('modes', { wait: { transitions: [manual('checked', 'wait', { schema }), manual('free', 'wait')] } }, { start: { schema } }),
  ]);
  const data = { session: 's', customer: { ownerUserId: 'u' } }, next = { ...data, session: 't' };
  const shapes = (attributes) => [{ key: 'k', tags: ['a'], stage: 'b', attributes }, { attributes }, { Attributes: attributes }, attributes];
  for (const [index, body] of shapes(data).entries()) {
    const instance = await server.begin('modes', body);
    assert.deepEqual(await instance.data(), data);
    for (const name of ['checked', 'free']) assert.deepEqual((await instance.fire(name, shapes(next)[index])).json.attributes, next);
  }
  assert.deepEqual((await server.instance('modes', 'k').fire('free', { key: 'k' })).json.attributes, next);
  assert.deepEqual(failuresOf(await server.start('modes', { key: 'alone' })), ['root: session is required', 'root: customer is required']);
  assert.deepEqual(failuresOf(await server.start('modes', { key: 'alone', attributes: { customer: {}, extra: 1 } })),
    ['root: session is required', 'customer: ownerUserId is required', 'extra: is not allowed']);
  assert.equal((await server.instance('modes', 'alone').get()).status, 404);
});

test("failures come in vNext's shape, in the caller's language, and quote no value", async (t) => {
  const age = { minimum: 18, 'x-errorMessages': { minimum: { 'tr-TR': 'çok genç', 'en-US': 'too young' } } };
  const server = await serve(t, looping('w', { schema: { properties: { age, pins: { items: { format: 'uuid' } } } } }));
  const instance = await server.begin('w');
  const answer = await instance.fire('go', { age: 7, pins: ['hush'] });
  assert.equal(answer.headers._aether_error_format, 'true');
  assert.deepEqual(answer.json.error, {
    prefix: 'validation',
    code: 'App:900002',
    message: 'The payload does not fit the schema.',
    validationErrors: [{ members: ['age'], message: 'too young' }, { members: ['pins.0'], message: 'must be a UUID' }],
    data: { validation: { errors: [{ path: 'age', keyword: 'minimum', message: 'too young' }, { path: 'pins.0', keyword: 'format', message: 'must be a UUID' }] } },
  });
  assert.deepEqual(failuresOf(await instance.fire('go', { age: 7 }, { headers: { 'accept-language': 'de, tr;q=0.9' } })), ['age: çok genç']);
});

test('numbers are compared digit for digit', async (t) => {
  const files = { 'money.json': '\ufeff{"properties":{"sum":{"maximum":9007199254740992.10,"multipleOf":0.01}}}' };
  const instance = await (await serve(t, looping('w', { schema: './money.json' }), { files })).begin('w');
  assert.equal((await instance.fire('go', '{"sum":9007199254740992.1}')).status, 200);
  assert.deepEqual(failuresOf(await instance.fire('go', '{"sum":9007199254740992.11}')), ['sum: must be at most 9007199254740992.10']);
  assert.deepEqual(failuresOf(await instance.fire('go', '{"sum":1e-999999999999}')), ['sum: must be a multiple of 0.01']);
});

test('a catastrophic pattern is given up while others are served', async (t) => {
  const server = await serve(t, looping('w', { schema: { properties: { name: { pattern: '^(a+)+$' } } } }));
  const instance = await server.begin('w');
  let refused, served = 0;
  const slow = instance.fire('go', { name: `${'a'.repeat(60)}!` }).then((answer) => (refused = answer));
  while (!refused) served += (await server.send('/ready')).status === 200;
  assert.deepEqual(failuresOf(await slow), ['name: could not be checked against "pattern": it takes too long']);
  assert(served > 3);
  assert.equal((await instance.fire('go', { name: 'aaa' })).status, 200);
});

test('large and deep payloads are checked, and a long list of failures is cut', async (t) => {
  const line = { required: ['sku'], properties: { sku: { pattern: '^S\\d+$' } } };
  const schema = { properties: { lines: { uniqueItems: true, items: line }, file: { pattern: '^[a-z]*$' }, in: { $ref: '#' } } };
  const instance = await (await serve(t, looping('w', { schema }, { schema }))).begin('w');
  const lines = Array.from({ length: 10_000 }, (_, n) => ({ sku: `S${n}` }));
  assert.equal((await instance.fire('go', { lines, file: 'a'.repeat(2e6) })).status, 200);
  assert.deepEqual(failuresOf(await instance.fire('go', { lines: [...lines, lines[7]] })), ['lines: must have no item twice, but 7 and 10000 are equal']);
  const cut = await instance.fire('go', { lines: lines.map((_, n) => ({ n })) });
  assert.equal(failuresOf(cut).length, 100);
  assert.match(cut.json.error.message, /Only the first 100 failures/);
  const deep = `${'{"in":'.repeat(255)}{"file":"A"}${'}'.repeat(255)}`;
  assert.deepEqual(failuresOf(await instance.fire('go', deep)), [`${'in.'.repeat(255)}file: must match the pattern ^[a-z]*$`]);
});

test('the master schema refuses a payload, and faults a task, that would break it', async (t) => {
  const schema = { properties: { total: { maximum: 10 } }, dependentRequired: { total: ['currency'] } };
  const transitions = [manual('go', 'wait'), manual('double', 'wait', { onExecutionTasks: [set('{ total: data.total * 2 }')] })];
  const server = await serve(t, workflow('w', { wait: { transitions } }, { schema }));
  assert.deepEqual(failuresOf(await server.start('w', { total: 1 }, { sync: false })), ['root: currency is required along with total']);
  const instance = await server.begin('w', { currency: 'TRY' });
  assert.equal((await instance.fire('go', { total: 7 })).status, 200);
  assert.deepEqual(failuresOf(await instance.fire('go', { total: 11 }, { sync: false })), ['total: must be at most 10']);
  assert.equal(placeOf(await instance.fire('double')), 'wait/F');
  assert.match((await instance.incident()).message, /master schema: total: must be at most 10/);
  assert.deepEqual(await instance.data(), { currency: 'TRY', total: 7 });
});

test('rules choose among schemas by the data and the headers', async (t) => {
  const schemas = [
    { rule: 'data.kind === "firm"', schema: { required: ['taxId'] } },
    { rule: 'context.headers.channel === "web"', schema: { required: ['email'] } },
    { rule: 'data.kind === "odd" && data.no.such', schema: true },
  ];
  const server = await serve(t, looping('w', { schema: false, schemas }));
  const [firm, person, odd] = await Promise.all(['firm', 'person', 'odd'].map((kind) => server.begin('w', { kind })));
  const web = { headers: { channel: 'web' } }, route = '/functions/schema?transitionKey=go';
  assert.deepEqual(failuresOf(await firm.fire('go', { kind: 'person' }, web)), ['root: taxId is required']);
  assert.deepEqual(failuresOf(await person.fire('go', undefined, web)), ['root: email is required']);
  assertProblem(await person.fire('go'), 400, 'Transition:100025', /none of the rules/);
  assertProblem(await odd.fire('go'), 500, 'Execution:RuleFailed', /the rule of schema 3/);
  assert.deepEqual((await person.get(route, web)).json.schema, { required: ['email'] });
  assertProblem(await person.get(route), 404, 'notfound', /whose rule holds/);
});

test('the schema and master functions give the source, with a tag, from the open subflow', async (t) => {
  const form = { required: ['a'], 'x-lov': { any: 'thing' } }, labels = [{ label: 'Form', language: 'en-US' }];
  const server = await serve(t, [
    schemaComponent('form', form, { labels }),
    workflow('parent', {
      wait: { transitions: [manual('go', 'inside', { schema: 'form' }), manual('bare', 'wait')] },
      inside: { stateType: 'subFlow', subFlow: { type: 'S', process: { key: 'child' } }, transitions: [auto('end', 'done')] },
      done: finish,
    }, { cancel: { key: 'cancel', target: 'done', schema: { title: 'why' } } }),
    looping('child', { schema: { required: ['b'] } }, { schema: { title: 'child' } }),
  ]);
  const instance = await server.begin('parent');
  const schemaOf = (name, options) => instance.get(`/functions/schema?transitionKey=${name}`, options);
  const { json, headers } = await schemaOf('go');
  assert.deepEqual(json, { key: 'form', type: 'workflow', schema: form, labels, eTag: headers.etag });
  const known = { headers: { 'if-none-match': headers.etag } };
  assert.equal((await schemaOf('go', known)).status, 304);
  assertProblem(await instance.get('/functions/schema'), 400, 'validation', /transitionKey is required/);
  assertProblem(await schemaOf('bare'), 404, 'notfound', /has no schema/);
  assertProblem(await schemaOf('nope'), 404, 'notfound', /no transition "nope"/);
  assertProblem(await instance.get('/functions/master'), 404, 'notfound', /no master schema/);

  await instance.fire('go', { a: 1 });
  assert.deepEqual((await schemaOf('go', known)).json.schema, { required: ['b'] });
  assert.deepEqual((await schemaOf('cancel')).json.schema, { title: 'why' });
  assert.deepEqual((await instance.get('/functions/master')).json.schema, { title: 'child' });
  assert.deepEqual(failuresOf(await instance.fire('go', {})), ['root: b is required']);
});

test('an instance keeps the schema that it started with', async (t) => {
  const server = await serve(t, [schemaComponent('form', { required: ['a'] }), looping('w', { schema: { key: 'form' } })]);
  const old = await server.begin('w');
  assert.equal((await server.publish(schemaComponent('form', { required: ['b'] }, {}, '2.0.0'))).status, 200);
  assert.deepEqual(failuresOf(await (await server.begin('w')).fire('go')), ['root: b is required']);
  await server.crash();
  assert.deepEqual(failuresOf(await old.fire('go')), ['root: a is required']);
});

test('a wrong schema is refused at load, with every fault and its path', async (t) => {
  const files = { 'bad.json': { items: { minimum: '1' } } };
  const server = await serve(t, [looping('good'), looping('filed', { schema: 'bad.json' }), looping('lost', { schema: '../x.json' })], { files });
  assert.match(server.log, /transitions\[0\]\.schema: in "bad.json" at items.minimum: must be a number, not a string/);
  assert.match(server.log, /cannot read "..\/x.json": it is outside/);
  assert.equal((await server.start('good')).status, 200);

  const unsupported = ['x-storage', 'x-encryption', 'x-masking', 'x-computed', 'x-validation'];
  const properties = { a: { $ref: 'https://schemas.invalid/a' }, b: Object.fromEntries(unsupported.map((name) => [name, { on: 1 }])) };
  const { errors } = (await server.publish(schemaComponent('s', { properties }))).json;
  assert.match(errors['attributes.schema.properties.a.$ref'][0], /remote references are not supported/);
  for (const name of unsupported) assert.deepEqual(errors[`attributes.schema.properties.b.${name}`], [`"${name}" is not supported`]);
  for (const [go, cause] of [
    [{ schema: { pattern: '[' } }, /schema\.pattern: cannot be used as a regular expression/],
    [{ schema: { flow: 'sys-schemas' } }, /schema\.key: is required/],
    [{ schema: 'bad.json' }, /cannot read "bad.json"/],
    [{ schemas: [{ schema: {} }, { schema: {} }] }, /schemas\[0\]: has no rule, and so must be the last/],
  ]) assertProblem(await server.publish(looping('w', go)), 400, 'App:900006', cause);
});
