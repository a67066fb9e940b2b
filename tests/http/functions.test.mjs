// Custom functions, and their cache.
import { test } from 'node:test';
import { call, component, handler, output, straight } from './definitions.mjs';
import { allow, as, callOn, fn, gives, idle, post, view } from './offers.mjs';
import { assert, assertProblem, latch, mock, serve, tempFolder, until } from './support.mjs';

test('a function sees the request, and answers under its name', async (t) => {
  const akis = await serve(t, [
    fn('echo-all', { task: gives('[context.body, context.queryParameters.q, context.headers["x-a"], context.caller.id, context.instance]') }),
    fn('nothing', { task: { mapping: output('') } }),
  ]);
  const headers = { 'x-a': 'b', act_sub: 'ada' };
  assert.deepEqual((await callOn(akis, 'echo-all?q=1', { headers })).json, { echoAll: [{}, '1', 'b', 'ada', null] });
  for (const method of ['POST', 'PATCH'])
    assert.deepEqual((await callOn(akis, 'echo-all', { method, body: [1] })).json.echoAll[0], [1]);
  const form = post('a[b]=2', { 'content-type': 'application/x-www-form-urlencoded' });
  assert.deepEqual((await callOn(akis, 'echo-all', form)).json.echoAll[0], { a: { b: 2 } });
  assert.deepEqual((await callOn(akis, 'nothing', { method: 'DELETE' })).json, { nothing: null });
  assertProblem(await callOn(akis, 'echo-all', post('{')), 400, 'Request:Invalid', /body/);
  assertProblem(await callOn(akis, 'nope'), 404, 'Cache:300001', /no function "nope"/);
  assertProblem(await akis.send('/api/v1/elsewhere/functions/nope'), 400, 'Instance:100001', /elsewhere/);
  assert.equal(akis.complaints, '');
});

test('tasks of one order run together, and the output script makes one result', async (t) => {
  const both = latch();
  const service = await mock(t, async ({ url }) => {
    if (service.calls.length === 2) both.open();
    await both;
    return { body: [url], headers: { 'content-type': 'application/json' } };
  });
  const akis = await serve(t, fn('join', {
    onExecutionTasks: [call('a', `${service.url}/a`, { order: 1 }), call('b', `${service.url}/b`, { order: 1 }),
      { ...gives('context.taskResponse.a.statusCode'), variableKey: 'c', order: 2 }],
    output: output('return { data: context.outputResponse };'),
  }));
  assert.deepEqual((await callOn(akis, 'join', post([1]))).json, { join: { a: ['/a'], b: ['/b'], c: 200 } });
});

test('a raw answer has the status and the headers that its script or its task gave', async (t) => {
  const service = await mock(t, ({ url }) => (url === '/json'
    ? { body: '"text"', headers: { 'content-type': 'application/json' } }
    : { status: 201, body: '<a/>', headers: { 'content-type': 'text/xml', 'set-cookie': 'a=b' } }));
  const csv = output('return { data: "a,b", statusCode: 202, headers: { "content-type": "text/csv" } };');
  const akis = await serve(t, [
    fn('by-output', { rawResponse: true, output: csv }),
    fn('by-mapping', { rawResponse: true, task: { mapping: csv } }),
    fn('wrapped', { output: csv }),
    fn('plain', { rawResponse: true, output: output('return { data: "çay" };') }),
    fn('proxy', { rawResponse: true, task: call('c', service.url) }),
    fn('json-proxy', { rawResponse: true, task: call('c', `${service.url}/json`) }),
    fn('json-wrapped', { task: call('c', `${service.url}/json`) }),
    fn('forged', { rawResponse: true, output: output('return { headers: { a: "b\\r\\nc: d" } };') }),
  ]);
  const seen = async (name) => {
    const { status, headers, text } = await callOn(akis, name);
    return [status, headers['content-type'], text, headers['set-cookie']];
  };
  for (const name of ['by-output', 'by-mapping']) assert.deepEqual(await seen(name), [202, 'text/csv', 'a,b', undefined]);
  assert.deepEqual(await seen('wrapped'), [200, 'application/json', '{"wrapped":"a,b"}', undefined]);
  assert.deepEqual(await seen('plain'), [200, 'text/plain; charset=utf-8', 'çay', undefined]);
  assert.deepEqual(await seen('proxy'), [201, 'text/xml', '<a/>', undefined]);
  assert.deepEqual(await seen('json-proxy'), [200, 'application/json', '"text"', undefined]);
  assert.deepEqual((await callOn(akis, 'json-wrapped')).json, { jsonWrapped: 'text' });
  assertProblem(await callOn(akis, 'forged'), 500, 'Function:Failed', /header/);
});

