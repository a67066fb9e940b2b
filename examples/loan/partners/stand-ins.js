// Stands in for the lender's partners, so that the example runs by itself. It keeps no books.
import { signingKey } from '../signing-key.js';

const partners = {
  scores({ body, headers, secrets }) {
    if (headers.authorization !== `Bearer ${secrets.BUREAU_TOKEN}`) return { statusCode: 401, data: {} };
    return { data: { bureau: headers['x-bureau'], score: Number(body.nationalId.slice(-3)) } };
  },

  // The customer signs at once, so the callback is there before this answer.
  async envelopes({ body, runtime, secrets }) {
    const callback = JSON.stringify({ id: `signed-${body.reference}`, reference: body.reference, signedAt: new Date() });
    const signature = await crypto.subtle.sign('HMAC', await signingKey(secrets), new TextEncoder().encode(callback));
    await fetch(`${runtime.url}/api/v1/lending/workflows/loan/instances/events?action=transition&transitionKey=signed`,
      { method: 'POST', body: callback, headers: { 'x-signature': new Uint8Array(signature).toHex() } });
    return { data: { id: `envelope-${body.reference}` } };
  },

  payouts: () => ({ data: { id: crypto.randomUUID(), day: new Date().toISOString().slice(0, 10) } }),
  reversals: () => ({ data: {} }),
  bookings: ({ body }) =>
    (body.months === 13 ? { statusCode: 422, data: { reason: 'no such product' } } : { data: { account: `L-${body.reference.slice(-8)}` } }),
  statements: () => ({ data: { count: 0, sum: 0 } }),
};

export const outputHandler = (context) => partners[context.routeValues.function](context);
