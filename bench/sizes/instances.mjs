// Instances with a long history, with many children, and among many others.
import assert from 'node:assert/strict';
import { auto, count, gated, manual, workflow } from '../../tests/http/definitions.mjs';
import { fanOut } from '../../tests/http/failing.mjs';
import { list } from '../../tests/http/lists.mjs';
import { allow } from '../../tests/http/roles.mjs';
import { compare, inParallel, medianMs } from './support.mjs';

// "count" makes ten transitions and nine versions of the data in one commit.
const counting = workflow('counting', {
  resting: { transitions: [manual('count', 'counting'), manual('touch', '$self')] },
  counting: { onEntries: [count('n')], transitions: [auto('rest', 'resting', 'data.n % 9 === 0'), auto('again', 'counting')] },
});

export const history = (serve, shrink) => compare('Transitions so far', [10, 10_000 / shrink, 100_000 / shrink], async (size) => {
  const akis = await serve([counting]);
  const instance = await akis.begin('counting', { n: 0, note: 'x'.repeat(200) });
  for (let made = 0; made < size; made += 10) await instance.fire('count');
  const n = size * 0.9;
  const read = (tail, check) => medianMs(() => instance.get(tail), check);
  const has = (expected) => (json) => assert.equal(json.data.n, expected);
  const begins = (expected) => (json) => has(expected)(json.items[0]);
  const lastPage = Math.ceil((n + 1) / 5);
  const [newest, before] = (await instance.get('/data/history')).json.items;
  const oldest = (await instance.get(`/data/history?pageSize=5&page=${lastPage}`)).json.items.at(-1);
  const figures = {
    'The state function, ms': await read('/functions/state', (json) => assert.equal(json.state, 'resting')),
    'The data': await read('/functions/data', has(n)),
    'The version before': await read(`/functions/data?version=${before.version}`, has(n - 1)),
    'The first version': await read(`/functions/data?version=${oldest.version}`, has(0)),
    'The newest page of versions': await read('/data/history?pageSize=5', begins(n)),
    'The same, without data': await read('/data/history?pageSize=5&includeData=false', (json) => assert.equal(json.items[0].id, newest.id)),
    'The oldest page': await read(`/data/history?pageSize=5&page=${lastPage}`, begins(n % 5)),
    'The newest version by its id': await read(`/data/history/${newest.id}`, has(n)),
    'Peak memory so far, MB': akis.megabytes('VmHWM'),
    'All transitions, ms': await read('/transitions', (json) => assert.equal(json.transitions.length, size + 1)),
    'All tasks': await read('/functions/tasks', (json) => assert.equal(json.items.length, n)),
    'Peak memory, MB': akis.megabytes('VmHWM'),
  };
  return { 'A transition, ms': await medianMs(() => instance.fire('touch'), (json) => assert.equal(json.attributes.n, n)), ...figures };
});

const spawning = fanOut({ type: 'subprocess', config: { flow: 'child' } }, { execution: { maxDegreeOfParallelism: 64 } });
const parent = workflow('parent', { open: { transitions: [manual('spawn', '$self', { onExecutionTasks: [spawning] }), manual('touch', '$self')] } });

export const children = (serve, shrink) => compare('Children', [10, 1000 / shrink, 10_000 / shrink], async (size) => {
  const akis = await serve([parent, gated('child', [])]);
  const instance = await akis.begin('parent');
  for (let made = 0; made < size; made += 100) await instance.fire('spawn', { items: Array(Math.min(100, size - made)).fill({}) });
  const before = akis.megabytes('VmHWM');
  const conditions = { 'if-none-match': (await instance.poll()).json.eTag, prefer: 'wait=0' };
  return {
    'The state function, ms': await medianMs(() => instance.poll(), (json) => assert.equal(json.activeCorrelations.length, size)),
    'The same, unchanged (304)': await medianMs(() => instance.poll(conditions), (_, { status }) => assert.equal(status, 304)),
    'The tree': await medianMs(() => instance.get('/functions/instance-correlation'), (json) => assert.equal(json.root.children.length, size)),
    'The instance': await medianMs(() => instance.get(), (json) => assert.equal(json.id, instance.id)),
    'A transition': await medianMs(() => instance.fire('touch'), (json) => assert.equal(json.status.code, 'A')),
    'Peak memory before these, MB': before,
    'Peak memory, MB': akis.megabytes('VmHWM'),
  };
});

const guarded = (key, grant) => workflow(key, { open: {} }, { queryRoles: [allow('clerk'), allow(grant)] });

export const scans = (serve, shrink) => compare('Instances in a list', [5000 / shrink, 50_000 / shrink], async (size) => {
  const akis = await serve([guarded('started', '$InstanceStarter'), guarded('owned', '$user.$.context.Instance.Data.owner')]);
  const start = (flow, n, owner) =>
    akis.start(flow, { key: `k${(n * 7919) % size}`, attributes: { n, owner, note: 'x'.repeat(200) } }, { headers: { act_sub: owner } });
  for (const flow of ['started', 'owned']) {
    for (let n = 0; n < 3; n++) await start(flow, n, 'ann');
    await inParallel(size - 3, (n) => start(flow, n + 3, `user-${n}`));
  }
  const page = (flow, parameters, headers, check) => medianMs(() => list(akis, flow, parameters, { headers }), (json) => check(json.items));
  const own = (flow) => page(flow, {}, { act_sub: 'ann' }, (items) => assert.deepEqual(items.map(({ attributes }) => attributes.n), [2, 1, 0]));
  const sorted = (field, direction, check) => page('started', { sort: { field, direction } }, { role: 'clerk' }, check);
  const bob = { headers: { act_sub: 'bob' } };
  const { modifiedAt } = (await (await akis.begin('started', { key: 'last' }, bob)).get('', bob)).json.metadata;
  return {
    'The three that the caller started, ms': await own('started'),
    'The three whose data names the caller': await own('owned'),
    'Sorted by modifiedAt': await sorted('modifiedAt', 'desc', ([first]) => assert.equal(first.metadata.modifiedAt, modifiedAt)),
    'Sorted by key': await sorted('key', 'asc', ([first, second]) => assert.deepEqual([first.key, second.key], ['k0', 'k1'])),
  };
});
