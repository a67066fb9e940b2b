// What lists show to whom, and what they cost others.
import { setMaxListeners } from 'node:events';
import { test } from 'node:test';
import { auto, finish, manual, workflow } from './definitions.mjs';
import { fill, items, keys, list, multiply, searchable } from './lists.mjs';
import { assert, assertProblem, serve, until, writeFiles } from './support.mjs';

const allow = (...roles) => roles.map((role) => ({ role, grant: 'allow' }));
const as = (role, user = 'someone') => ({ headers: { role, act_sub: user } });
const count = async (server, flow, caller, filter = {}) => (await items(server, flow, { filter: { filter, aggregations: { count: true } } }, caller))[0].count;
const calling = (key) => ({ stateType: 'subFlow', subFlow: { type: 'S', process: { key } }, transitions: [auto('end', 'done')] });

test('rows that the caller may not read are in no page and no group', async (t) => {
  const server = await serve(t, [
    workflow('loan', {
      draft: { queryRoles: allow('$InstanceStarter'), transitions: [manual('submit', 'review'), manual('check', 'checking')] },
      review: {}, checking: calling('check'), done: finish,
    }, { queryRoles: allow('clerk') }),
    workflow('check', { audit: { queryRoles: allow('auditor') } }),
  ]);
  for (let n = 0; n < 30; n++) {
    const caller = as('customer', n % 10 ? 'ann' : 'bob');
    const loan = await server.begin('loan', { key: `k${n}`, attributes: { n } }, caller);
    if (n >= 26) await loan.fire(n < 29 ? 'submit' : 'check', {}, caller);
  }
  const bob = as('customer', 'bob');
  const first = (await list(server, 'loan', { pageSize: 2 }, bob)).json;
  const second = (await server.send(first.links.next, bob)).json;
  assert.deepEqual([...first.items, ...second.items].map(({ key }) => key), ['k20', 'k10', 'k0']);
  assert.equal(second.links.next, '');
  assert.equal(await keys(server, 'loan', { sort: { field: 'attributes.n' }, pageSize: 2, page: 2 }, as('clerk', 'bob')), 'k20 k26');
  assert.equal(await keys(server, 'loan', { filter: { effectiveState: { eq: 'audit' } } }, as('auditor')), 'k29');
  assert.equal(await keys(server, 'loan', { filter: { key: { eq: 'k29' } } }, as('clerk')), '');
  assert.deepEqual(await Promise.all([bob, as('clerk'), as('auditor'), {}].map((caller) => count(server, 'loan', caller))), [3, 3, 1, 0]);
  const [{ sum }] = await items(server, 'loan', { filter: { aggregations: { sum: 'attributes.n' } } }, bob);
  assert.equal(sum, 30);
});

test('grants that look for the caller in an instance find them however the name is spelt, in every revision', async (t) => {
  const [starter, owner] = ['$InstanceStarter', '$userBehalfOf.$.context.Instance.Data.owner'];
  const flow = (version, queryRoles) => workflow('w', { open: {} }, { version, queryRoles });
  const server = await serve(t, [], {
    files: {
      '1.json': flow('1.0.0', allow(owner)),
      '2.json': flow('2.0.0', [{ role: starter, grant: 'deny' }]),
      '3.json': flow('3.0.0', allow('$user.$.context.Instance.Key')),
      '4.json': flow('4.0.0', allow(starter)),
    },
  });
  const name = 'idp/a"n\\n';
  const caller = { headers: { act_sub: name, sub: 'eve' } };
  const begin = (version, key, data, options = as('none', 'joanna')) =>
    server.begin('w', `{"key":${JSON.stringify(key)},"attributes":${data}}`, { ...options, query: `&version=${version}` });
  await begin(1, 'owned', '{"owner":"eve"}');
  await begin(1, 'escaped', '{"owner":"\\u0065ve"}');
  await begin(1, 'mentioned', '{"owner":"steve"}');
  await begin(2, 'denied', '{}', caller);
  await begin(2, 'open', '{}');
  await begin(3, name, '{}');
  await begin(4, 'started', '{}', caller);
  await Promise.all(Array.from({ length: 60 }, (_, n) => begin(4, `k${n}`, '{"owner":"eve"}')));
  assert.equal(await keys(server, 'w', {}, caller), `started ${name} open escaped owned`);
  assert.equal(await keys(server, 'w', { sort: { field: 'key' }, pageSize: 2, page: 2 }, caller), 'open owned');
  assert.equal(await count(server, 'w', caller), 5);
});

