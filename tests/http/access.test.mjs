// Every route, as every kind of caller, under each source of identity.
import { test } from 'node:test';
import { component, finish, gated, handler, manual, output, set, workflow } from './definitions.mjs';
import { allow, onlyFor } from './roles.mjs';
import { assert, assertProblem, serve, tempFolder } from './support.mjs';
import { bearer, makeKey, parties } from './tokens.mjs';

// What an answer must not hold, unless the caller may read the instance, or see the hidden field.
const KNOWN_TO_READERS = /under-review|signed-off|open-value/;
const HIDDEN = /hidden-value/;
const attributes = { note: 'open-value', score: 'hidden-value', humanTask: { title: 'open-value' } };

const officer = [allow('officer')];
const view = { type: 'Json', content: {} };
const event = { mapping: handler('return { instanceKey: context.body.key, body: {} };') };
const loan = workflow('loan', {
  'under-review': {
    subType: 'human',
    view: { view },
    onEntries: [set('{ seen: true }')],
    transitions: [
      manual('note', '$self', { schema: { type: 'object' } }),
      manual('sign', 'signed-off', { roles: [allow('officer'), allow('robot')] }),
      manual('fail', '$self', { onExecutionTasks: [{ mapping: output('if (!context.headers.mended) throw new Error(context.instance.data.score);') }] }),
      { key: 'paid', target: 'signed-off', triggerType: 'event', roles: [allow('robot')], event },
    ],
  },
  'signed-off': finish,
}, {
  start: { roles: [allow('customer'), allow('robot')] },
  queryRoles: [allow('officer'), allow('$InstanceBehalfOfStarter')],
  schema: { properties: { score: onlyFor('officer', { 'x-filterOperators': ['eq'], 'x-sortable': true }) } },
  cancel: manual('cancel', 'signed-off', { roles: [allow('$InstanceStarter')], availableIn: ['under-review'] }),
  sharedTransitions: [manual('later', '$self', { roles: [allow('robot')], availableIn: ['signed-off'] })],
  functions: ['peek'],
  extensions: ['extra'],
  event,
});

const offer = (flow, key, more) => component(flow, key, { task: { mapping: output('return { data: { ran: true } };') }, ...more });
const described = { verbs: ['GET', 'POST', 'PATCH', 'DELETE'], inputSchema: { type: 'object' }, inputView: { view } };
const definitions = [
  loan,
  offer('sys-functions', 'peek', { scope: 'I', roles: [allow('officer'), allow('robot')], ...described }),
  offer('sys-functions', 'rates', { scope: 'D', roles: officer, ...described }),
  offer('sys-extensions', 'extra', { type: 'DefinedFlows', scope: 'Everywhere' }),
];

const callers = {
  anonymous: undefined,
  stranger: { sub: 'bob', roles: ['other'] },
  owner: { sub: 'ann', roles: ['customer'] },
  neighbour: { sub: 'cy', roles: ['customer'] },
  officer: { sub: 'omar', roles: ['officer'] },
  robot: { sub: 'r2', roles: ['robot'] },
  admin: { sub: 'root', roles: ['akis.admin'] },
};
const EVERYONE = Object.keys(callers).join(' ');
const READERS = 'owner officer';
const OPERATORS = Symbol('everyone on loopback, else the admin');

const D = '/api/v1/test';
const W = `${D}/workflows/loan`;
const I = `${W}/instances/{id}`;
const query = (name, value) => `${name}=${encodeURIComponent(JSON.stringify(value))}`;
const byScore = { attributes: { score: { eq: 'x' } } };
const get = (paths, who, more) => paths.map((path) => ['GET', path, who, more]);
const functions = (names) => names.split(' ').map((name) => `${I}/functions/${name}`);
const slots = (path) => ['/info', '/view?target=input', '/schema?target=input'].map((tail) => path + tail);
const calls = (path, who) => described.verbs.map((method) => [method, path, who]);

