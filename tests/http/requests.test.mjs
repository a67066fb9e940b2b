import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { after, auto, call, count, finish, gated, manual, output, straight, workflow } from './definitions.mjs';
import { assert, assertProblem, latch, mock, placeOf, serve, tempFolder, until } from './support.mjs';

test('a body is an envelope or bare data', async (t) => {
  const akis = await serve(t, gated('w', []));
  const raw = { 'x-vnext-payload-mode': 'raw' };
  const cases = [
    [{ key: 'k1', attributes: { a: 1 }, id: 'ignored' }, { a: 1 }, 'k1'],
    [{ Attributes: { a: 1 }, KEY: 'k2' }, { a: 1 }, 'k2'],
    [{ a: 1 }, { a: 1 }],
    [{ key: 'k3' }, {}, 'k3'],
    [{ key: 'k4', a: 1 }, { key: 'k4', a: 1 }],
    [{ key: 'k5' }, { key: 'k5' }, undefined, raw],
    [{ key: '', attributes: null }, {}],
    [undefined, {}],
    ['\ufeff{\r\n"a": 1, "a": 2\r\n}\r\n', { a: 2 }],
    ['{"a":1}', { a: 1 }, undefined, { 'content-type': 'application/x-www-form-urlencoded' }],
  ];
  for (const [body, attributes, key, headers] of cases) {
    const { json } = await akis.start('w', body, { headers });
    assert.deepEqual([json.attributes, json.key], [attributes, key]);
  }
});

test('an instance is found by id or key, and tells who did what', async (t) => {
  const akis = await serve(t, [gated('w', []), gated('other', [])]);
  const key = 'ılık/\'; DROP TABLE "x" %';
  const headers = { act_sub: 'clerk', sub: 'customer', authorization: 'Bearer private', 'x-request-id': 'r1' };
  const first = await akis.begin('w', { key, tags: ['web'], stage: 'new', attributes: { n: 1 } }, { headers });
  await akis.instance('w', key).fire('go', { tags: ['app'], attributes: { n: 2 } }, { headers: { act_sub: 'boss' } });

  const { json } = await first.get();
  assert.deepEqual([json.key, json.flow, json.domain, json.flowVersion, json.tags], [key, 'w', 'test', '1.0.0', ['app']]);
  const { createdBy, createdByBehalfOf, modifiedBy, stage, status, duration } = json.metadata;
  assert.deepEqual([createdBy, createdByBehalfOf, modifiedBy, stage, status.code], ['clerk', 'customer', 'boss', 'new', 'C']);
  assert.equal(typeof duration, 'number');
  const [start, go] = await first.history();
  assert.deepEqual(start.header, { act_sub: 'clerk', sub: 'customer', 'x-request-id': 'r1' });
  assert.deepEqual([go.transitionId, go.fromState, go.toState, go.triggerType, go.body, go.createdBy],
    ['go', 'wait', 'done', 'manual', { n: 2 }, 'boss']);

  const second = await akis.begin('w', { key });
  assert.notEqual(second.id, first.id, 'a completed instance frees its key');
  assert.equal((await akis.instance('w', key).get()).json.id, second.id);
  for (const tail of ['', '/functions/state']) assert.equal((await akis.instance('other', first.id).get(tail)).status, 404);
  assert.equal((await akis.instance('other', second.id).fire('go')).status, 404);
});

test('a transition sets the key of an instance that has none, if it is free', async (t) => {
  const akis = await serve(t, workflow('w', { s: { transitions: [manual('name', '$self')] } }));
  const pair = [await akis.begin('w'), await akis.begin('w')];
  const answers = await Promise.all(pair.map((instance) => instance.fire('name', { key: 'k' })));
  assert.deepEqual(answers.map(({ status }) => status).sort(), [200, 409]);
  assert.equal(answers.find(({ status }) => status === 409).json.code, 'Instance:100019');
  assert.equal((await akis.instance('w', 'k').fire('name', { key: 'other' })).json.key, 'k');
});