test('a failure names the function and the task, and no secret', async (t) => {
  const service = await mock(t, () => ({ status: 502 }));
  const akis = await serve(t, [
    fn('down', { task: call('rates', service.url) }),
    fn('throws', { output: output('throw new Error("no " + context.secrets.token);') }),
  ], { args: ['--secrets', tempFolder(t, { token: 'hunter2-hunter2' })] });
  assertProblem(await callOn(akis, 'down'), 500, 'Function:Failed', /"down".*"rates".*502/);
  assertProblem(await callOn(akis, 'throws'), 500, 'Function:Failed', /"throws".*output script.*no \*\*\*/);
  assert.doesNotMatch(akis.log, /hunter2/);
});

test("a caller's Idempotency-Key decides those of the function's calls", async (t) => {
  const service = await mock(t);
  const akis = await serve(t, fn('pay', { task: call('c', service.url) }));
  const keyed = { 'idempotency-key': 'k' };
  for (const headers of [keyed, keyed, { ...keyed, act_sub: 'other' }, {}, {}]) await callOn(akis, 'pay', post({}, headers));
  const keys = service.calls.map(({ key }) => key);
  assert.deepEqual([keys[0], new Set(keys).size], [keys[1], 4]);
});

test('the scope says where a function is called, and the workflow pins its version', async (t) => {
  const tells = (key, scope, version) => fn(key, { scope, task: gives(`["${version}", context.instance?.data.n]`) }, version);
  const akis = await serve(t, [tells('d', 'D', '1.0.0'), tells('f', 'F', '1.0.0'), tells('i', 'I', '1.0.0'),
    idle('lists', { functions: [{ key: 'f', version: '1' }] }), idle('other')]);
  const [listing, other] = [await akis.begin('lists', { n: 1 }), await akis.begin('other', { n: 2 })];
  for (const later of [tells('d', 'D', '2.0.0'), tells('f', 'F', '1.1.0'), tells('f', 'F', '2.0.0')]) await akis.publish(later);

  assert.deepEqual([(await callOn(akis, 'd')).json.d[0], (await callOn(akis, 'd?version=1')).json.d[0]], ['2.0.0', '1.0.0']);
  assertProblem(await callOn(akis, 'd?version=3'), 404, 'Cache:300001', /no version that matches "3"/);
  for (const name of ['f', 'i']) assertProblem(await callOn(akis, name), 403, 'Function:800002', /on an instance/);
  assert.deepEqual((await listing.get('/functions/f?version=2')).json, { f: ['1.1.0', 1] });
  assertProblem(await other.get('/functions/f'), 404, 'Function:800001', /does not list/);
  assert.deepEqual([(await other.get('/functions/i')).json.i, (await other.get('/functions/d')).json.d], [['1.0.0', 2], ['2.0.0', 2]]);
  assert.deepEqual([await other.data(), await other.tasks()], [{ n: 2 }, []]);
  assertProblem(await akis.instance('other', 'none').get('/functions/i'), 404, 'Instance:100013', /none/);
  assertProblem(await other.get('/functions/file?file=a'), 404, 'notfound', /"file" is not supported/);
});

test('verbs and the input schema are checked before anything runs', async (t) => {
  const service = await mock(t);
  const schema = { type: 'object', required: ['n'], properties: { n: { type: 'integer' } } };
  const akis = await serve(t, [
    fn('f', { verbs: ['get', 'POST'], inputSchema: schema, task: call('c', service.url) }),
    fn('ruled', { inputSchema: { schemas: [{ rule: 'context.headers.kind === "a"', schema }] }, task: call('c', service.url) }),
  ]);
  const refused = await callOn(akis, 'f', { method: 'DELETE' });
  assertProblem(refused, 405, 'Function:800003', /not DELETE/);
  assert.deepEqual([refused.headers.allow, (await callOn(akis, 'ruled', { method: 'PUT' })).headers.allow], ['GET, POST', 'GET, POST, PATCH, DELETE']);
  for (const [body, member] of [[{ n: 'x' }, 'n'], [undefined, 'root']]) {
    const { status, json } = await callOn(akis, 'f', post(body));
    assert.deepEqual([status, json.error.code, json.error.validationErrors[0].members], [400, 'App:900002', [member]]);
  }
  assertProblem(await callOn(akis, 'ruled', post({ n: 1 })), 400, 'Function:800006', /rules/);
  assert.equal(service.calls.length, 0);
  for (const [name, options] of [['f', post({ n: 1 })], ['f', {}], ['ruled', post({ n: 1 }, { kind: 'a' })]])
    assert.equal((await callOn(akis, name, options)).status, 200);
});

