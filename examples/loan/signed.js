// The provider's callback. It may come before the loan waits for it, and more than once.
import { signingKey } from './signing-key.js';

export async function verify({ headers, rawBody, secrets }) {
  const signature = Uint8Array.fromHex(headers['x-signature']);
  return crypto.subtle.verify('HMAC', await signingKey(secrets), signature, new TextEncoder().encode(rawBody));
}

export function handler({ eventPayload: { id, reference, signedAt } }) {
  return { id, instanceKey: reference, body: { signedAt } };
}
