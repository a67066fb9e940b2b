// The web's globals give in a script what they give in Node.
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import { code, straight } from './definitions.mjs';
import { assert, latch, mock, serve } from './support.mjs';
import { groups, helpers, outcome } from './web-cases.mjs';

function answer({ url, method, headers, text, socket }) {
  const [, route, status] = url.split(/[/?]/);
  switch (route) {
    case 'status': return { status: Number(status), body: 'text' };
    case 'redirect': return { status: Number(status), headers: { location: '/echo' } };
    case 'loop': return { status: 302, headers: { location: url } };
    case 'headers': return { headers: { 'x-twice': ['1', '2'], 'x-latin': 'é', 'set-cookie': ['a=1', 'b=2'] } };
    case 'drop': return socket.destroy() && latch();
    case 'hold': return latch();
    default: return { body: { url, method, text, type: headers['content-type'], test: headers['x-test'] } };
  }
}

const scriptOf = (cases) => code(`
  ${Object.entries(helpers).map(([name, helper]) => `const ${name} = ${helper};`).join('\n')}
  ${outcome}
  export async function outputHandler(context) {
    const results = [];
    for (const run of [${cases.map(([run]) => run).join(',\n')}]) results.push(await outcome(run, context.body.mock));
    return { data: { results: JSON.stringify(results) } };
  }`);

function assertResults(cases, results) {
  const wrong = cases.flatMap(([run, expected], i) => (isDeepStrictEqual(results[i], expected) ? []
    : `${run}\n  gave ${JSON.stringify(results[i])}, not ${JSON.stringify(expected)}`));
  assert(!wrong.length, wrong.join('\n'));
}

test('the globals behave as on the web', async (t) => {
  const { url } = await mock(t, answer);
  const tables = Object.entries(groups);
  const akis = await serve(t, tables.map(([, cases], i) => straight(`w${i}`, [{ mapping: scriptOf(cases) }])));

  for (const [i, [name, cases]] of tables.entries()) {
    await t.test(`${name}, in Akis`, async () => {
      const { json, instance } = await akis.start(`w${i}`, { mock: url });
      assert(json.attributes.results, (await instance.incident()).message);
      assertResults(cases, JSON.parse(json.attributes.results));
    });
    await t.test(`${name}, in Node`, async () => {
      const results = [];
      for (const [run] of cases) results.push(await outcome(run, url));
      assertResults(cases, results);
    });
  }
});
