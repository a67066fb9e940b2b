// The loan example, served against partners that keep books and ignore Idempotency-Key.
import { createHmac } from 'node:crypto';
import fs from 'node:fs';
import { Server, assert, mock, root, tempFolder } from './support.mjs';

export const secrets = { BUREAU_TOKEN: 'b-7f3a91c2d05e', SIGNING_KEY: 's-40be6a17c9d2' };
export const as = (sub, role) => ({ headers: { sub, ...(role && { role }) } });
export const [ada, officer, manager] = [as('ada'), as('omar', 'officer'), as('mia', 'manager')];

export const application = (score, more) => ({
  nationalId: `10000000${score}`, email: 'ada@example.com', iban: 'TR330006100519786457841326', amount: 5000.1, months: 12, ...more,
});

// The provider's callback.
export function sign(akis, reference, key = secrets.SIGNING_KEY) {
  const body = JSON.stringify({ id: `signed-${reference}`, reference, signedAt: '2027-01-05T09:00:00Z' });
  return akis.send('/api/v1/lending/workflows/loan/instances/events?action=transition&transitionKey=signed',
    { method: 'POST', body, headers: { 'x-signature': createHmac('sha256', key).update(body).digest('hex') } });
}

// A copy of the example, with each [text, replacement] of `edits` made in its definitions.
function copyOfExample(t, edits) {
  const folder = tempFolder(t);
  fs.cpSync(`${root}examples/loan`, folder, { recursive: true });
  for (const [text, replacement] of edits) {
    const file = ['loan', 'reconciliation'].map((name) => `${folder}/${name}.json`).find((one) => fs.readFileSync(one, 'utf8').includes(text));
    assert(file, text);
    fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replaceAll(text, replacement));
  }
  return folder;
}

// `hooks[name](body, call)` may answer in a partner's place; `hooks.after(name, body)` runs once it has acted.
export async function lender(t, { hooks = {}, edits = [] } = {}) {
  const payouts = [];
  const day = new Date().toISOString().slice(0, 10);
  const acts = {
    scores: ({ nationalId }, { headers }) => ({ bureau: headers['x-bureau'], score: Number(nationalId.slice(-3)) }),
    envelopes: ({ reference }) => ({ id: `envelope-${reference}` }),
    payouts: (order) => ({ id: payouts.push({ ...order, reversed: false }), day }),
    reversals: ({ payout }) => Object.assign(payouts[payout - 1], { reversed: true }),
    bookings: ({ reference }) => ({ account: `L-${reference}` }),
    statements() {
      const paid = payouts.filter(({ reversed }) => !reversed);
      return { count: paid.length, sum: paid.reduce((cents, { amount }) => cents + Math.round(amount * 100), 0) / 100 };
    },
  };
  const partners = await mock(t, async (call) => {
    const [name, body] = [call.url.slice(1), JSON.parse(call.text)];
    const instead = await hooks[name]?.(body, call);
    if (instead) return instead;
    const answer = acts[name](body, call);
    await hooks.after?.(name, body, call);
    return { body: answer };
  });

  const connections = JSON.parse(fs.readFileSync(`${root}examples/loan/connections.json`, 'utf8').replace(/\$\{runtime\.url\}[^"]*/g, `${partners.url}/`));
  const args = ['--secrets', tempFolder(t, secrets), '--connections', `${tempFolder(t, { 'c.json': connections })}/c.json`];
  const folder = copyOfExample(t, [['"initialDelay": "PT1S"', '"initialDelay": "PT0.02S"'], ...edits]);
  const akis = await new Server(t, folder, { domain: 'lending', args }).up();
  return { akis, partners, payouts, day };
}

// All that the API and the log will tell of a loan.
export async function allToldOf(akis, loan) {
  const tails = ['', '/functions/state', '/functions/tasks', '/transitions', '/incidents', '/data/history'];
  const answers = await Promise.all(tails.map((tail) => loan.get(tail, { headers: { ...officer.headers, prefer: 'wait=0' } })));
  for (const { status, text } of answers) assert.equal(status, 200, text);
  return answers.map(({ text }) => text).join('\n') + akis.log;
}
