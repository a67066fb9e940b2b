// Definitions: folders, publishing, versions and revisions.
import fs from 'node:fs';
import { test } from 'node:test';
import {
  after, auto, code, component, finish, gated, manual, set, straight, workflow,
} from './definitions.mjs';
import { Server, assert, assertProblem, mock, placeOf, serve, tempFolder, until, writeFiles } from './support.mjs';

test('scenario 17: versions resolve to the highest match', async (t) => {
  const akis = await serve(t, []);
  const packaged = (n) => `1.0.0-pkg.1.0.${n}+core`;
  const published = {
    child: ['1.0.0', '1.0.3'],
    packed: [packaged(9), packaged(123), '1.1.0-pkg.1.0.1+core', packaged(99), '1.0.0'],
  };
  for (const [key, versions] of Object.entries(published)) {
    for (const version of versions) assert.equal((await akis.publish(gated(key, [], { version }))).status, 200);
  }
  await akis.crash();
  const start = (key, version) => akis.start(key, {}, { query: `&version=${encodeURIComponent(version)}` });
  const cases = [
    ['child', '1.0', '1.0.3'], ['child', '1.0.0', '1.0.0'], ['child', '', '1.0.3'],
    ['packed', '1.0.0', packaged(123)], ['packed', '1.0', packaged(123)],
    ['packed', '1', '1.1.0-pkg.1.0.1+core'], ['packed', 'latest', '1.1.0-pkg.1.0.1+core'],
    ['packed', packaged(99), packaged(99)], ['packed', '1.0.0-pkg.1.0.9', packaged(9)],
  ];
  for (const [key, wanted, got] of cases) assert.equal((await start(key, wanted)).json.flowVersion, got);
  for (const wanted of ['2', '1.0.1', packaged(1), 'newest']) {
    assertProblem(await start('packed', wanted), 404, 'Instance:100015', /no version that matches/);
  }
});

test('a published version cannot change, and may come before its tasks', async (t) => {
  const service = await mock(t, ({ url }) => ({ body: { url } }));
  const akis = await serve(t, []);
  const task = (version) => component('sys-tasks', 'ask', { type: '6', config: { URL: `${service.url}/${version}` } }, version);
  const flow = gated('w', [{ task: { key: 'ask', version: '1' } }]);
  const accepted = await akis.publish(flow);
  assert.deepEqual([accepted.status, accepted.text], [200, '']);
  assert.equal((await akis.publish({ attributes: flow.attributes, ...flow })).status, 200);
  assertProblem(await akis.publish(gated('w', [])), 409, 'Instance:100002', /other content/);
  assertProblem(await akis.start('w'), 400, 'App:900006', /no task "ask" \(version 1\)/);

  await akis.publish(task('1.0.0'));
  const early = await akis.begin('w');
  await akis.publish(task('1.1.0'));
  await akis.publish(task('2.0.0'));
  await akis.crash();
  assert.equal((await early.fire('go')).json.attributes.url, '/1.0.0');
  assert.equal((await (await akis.begin('w')).fire('go')).json.attributes.url, '/1.1.0');
});

test('running instances finish on the version that they started with', async (t) => {
  const akis = await serve(t, []);
  await akis.publish(gated('w', []));
  const old = await akis.begin('w');
  await akis.publish(workflow('w', { other: finish }, { version: '1.1.0' }));
  await akis.crash();
  assert.equal(placeOf(await old.fire('go')), 'done/C');
  assert.equal(placeOf(await akis.start('w')), 'other/C');
});

test('an instance keeps its scripts when the files are edited or removed', async (t) => {
  const files = {
    'go.js': "import { n } from './n.js'; export const outputHandler = () => ({ data: { n } });",
    'n.js': 'export const n = 1;',
  };
  const akis = await serve(t, gated('w', [{ mapping: './go.js' }]), { files });
  const first = await akis.begin('w');
  writeFiles(akis.folder, { 'n.js': 'export const n = 2;' });
  await akis.crash();
  const second = await akis.begin('w');
  for (const name of fs.readdirSync(akis.folder)) fs.rmSync(`${akis.folder}/${name}`);
  await akis.crash();
  assert.deepEqual((await first.fire('go')).json.attributes, { n: 1 });
  assert.deepEqual((await second.fire('go')).json.attributes, { n: 2 });
  assert.equal((await akis.start('w')).status, 404);
});