test('roles decide who may call a function, and who is told of it', async (t) => {
  const labels = [{ label: 'Open', language: 'en' }];
  const akis = await serve(t, [
    fn('open', { labels, task: gives('1') }), fn('staff', { roles: allow('staff'), task: gives('2') }),
    fn('own', { scope: 'I', roles: allow('$InstanceStarter'), task: gives('3') }),
    idle('w', { functions: ['own', 'gone', 'staff', 'open'] }), idle('closed', { queryRoles: allow('staff') }),
  ]);
  const ada = { headers: { act_sub: 'ada', role: 'staff' } };
  const [instance, closed] = [await akis.begin('w', {}, ada), await akis.begin('closed', {}, ada)];
  for (const tail of ['', '/info', '/view?target=input', '/schema?target=input'])
    assertProblem(await callOn(akis, `staff${tail}`, as('guest')), 403, 'Authorization:110001', /"staff"/);
  assert.deepEqual((await callOn(akis, 'staff', ada)).json, { staff: 2 });
  assert.deepEqual([(await instance.get('/functions/own')).status, (await instance.get('/functions/own', ada)).status], [403, 200]);
  assert.deepEqual([(await closed.get('/functions/open')).status, (await closed.get('/functions/catalog')).status], [403, 403]);

  const open = { name: 'open', version: '1.0.0', scope: 'D', labels, href: '/api/v1/test/functions/open/info' };
  for (const answer of [await instance.get('/functions/catalog'), await akis.send('/api/v1/test/functions')])
    assert.deepEqual(answer.json, { functions: [open] });
  const { functions } = (await instance.get('/functions/catalog', ada)).json;
  assert.deepEqual([functions.map(({ name }) => name), functions[0].href], [['own', 'staff', 'open'], `${instance.path}/functions/own/info`]);
  assert.match(akis.log, /w\.json: .*no function "gone"/);
});

test('a function describes itself, with links that lead to its views and schemas', async (t) => {
  const akis = await serve(t, [view('form'), view('phone'), component('sys-schemas', 'in', { type: 'function', schema: { type: 'object' } }),
    fn('f', { verbs: ['POST'], task: gives('1'), inputSchema: { key: 'in' },
      inputView: [{ rule: 'context.queryParameters.app === "ios"', view: 'phone' }, { view: 'form' }] })]);
  const { json } = await callOn(akis, 'f/info');
  assert.deepEqual([json.key, json.scope, json.function, json.rawResponse, json.cacheable],
    ['f', 'D', { href: '/api/v1/test/functions/f', verbs: ['POST'] }, false, false]);
  assert.deepEqual([json.inputView.hasView, json.outputView.hasView, json.inputSchema.hasSchema, json.outputSchema.hasSchema], [true, false, true, false]);
  const keyAt = async (href) => (await akis.send(href)).json.key;
  assert.deepEqual([await keyAt(json.inputView.href), await keyAt(`${json.inputView.href}&app=ios`), await keyAt(json.inputSchema.href)], ['form', 'phone', 'in']);
  for (const link of [json.outputView, json.outputSchema]) assertProblem(await akis.send(link.href), 404, 'Function:800004', /no output/);
  assertProblem(await callOn(akis, 'f/view?target=both'), 400, 'Function:800005', /input or output/);
  assert.equal((await callOn(akis, 'state/info')).status, 404);
});

test('a bad function is refused with all its faults, and a missing task may come later', async (t) => {
  const akis = await serve(t, []);
  const { json } = await akis.publish(fn('bad', {
    scope: 'X', verbs: ['GET'], inputSchema: { type: 'object' }, cache: { varyByHeaders: ['a b'] }, executionLog: 'E',
    onExecutionTasks: [gives('1'), gives('2')],
  }));
  assert.deepEqual(Object.keys(json.errors).sort(),
    ['', '.cache.varyByHeaders[0]', '.executionLog', '.inputSchema', '.scope'].map((path) => `attributes${path}`));
  const service = await mock(t, () => ({ body: 7, headers: { 'content-type': 'application/json' } }));
  assert.equal((await akis.publish(fn('f', { task: { task: { key: 'later' } } }))).status, 200);
  assertProblem(await callOn(akis, 'f'), 400, 'App:900006', /there is no task "later"/);
  await akis.publish(component('sys-tasks', 'later', { type: 6, config: { url: service.url } }));
  await akis.crash();
  assert.deepEqual((await callOn(akis, 'f')).json, { f: 7 });
});