test('a bad request is refused by name, and changes nothing', async (t) => {
  const akis = await serve(t, workflow('w', {
    s: { transitions: [manual('go', 'done'), auto('ruled', 'done', 'false'), after('timed', 'done', 'P1D')] },
    done: finish,
  }, {
    sharedTransitions: [manual('shared', 'done', { availableIn: ['done'] })],
    exit: { target: 'done', availableIn: [{ state: 'done' }] },
  }));
  const instance = await akis.begin('w', { a: 1 });
  const { etag } = (await instance.get()).headers;
  const post = (route) => akis.send(route, { method: 'POST' });
  const multipart = { headers: { 'content-type': 'multipart/form-data; boundary=x' } };
  const cases = [
    [instance.fire('go', '{"a":\n1,}'), 400, 'Request:Invalid', /not valid JSON at line 2/],
    [instance.fire('go', Buffer.from('{"a":"\xff"}', 'latin1')), 400, 'Request:Invalid', /UTF-8/],
    [instance.fire('go', Buffer.from('{"a":1}', 'utf16le')), 400, 'Request:Invalid', /UTF-16/],
    [instance.fire('go', [1]), 400, 'Request:Invalid', /must be a JSON object, not an array/],
    [instance.fire('go', { attributes: 7 }), 400, 'Request:Invalid', /"attributes" must be an object/],
    [instance.fire('go', { key: 'x'.repeat(101) }), 400, 'Request:Invalid', /at most 100 characters/],
    [instance.fire('go', { tags: [1] }), 400, 'Request:Invalid', /array of strings/],
    [instance.fire('go', '--x', multipart), 415, 'Request:UnsupportedMediaType', /multipart/],
    [instance.fire('go', {}, { sync: 'yes' }), 400, 'Request:Invalid', /true or false, not "yes"/],
    [instance.fire('nope'), 400, 'Transition:100020', /state "s" has no transition "nope"/],
    [instance.fire('ruled'), 403, 'Transition:100010', /taken by the engine/],
    [instance.fire('timed'), 403, 'Transition:100010', /taken by the engine/],
    [instance.fire('shared'), 400, 'Transition:100021', /not available/],
    [instance.fire('exit'), 400, 'Transition:100024', /not available/],
    [instance.fire('start'), 400, 'Transition:100022', /only starts/],
    [instance.fire('cancel'), 400, 'Instance:100016', /defines no "cancel"/],
    [akis.instance('w', 'none').fire('go'), 404, 'Instance:100017', /no instance with the id or key "none"/],
    [akis.instance('w', 'none').poll(), 404, 'Instance:100013', /no instance/],
    [akis.start('none'), 404, 'Instance:100015', /no workflow "none"/],
    [post('/api/v1/none/workflows/w/instances/start'), 400, 'Instance:100001', /no domain "none"/],
    [post('/api/v1/test/workflows/%zz/instances/start'), 400, 'Request:Invalid', /percent-encoded/],
    [post(`${instance.path}/transitions/go`), 405, 'Request:MethodNotAllowed', /takes PATCH, not POST/],
    [post('/elsewhere'), 404, 'Request:UnknownRoute', /no route \/elsewhere/],
  ];
  for (const [answer, ...expected] of cases) assertProblem(await answer, ...expected);
  assert.equal((await instance.get()).headers.etag, etag);

  await instance.fire('go');
  assert.deepEqual((await instance.fire('go')).json, {
    type: 'https://httpstatuses.com/400/validation/Instance/100018', title: 'Bad Request', status: 400,
    detail: 'the instance has completed in the state "done"', instance: `${instance.path}/transitions/go`,
    errorCode: 'validation.Instance:100018', prefix: 'validation', code: 'Instance:100018', errors: {},
  });
});