// Method, path, who is let in, and: the `status` that they get, what others are `refused` with, whether an
// officer is `shown` the hidden field and readers the `listed` instance, and the transition taken `after` the start.
const routes = [
  ...get([I, `${I}/functions/data`, `${I}/functions/data?version=1.0.0`, `${I}/transitions`, `${I}/data/history`, `${I}/data/history/{row}`], READERS, { shown: true }),
  ...get(functions('state tasks view master schema?transitionKey=note catalog extensions permissions instance-correlation actions?taskId={task}'), READERS),
  ...get([`${I}/incidents`, `${I}/incidents/active`, `${I}/functions/tasks`], READERS, { after: 'fail', shown: true }),
  ...get(functions('authorize?queryRoles=true authorize?ack=true authorize?transitionKey=note'), READERS),
  ...get(functions('authorize?transitionKey=sign'), 'officer robot'),
  ...get([...functions('authorize?functionKey=peek'), ...slots(`${I}/functions/peek`), ...slots(`${D}/functions/rates`)], 'officer'),
  ...calls(`${I}/functions/peek`, 'officer'),
  ...calls(`${D}/functions/rates`, 'officer'),

  ...get([`${W}/instances?${query('filter', { key: { eq: 'first' } })}`], EVERYONE, { listed: true, shown: true }),
  ...get([`${D}/functions/human-task`, `${W}/instances?${query('filter', { groupBy: { field: 'currentState', aggregations: { count: true } } })}`], EVERYONE, { listed: true }),
  ...get([query('filter', byScore), query('sort', { field: 'attributes.score' }), query('filter', { groupBy: { field: 'attributes.score' } })]
    .map((asked) => `${W}/instances?${asked}`), 'officer', { refused: 400 }),

  ...get([`${W}/functions/authorize?type=instance`], 'owner neighbour robot'),
  ['POST', `${W}/instances/start`, 'owner neighbour robot', { status: 202 }],
  ['POST', `${W}/instances/start?sync=true`, 'owner', { body: { key: 'first' } }],
  ['POST', `${W}/instances/start`, 'owner', { body: { key: 'first' }, status: 202 }],
  ['POST', `${W}/instances/events?action=start`, 'owner neighbour robot'],
  ['POST', `${W}/instances/events?action=transition&transitionKey=paid&sync=true`, 'robot', { body: { key: '{id}' } }],
  ['PATCH', `${I}/transitions/note?sync=true`, READERS, { shown: true }],
  ['PATCH', `${I}/transitions/note`, READERS, { status: 202 }],
  ['PATCH', `${I}/transitions/sign?sync=true`, 'officer robot', { shown: true }],
  ['PATCH', `${I}/transitions/cancel?sync=true`, 'owner'],
  ['PATCH', `${I}/transitions/absent`, READERS, { status: 400 }],
  ['PATCH', `${I}/transitions/later`, ''],
  ['PATCH', `${I}/transitions/sign`, 'officer', { after: 'fail', status: 400 }],
  ['POST', `${I}/retry`, READERS, { after: 'fail' }],
  ['POST', `${I}/retry`, READERS, { status: 400 }],
  ['POST', `${I}/longpoll/ack`, READERS],

  ['POST', '/api/v1/definitions/publish', OPERATORS, { body: gated('other', []) }],
  ['POST', '/api/v1/definitions/publish/completed', OPERATORS],
  ...get(['', '/workflows', '/workflows/loan', '/workflows/loan/versions', '/workflows/loan/1.0.0'].map((tail) => `${D}/components${tail}`), OPERATORS, { definition: true }),
  ...get(['/api/v1/definitions/re-initialize'], OPERATORS),
  ...get(['/api/v1/config', `${D}/functions`], EVERYONE),
  ...get(['/health', '/ready', '/live', '/version'], EVERYONE, { open: true }),
];

const key = makeKey('ES256');
const plainly = (caller) => (caller ? { sub: caller.sub, role: caller.roles.join() } : {});
const boast = { act_sub: 'ann', sub: 'ann', role: 'officer,robot,customer,akis.admin' };
const modes = {
  headers: { args: () => [], identify: plainly },
  gateway: { args: () => ['--trust-gateway'], identify: plainly },
  tokens: {
    args: (t) => ['--jwt-key', `${tempFolder(t, { key: key.pem })}/key`, ...parties],
    identify: (caller) => ({ ...boast, ...(caller && bearer(key.sign(caller))) }),
  },
};

async function open(t, mode) {
  const akis = await serve(t, definitions, { args: modes[mode].args(t) });
  const as = Object.fromEntries(Object.entries(callers).map(([name, caller]) => [name, { headers: modes[mode].identify(caller) }]));
  const apply = async (after, businessKey) => {
    const instance = await akis.begin('loan', { key: businessKey, attributes }, as.owner);
    if (after) await instance.fire(after, {}, as.owner);
    return instance;
  };
  return { akis, as, apply };
}

// What is wrong with the answer, if anything.
function faultOf(answer, mode, name, [, , who, { status = 200, refused = 403, ...facts } = {}]) {
  const admitted = (who === OPERATORS ? (mode === 'headers' ? EVERYONE : 'admin') : who).split(' ').includes(name);
  const unknown = mode === 'tokens' && name === 'anonymous' && !facts.open;
  const expected = unknown ? 401 : admitted ? status : refused;
  if (answer.status !== expected) return `${answer.status} in place of ${expected}`;

  const all = JSON.stringify(answer.headers) + answer.text;
  const reads = READERS.includes(name);
  if (!reads && !(facts.definition && admitted) && KNOWN_TO_READERS.test(all)) return 'it tells of the instance';
  if (facts.listed && !unknown && (answer.json.items ?? answer.json).length > 0 !== reads) return 'the list is wrong';
  if (name !== 'officer' && HIDDEN.test(all)) return 'it shows the hidden field';
  return name === 'officer' && facts.shown && !HIDDEN.test(all) ? 'it lacks the hidden field' : undefined;
}