test('a caller finds the few that they may read behind thousands that they may not', async (t) => {
  const flow = (version, closed) => workflow('w', { open: { transitions: [manual('close', 'closed')] }, closed: { queryRoles: closed } },
    { version, queryRoles: allow('$InstanceStarter', '$user.$.context.Instance.Data.helper') });
  const server = await serve(t, [], { files: { '1.json': flow('1.0.0', allow('clerk')), '2.json': flow('2.0.0', allow('auditor')) } });
  const [ann, bob] = [as('clerk', 'ann'), as('customer', 'bob')];
  const begin = (version, key, caller, attributes) => server.begin('w', { key, attributes }, { ...caller, query: `&version=${version}` });
  await begin(2, 'own', ann, {});
  await begin(2, 'helped', bob, { helper: 'ann' });
  await (await begin(1, 'filed', bob, {})).fire('close', {}, bob);
  await begin(2, 'model', bob, {});
  await server.stop();
  server.sql("UPDATE instances SET created_at = created_at - 60000 WHERE key <> 'model'");
  await multiply(server, "key = 'model'", 3000, "'{}'");
  await server.stop();
  server.sql("UPDATE instances SET state = 'closed' WHERE key LIKE 'k%' AND substr(key, length(key)) IN ('1', '3', '5', '7', '9')");
  await server.up();
  assert.equal(await keys(server, 'w', {}, ann), 'filed helped own');
  assert.deepEqual([await count(server, 'w', ann), await count(server, 'w', bob)], [3, 1502]);
});

test('a hidden field cannot be probed, even after a newer version has opened it', async (t) => {
  const staff = (roles) => workflow('staff', { open: {} }, {
    schema: { type: 'object', properties: { name: searchable(), pay: searchable({ 'x-roles': roles }), jobs: searchable({ items: { properties: { rate: { 'x-roles': roles } } } }) } },
  });
  const server = await serve(t, staff(allow('payroll')));
  await fill(server, 'staff', { old: { name: 'Ann', pay: 5, jobs: [{ rate: 1 }] } });
  const paid = { filter: { 'attributes.pay': { gt: 1 } } };
  for (const question of [paid, { sort: { field: 'attributes.pay' } }, { filter: { 'attributes.pay.x': { isNull: true } } },
    { filter: { 'attributes.jobs': { includes: { rate: 1 } } } }, { filter: { groupBy: { field: 'attributes.pay' } } }, { filter: { aggregations: { max: 'attributes.pay' } } }]) {
    assertProblem(await list(server, 'staff', question, as('clerk')), 400, 'Validation:900010', /hidden/);
  }
  assert.deepEqual((await items(server, 'staff', {}, as('clerk')))[0].attributes, { name: 'Ann', jobs: [{}] });
  assert.equal(await keys(server, 'staff', paid, as('payroll')), 'old');

  await server.stop();
  writeFiles(server.folder, { 'staff.json': staff(undefined) });
  await fill(await server.up(), 'staff', { new: { pay: 5 } });
  assert.equal(await keys(server, 'staff', paid, as('clerk')), 'new');
  assert.equal(await keys(server, 'staff', paid, as('payroll')), 'new old');
});

