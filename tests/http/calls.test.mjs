// Tasks that start instances, fire their transitions and read them.
import { test } from 'node:test';
import { act, instancesOf, probe } from './calling.mjs';
import { auto, call, code, component, count, finish, gated, manual, set, straight, workflow } from './definitions.mjs';
import { assert, latch, mock, placeOf, serve, until } from './support.mjs';

// A workflow that runs a task of `type` with the config that it is started with.
const driver = (type) => straight(type, [probe('got', type, { flow: 'target' }, 'Object.assign(task, data.config);')]);
const drivers = ['start', 'subprocess', 'trigger', 'data', 'instance', 'list'].map(driver);
const run = async (akis, type, config, options) => (await akis.start(type, { config }, options)).json.attributes.got;

test('a start waits for the new instance, which sees the caller, in any domain', async (t) => {
  const target = straight('target', [set('{ twice: data.n * 2, caller: context.caller, trace: context.headers["x-trace"] }')]);
  const akis = await serve(t, drivers, { files: { 'far.json': { ...target, domain: 'far' } } });
  const config = { domain: 'far', key: 'k', tags: ['a'], body: { n: 4 }, headers: { 'X-Trace': 't', role: 'boss' } };
  const { data, statusCode, taskType } = await run(akis, 'start', config, { headers: { sub: 'ada', role: 'clerk' } });
  assert.deepEqual([statusCode, taskType, data.status, data.currentState], [200, 'StartTrigger', 'C', 'done']);
  assert.deepEqual(data.attributes, { n: 4, twice: 8, trace: 't', caller: { id: 'ada', subject: 'ada', roles: ['clerk'] } });

  const later = await run(akis, 'start', { domain: 'far', sync: false, body: { n: 1 } });
  assert.deepEqual(later.data, { id: later.data.id, status: 'B' });
  akis.domain = 'far';
  const { id, tags, metadata } = (await akis.instance('target', 'k').get()).json;
  assert.deepEqual([id, tags, metadata.type, metadata.createdBy], [data.id, ['a'], 'R', 'ada']);
  await akis.instance('target', later.data.id).reaches('done/C');
});

test('scenario 17: a start task that names 1.0.0 gets it, although there is 1.0.3', async (t) => {
  const akis = await serve(t, drivers);
  for (const version of ['1.0.0', '1.0.3']) await akis.publish(straight('target', [set('{ v: context.workflow.version }')], { version }));
  for (const [version, expected] of [['1.0.0', '1.0.0'], ['1.0', '1.0.3'], [undefined, '1.0.3']])
    assert.equal((await run(akis, 'start', { version })).data.attributes.v, expected);
});

test('a refusal is a failure with the status that a client would get, unless it is accepted', async (t) => {
  const akis = await serve(t, [...drivers, gated('target', [])]);
  const holder = await akis.begin('target', { key: 'k' });
  assert.equal((await run(akis, 'start', { key: 'k' })).data.id, holder.id);
  for (const [type, config, status, cause] of [
    ['start', { flow: 'none' }, 404, /none/],
    ['start', { domain: 'none' }, 400, /none/],
    ['start', { body: [1] }, 500, /body must be an object/],
    ['start', { key: 'k'.repeat(101) }, 500, /at most 100 characters/],
    ['subprocess', { key: 'k' }, 409, /has the key "k"/],
    ['trigger', { key: 'none', transitionName: 'go' }, 404, /no instance with the id or key "none"/],
    ['trigger', { key: 'k', transitionName: 'stay' }, 400, /no transition "stay"/],
    ['trigger', { transitionName: 'go' }, 500, /neither an instanceId nor a key/],
    ['trigger', { key: 'k' }, 500, /no transitionName/],
    ['data', { key: '../k?' }, 404, /no instance with the id or key "..\/k\?"/],
    ['list', { filter: { status: { equals: 'A' } } }, 400, /equals/],
  ]) {
    const { isSuccess, statusCode, errorMessage } = await run(akis, type, config);
    assert.match(errorMessage, cause);
    assert.deepEqual([isSuccess, statusCode], [false, status], errorMessage);
  }
  const failed = await akis.begin('trigger', { config: { key: 'none', transitionName: 'go' } });
  assert.equal((await failed.incident()).errorCode, 'Task:DirectTrigger:got:404');
  assert((await run(akis, 'trigger', { key: 'none', transitionName: 'go', acceptedStatusCodes: ['404'] })).isSuccess);

  const fired = await run(akis, 'trigger', { instanceId: holder.id, key: 'none', transitionName: 'go', body: { n: 1 } });
  assert.deepEqual(fired.data, { id: holder.id, status: 'C', currentState: 'done', attributes: { n: 1 } });
});

