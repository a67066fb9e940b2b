// Requests a second on 64 connections: with tokens and without, and plain reads.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { output, set, straight, gated } from '../../tests/http/definitions.mjs';
import { makeKey, parties } from '../../tests/http/tokens.mjs';
import { printTable, wrk } from '../support.mjs';
import { figure, inParallel } from './support.mjs';

const order = { n: 1, customer: 'customer-000123', currency: 'EUR', amount: 1499.5, note: 'please leave the parcel with the neighbour at number twelve' };

// Each request is a path, and then names and values of headers. An answer must have `status`, and hold `text`.
async function rate(akis, requests, { seconds, body = '', status = 200, text = '' }) {
  fs.writeFileSync(`${akis.home}/requests`, requests.map((request) => `${request.join('\t')}\n`).join(''));
  const { right, us } = await wrk('sizes/rotation.lua', akis.url, { connections: 64, seconds }, [`${akis.home}/requests`, body, status, text]);
  return right / (us / 1e6);
}

const printRates = (title, rates) => {
  const [first] = Object.values(rates);
  printTable([[title, 'a second', 'ratio'], ...Object.entries(rates).map(([name, value]) => [name, figure(value), figure(value / first)])]);
  console.log();
};

export async function tokens(serve, shrink) {
  const steps = straight('steps', [set('{ a: data.n + 1 }'), set('{ b: data.a * 2 }'), set('{ c: data.b + 3, by: context.caller.id.slice(0, 5) }')],
    { output: output('return { data: context.instance.data };') });
  const options = { seconds: 3 / shrink, body: JSON.stringify(order), text: JSON.stringify({ ...order, a: 2, b: 4, c: 7, by: 'user-' }) };
  async function measure(name, values, settings) {
    const akis = await serve([steps], settings);
    const found = await rate(akis, values.map((value) => ['/api/v1/test/workflows/steps/instances/start?sync=true', name, value]), options);
    await akis.stop();
    return found;
  }

  await measure('act_sub', ['user-0']); // To warm up.
  const rates = { 'No token': await measure('act_sub', ['user-0']) };
  for (const algorithm of ['RS256', 'ES256']) {
    const key = makeKey(algorithm, 'one');
    const settings = { files: { 'key.pem': key.pem }, args: (folder) => ['--jwt-key', `${folder}/key.pem`, ...parties] };
    const claims = (i) => ({ sub: `user-${i}`, roles: ['clerk', 'reader'], profile: 'x'.repeat(300) });
    // With the most, about every other request has a token that is new to the server.
    const all = Array.from({ length: 50_000 }, (_, i) => `Bearer ${key.sign(claims(i))}`);
    for (const many of [1, 5000, all.length]) {
      rates[`${algorithm}, ${figure(many)} in turn`] = await measure('authorization', all.slice(0, many), settings);
    }
  }
  printRates('Three steps', rates);
}

export async function reads(serve, shrink) {
  const akis = await serve([gated('waiting', [])]);
  const instances = await inParallel(3000, (n) => akis.begin('waiting', { key: `k${n}`, attributes: order }));
  const seconds = 2 / shrink;
  const plain = (paths, text) => rate(akis, paths.map((path) => [path, 'accept', '*/*']), { seconds, text });
  const rates = { 'No read of the store (/live)': await plain(['/live']) };
  for (const [name, tail, text] of [['State', '/functions/state', '"state":"wait"'], ['Data', '/functions/data', order.note], ['Instance', '', order.note]]) {
    rates[name] = await plain(instances.map(({ path }) => path + tail), text);
    const tagged = [];
    for (const instance of instances.slice(0, 1000)) tagged.push([instance.path + tail, 'prefer', 'wait=0', 'if-none-match', (await instance.get(tail)).json.eTag]);
    rates[`${name}, unchanged (304)`] = await rate(akis, tagged, { seconds, status: 304 });
  }
  rates['State, by business key'] = await plain(instances.map((_, i) => `${akis.instance('waiting', `k${i}`).path}/functions/state`), '"state":"wait"');
  assert.doesNotMatch(akis.log, /error/);
  printRates('Reads', rates);
}
