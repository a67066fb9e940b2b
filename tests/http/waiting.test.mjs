// Scripts that sleep and fetch: what they may leave pending, their limits, and what ends them.
import { once } from 'node:events';
import { test } from 'node:test';
import { auto, code, finish, handler, manual, output, straight, workflow } from './definitions.mjs';
import { assert, latch, mock, placeOf, serve, tempFolder, until } from './support.mjs';

const script = (body) => code(`export async function outputHandler(context) {
  const { url } = context.instance.data, hold = url + '/hold';
  const sleep = (delay, value) => new Promise((resolve) => setTimeout(resolve, delay, value));
  return { data: { result: await (async () => { ${body} })() } };
}`);

const holding = (t, answer = () => {}) => mock(t, (call) => (call.url.startsWith('/hold') ? latch() : answer(call)));

// A case is the body of a script, and either its result or a pattern for its incident.
async function check(t, service, cases, options) {
  const akis = await serve(t, cases.map(([body], i) => straight(`w${i}`, [{ mapping: script(body) }])), options);
  for (const [i, [body, expected]] of cases.entries()) {
    const { json, instance } = await akis.start(`w${i}`, { url: service.url });
    const failure = json.status.code === 'C' ? undefined : (await instance.incident()).message;
    if (expected instanceof RegExp) assert.match(failure ?? `no failure from: ${body}`, expected);
    else assert.deepEqual({ body, failure, result: json.attributes.result }, { body, failure: undefined, result: expected });
  }
  return akis;
}

const closed = ({ socket }) => socket.destroyed || once(socket, 'close');

test('the fetches of a Promise.all are in flight together', async (t) => {
  const allHere = latch();
  const service = await mock(t, async ({ url }) => {
    if (service.calls.length === 3) allHere.open();
    await allHere;
    return { body: url };
  });
  await check(t, service, [["return Promise.all(['/a', '/b', '/c'].map(async (path) => (await fetch(url + path)).text()))", ['/a', '/b', '/c']]]);
});

test('no more than 32 fetches are in flight, and the rest follow', async (t) => {
  const released = latch();
  const service = await mock(t, () => released);
  const done = check(t, service, [["return (await Promise.all(Array.from({ length: 80 }, (_, n) => fetch(`${url}/${n}`)))).length", 80]]);
  await until(() => service.calls.length >= 32);
  assert.deepEqual(service.calls.map((call) => Number(call.url.slice(1))).sort((a, b) => a - b), [...Array(32).keys()]);
  released.open();
  await done;
});

test('an abort hangs up at once, and one that comes first sends nothing', async (t) => {
  const service = await holding(t, async ({ url }) => {
    await until(() => service.to('/hold').length);
    if (url === '/closed') await closed(service.to('/hold')[0]);
  });
  await check(t, service, [
    [`const controller = new AbortController(), held = fetch(hold, controller).catch((error) => error.name);
      await fetch(url + '/arrived'); controller.abort(); await fetch(url + '/closed'); return held`, 'AbortError'],
    ["const c = new AbortController(); fetch(url + '/never', c).catch(() => {}); c.abort(); await fetch(url); return 1", 1],
    ['await fetch(hold, { signal: AbortSignal.timeout(20) })', /:4: TimeoutError: The operation was aborted due to timeout$/],
  ]);
  assert.deepEqual(service.to('/never'), []);
});

test('a failed fetch says why, and whether the request left', async (t) => {
  const service = await mock(t, ({ url, socket }) => {
    if (url === '/drop') socket.destroy();
    return { status: url === '/missing' ? 404 : 200, body: 'x'.repeat(url === '/large' ? 2000 : 1) };
  });
  const codeOf = (call) => `return ${call}.catch((error) => error.cause.code)`;
  await check(t, service, [
    ["const { ok, status } = await fetch(url + '/missing'); return [ok, status]", [false, 404]],
    [codeOf("fetch(url + '/drop', { method: 'POST' })"), 'OUTCOME_UNKNOWN'],
    [codeOf("fetch(url + '/large')"), 'TOO_LARGE'],
    [codeOf("fetch(url.replace('http', 'other'))"), 'NOT_SENT'],
    ["await fetch(url + '/large')", /:4: TypeError: fetch failed, caused by Error: .*limit of 1024 bytes/],
  ], { args: ['--max-response', '1KiB'] });
  assert.equal(service.to('/drop').length, 1);
});

