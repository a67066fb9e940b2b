// The grant language, aliases, and the questions that `authorize` answers.
import { test } from 'node:test';
import { finish, manual, workflow } from './definitions.mjs';
import { allow, deny } from './roles.mjs';
import { assert, assertProblem, serve } from './support.mjs';

const allOf = (grant, ...roles) => ({ grant, allOf: roles.map((role) => ({ role })) });
const anyOf = (grant, ...roles) => ({ grant, anyOf: roles.map((role) => ({ role })) });
const inData = (who, path) => `$${who}.$.context.Instance.Data.${path}`;
const ask = (instance, query, headers) => instance.get(`/functions/authorize?${query}`, { headers });
const offered = async (instance, headers) => (await instance.poll(headers)).json.transitions.map(({ name }) => name);

test('each kind of grant admits whom it says, alike when offering, asking and enforcing', async (t) => {
  const callers = {
    nobody: {},
    blank: { act_sub: '', sub: '', role: ' , ' },
    ann: { act_sub: 'ann', sub: 'acme', role: 'Clerk' },
    bob: { act_sub: 'bob', sub: '42', role: 'clerk, boss', 'x-owner': 'bob' },
    cy: { sub: 'cy' },
    ANN: { act_sub: 'ANN', role: 't2,t21' },
  };
  const everybody = Object.keys(callers).join(' ');
  const cases = [
    [[], everybody],
    [[allow('$Everyone')], everybody],
    [[allow('CLERK')], 'ann bob'],
    [[allow('clerk'), deny('boss')], 'ann'],
    [[deny('boss')], 'ann ANN'],
    [[allow('clerk'), deny('$everyone')], ''],
    [[allow('$InstanceStarter')], 'ann'],
    [[allow('$InstanceBehalfOfStarter')], 'ann'],
    [[allow('$PreviousUser')], 'bob'],
    [[allow('$PreviousBehalfOfUser')], 'bob'],
    [[allow('clerk'), deny('$InstanceStarter')], 'bob'],
    [[allOf('allow', 'clerk', 'boss')], 'bob'],
    [[anyOf('allow', 'boss', inData('user', 'owner'))], 'bob cy'],
    [[allOf('deny', 'boss', inData('user', 'owner'))], 'nobody blank ann bob ANN'],
    [[anyOf('deny', 'boss', '$InstanceStarter')], 'ANN'],
    [[allow(inData('user', 'teams[*].members[*].id'))], 'ann cy'],
    [[allow(inData('user', 'teams[1].members[0].id'))], 'cy'],
    [[allow(inData('userBehalfOf', 'customer.number'))], 'bob'],
    [[allow(inData('role', 'desks'))], 'bob'],
    [[allow(inData('user', 'Owner')), allow(inData('user', 'empty')), allow(inData('user', 'owner[*]'))], ''],
    [[allow('$user.$.context.Headers.X-Owner')], 'bob'],
    [[allow('$role.$.context.Transition.Key')], 'ANN'],
    [[allow('$user.$.context.Instance.Key')], 'cy'],
  ];
  const transitions = cases.map(([roles], i) => manual(`t${i}`, '$self', { roles }));
  const akis = await serve(t, workflow('w', { s: { transitions } }));
  const attributes = { owner: 'cy', empty: '', desks: ['BOSS'], customer: { number: 42 }, teams: [{ members: [{ id: 'ann' }] }, { members: [{ id: 'cy' }, 7] }] };
  const instance = await akis.begin('w', { key: 'cy', attributes }, { headers: callers.ann });
  await instance.fire('t0', {}, { headers: callers.bob });

  for (const [name, headers] of Object.entries(callers)) {
    const expected = cases.flatMap(([, admitted], i) => (admitted.split(' ').includes(name) ? [`t${i}`] : []));
    assert.deepEqual(await offered(instance, headers), expected, name);
    for (const { key } of transitions) {
      const allowed = expected.includes(key);
      const { status, json } = await ask(instance, `transitionKey=${key}`, headers);
      assert.deepEqual([status, json], [allowed ? 200 : 403, { allowed }], `${name} ${key}`);
      if (!allowed) assertProblem(await instance.fire(key, {}, { headers }), 403, 'Authorization:110001', /may not/);
    }
  }
  assert.deepEqual(await instance.hops(), ['start', 't0']);
});