test('a byte order mark and CRLF are accepted, and UTF-16 is refused by name', async (t) => {
  const script = '\ufeffexport function outputHandler() {\r\n  return { data: { ş: "ğ" } };\r\n}\r\n';
  const mapping = { location: './src/Absent.js', code: Buffer.from(script).toString('base64') };
  const text = (key) => `\ufeff${JSON.stringify(straight(key, [{ mapping }]), null, 2).replaceAll('\n', '\r\n')}`;
  const akis = await serve(t, [], { files: { 'Saved.JSON': text('saved'), 'wide.json': Buffer.from(text('wide'), 'utf16le') } });
  assert.equal((await akis.publish(text('sent'))).status, 200);
  for (const key of ['saved', 'sent']) assert.deepEqual((await akis.start(key)).json.attributes, { ş: 'ğ' });
  assertProblem(await akis.publish(Buffer.from(text('wide'), 'utf16le')), 400, 'Request:Invalid', /UTF-16/);
  assert.match(akis.log, /wide\.json: \$: the text is UTF-16/);
});

test('a script file beats the embedded code in a folder, and is never opened for a publisher', async (t) => {
  const mapping = { ...set('{ from: "code" }').mapping, location: './s.js' };
  const files = { 's.js': 'export const outputHandler = () => ({ data: { from: "file" } })' };
  const akis = await serve(t, straight('folder', [{ mapping }]), { files });
  await akis.publish(straight('sent', [{ mapping }]));
  assert.equal((await akis.start('folder')).json.attributes.from, 'file');
  assert.equal((await akis.start('sent')).json.attributes.from, 'code');
  assertProblem(await akis.publish(straight('path', [{ mapping: './s.js' }])), 400, 'App:900006', /must carry its scripts/);
});

test('a bad definition is refused with every fault, each at its path', async (t) => {
  const akis = await serve(t, []);
  const http = (config, more) => ({ task: { key: 'same', type: 'http', config }, order: 1, ...more });
  const answer = await akis.publish(workflow('w', {
    a: {
      stateType: 1,
      onEntries: [http({ method: 'FETCH' }), http({ url: '${config.NONE}' }), http({}, { variableKey: 'a-b' }), {}],
      transitions: [
        manual('t', 'nowhere'), manual('t', 'a', { rule: 'true' }), auto('r', 'a', 'data.x >'),
        after('s', 'a', 'P'), after('u', 'a'), manual('k', 'a', { triggerKind: 10 }),
        auto('e', 'a', { expression: 'false' }), auto('fine', 'a', 'data.x > 1;'),
      ],
    },
    'b c': { stateType: 'initial', subType: 99, onExits: [{ mapping: code('export const other = 1') }, { mapping: { code: '{}' } }] },
  }, { start: { target: '$self' }, cancel: { target: 'a', availableIn: ['a', 'a'] }, updateData: { target: 'a' } }));

  assertProblem(answer, 400, 'App:900006', /attributes\.states/);
  const errors = Object.entries(answer.json.errors).map(([path, list]) => `${path.replace('attributes.', '')}: ${list}`);
  assert.deepEqual(errors, [
    'states[1].key: "b c" must be 1 to 100 letters, digits or hyphens',
    'states[1].stateType: only one state may be the initial one',
    'states[0].onEntries[0].task.config: method must be one of: GET HEAD POST PUT PATCH DELETE OPTIONS',
    'states[0].onEntries[1].task.config: ${config.NONE} has no value: give it with --set',
    'states[0].onEntries[1]: another task of the same order also answers to the slot "same"; give one a variableKey',
    'states[0].onEntries[2].task: has no url, and no inputHandler to set one',
    'states[0].onEntries[2].variableKey: "a-b" must be letters, digits and underscores, with no digit first',
    'states[0].onEntries[3]: needs a task or a mapping',
    'states[0].transitions[0].target: there is no state "nowhere"',
    'states[0].transitions[1].rule: a rule needs "triggerType": "automatic"',
    'states[0].transitions[1]: the key "t" is used twice in this list',
    "states[0].transitions[2].rule: w#attributes.states[0].transitions[2].rule:2: SyntaxError: unexpected token in expression: ')'",
    'states[0].transitions[3].timer: "P" is not a positive ISO 8601 duration like PT5M or P2D',
    'states[0].transitions[4]: a scheduled transition needs a timer',
    'states[0].transitions[5].triggerKind: the default transition must be automatic',
    'states[0].transitions[6].rule: must have "code" or a "location"',
    'states[1].subType: must be one of: none success error terminated suspended busy human cancelled timeout',
    'states[1].onExits[0].mapping: the script must export inputHandler, outputHandler or errorHandler',
    'states[1].onExits[1].mapping.code: is not Base64; for plain text add "encoding": "NAT"',
    'startTransition.target: the start transition must lead to a declared state',
    'cancel.availableIn[1]: names the state "a" a second time',
    'updateData.target: updateData must target $self',
  ]);
  assert.deepEqual(Object.keys((await akis.publish({ key: 'w', flow: 'sys-x', version: '1' })).json.errors),
    ['domain', 'flow', 'version', 'attributes']);
  assert.equal((await akis.start('w')).status, 400);
});