// A function whose answer is new each time that it runs.
const cached = (key, cache, more) => fn(key, { cache, task: gives('crypto.randomUUID()'), ...more });

// Makes the calls in turn, and gives a digit for each: the same one for the same answer.
async function distinct(...calls) {
  const texts = [];
  for (const send of calls) {
    const { status, text } = await send();
    assert.equal(status, 200, text);
    texts.push(text);
  }
  return texts.map((text) => [...new Set(texts)].indexOf(text)).join('');
}

test('a cached answer stays with its caller, its request and its instance', async (t) => {
  const akis = await serve(t, [cached('f', { key: 'same' }), cached('g', { key: 'same' }), idle('w')]);
  const ask = (name, options) => () => callOn(akis, name, options);
  assert.equal(await distinct(ask('f'), ask('f', { headers: { 'x-other': '1' } }), ask('g'), ask('f?q=1'), ask('f', post({ a: 1 })),
    ask('f', post({ a: 2 })), ask('f', { headers: { act_sub: 'ada' } }), ask('f', as('staff')), ask('f', { headers: { cookie: 'a' } })), '001234567');

  const [one, two] = [await akis.begin('w'), await akis.begin('w')];
  const on = (instance, before) => async () => (await before?.(), instance.get('/functions/f'));
  assert.equal(await distinct(on(one), on(two), on(one, () => akis.crash()), on(one, () => one.fire('write', { n: 1 }))), '0102');
});

test('a key script and the named headers say who shares an answer, but roles still hold', async (t) => {
  const akis = await serve(t, cached('f', {
    keyExpression: handler('return context.queryParameters.currency;'), varyByHeaders: ['Accept-Language'], varyByHeaderPrefixes: ['X-P-'],
  }, { roles: allow('staff') }));
  const ask = (currency, headers) => () => callOn(akis, `f?currency=${currency}`, { headers: { role: 'staff', ...headers } });
  assert.equal(await distinct(ask('EUR'), ask('EUR', { act_sub: 'ada' }), ask('TRY'), ask('EUR', { 'accept-language': 'tr' }),
    ask('EUR', { 'x-p-a': 1, 'x-p-b': 2 }), ask('EUR', { 'x-p-b': 2, 'x-p-a': 1 }), ask(''), ask('', { act_sub: 'ada' })), '00123345');
  assert.equal((await callOn(akis, 'f?currency=EUR')).status, 403);
});

test('a cached answer ends with its time, its generation or its version', async (t) => {
  const bump = { task: { type: 17, config: { command: 'set', key: 'rates-gen', value: 2 } } };
  const akis = await serve(t, [cached('brief', { ttlInSeconds: 1 }), cached('fixed', { generationKey: 'rates-gen' }),
    cached('scripted', { generationKeyExpression: handler('return "rates-" + "gen";') }), straight('bump', [bump])]);
  const texts = () => Promise.all(['fixed', 'scripted'].map(async (name) => (await callOn(akis, name)).text));
  const [brief, before] = [(await callOn(akis, 'brief')).text, await texts()];
  assert.deepEqual(await texts(), before);
  assert.equal((await akis.start('bump')).json.status.code, 'C');
  const after = await texts();
  await akis.publish({ ...cached('fixed', { generationKey: 'rates-gen' }), version: '1.0.1' });
  assert.equal(new Set([...before, ...after, ...await texts()]).size, 5);
  await until(async () => (await callOn(akis, 'brief')).text !== brief);
});

test('errors and cookies are not cached, and a failing cache is bypassed unless told otherwise', async (t) => {
  const keyExpression = handler('throw new Error("no key");');
  const raw = (key, rest) => fn(key, { cache: {}, rawResponse: true, output: output(`return { data: crypto.randomUUID(), ${rest} };`) });
  const akis = await serve(t, [cached('lax', { keyExpression }), cached('strict', { keyExpression, bypassOnCacheError: false }),
    raw('error', 'statusCode: 404'), raw('cookie', 'headers: { "Set-Cookie": "a=b" }'), raw('kept', 'statusCode: 201, headers: { a: "b" }')]);
  for (const name of ['lax', 'error', 'cookie']) assert.notEqual((await callOn(akis, name)).text, (await callOn(akis, name)).text);
  const [first, second] = [await callOn(akis, 'kept'), await callOn(akis, 'kept')];
  assert.deepEqual([second.status, second.headers.a, second.text], [201, 'b', first.text]);
  assertProblem(await callOn(akis, 'strict'), 500, 'Function:Failed', /cache failed.*no key/);
  assert.match(akis.log, /"lax" runs without its cache/);
});