test('two callers without a name are not the same person', async (t) => {
  const people = ['$InstanceStarter', '$InstanceBehalfOfStarter', '$PreviousUser', '$PreviousBehalfOfUser', inData('user', 'absent')];
  const akis = await serve(t, workflow('w', { s: {} }, { queryRoles: people.map(allow) }));
  for (const headers of [{}, { act_sub: '', sub: '' }]) {
    const instance = await akis.begin('w', {}, { headers });
    assert.equal((await instance.get('', { headers })).status, 403);
  }
});

test('a transition without an allow needs the right to read, and availableIn adds its own roles', async (t) => {
  const shared = manual('shared', '$self', { roles: [allow('clerk')], availableIn: [{ state: 'a', roles: [allow('boss')] }, 'b'] });
  const transitions = [manual('plain', '$self'), manual('denying', '$self', { roles: [deny('intern')] }), manual('next', 'b', { roles: [allow('clerk')] })];
  const akis = await serve(t, workflow('w', { a: { transitions }, b: {} }, { queryRoles: [allow('reader')], sharedTransitions: [shared] }));
  const instance = await akis.begin('w');
  const steps = [
    ['plain', 'other', 403], ['plain', 'reader', 200],
    ['denying', 'other', 403], ['denying', 'reader,intern', 403], ['denying', 'reader', 200],
    ['shared', 'clerk', 403], ['shared', 'boss', 403], ['shared', 'clerk,boss', 200],
    ['next', 'reader', 403], ['next', 'clerk', 200], ['shared', 'clerk', 200],
  ];
  for (const [name, role, status] of steps) {
    assert.equal((await ask(instance, `transitionKey=${name}`, { role })).status, status, `${name} ${role}`);
    assert.equal((await instance.fire(name, {}, { headers: { role } })).status, status, `${name} ${role}`);
  }
});

test('the deepest member of a family that has queryRoles decides who reads', async (t) => {
  const child = workflow('child', {
    open: { transitions: [manual('hide', 'hidden')] },
    hidden: { queryRoles: [allow('auditor')], transitions: [manual('on', 'other')] },
    other: { queryRoles: [allow('auditor')] },
  });
  const overrides = { states: { other: { queryRoles: [allow('guest')] } } };
  const parent = workflow('w', { s: { stateType: 'subFlow', subFlow: { type: 'S', process: 'child', overrides } } }, { queryRoles: [allow('clerk')] });
  const akis = await serve(t, [parent, child]);
  const instance = await akis.begin('w');
  const roles = ['clerk', 'auditor', 'guest'];
  for (const [reader, next] of [['clerk', 'hide'], ['auditor', 'on'], ['guest']]) {
    for (const role of roles) {
      const status = role === reader ? 200 : 403;
      assert.deepEqual([(await instance.poll({ role })).status, (await ask(instance, 'queryRoles=true', { role })).status], [status, status]);
      if (next) assert.equal((await ask(instance, `transitionKey=${next}`, { role })).status, status);
      if (next && role !== reader) assert.equal((await instance.fire(next, {}, { headers: { role } })).status, 403);
    }
    if (next) assert.equal((await instance.fire(next, {}, { headers: { role: reader } })).status, 200);
  }
});

test('a state goes by the first alias that admits the caller, in the best language', async (t) => {
  const labels = Object.entries({ 'de-DE': 'Prüfung', 'en-US': 'In review', 'pt-BR': 'Análise', 'pt-PT': 'Revisão' }).map(([language, label]) => ({ language, label }));
  const alias = [
    { name: 'review', roles: [allow('customer')], labels },
    { name: 'bare', roles: [allow('partner'), allow('customer')] },
    { name: 'first', roles: [allow('agent')], labels: [labels[0], labels[2]] },
  ];
  const instance = await (await serve(t, workflow('w', { 'fraud-check': { alias } }))).begin('w');
  const cases = [
    ['clerk', 'de', 'fraud-check'], ['partner', 'de', 'bare'], ['agent', 'tr', 'Prüfung'],
    ['customer', '', 'In review'], ['customer', 'tr-TR', 'In review'], ['customer', 'PT-pt', 'Revisão'], ['customer', 'pt', 'Análise'],
    ['customer', 'tr, de-AT;q=0.8, en;q=0.7', 'Prüfung'], ['customer', 'en;q=0.1, de', 'Prüfung'], ['customer', 'de;q=0, ;;,', 'In review'],
  ];
  for (const [role, language, shown] of cases) assert.equal((await instance.poll({ role, 'accept-language': language })).json.state, shown, language);
});