test('what Akis does not run is refused by name', async (t) => {
  const akis = await serve(t, []);
  const state = (more) => workflow('w', { s: more });
  const cases = [
    [state({ agent: { model: 'x' } }), /"agent" is not supported/],
    [workflow('w', { s: {} }, { rowSecurity: { rules: [{}] } }), /"rowSecurity" is not supported/],
    [state({ onEntries: [{ task: { type: '5' } }] }), /Human tasks \(type 5\)/],
    [state({ onEntries: [{ task: { type: '20' } }] }), /DaprConversation tasks \(type 20\)/],
    [state({ onEntries: [{ task: { type: '23' } }] }), /Python tasks \(type 23\)/],
    [state({ onEntries: [{ task: { type: '24' } }] }), /Mcp tasks \(type 24\)/],
    [state({ subFlow: { type: 'P', process: 'x' } }), /cannot start a subprocess; use a task of type 14/],
    [state({ onEntries: [{ mapping: { location: './A.csx', code: 'eA==' } }] }), /C# scripts/],
    [state({ onEntries: [{ mapping: code('using System;\npublic class A : IMapping {}') }] }), /C# scripts/],
    [state({ onEntries: [{ mapping: code('await 1; export function outputHandler() {}') }] }), /top-level await/],
  ];
  for (const [definition, detail] of cases) assertProblem(await akis.publish(definition), 400, 'App:900006', detail);
  assert.equal((await akis.publish(state({ errorBoundary: { onError: [] }, view: null, queryRoles: [] }))).status, 200);
});

test('a folder with faults still serves the rest, and says where they are', async (t) => {
  const outside = tempFolder(t, { 'private.js': 'export const outputHandler = () => {}' });
  const importing = (from) => `import { x } from '${from}'; export function outputHandler() {}`;
  const scripts = ['syntax', 'escapes', 'linked', 'package', 'missing', 'variable', 'absent'];
  const folder = tempFolder(t, {
    'good.json': workflow('good', { s: { onEntrys: [], ONENTRIES: [{ MAPPING: code('export function inputHandler() {} export function ouputHandler() {}') }] } }),
    'newer.json': workflow('twice', { s: { stateType: 'none' } }, { version: '2.0.0' }),
    'older.json': workflow('twice', { s: {} }),
    'broken.json': '{\n  "flow": "sys-flows",\n}',
    'package.json': { name: 'not a component' },
    '.meta/x.json': '{', 'node_modules/x.json': '{',
    ...Object.fromEntries(scripts.map((key) => [`${key}/w.json`, straight(key, [{ mapping: './s.js' }])])),
    'syntax/s.js': '\n\nlet = = 1',
    'escapes/s.js': importing('../../private.js'),
    'package/s.js': importing('fs'),
    'missing/s.js': importing('./t.js'), 'missing/t.js': '',
    'variable/s.js': importing('./t.js'), 'variable/t.js': 'let y; export { y as x }',
  });
  fs.symlinkSync(`${outside}/private.js`, `${folder}/linked/s.js`);
  const akis = await new Server(t, folder).up();
  assert.equal(placeOf(await akis.start('good')), 's/A');
  assertProblem(await akis.start('twice'), 400, 'App:900006', /version 2\.0\.0 .* is refused/);
  await until(() => akis.log.includes('"variable" is not served'));
  for (const line of [
    /warning: .*good\.json: attributes\.states\[0\]\.onEntrys: unknown member, ignored; did you mean "onEntries"\?/,
    /the export "ouputHandler" is never called; did you mean "outputHandler"/,
    /broken\.json: \$: not valid JSON at line 2, column 22: trailing comma/,
    /syntax\/w\.json: attributes\.states\[0\]\.onEntries\[0\]\.mapping: syntax\/s\.js:3: SyntaxError/,
    /escapes\/s\.js: cannot import "\.\.\/\.\.\/private\.js"/,
    /linked\/w\.json.*links to outside/,
    /cannot import "fs"/,
    /"\.\/t\.js" does not export "x"/,
    /importing the variable "x" by name/,
    /absent\/w\.json.*cannot read "\.\/s\.js": No such file/,
  ]) assert.match(akis.log, line);
  assert.doesNotMatch(akis.log, /x\.json|package\.json/);
});