test('of several transitions at once, one wins and the rest are told it is busy', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, gated('w', [call('c', service.url)]));
  const instance = await akis.begin('w');
  const answers = await Promise.all(Array.from({ length: 10 }, () => instance.fire('go', {}, { sync: false })));
  assert.deepEqual(answers.map(({ status }) => status).sort(), [202, ...Array(9).fill(409)]);
  release.open();
  await instance.reaches('done/C');
  assert.equal(service.calls.length, 1);
});

test('each limit admits what is just within it, and names itself past it', async (t) => {
  const akis = await serve(t, workflow('w', { s: { transitions: [manual('add', '$self')] } }));
  const limit = 10 * 2 ** 20;
  const sized = (size) => `{"a":"${'x'.repeat(size - 8)}"}`;
  const nested = (levels) => `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`;

  const full = await akis.begin('w', sized(limit), { sync: false });
  assertProblem(await akis.start('w', sized(limit + 1)), 413, 'Limit:Size', /body exceeds the limit of 10485760/);
  await full.reaches('s/A');
  assertProblem(await full.fire('add', { b: 1 }), 413, 'Limit:Size', /data would exceed the limit/);
  assert.equal(placeOf(await full.fire('add', { a: 'small' })), 's/A');

  assert.equal((await akis.start('w', nested(256))).status, 200);
  assertProblem(await akis.start('w', nested(257)), 400, 'Request:Invalid', /limit of 256 levels/);
  assertProblem(await akis.start('w', nested(1e6)), 400, 'Request:Invalid', /limit of 256 levels/);
  assert.equal((await akis.start('w', {}, { headers: { x: 'x'.repeat(32_000) } })).status, 200);
  assertProblem(await akis.start('w', {}, { headers: { x: 'x'.repeat(33_000) } }), 431, 'Limit:Headers', /32768 bytes/);
});

test('the output script makes the whole synchronous answer', async (t) => {
  const akis = await serve(t, straight('w', [], { output: output('return context.body.answer') }));
  const start = (answer, options) => akis.start('w', { answer }, options);

  const made = await start({ data: [1], statusCode: 201, headers: { 'X-Count': 1, 'Content-Length': '99', Date: 'x' } });
  assert.deepEqual([made.status, made.text, made.headers['x-count']], [201, '[1]', '1']);
  assert.notEqual(made.headers.date, 'x');
  const xml = await start({ data: '<a b="c"/>', headers: { 'content-type': 'text/xml' } });
  assert.deepEqual([xml.text, xml.headers['content-type']], ['<a b="c"/>', 'text/xml']);
  assert.equal((await start({ data: 'text' })).text, '"text"');
  assert.deepEqual([(await start({ statusCode: 204 })).status, (await start(null)).text], [204, '']);
  assert.equal((await start({ data: 1 }, { sync: false })).json.status.code, 'InProgress');

  for (const bad of [{ statusCode: 99 }, { headers: { a: 'b\r\nSet-Cookie: c' } }, { total: 1 }]) {
    const answer = await start(bad);
    assert.deepEqual([placeOf(answer), answer.headers['set-cookie']], ['done/C', undefined]);
  }
  await until(() => akis.log.match(/the output script failed/g)?.length === 3);
});

test('a repeat with the same Idempotency-Key gets the outcome of the first', async (t) => {
  const akis = await serve(t, workflow('w', { s: { transitions: [manual('add', '$self', { onExecutionTasks: [count('n')] })] } }));
  const keyed = (key, more) => ({ headers: { 'Idempotency-Key': key, ...more } });
  const first = await akis.start('w', { a: 1 }, keyed('s'));
  const added = await first.instance.fire('add', {}, keyed('t'));
  await first.instance.fire('add');
  await akis.crash();

  assert.equal((await akis.start('w', '{ "a": 1 }', keyed('s'))).text, first.text);
  assert.equal((await first.instance.fire('add', {}, keyed('t'))).text, added.text);
  assert.equal((await akis.start('w', { a: 1 }, { sync: false, ...keyed('s') })).json.id, first.json.id);
  assert.deepEqual(await first.instance.data(), { a: 1, n: 2 });
  assertProblem(await akis.start('w', { a: 2 }, keyed('s')), 422, 'Request:IdempotencyKeyReused', /another body/);
  assert.notEqual((await akis.start('w', { a: 1 }, keyed('s', { sub: 'someone else' }))).json.id, first.json.id);
});