test('authorize answers for a start, an acknowledgement and a role that is asked about', async (t) => {
  const pausing = { interaction: { longPoll: { terminate: true, roles: [allow('app')] } }, transitions: [manual('end', 'done', { roles: [allow('clerk')] })] };
  const start = { roles: [allow('customer'), allow('$InstanceStarter')] };
  const akis = await serve(t, workflow('w', { pausing, done: finish }, { start }));
  const mayStart = (query, headers) => akis.send(`/api/v1/test/workflows/w/functions/authorize?${query}`, { headers });
  assert.equal((await mayStart('type=instance', { role: 'customer' })).status, 200);
  assert.equal((await mayStart('type=instance&role=customer')).status, 200);
  assert.equal((await mayStart('type=instance&role=customer', { role: 'other', sub: 'ann' })).status, 403);
  assertProblem(await mayStart('type=other'), 400, 'Authorization:110005', /type/);
  assert.equal((await akis.start('w', {}, { headers: { sub: 'ann' } })).status, 403);

  const instance = await akis.begin('w', {}, { headers: { role: 'customer' } });
  const acknowledge = (role) => instance.get('/longpoll/ack', { method: 'POST', headers: { role } });
  assert.equal((await ask(instance, 'ack=true', { role: 'customer' })).status, 403);
  assert.equal((await ask(instance, 'ack=true&role=app', { role: 'customer' })).status, 200);
  assert.deepEqual([(await acknowledge('customer')).status, (await acknowledge('app')).status], [403, 200]);
  assert.equal((await ask(instance, 'ack=true')).status, 200);

  assert.equal((await ask(instance, 'transitionKey=end&role=clerk')).status, 200);
  assert.equal((await ask(instance, 'transitionKey=absent&role=clerk')).status, 403);
  await instance.fire('end', {}, { headers: { role: 'clerk' } });
  assert.equal((await ask(instance, 'transitionKey=end&role=clerk')).status, 403);
  for (const query of ['', 'queryRoles=false', 'ack=true&transitionKey=end']) assertProblem(await ask(instance, query), 400, 'Authorization:110002', /exactly one/);
  const unknown = await ask(akis.instance('w', 'absent'), 'queryRoles=true');
  assert.deepEqual([unknown.status, unknown.json], [403, { allowed: false, reason: 'instance-not-found' }]);
});

test('permissions lists the grants as they are declared', async (t) => {
  const roles = [anyOf('allow', 'clerk', '$InstanceStarter')];
  const cancel = manual('stop', 'b', { availableIn: [{ state: 'a', roles }] });
  const flow = workflow('w', { a: { queryRoles: roles, transitions: [manual('go', '$self', { roles })] }, b: finish }, { cancel, queryRoles: [deny('x')] });
  const instance = await (await serve(t, flow)).begin('w');
  assert.deepEqual((await instance.get('/functions/permissions', { headers: { role: 'clerk' } })).json, {
    workflow: 'w',
    queryRoles: [deny('x')],
    states: [{ key: 'a', queryRoles: roles }, { key: 'b', queryRoles: [] }],
    transitions: [
      { key: 'go', from: 'a', target: '$self', roles },
      { key: 'start', target: 'a', roles: [] },
      { key: 'stop', target: 'b', roles: [], availableIn: [{ state: 'a', roles }] },
    ],
    functions: [],
  });
});

test('grants that are not understood are refused, all at once', async (t) => {
  const cases = [
    [{ role: 'a' }, '.grant', /required/],
    [{ grant: 'allow' }, '', /exactly one of/],
    [{ ...allOf('allow', 'a'), role: 'b' }, '', /exactly one of/],
    [allOf('allow'), '.allOf', /not be empty/],
    [{ grant: 'deny', anyOf: [{ role: 'a', allOf: [{ role: 'b' }] }] }, '.anyOf[0].allOf', /not supported/],
    [deny('a,b'), '.role', /no comma/],
    [deny('$InstanceStartr'), '.role', /there are \$Everyone/],
    [deny('$user.Instance.Data.a'), '.role', /not supported/],
    ...['Body.a', 'Instance.Data', 'Instance.Data.a..b', 'Instance.Data.a[', 'Instance.Data.a[?(@.x)]', 'Instance.Key.a', 'Headers.a[0]', 'Transition.To']
      .map((path) => [deny(`$user.$.context.${path}`), '.role', /the path of/]),
  ];
  const { json } = await (await serve(t, [])).publish(workflow('w', { s: {} }, { queryRoles: cases.map(([grant]) => grant) }));
  for (const [i, [, tail, cause]] of cases.entries()) assert.match(String(json.errors[`attributes.queryRoles[${i}]${tail}`]), cause);
});