test('human tasks are those whose leaf waits for one of the roles of the caller', async (t) => {
  const human = (more) => ({ subType: 'human', transitions: [manual('end', 'done')], ...more });
  const server = await serve(t, [
    workflow('leave', { asking: human({ queryRoles: allow('boss') }), done: finish }),
    workflow('open', { asking: human(), done: finish }),
    workflow('plain', { resting: {} }, { queryRoles: allow('boss') }),
    workflow('trip', { approving: calling('sign'), done: finish }),
    workflow('sign', { signing: human({ onEntries: [{ mapping: { encoding: 'NAT', code: 'export const outputHandler = () => ({ data: { humanTask: { title: "Sign" } } });' } }] }), done: finish },
      { queryRoles: allow('boss', 'deputy') }),
  ]);
  const tasks = (role) => server.send('/api/v1/test/functions/human-task', as(role));
  const humanTask = { title: 'Two days', description: 'In May', priority: 2, dueBy: '2027-05-01' };
  const leave = await server.begin('leave', { key: 'l-1', attributes: { humanTask } }, as('boss'));
  const trip = await server.begin('trip', { humanTask: { title: 'Not the leaf' } }, as('boss'));
  await (await server.begin('leave', {}, as('boss'))).fire('end', {}, as('boss'));
  await Promise.all(['open', 'plain'].map((flow) => server.begin(flow, {}, as('boss'))));

  const created = async (instance) => (await instance.get('', as('boss'))).json.metadata.createdAt;
  assert.deepEqual((await tasks('boss')).json, [
    { instanceId: trip.id, id: trip.id, workflow: 'trip', title: 'Sign', description: '', createdAt: await created(trip), vNext: true },
    { instanceId: 'l-1', id: leave.id, workflow: 'leave', ...humanTask, createdAt: await created(leave), vNext: true },
  ]);
  assert.deepEqual((await tasks('deputy')).json.map(({ id }) => id), [trip.id]);
  assert.deepEqual((await tasks('guest')).json, []);
  assert.equal((await tasks('boss')).headers['x-vnext-humantask-truncated'], undefined);
  assertProblem(await server.send('/api/v1/nowhere/functions/human-task'), 400, 'Instance:100001', /nowhere/);

  await multiply(server, "key = 'l-1'", 250, 'data');
  const many = await tasks('boss');
  assert.deepEqual([many.json.length, many.headers['x-vnext-humantask-truncated']], [201, 'true']);
});

test('a human task outlives the revision that made its state a human one', async (t) => {
  const flow = (subType) => workflow('w', { review: { subType } }, { queryRoles: allow('clerk') });
  const server = await serve(t, flow('human'));
  const { id } = await server.begin('w', {}, as('clerk'));
  writeFiles(server.folder, { 'w.json': flow('none') });
  await (await server.crash()).begin('w', {}, as('clerk'));
  for (const round of ['before the revision is loaded', 'after']) {
    assert.deepEqual((await server.send('/api/v1/test/functions/human-task', as('clerk'))).json.map((task) => task.id), [id], round);
  }
});

// SQL for data with a text of that length.
const zeros = ({ store }, length) =>
  `'{"text":"' || ${store === 'sqlite' ? `hex(zeroblob(${length / 2}))` : `repeat('0', ${length})`} || '"}'`;

test('scans are bounded in number and time, end with their clients, and leave reads and commits alone', async (t) => {
  const server = await serve(t, workflow('big', { open: {} }), { args: ['--list-timeout', '600s'] });
  await fill(server, 'big', { seed: {} });
  await multiply(server, "key = 'seed'", 20_000, zeros(server, 1000));
  const slow = { filter: { or: Array.from({ length: 100 }, (_, n) => ({ 'attributes.text': { like: `x${n}` } })) } };
  const clients = new AbortController();
  setMaxListeners(0, clients.signal);
  const scans = Array.from({ length: 33 }, () => list(server, 'big', slow, { signal: clients.signal }).catch(() => {}));
  assertProblem(await Promise.race(scans), 503, 'Server:Unavailable', /32 slow lists/);
  await fill(server, 'big', { meanwhile: {} });
  assert.equal(await server.instance('big', 'meanwhile').where(), 'open/A');
  assert.equal(await keys(server, 'big', { pageSize: 2 }), 'meanwhile seed');
  clients.abort();
  await until(async () => (await list(server, 'big', { filter: { 'attributes.text': { like: 'x' } } })).status === 200);

  await server.stop();
  server.args = ['--list-timeout', '100ms'];
  assertProblem(await list(await server.up(), 'big', slow), 408, 'Limit:Time', /--list-timeout/);
});

test('a page that would pass 64 MiB is refused', async (t) => {
  const server = await serve(t, workflow('big', { open: {} }));
  await fill(server, 'big', { seed: {} });
  await multiply(server, "key = 'seed'", 9, zeros(server, 10_000_000));
  assertProblem(await list(server, 'big'), 413, 'Limit:Size', /smaller page/);
  assert.equal((await items(server, 'big', { pageSize: 2 }))[1].attributes.text.length, 10_000_000);
});
