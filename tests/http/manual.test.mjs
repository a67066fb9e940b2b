// Runs the manual's examples. docs/development.md says how a page writes them.
import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { Server, assert, root, tempFolder } from './support.mjs';

const ANY = '…';
const ADDRESS = /(localhost|127\.0\.0\.1):4201/g;
const SERVE = /^akis serve \.(?=\s|$)/;
const END = '\x1e'; // Follows each command's output, before and after its exit status.

function blocksOf(page) {
  const text = fs.readFileSync(`${root}docs/${page}`, 'utf8');
  return [...text.matchAll(/^```(\w*) *(\S*)\n(.*?)^```$/gms)].map(([, language, file, body]) => ({ language, file, body }));
}

const isUnfinished = (command) => command.endsWith('\\') || command.replace(/'[^']*'|"[^"]*"/g, '').includes("'");

// A console block as a list of { command, expected }.
function stepsOf(body) {
  assert(body.startsWith('$ '), `a console block begins with a command:\n${body}`);
  return body.split(/^\$ /m).slice(1).map((step) => {
    const lines = step.trimEnd().split('\n');
    let command = lines.shift();
    while (lines.length && isUnfinished(command)) command += `\n${lines.shift()}`;
    return { command, expected: lines.join('\n') };
  });
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function fitsText(actual, expected) {
  const parts = expected.split(ANY).map((part) => part.replace(/[^\w\s]/g, '\\$&'));
  return new RegExp(`^${parts.join('.*')}$`, 's').test(actual);
}

// Whether `expected` can be had from `actual` by leaving out members and elements.
function contains(actual, expected) {
  if (expected === ANY) return actual !== undefined;
  if (typeof expected === 'string') return typeof actual === 'string' && fitsText(actual, expected);
  if (typeof expected !== 'object' || expected === null) return actual === expected;
  if (typeof actual !== 'object' || actual === null || Array.isArray(actual) !== Array.isArray(expected)) return false;
  if (!Array.isArray(expected)) return Object.entries(expected).every(([name, value]) => contains(actual[name], value));
  if (!expected.length) return !actual.length;
  let found = 0;
  for (const item of actual) if (found < expected.length && contains(item, expected[found])) found++;
  return found === expected.length;
}

function fits(output, expected) {
  if (!expected) return true;
  const json = parsed(expected);
  return json === undefined ? fitsText(output.replaceAll('\r', '').trim(), expected) : contains(parsed(output), json);
}

// The examples may name the server in its own flags and files, so its port is chosen first.
async function freeAddress() {
  const probe = net.createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return `127.0.0.1:${port}`;
}

// Runs the commands in one shell, and gives the output and exit status of each.
async function run(steps, folder) {
  const script = steps.map(({ command }) => `${command}\nprintf '${END}%s${END}' $?\n`).join('');
  const options = { cwd: folder, timeout: 60_000, env: { ...process.env, no_proxy: '*' } };
  const { stdout, stderr } = await promisify(execFile)('bash', ['-c', script], options);
  const parts = stdout.split(END);
  return steps.map((step, i) => ({ ...step, output: parts[2 * i], status: parts[2 * i + 1], stderr }));
}

async function runPage(t, written) {
  const address = await freeAddress();
  const blocks = written.map((block) => ({ ...block, body: block.body.replace(ADDRESS, address) }));
  const files = blocks.filter(({ file }) => file).map(({ file, body }) => [file, body]);
  const folder = tempFolder(t, Object.fromEntries(files));
  const steps = blocks.filter(({ language }) => language === 'console').flatMap(({ body }) => stepsOf(body));
  const flags = SERVE.test(steps[0].command) ? steps.shift().command.replace(SERVE, '') : '';

  const akis = new Server(t, folder, { args: ['--listen', address] });
  akis.wrapper = ['bash', '-c', `cd "$0" && exec "$@" ${flags}`, folder];
  await akis.up();
  assert.doesNotMatch(akis.log, /\.json: /, 'every file loads without a fault or a warning');

  for (const { command, expected, output, status, stderr } of await run(steps, folder)) {
    assert.equal(status, '0', `$ ${command}\n${stderr}`);
    assert(fits(output, expected), `$ ${command}\nThe manual says:\n${expected}\nIt gave:\n${output}\n${akis.log}`);
  }
}

const parsers = {
  json: (text) => parsed(text) !== undefined || parsed(`{${text}}`) !== undefined,
  js: (input) => spawnSync(process.execPath, ['--input-type=module', '--check'], { input }).status === 0,
};

const isFragment = (text) => text.replace(/"[^"]*"/g, '').includes(ANY);

const pages = fs.readdirSync(`${root}docs`).filter((name) => name.endsWith('.md')).map((page) => [page, blocksOf(page)]);

for (const [page, blocks] of pages) {
  if (blocks.some(({ language }) => language === 'console'))
    test(`the examples of ${page} give what it shows`, (t) => runPage(t, blocks));
}

test('the JSON and JavaScript that the manual shows can be parsed', () => {
  for (const [page, blocks] of pages) {
    for (const { language, body } of blocks.filter((block) => parsers[block.language] && !isFragment(block.body)))
      assert(parsers[language](body), `${page}:\n${body}`);
  }
});

test('an answer that differs from what the manual shows is noticed', () => {
  const output = '{"id":"a-1","list":[1,{"n":2,"m":3},4],"none":null}';
  for (const shown of ['{"id":"…"}', '{"id":"a-…","list":[{"n":2},4]}', '{"none":null}', '{"id":…}'])
    assert(fits(output, shown), shown);
  for (const shown of ['{"key":"…"}', '{"id":"a"}', '{"list":[4,1]}', '{"list":[]}', '{"list":{}}', '{"none":0}', '200'])
    assert(!fits(output, shown), shown);
});