test('a busy target is tried until the timeout, and a slow one times out but goes on', async (t) => {
  const held = latch();
  const service = await mock(t, () => held);
  const target = workflow('target', { wait: { onEntries: [call('c', service.url)], transitions: [manual('go', 'done')] }, done: finish });
  const akis = await serve(t, [...drivers, target]);
  const slow = await run(akis, 'start', { key: 'k', timeoutSeconds: 0.2 });
  assert.deepEqual([slow.statusCode, slow.metadata.ExceptionType], [null, 'Timeout']);

  const config = { key: 'k', transitionName: 'go' };
  const patient = run(akis, 'trigger', config);
  const hasty = await run(akis, 'trigger', { ...config, timeoutSeconds: 0.2 });
  assert.deepEqual([hasty.statusCode, hasty.metadata.ErrorCode], [409, 'Instance:100031']);
  held.open();
  assert.equal((await patient).data.status, 'C');
});

test('reads give what the endpoints give, with the fields that the caller may see', async (t) => {
  const schema = { type: 'object', properties: { pay: { 'x-roles': [{ role: 'hr', grant: 'allow' }] } } };
  const target = gated('target', [], { schema, queryRoles: [{ role: 'hr', grant: 'allow' }] });
  const akis = await serve(t, [...drivers, target]);
  const hr = { headers: { role: 'hr' } };
  const instance = await akis.begin('target', { key: 'a/b ç', attributes: { pay: 9, name: 'Ada' } }, hr);
  assert.deepEqual((await run(akis, 'data', { key: 'a/b ç' }, hr)).data, (await instance.get('/functions/data', hr)).json);
  assert.deepEqual((await run(akis, 'instance', { instanceId: instance.id }, hr)).data, (await instance.get('', hr)).json);

  const pretending = { key: 'a/b ç', headers: { role: 'hr' } };
  assert.deepEqual((await run(akis, 'data', pretending)).data.data, { name: 'Ada' });
  assert.deepEqual((await run(akis, 'list', { headers: { role: 'hr' } })).data.items.map((item) => item.attributes), [{ name: 'Ada' }]);
  assert.deepEqual((await run(akis, 'trigger', { ...pretending, transitionName: 'go' })).data.attributes, { name: 'Ada' });
});

test('a list takes both spellings of a filter and of a sort', async (t) => {
  const akis = await serve(t, [...drivers, gated('target', [])]);
  for (const n of [1, 2, 3, 4]) await akis.begin('target', { key: `k${n}`, attributes: { n } });
  const [low, high] = [{ attributes: { n: { gt: 1 } } }, { attributes: { n: { lt: 4 } } }];
  for (const [config, expected] of [
    [{}, [4, 3, 2, 1]],
    [{ filter: [], sort: '' }, [4, 3, 2, 1]],
    [{ filter: low, sort: { field: 'attributes.n' } }, [2, 3, 4]],
    [{ filter: JSON.stringify(high), sort: '{"field":"key","direction":"desc"}' }, [3, 2, 1]],
    [{ filter: [JSON.stringify(low), JSON.stringify(high)], sort: '-CreatedAt' }, [3, 2]],
    [{ filter: [low], sort: 'Key', page: 2, pageSize: 2 }, [4]],
  ]) {
    const got = await run(akis, 'list', config);
    assert.deepEqual(got.data.items?.map((item) => item.attributes.n), expected, got.errorMessage);
  }
  const { data, metadata } = await run(akis, 'list', { pageSize: 3 });
  assert.deepEqual(data, (await akis.send('/api/v1/test/workflows/target/instances?page=1&pageSize=3')).json);
  assert.deepEqual(metadata, { Page: 1, PageSize: 3, ItemCount: 3, HasNext: true, Grouped: false });
  assert((await run(akis, 'list', { filter: { groupBy: { field: 'attributes.n' } } })).metadata.Grouped);
});