for (const mode of Object.keys(modes)) {
  test(`with identity from ${mode}, each route lets in whom it should, and shows no more than it should`, async (t) => {
    const { akis, as, apply } = await open(t, mode);
    const first = await apply(undefined, 'first');
    const idOf = async (tail) => (await first.get(tail, as.owner)).json.items.at(-1).id;
    const ids = { row: await idOf('/data/history'), task: await idOf('/functions/tasks') };
    const faults = [];
    for (const route of routes) {
      const [method, path, , { after, body } = {}] = route;
      let instance = method === 'GET' && !after ? first : undefined;
      for (const name of Object.keys(callers)) {
        instance ??= await apply(after);
        const fill = (text) => text.replace(/{(id|row|task)}/g, (_, part) => ids[part] ?? instance.id);
        const answer = await akis.send(fill(path), { method, body: body && fill(JSON.stringify(body)), ...as[name] });
        const fault = faultOf(answer, mode, name, route);
        if (fault) faults.push(`${name}, ${method} ${path}: ${fault}: ${answer.text}`);
        if (method !== 'GET' && answer.status < 400) instance = undefined;
      }
    }
    assert.equal(faults.length, 0, faults.join('\n'));
  });
}

test('correcting the data in a retry is for an operator who may also retry', async (t) => {
  const { apply, as } = await open(t, 'gateway');
  const instance = await apply('fail');
  const retry = (headers) => instance.get('/retry', { method: 'POST', body: { note: 'new' }, headers: { ...headers, mended: 'yes' } });
  assertProblem(await retry(as.officer.headers), 403, 'Authorization:110001', /akis\.admin/);
  assertProblem(await retry(as.admin.headers), 403, 'Authorization:110001', /may not/);
  assert.equal((await retry({ role: 'officer,akis.admin' })).json.status.code, 'A');
});

test('asking in another role is possible only where callers are trusted anyway', async (t) => {
  for (const [mode, status] of [['headers', 200], ['gateway', 403], ['tokens', 403]]) {
    const instance = await (await open(t, mode)).apply();
    const headers = mode === 'tokens' ? bearer(key.sign({ sub: 'bob' })) : {};
    assert.equal((await instance.get('/functions/authorize?transitionKey=sign&role=officer', { headers })).status, status);
  }
});

test('a refusal is the same whatever the state, and a known ETag does not get past it', async (t) => {
  const { apply, as } = await open(t, 'gateway');
  const [waiting, faulted] = [await apply(), await apply('fail')];
  const ended = await apply('cancel');
  const details = new Set();
  for (const instance of [waiting, faulted, ended]) {
    for (const name of ['note', 'sign', 'paid', 'absent', 'exit']) details.add((await instance.fire(name, {}, as.stranger)).json.detail);
  }
  assert.equal(details.size, 1);
  for (const tail of ['', '/functions/data', '/functions/state', '/functions/master']) {
    const { etag } = (await waiting.get(tail, as.owner)).headers;
    const { status, headers } = await waiting.get(tail, { headers: { ...as.stranger.headers, 'if-none-match': etag } });
    assert.deepEqual([status, headers.etag], [403, undefined]);
  }
});

const handedOver = (more) => workflow('w', {
  mine: { queryRoles: [allow('$user.$.context.Instance.Data.owner')], transitions: [manual('give', '$self'), manual('close', 'theirs')] },
  theirs: { queryRoles: officer },
}, more);

test('a held poll ends with 403 when the right is lost, by the state or by the data', async (t) => {
  const akis = await serve(t, handedOver());
  const headers = { sub: 'ann' };
  for (const [name, body] of [['close', {}], ['give', { owner: 'bob' }]]) {
    const instance = await akis.begin('w', { owner: 'ann' });
    const { etag } = (await instance.poll(headers)).headers;
    const held = instance.poll({ ...headers, 'if-none-match': etag });
    await instance.poll(headers);
    await instance.fire(name, body, { headers });
    assertProblem(await held, 403, 'Authorization:110001', /may not read/);
  }
});

test('who loses the right by their own request gets neither data nor output, nor by repeating it', async (t) => {
  const akis = await serve(t, handedOver({ output: output('return { data: context.instance.data };') }));
  const headers = { sub: 'ann', 'idempotency-key': 'k' };
  const { json, instance } = await akis.start('w', { owner: 'ann' }, { headers });
  assert.deepEqual(json, { owner: 'ann' });
  for (const time of ['first', 'again']) {
    assert.deepEqual(Object.keys((await instance.fire('close', {}, { headers })).json), ['id', 'status'], time);
  }
  assert.equal((await instance.fire('close', {}, { headers: { ...headers, sub: 'bob' } })).status, 403);
});

test("a definition's task is not refused, but reads no field that its caller could not", async (t) => {
  const read = (id) => ({ task: { type: 'GetInstanceData', config: { flow: 'loan', key: id } }, mapping: output('return { data: { got: context.response.data } };') });
  for (const mode of ['headers', 'tokens']) {
    const { akis, apply, as } = await open(t, mode);
    await apply(undefined, 'first');
    assert.equal((await akis.publish(workflow('proxy', { s: { onEntries: [read('first')] } }), as.admin)).status, 200);
    const [stranger, insider] = [await akis.start('proxy', {}, as.stranger), await akis.start('proxy', {}, as.officer)];
    assert.match(stranger.text, /open-value/);
    assert.doesNotMatch(stranger.text, HIDDEN);
    assert.match(insider.text, HIDDEN);
  }
});
