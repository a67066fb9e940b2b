export const signingKey = (secrets) => crypto.subtle.importKey(
  'raw', new TextEncoder().encode(secrets.SIGNING_KEY), { name: 'HMAC', hash: 'SHA-256' }, false, ['sign', 'verify']);