test('scenario 15: flows that are wired together by tasks all come to their end', async (t) => {
  const service = await mock(t, () => ({ body: { documents: ['terms', 'privacy', 'fees'] } }));
  const login = workflow('login', {
    begin: {
      stateType: 'initial',
      onEntries: [act('14', { flow: 'contract' }, 'task.body = { login: id, customer: data.customer.id };')],
      transitions: [manual('signed', 'ready')],
    },
    ready: { transitions: [manual('finalise', 'done')] },
    done: finish,
  }, { start: { target: 'begin' } });
  const spawn = act('14', { flow: 'document' }, 'task.body = { contract: id, name: data.documents[data.started ?? 0] };');
  const contract = workflow('contract', {
    fetch: { onEntries: [call('documents', service.url)], transitions: [auto('on', 'spawn')] },
    spawn: {
      transitions: [
        auto('more', '$self', '(data.started ?? 0) < data.documents.length', { onExecutionTasks: [spawn, count('started')] }),
        auto('all', 'collect'),
      ],
    },
    collect: { transitions: [auto('complete', 'done', 'data.documents.every((name) => data.approved?.[name])')] },
    done: { ...finish, onEntries: [act('12', { flow: 'login', transitionName: 'signed' }, 'task.instanceId = data.login;')] },
  }, { updateData: { key: 'report' } });
  const report = act('12', { flow: 'contract', transitionName: 'report' },
    'task.instanceId = data.contract; task.body = { approved: { [data.name]: true } };');
  const akis = await serve(t, [login, contract, gated('document', [report])]);

  const session = await akis.begin('login', { customer: { id: 7 } });
  const [signing] = await session.children();
  await signing.reaches('collect/B');
  const documents = await signing.children();
  assert.deepEqual((await Promise.all(documents.map((one) => one.data()))).map(({ name }) => name), ['terms', 'privacy', 'fees']);
  for (const one of documents) {
    await one.reaches('wait/A');
    assert.equal(await session.where(), 'begin/A');
    assert.equal(placeOf(await one.fire('go')), 'done/C');
  }
  assert.equal(placeOf(await session.fire('finalise')), 'done/C');
  assert.equal(await signing.where(), 'done/C');
  assert.equal(placeOf(await akis.start('login', {})), 'begin/F');
});

test('scenario 16: one task runs twice at once, in slots of its own', async (t) => {
  const task = component('sys-tasks', 'start-child', { type: '14', config: { domain: 'test', flow: 'child' } });
  const entry = (order, variableKey) => ({ order, variableKey, task: { key: 'start-child' }, mapping: code('export function outputHandler() {}') });
  const gather = set('{ children: ["first", "second", "startChild"].map((slot) => context.taskResponse[slot].data) }', { order: 3 });
  const parent = (key, first, second) => straight(key, [entry(1, first), entry(1, second), entry(2), gather]);
  const akis = await serve(t, [task, parent('parent', 'first', 'second'), gated('child', [])]);
  const { json, instance } = await akis.start('parent');
  const ids = json.attributes.children.map(({ value }) => value.id);
  assert.deepEqual([...ids].sort(), (await instancesOf(akis, 'child')).map(({ id }) => id).sort());
  assert.equal(new Set(ids).size, 3);
  const links = (await instance.poll()).json.correlations;
  for (const { id, subFlowInstanceId, correlationId } of json.attributes.children) {
    const link = links.find((one) => one.subFlowInstanceId === id);
    assert.deepEqual([subFlowInstanceId, correlationId, link.subFlowType], [id, link.correlationId, 'P']);
  }

  for (const [keys, named] of [[[], /startChild/], [['same', 'same'], /same/], [['a-b', 'c'], /a-b/]]) {
    const refused = await akis.publish(parent('variant', ...keys));
    assert.equal(refused.status, 400);
    assert.match(refused.text, named);
  }
});

test('a subprocess is cancelled with its parent', async (t) => {
  const cancellable = (key, onEntries) => workflow(key, { wait: { onEntries, transitions: [manual('go', 'gone')] }, gone: finish },
    { cancel: { key: 'cancel', target: 'gone' } });
  const akis = await serve(t, [cancellable('parent', [act('subprocess', { flow: 'child', sync: true })]), cancellable('child')]);
  const parent = await akis.begin('parent');
  const [child] = await parent.children();
  assert.deepEqual([await parent.where(), await child.where()], ['wait/A', 'wait/A']);
  await parent.fire('cancel');
  await until(async () => (await child.where()) === 'gone/C');
});

test('a fan-out starts one subprocess for each item', async (t) => {
  const items = Array.from({ length: 40 }, (_, n) => ({ n }));
  const config = { itemsPath: '$.items', task: { type: 'subprocess', config: { flow: 'child' } } };
  const akis = await serve(t, [straight('parent', [{ task: { type: 'fanOut', config } }]), gated('child', [])]);
  const children = await (await akis.begin('parent', { items })).children();
  assert.deepEqual((await Promise.all(children.map((child) => child.data()))).sort((a, b) => a.n - b.n), items);
});

test('a read runs the extensions that it names, and one that reads itself stops at the limit', async (t) => {
  const extension = (key, task) => component('sys-extensions', key, { type: 2, scope: 3, task });
  const akis = await serve(t, [
    ...drivers, gated('target', []),
    extension('one', set('{ n: 1 }')), extension('two', set('{ n: 2 }')),
    extension('mirror', act('instance', { flow: 'target', key: 'k', extensions: ['mirror'] })),
  ], { args: ['--max-depth', '3'] });
  await akis.begin('target', { key: 'k' });
  assert.deepEqual((await run(akis, 'data', { key: 'k', extensions: ['one', 'two'] })).data.extensions, { one: { n: 1 }, two: { n: 2 } });
  assert.match((await run(akis, 'instance', { key: 'k', extensions: ['mirror'] })).errorMessage, /nest past the limit of 3/);
});