test('returning while a fetch is pending fails the task', async (t) => {
  const pending = /:4: TypeError: the handler returned while a fetch was still pending.*forEach\(async/;
  const lost = 'await Promise.race([fetch(hold), sleep(1)]);';
  await check(t, await holding(t), [
    '[1, 2].forEach(async () => { await fetch(hold); })',
    '[1, 2].forEach(async () => { await fetch(hold); }); await fetch(url)',
    '[1, 2].forEach(async () => { try { await fetch(hold); } catch {} })',
    'fetch(hold)',
    'fetch(hold, { signal: AbortSignal.timeout(50000) }).catch(() => {}); await sleep(1)',
    'Promise.all([fetch(hold), fetch(hold)])',
    'Promise.allSettled([fetch(hold)])',
    `${lost} [1].forEach(async () => { await fetch(hold); })`,
    `fetch(hold); ${lost}`,
    'await Promise.race([fetch(url), sleep(50000)]); fetch(hold).catch(() => {})',
    `const timed = (p) => Promise.race([p, sleep(50000)]); await timed(fetch(url)); [1, 2].forEach(async () => { try { await timed(fetch(hold)); } catch {} })`,
    `${lost} [1].forEach(async () => { await Promise.race([fetch(hold), sleep(50000)]); })`,
    'await new Promise((resolve, reject) => { setTimeout(resolve, 1); fetch(hold).then(resolve, reject); })',
  ].map((body) => [body, pending]));
});

test('a fetch that was given up on is cancelled quietly, as are timers', async (t) => {
  const service = await holding(t);
  const helper = 'const helper = async () => (await fetch(hold)).json();';
  await check(t, service, [
    "return Promise.race([fetch(hold), sleep(1, 'ok')])",
    "return Promise.race([fetch(hold), 'ok'])",
    `${helper} return Promise.race([helper(), sleep(1, 'ok')])`,
    `${helper} return Promise.race([sleep(1).then(helper), fetch(url).then(() => sleep(5, 'ok'))])`,
    `${helper} return Promise.any(new Set([helper(), fetch(url).then(() => 'ok')]))`,
    `${helper} try { await Promise.all([helper(), sleep(1).then(() => { throw 'ok'; })]); } catch (e) { return e; }`,
    `${helper} return Promise.race([Promise.allSettled([helper(), sleep(50000)]), sleep(1, 'ok')])`,
    `${helper} return Promise.race([{ then: (...ends) => helper().then(...ends) }, sleep(1, 'ok')])`,
    "const retry = () => fetch(hold).catch(() => sleep(100).then(retry)); return Promise.race([retry(), sleep(1, 'ok')])",
    "const p = fetch(hold); p.then(console.log); return Promise.race([p, sleep(1, 'ok')])",
    `const timed = (p) => { let id; p.finally(() => clearTimeout(id)); return Promise.race([p, new Promise((_, no) => (id = setTimeout(no, 1, 'ok')))]); };
      return Promise.all([timed(fetch(hold)), timed(fetch(hold))]).catch((reason) => reason)`,
    "const again = () => fetch(hold).catch(again); return Promise.race([again(), sleep(1, 'ok')])",
    "setTimeout(() => { throw 1; }, 50000); setInterval(() => {}, 1); return sleep(5, 'ok')",
  ].map((body) => [body, 'ok']));
  await Promise.all(service.to('/hold').map(closed));
});

test('an error that nothing handles fails the task', async (t) => {
  await check(t, await holding(t), [
    ['Promise.reject(new Error("first")); await sleep(1)', /Error: first/],
    ['Promise.reject(new Error("first")); const p = Promise.reject(new Error("second")); await sleep(1); p.catch(() => {})', /Error: first/],
    ['const p = fetch(url); p.then(() => { throw new Error("then"); }); await p; await sleep(1)', /Error: then/],
    ['setTimeout(() => { throw new Error("timer"); }); await sleep(50000)', /Error: timer/],
    ['const c = new AbortController(); c.signal.onabort = () => { throw new Error("listener"); }; c.abort()', /Error: listener/],
    ['fetch(hold); throw new Error("own")', /Error: own/],
    ['const p = Promise.reject("late"); await sleep(1); return p.catch((reason) => reason)', 'late'],
  ]);
});

test('a handler that waits on nothing that could settle it fails at once', async (t) => {
  const never = 'await new Promise(() => {})';
  await check(t, await holding(t), [
    [`await sleep(1); ${never}`, /nothing will settle/],
    [`clearTimeout(setTimeout(() => {}, 50000)); ${never}`, /nothing will settle/],
    [`await fetch(url, { signal: AbortSignal.timeout(500000) }); ${never}`, /nothing will settle/],
    ['const { reason } = await new Promise((resolve) => { AbortSignal.any([AbortSignal.timeout(1)]).onabort = (e) => resolve(e.target); }); return reason.name', 'TimeoutError'],
  ]);
});

test('only the mapping of a task may fetch', async (t) => {
  const service = await mock(t);
  const fetching = handler(`return fetch('${service.url}').then(() => true)`);
  const akis = await serve(t, [
    workflow('rule', { s: { transitions: [auto('go', 'done', fetching)] }, done: finish }),
    workflow('mapping', { s: { transitions: [manual('go', 'done', { mapping: fetching })] }, done: finish }),
    workflow('sleep', { s: { transitions: [auto('go', 'done', handler('return new Promise((ok) => setTimeout(ok, 1, true))'))] }, done: finish }),
  ]);
  const refusal = /TypeError: this script may not fetch: only a task's mapping may/;
  assert.match((await (await akis.begin('rule')).incident()).message, refusal);
  const mapped = await akis.begin('mapping');
  await mapped.fire('go', {});
  assert.match((await mapped.incident()).message, refusal);
  assert.equal(placeOf(await akis.start('sleep')), 'done/C');
  assert.deepEqual(service.calls, []);
});

test('waiting counts against the total limit, and not against that of computing', async (t) => {
  const service = await holding(t);
  await check(t, service, [
    ['return sleep(400, 1)', 1],
    ['for (;;) { for (let i = 0; i < 5000; i++); await sleep(0); }', /limit of 300 ms of computing/],
  ], { args: ['--script-compute', '300ms'] });
  await check(t, service, [
    ['await sleep(2 ** 31 - 1)', /limit of 200 ms in all/],
    ['try { await fetch(hold); } catch {}', /limit of 200 ms in all/],
    ['await new Promise(() => setInterval(() => {}, 20))', /limit of 200 ms in all/],
  ], { args: ['--script-timeout', '200ms'] });
});

test('the timers, fetches and memory of a call are bounded', async (t) => {
  const service = await holding(t, () => ({ body: 'x'.repeat(1e6) }));
  await check(t, service, [
    ['for (;;) setTimeout(() => {}, 50000)', /RangeError: a script can have at most 10000 timers/],
    ['await Promise.all(Array.from({ length: 10001 }, () => fetch(hold)))', /RangeError: a script can queue at most 10000 fetches/],
  ], { args: ['--script-compute', '30s'] });
  await check(t, service, [
    ['for (const kept = []; ;) kept.push(await fetch(url))', /limit of 16777216 bytes of memory/],
    ['for (let i = 0; i < 20; i++) await Promise.all([fetch(url).then((r) => r.text())]); return 1', 1],
    [`const form = new FormData(), file = new File([new Uint8Array(4e6)], 'f');
      for (let i = 0; i < 5000; i++) form.append('f', file); new Response(form)`, /limit of 16777216 bytes of memory/],
  ], { args: ['--script-memory', '16MiB'] });
});

test('cancelling the instance ends its sleep and its fetch', async (t) => {
  const service = await holding(t);
  const mapping = script('try { await Promise.all([fetch(hold), sleep(50000)]); } finally { await fetch(url + "/after"); }');
  const akis = await serve(t, workflow('w', { work: { onEntries: [{ mapping }] }, gone: finish }, { cancel: manual('cancel', 'gone') }));
  const instance = await akis.begin('w', { url: service.url }, { sync: false });
  await until(() => service.calls.length);
  assert.equal(placeOf(await instance.fire('cancel')), 'gone/C');
  await closed(service.calls[0]);
  assert.deepEqual(service.to('/after'), []);
});

test('a cancel after a restart records that the outcome of an earlier fetch is unknown', async (t) => {
  const service = await holding(t);
  const mapping = script('await sleep(Number(context.config.DELAY)); await fetch(hold)');
  const flow = workflow('w', { work: { onEntries: [{ mapping }] }, gone: finish }, { cancel: manual('cancel', 'gone') });
  const akis = await serve(t, flow, { args: ['--set', 'DELAY=0'] });
  const instance = await akis.begin('w', { url: service.url }, { sync: false });
  await until(() => service.calls.length);
  akis.args = ['--set', 'DELAY=50000'];
  await akis.crash();
  assert.equal(placeOf(await instance.fire('cancel')), 'gone/C');
  assert.deepEqual((await instance.tasks()).map((task) => task.businessStatus), ['unknown']);
});

test('a fetch carries nothing of an update that a crash could take back', async (t) => {
  const updated = latch();
  const service = await holding(t, () => updated);
  const mapping = code(`export async function outputHandler(context) {
    await fetch(context.config.URL);
    await fetch(context.config.URL + '/hold', { method: 'POST', body: context.instance.data.ticket });
  }`);
  const updateData = {
    key: 'update',
    mapping: handler('return { ticket: crypto.randomUUID() }'),
    onExecutionTasks: [{ mapping: script('console.log("updated"); await sleep(50000)') }],
  };
  const flow = workflow('w', { work: { onEntries: [{ mapping }] }, gone: finish }, { updateData, cancel: manual('cancel', 'gone') });
  const akis = await serve(t, flow, { args: ['--set', `URL=${service.url}`] });
  const instance = await akis.begin('w', {}, { sync: false });
  await until(() => service.calls.length);
  await instance.fire('update', {}, { sync: false });
  await until(() => akis.log.includes('updated'));
  updated.open();
  await until(() => service.to('/hold').length);
  await akis.crash();
  const { json } = await instance.fire('cancel');
  assert.equal(json.attributes.ticket, service.to('/hold')[0].text);
});

test('scripts that queue for their turn do not hold up one that must run alone', async (t) => {
  const released = latch();
  const service = await mock(t, () => released);
  const akis = await serve(t, straight('w', [{ mapping: script('await fetch(url)') }]), { args: ['--max-waiting-scripts', '1'] });
  const instances = await Promise.all([1, 2, 3].map(() => akis.begin('w', { url: service.url }, { sync: false })));
  for (const calls of [1, 2]) {
    await until(() => service.calls.length === calls);
    await akis.crash();
  }
  await until(() => service.calls.length === 3);
  released.open();
  for (const instance of instances) await instance.reaches('done/C');
});

test('a call that held much does not keep the garbage of the next from being collected', async (t) => {
  const akis = await serve(t, [
    straight('held', [{ mapping: output('const held = new Uint8Array(15e6); new Map([[held, {}]]);') }]),
    straight('cycles', [{ mapping: output('for (let i = 0; i < 3e5; i++) { const cycle = {}; cycle.self = cycle; }') }]),
  ], { args: ['--script-memory', '16MiB', '--script-compute', '30s'] });
  for (const flow of ['held', 'cycles']) assert.equal(placeOf(await akis.start(flow)), 'done/C');
});

test('a script that holds much can be cancelled, or fail, while it fetches', async (t) => {
  const service = await holding(t);
  const rows = 'const rows = Array.from({ length: 20000 }, (_, n) => ({ n }));';
  await check(t, service, [
    [`${rows} fetch(hold).then(() => rows); await fetch(url); throw new Error('own')`, /Error: own/],
    [`${rows} await fetch(hold); return rows`, /limit of 1000 ms in all/],
  ], { args: ['--script-timeout', '1s'] });
  const mapping = script(`${rows} await fetch(hold + '/last'); return rows`);
  const akis = await serve(t, workflow('w', { work: { onEntries: [{ mapping }] }, gone: finish }, { cancel: manual('cancel', 'gone') }));
  const instance = await akis.begin('w', { url: service.url }, { sync: false });
  await until(() => service.to('/hold/last').length);
  assert.equal(placeOf(await instance.fire('cancel')), 'gone/C');
});

test('a script that computes on a thread still gets its answers, in their order', async (t) => {
  await check(t, await holding(t), [[`const spin = (ms) => { for (const end = Date.now() + ms; Date.now() < end;); };
    const ballast = 'x'.repeat(1e6).split(''), log = [], c = new AbortController();
    const all = [fetch(url), fetch(url), fetch(hold, c).catch(() => log.push('aborted'))];
    await sleep(0);
    setTimeout(() => log.push('first'), 10);
    spin(30);
    c.abort();
    await Promise.all([...all, sleep(0).then(() => log.push('second'))]);
    return [ballast.length, ...log]`, [1e6, 'aborted', 'first', 'second']]]);
});

test('exact numbers survive json(), structuredClone and the way out', async (t) => {
  const text = '{"id":9007199254740993,"list":[0.1000000000000000001,19.99]}';
  const service = await mock(t, ({ url }) => ({ body: url === '/odd' ? '[9007199254740993,"\\ud800"]' : text }));
  await check(t, service, [
    ['return JSON.stringify(structuredClone(await (await fetch(url)).json()))', text],
    ["return `${(await (await fetch(url + '/odd')).json())[0]}`", '9007199254740993'],
    ['const { id } = await (await fetch(url)).json(); return [`${new URLSearchParams({ id })}`, await Response.json(id).text()]', ['id=9007199254740993', '9007199254740993']],
  ]);
});

test('what is left out, or misused, fails with a message that says so', async (t) => {
  await check(t, await holding(t), [
    ['(await fetch(url)).body.getReader()', /:4: NotSupportedError: `body`, which is a stream, is not supported.*use json\(\)/],
    ['new Blob().stream()', /NotSupportedError: Blob.stream/],
    ['new Response((async function* () {})())', /NotSupportedError: a streamed body/],
    ['new ReadableStream()', /ReferenceError: ReadableStream is not defined/],
    ['await fetch(url, { integrity: "sha256-x" })', /NotSupportedError: `integrity`/],
    ['await crypto.subtle.encrypt()', /NotSupportedError: crypto.subtle.encrypt.*digest and HMAC/],
    ['await crypto.subtle.generateKey({ name: "ECDSA" }, true, ["sign"])', /NotSupportedError: the algorithm ECDSA/],
    ['new TextDecoder("shift_jis")', /RangeError: the encoding "shift_jis" is not supported/],
    ['AbortSignal.timeout(-1)', /TypeError: AbortSignal.timeout needs/],
    ['return fetch(url)', /"result" is an object of the class Response, which JSON cannot hold/],
    ['return [AbortSignal.abort().reason]', ['AbortError: This operation was aborted']],
  ]);
});

test('console shows values, and neither it nor an error shows a secret', async (t) => {
  const files = { 'secrets/token': 'tö "p"\nşecret' };
  const akis = await check(t, await holding(t), [
    [`const loop = { n: 1n, f() {}, gone: undefined }; loop.loop = loop;
      console.log('%s has %d%% of %o', 'a', 5.5, 'b', [1, null], loop, new Map([['k', new Set([1])]]));
      console.warn(new Headers({ a: 'b' }), new URL('x:y'), new Error('e', { cause: /r/ }), new AbortController().signal);
      console.group('g'); console.count(); console.count(); console.groupEnd();
      console.assert(true, 'no'); console.assert(false, 'yes %i', 1);
      console.log({ token: context.secrets.token });
      return 1`, 1],
    ['await fetch(`${url}x/${context.secrets.token}`)', /^(?!.*ecret).*Invalid URL/s],
    ['new Headers({ key: context.secrets.token })', /^(?!.*ecret).*the header "key" holds/s],
  ], { args: ['--secrets', `${tempFolder(t, files)}/secrets`] });
  await akis.stop();
  const lines = akis.complaints.split('\n').map((line) => line.replace(/^\S+ (\w+): \S+: /, '$1: '));
  assert.deepEqual(lines.slice(0, 7), [
    'info: a has 5% of "b" [1,null] {"n":1,"f":[function f],"loop":[circular]} Map [["k",Set [1]]]',
    'warning: Headers [["a","b"]] "x:y" Error: e (cause: /r/) AbortSignal {"aborted":false,"onabort":null}',
    'info: g', 'info:   default: 1', 'info:   default: 2', 'error: Assertion failed: yes 1', 'info: {"token":"***"}',
  ]);
  assert.doesNotMatch(akis.log, /ecret/);
});

test('no call finds what an earlier one left on anything that it can reach', async (t) => {
  const stamping = `
    const key = await crypto.subtle.generateKey({ name: 'HMAC', hash: 'SHA-1' }, true, ['sign']);
    const controller = new AbortController(), response = await fetch(url), form = new FormData();
    const reached = new Set([globalThis, key, controller, response, response.headers.keys(), form.keys(),
      new URL('x:').searchParams.keys(), new Request(url), await response.clone().blob(), new Event('e'),
      await response.bytes(), await new Response().bytes(), await new Response('1e400').json(), new TextDecoder(),
      await fetch('x:').catch((error) => error), await Promise.any([]).catch((error) => error),
      (function () { return arguments; })(), Promise.all.call(class extends Promise { then() {} }, [])]);
    let found = 0;
    for (const object of reached) {
      if (Object(object) !== object) continue;
      found += Object.hasOwn(object, 'stamp') && object.stamp !== context.instance.id;
      reached.add(Object.getPrototypeOf(object));
      for (let owner = object; owner; owner = Object.getPrototypeOf(owner)) {
        for (const name of Reflect.ownKeys(owner)) {
          const { get, set } = Object.getOwnPropertyDescriptor(owner, name);
          try { reached.add(get).add(set).add(object[name]); } catch {}
        }
      }
      Reflect.defineProperty(object, 'stamp', { value: context.instance.id });
    }
    const stack = DOMException.prototype.stack;
    const leak = { [context.instance.id]() { Error.captureStackTrace(DOMException.prototype); throw DOMException.prototype; } };
    try { leak[context.instance.id](); } catch {}
    console.count(); console.group();
    return [found, reached.size > 1000, stack === DOMException.prototype.stack, setTimeout(() => {}, 50000)]`;
  const akis = await check(t, await holding(t), Array(4).fill([stamping, [0, true, true, 1]]), { args: ['--script-compute', '30s'] });
  await akis.stop();
  assert.equal(akis.log.match(/\S: default: 1$/gm).length, 4);
});

test('a global that is first used at the end of the stack is whole afterwards', async (t) => {
  await check(t, await holding(t), [[`const deep = () => { try { return deep(); } catch { return new Response('a'); } };
    return [await deep().text(), Object.isFrozen(Response.prototype), Object.isFrozen(Uint8Array.prototype)]`, ['a', true, true]]]);
});