test('repeats that arrive while the first is running join it', async (t) => {
  const release = latch();
  const service = await mock(t, () => release);
  const akis = await serve(t, straight('w', [call('c', service.url)], { updateData: { onExecutionTasks: [count('n')] } }));
  const headers = { 'Idempotency-Key': 'k' };
  const repeats = Promise.all(Array.from({ length: 10 }, () => akis.start('w', {}, { headers })));
  const instance = await akis.begin('w', {}, { sync: false, headers });
  await Promise.all([1, 2, 3].map(() => instance.fire('updateData', {}, { sync: false, headers })));
  release.open();
  const answers = await repeats;
  assert.equal(new Set(answers.map(({ text }) => text)).size, 1);
  assert.deepEqual([placeOf(answers[0]), answers[0].json.attributes, service.calls.length], ['done/C', { n: 1 }, 1]);
  assert.equal(placeOf(await instance.fire('updateData', {}, { headers })), 'done/C');
});

test('numbers keep every digit through storage, merging, scripts and calls', async (t) => {
  const service = await mock(t, () => ({ body: '{"rate":0.12345678901234567890123}' }));
  const mapping = { encoding: 'NAT', code: `
    export function inputHandler(task, { instance: { data } }) { task.body = [data.amount, data.big]; }
    export function outputHandler({ response, instance: { data } }) {
      return { data: { rate: response.data.rate, printed: \`\${data.amount}\` } };
    }` };
  const akis = await serve(t, gated('w', [call('c', service.url, { mapping })]));
  const numbers = '"amount":1234567890123456.78,"big":9007199254740993,"price":100.00';
  const instance = await akis.begin('w', `{${numbers}}`);
  await instance.fire('go', { other: 1 });
  await akis.crash();
  assert.equal(service.calls[0].text, '[1234567890123456.78,9007199254740993]');
  const expected = `{${numbers},"other":1,"rate":0.12345678901234567890123,"printed":"1234567890123456.78"}`;
  assert((await instance.get()).text.includes(expected));
  assert((await instance.get('/transitions')).text.includes(numbers));
});

test('a Turkish locale changes nothing', async (t) => {
  // The C library leaks its own copy of LOCPATH.
  const env = { LC_ALL: 'tr_TR.UTF-8', LOCPATH: tempFolder(t), ASAN_OPTIONS: 'detect_leaks=0' };
  execFileSync('localedef', ['-i', 'tr_TR', '-f', 'UTF-8', `${env.LOCPATH}/${env.LC_ALL}`]);
  const double = { mapping: output('return { data: { twice: (context.instance.data.amount ?? 0) * 2.5 } }') };
  const akis = await serve(t, workflow('w', { s: { stateType: 'INITIAL', onEntries: [double] } }), { env });
  const answer = await akis.start('w', '{"amount":1.5,"ılık":1,"ilik":2,"ILIK":3}', { sync: 'TRUE' });
  assert(answer.text.includes('{"amount":1.5,"ılık":1,"ilik":2,"ILIK":3,"twice":3.75}'), answer.text);
  const { etag } = (await answer.instance.poll()).headers;
  assert.equal((await answer.instance.poll({ 'IF-NONE-MATCH': etag, PREFER: 'WAIT=0' })).status, 304);
  assert.notEqual((await akis.begin('w', { key: 'ılık' })).id, (await akis.begin('w', { key: 'ilik' })).id);
});
